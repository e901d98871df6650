import contextlib
import functools
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks import rest
from sideface import Gallery
from sideface.research.drawn_heads import draw_head
from sideface.storage import faces
from sideface.storage.locations import open_database

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("SIDEFACE_SHARED", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "sideface"]


@functools.cache
def drawing(person, yaw=0, shot=0):
    return draw_head(person, yaw, shot, size=256)


@functools.cache
def head(person, yaw=0, shot=0):
    """A made-up person's photo, as JPEG bytes."""
    return encode(Image.fromarray(drawing(person, yaw, shot).pixels), "JPEG", quality=92)


def true_landmarks(person, yaw=0, shot=0):
    points = drawing(person, yaw, shot).landmarks
    eyes = {"eye": points["right_eye" if yaw < 0 else "left_eye"]} if yaw else {}
    eyes = eyes or {name: points[name] for name in ("left_eye", "right_eye")}
    return eyes | {name: points[name] for name in ("nose", "mouth", "chin")}


def save_head(path, *who):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(head(*who))
    return path


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def blank(size=(200, 200)):
    return encode(Image.new("RGB", size, (120, 140, 160)), "JPEG")


def run(*arguments, status=0, env=None, **options):
    """Run the command as a user would. It must never show a traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
        timeout=240,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def by_name(gallery):
    """The faces of one-face photos, by their files' stems."""
    return {Path(face.path).stem: face for face in gallery.faces()}


def best(faces):
    return faces[0].candidates[0].person


@contextlib.contextmanager
def serving(*arguments):
    """The base URL of a server on a free loopback port, whose token is "secret"."""
    with rest.serving(*arguments) as server:
        yield f"http://127.0.0.1:{server.port}"


def tagged(jpeg, orientation=None):
    """The JPEG as a photo manager leaves it: with XMP, and perhaps an EXIF orientation, added."""
    segments = [b'http://ns.adobe.com/xap/1.0/\0<x:xmpmeta xmlns:x="adobe:ns:meta/"/>']
    if orientation:
        exif = Image.Exif()
        exif[274] = orientation
        segments.append(exif.tobytes())
    return (
        jpeg[:2] + b"".join(b"\xff\xe1" + (len(s) + 2).to_bytes(2) + s for s in segments) + jpeg[2:]
    )


def stored_crop(location, face):
    with contextlib.closing(open_database(location)) as database, database.read() as tx:
        return faces.descriptions(tx, [face])[face].described.crop.jpeg


def side_by_side(*parts):
    """Of (path, size) pairs."""
    photo, left = Image.new("RGB", (sum(size for _, size in parts), 675), "white"), 0
    for path, size in parts:
        photo.paste(Image.open(path).resize((size, size)), (left, 0))
        left += size
    return photo


def add_second_group(library, photos, folder):
    """Import these photos as another gallery grouped them, so that they stay a group apart."""
    folder.mkdir()
    for number, photo in enumerate(photos):
        shutil.copyfile(photo, folder / f"other-{number}.jpg")
    with Gallery(folder.with_suffix(".db")) as other:
        other.scan(folder)
    library.import_from(folder.with_suffix(".db"))


def dng(preview, orientation=1):
    """A camera raw file: a preview, and below it a sensor that saw only grey."""
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (274, "H", 1, orientation),
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model"),
    ]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(
            np.asarray(preview),
            photometric="rgb",
            subfiletype=1,
            subifds=1,
            extratags=tags,
            rowsperstrip=999,
        )
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        writer.write(
            np.full(preview.size[::-1], 9000, np.uint16), photometric="cfa", extratags=pattern
        )
    return file.getvalue()
