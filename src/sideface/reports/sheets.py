"""The pictures that `--sheet` and `locate --draw` write."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from sideface.core.errors import NotEnrolledError, UsageError
from sideface.core.faces import CAUTION, Identification, PhotoResult
from sideface.core.listed import Group, ListedFace, Source
from sideface.core.parallel import ordered_map
from sideface.core.pictures import Pixels
from sideface.core.words import counted
from sideface.library.gallery import Gallery
from sideface.media import drawing
from sideface.media.drawing import AMBER, GREEN, INK, Tile
from sideface.media.outputs import write_bytes
from sideface.media.photos import Photo

MOST_PHOTOS = 300
"""On one sheet; a picture of more would be too tall for most viewers."""

_MOST_CANDIDATES = 10
_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_CELL, _COLUMNS = 600, 10
_ROWS_ALONE, _GUTTER = 12, 40


def check_sheet(path: Path, photos: int) -> None:
    if path.suffix.lower() not in _KINDS:
        raise UsageError(f"name the picture *.png or *.jpg, not {path.name}")
    if photos > MOST_PHOTOS:
        raise UsageError(
            f"one picture holds at most {MOST_PHOTOS} photos, and there are {photos}; give fewer, "
            "or sort them with `sideface scan` and `sideface serve`"
        )


def write_sheet(path: Path, gallery: Gallery, results: Sequence[PhotoResult]) -> None:
    """Each probe beside its candidates' enrolled faces."""

    @functools.cache
    def enrolled(person: str) -> Pixels | None:
        try:
            return gallery.portrait(gallery.photos(person)[0].id)
        except NotEnrolledError:
            return None

    def row(name: str, pixels: Pixels, face: Identification) -> list[Tile]:
        colour = GREEN if face.match else AMBER
        return [
            (pixels, face.match or "unknown", name, colour),
            *(
                (
                    enrolled(c.person),
                    c.person,
                    f"score {c.score:.1f}",
                    GREEN if c.person == face.match else INK,
                )
                for c in face.candidates[:_MOST_CANDIDATES]
            ),
        ]

    def rows(result: PhotoResult) -> list[list[Tile]]:
        name = Path(result.image).name
        if not result.faces:
            return [[(None, result.error or "no face found", name, AMBER)]]
        return [
            row(name, drawing.portrait(picture, face), face)
            for page, picture in enumerate(Photo(result.image).pages(), 1)
            for face in result.faces
            if face.page == page
        ]

    every = [row for each in ordered_map(rows, results) for row in each]
    _write(path, _in_columns(every[:MOST_PHOTOS], _footer(len(every) - MOST_PHOTOS, "faces")))


def write_faces(path: Path, gallery: Gallery, faces: Sequence[ListedFace]) -> None:
    """Each with its id and its name. A guess has a question mark."""
    check_sheet(path, 0)

    def tile(face: ListedFace) -> Tile:
        name = f"{face.person}?" if face.source == Source.MATCH else face.person or "unnamed"
        colour = AMBER if face.source == Source.MATCH else GREEN if face.person else INK
        group = f", group {face.group}" if face.group else ""
        return gallery.portrait(face.id), name, f"face {face.id}{group}", colour

    tiles = list(map(tile, faces[:MOST_PHOTOS]))
    rows = [tiles[start : start + _COLUMNS] for start in range(0, len(tiles), _COLUMNS)]
    _write(path, drawing.tiled(rows, _footer(len(faces) - MOST_PHOTOS, "faces"), first_apart=False))


def write_groups(path: Path, gallery: Gallery, groups: Sequence[Group]) -> None:
    """A row of faces for each."""
    check_sheet(path, 0)

    def row(group: Group) -> list[Tile]:
        faces = gallery.faces(group=group.id)
        some = faces[:: len(faces) // _COLUMNS + 1][: _COLUMNS - 1]
        about = f"{counted(group.size, 'face')}; {group.person or 'unnamed'}"
        tiles: list[Tile] = [(gallery.portrait(f.id), "", f"face {f.id}", INK) for f in some]
        return [(gallery.portrait(group.cover), f"group {group.id}", about, INK), *tiles]

    most = MOST_PHOTOS // _COLUMNS
    _write(
        path, drawing.tiled(list(map(row, groups[:most])), _footer(len(groups) - most, "groups"))
    )


def _in_columns(rows: list[list[Tile]], footer: str) -> Image.Image:
    """So that the picture is not much taller than wide."""
    columns = math.ceil(math.sqrt(len(rows) / _ROWS_ALONE)) or 1
    each = math.ceil(len(rows) / columns) or 1
    parts = [drawing.tiled(rows[at : at + each], footer) for at in range(0, len(rows) or 1, each)]
    sheet = Image.new(
        "RGB", (sum(part.width + _GUTTER for part in parts) - _GUTTER, parts[0].height), "white"
    )
    left = 0
    for part in parts:
        sheet.paste(part, (left, 0))
        left += part.width + _GUTTER
    return sheet


def _footer(left_out: int, what: str) -> str:
    return f"{CAUTION} {left_out:,} more {what} are not shown." if left_out > 0 else CAUTION


def write_landmarks(path: Path, results: Sequence[PhotoResult]) -> None:
    """The photos with their boxes and landmarks: large if there is one, else side by side."""
    read = [result for result in results if result.error is None]
    cell = 2 * _CELL if len(read) == 1 else _CELL if len(read) <= 36 else _CELL // 2

    def drawn(result: PhotoResult) -> Image.Image:
        page = result.faces[0].page if result.faces else 1
        faces = [face for face in result.faces if face.page == page]
        return drawing.marked(Photo(result.image).picture(page), faces, cell)

    images = list(ordered_map(drawn, read))
    if not images:
        return
    columns = math.ceil(math.sqrt(len(images)))
    width, height = (max(image.size[axis] for image in images) for axis in (0, 1))
    sheet = Image.new("RGB", (columns * width, math.ceil(len(images) / columns) * height), "white")
    for i, image in enumerate(images):
        sheet.paste(image, (i % columns * width, i // columns * height))
    _write(path, sheet)


def _write(path: Path, image: Image.Image) -> None:
    write_bytes(path, drawing.encoded(image, _KINDS[path.suffix.lower()]))
