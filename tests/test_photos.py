import bz2
import contextlib
import io
import itertools
import struct
import tracemalloc
import zlib

import numpy as np
import pillow_heif
import pylibjxl
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from sideface import PhotoError
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture
from sideface.media.folders import PassedOver, photos_in
from sideface.media.photos import Photo
from tests.helpers import dng, drawing, encode, head, run, tagged

CLEAN = Image.fromarray(drawing(3, -90).pixels[:, 16:240])
GREY = CLEAN.convert("L")
T = Image.Transpose
STORED_AS = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def heic(image):

    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=90)
    return file.getvalue()


def sixteen_bits(top):
    return Image.fromarray((np.asarray(GREY, float) * top / 255).astype(np.uint16))


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


FORMS = {
    "jxl": (pylibjxl.encode(np.asarray(CLEAN), lossless=True), CLEAN),
    "grey jxl": (pylibjxl.encode(np.asarray(GREY), lossless=True), GREY),
    "raw": (dng(CLEAN), CLEAN),
    "raw on its side": (dng(CLEAN.transpose(T.ROTATE_90), 6), CLEAN),
    "no end marker": (encode(CLEAN, "JPEG", quality=95)[:-2], CLEAN),
    "progressive, no end marker": (encode(CLEAN, "JPEG", progressive=True, quality=95)[:-2], CLEAN),
    "colour tiff12": (tiff(np.asarray(CLEAN).astype(np.uint16) * 16, photometric="rgb"), CLEAN),
    "progressive": (encode(CLEAN, "JPEG", progressive=True, quality=95), CLEAN),
    "cmyk": (encode(CLEAN.convert("CMYK"), "JPEG", quality=95), CLEAN),
    "mpo": (
        encode(CLEAN, "MPO", save_all=True, append_images=[CLEAN.rotate(90)], quality=95),
        CLEAN,
    ),
    "alpha": (encode(CLEAN.convert("RGBA"), "PNG"), CLEAN),
    "palette": (encode(CLEAN.quantize(), "PNG"), CLEAN),
    "png16": (encode(sixteen_bits(65535), "PNG"), GREY),
    "tiff16": (encode(sixteen_bits(65535), "TIFF"), GREY),
    "tiff12": (encode(sixteen_bits(4095), "TIFF"), GREY),
    "heic": (heic(CLEAN), CLEAN),
    "ppm.bz2": (bz2.compress(encode(CLEAN, "PPM")), CLEAN),
    **{
        kind: (encode(CLEAN, kind, quality=95), CLEAN)
        for kind in ("WEBP", "AVIF", "GIF", "BMP", "PPM")
    },
}


def assert_shows(source, image):
    picture = Photo(source).picture()
    assert (picture.width, picture.height) == image.size
    assert np.abs(picture.level(0) - np.asarray(image.convert("RGB"), float)).mean() < 2.5


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_clean_photo(form):
    assert_shows(*FORMS[form])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_comes_out_upright(kind, orientation):
    stored, exif = CLEAN.transpose(STORED_AS[orientation]), Image.Exif()
    exif[274] = orientation
    if kind == "HEIC":
        file = io.BytesIO()
        pillow_heif.from_pillow(stored).save(file, quality=90, exif=exif.tobytes())
        data = file.getvalue()
    else:
        data = encode(stored, kind, exif=exif, **({} if kind == "TIFF" else {"quality": 95}))
    assert_shows(data, CLEAN)


def test_images_and_arrays_are_photos_too():
    for source in (
        CLEAN,
        np.asarray(CLEAN),
        np.asarray(CLEAN) / 255,
        np.asarray(CLEAN.convert("RGBA")),
    ):
        assert_shows(source, CLEAN)
    for wrong in (np.zeros((3, 40, 40)), np.zeros((0, 0, 3)), 7):
        with pytest.raises(PhotoError):
            Photo(wrong)


def test_a_reduced_decode_matches_a_halved_one():
    data = encode(CLEAN.resize((1001, 1203)), "JPEG", quality=95)
    whole = Photo(data).picture()
    whole.level(0)
    reduced = Photo(data).picture().level(2)[:300, :250]
    assert np.abs(reduced - whole.level(2).astype(float)).mean() < 1.5


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just words", "not a photo"),
        (head(1)[:3000], "cut off"),
        (head(1)[:-40], "cut off"),
        (encode(CLEAN, "PNG")[:9000], "cut off"),
    ],
    ids=["empty", "text", "jpeg", "jpeg's last rows", "png"],
)
def test_a_bad_file_says_what_is_wrong(data, cause):
    with pytest.raises(PhotoError, match=cause):
        Photo(data).picture().level(1)


@pytest.mark.parametrize(
    ("side", "cause"), [(14_400, "cut off"), (14_600, "210 megapixels"), (60_000, "210 megapixels")]
)
def test_the_size_limit_is_checked_before_decoding(side, cause):
    data = bytearray(encode(GREY, "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PhotoError, match=cause):
        Photo(bytes(data[:2000])).picture()


@pytest.mark.parametrize("form", FORMS)
@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4), st.floats(0.01, 1.5)
)
def test_damaged_files_give_pixels_or_a_photo_error(form, changes, kept):
    data = bytearray(FORMS[form][0])
    for place, value in changes:
        data[place] = value
    with contextlib.suppress(PhotoError):
        pixels = Photo(bytes(data[: int(len(data) * kept)])).picture().level(0)
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 3


def test_a_folder_gives_its_photos_without_the_clutter(tmp_path):
    wanted = ["A.JPG", "bröken.png", "no extension", "sub/deep/b.dat"]
    for name in (
        *wanted,
        "._A.JPG",
        "__MACOSX/c.jpg",
        ".thumbnails/d.jpg",
        "#recycle/e.jpg",
        "@Recycle/f.jpg",
        "#snapshot/g.jpg",
        "A.nef",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"" if "ö" in name else head(1))
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "clip.MOV"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    passed = PassedOver()
    assert list(photos_in(tmp_path, passed)) == [str(tmp_path / n) for n in wanted]
    kinds = {kind.split()[0]: count for kind, count in passed.items()}
    assert kinds == {"hidden": 7, "camera": 1, "videos": 1, "links": 1, "other": 2}


def test_a_broken_link_is_one_line_of_error_and_the_rest_is_counted(tmp_path):
    (tmp_path / "a circle").symlink_to("a circle")
    (tmp_path / "b drive").symlink_to("unplugged")
    (tmp_path / "c.jpg").write_bytes(head(1))
    (tmp_path / "notes.txt").touch()
    done = run("locate", tmp_path, "--engine", "paper", status=1)
    assert done.stdout.count("leads nowhere") == 2 and "frontal" in done.stdout
    assert "Passed over other files: 1." in done.stderr


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_jpeg_gives_the_same_pixels_without_being_copied(orientation):
    stored = Image.fromarray(drawing(1).pixels).resize((3600, 2400))
    data = tagged(encode(stored, "JPEG"), orientation)
    plain = Picture.from_pixels(np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))
    lean = Photo(data).picture()
    lean.level(3)
    assert np.abs(lean.level(0)[::7, ::7] - plain.level(0)[::7, ::7].astype(int)).max() <= 1
    assert lean.level(0).flags.c_contiguous == (orientation == 1)
    for corner, border in itertools.product((-30 - 20j, 1200 + 900j, 2380 + 2370j, 9000), (0, 1)):
        crops = [
            each.warp(Similarity(0.9 + 0.4j, corner), 64, 64, border) for each in (lean, plain)
        ]
        assert np.abs(crops[0] - crops[1].astype(int)).max() <= 3
    assert np.abs(lean.level(1) - plain.level(1).astype(int)).mean() < 1


@pytest.mark.parametrize(("orientation", "light"), [(1, 1), (6, 1), (3, 0.1)])
def test_a_crop_of_a_huge_jpeg_needs_no_colours_at_full_size(orientation, light):
    stored = Image.new("RGB", (5600, 3800), "tan")
    stored.paste(Image.fromarray(drawing(1).pixels), (2640, 1740))
    data = tagged(encode(stored.point(lambda v: v * light), "JPEG", quality=95), orientation)
    whole = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    lean, plain = Photo(data).picture(), Picture.from_pixels(whole).brightened()
    middle = Similarity(1, complex(lean.width / 2 - 100, lean.height / 2 - 100))
    tracemalloc.start()
    lean.level(3)
    crop = lean.warp(middle, 200, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(crop - plain.warp(middle, 200, 200).astype(int)).mean() < 0.7 / light
    assert light < 1 or peak < 0.7 * whole.nbytes


@pytest.mark.parametrize("size", [(7001, 5003), (16000, 2102)])
def test_a_very_large_jpeg_is_halved_exactly(size):
    picture = Photo(encode(Image.new("RGB", size, "tan"), "JPEG")).picture()
    picture.level(3)
    assert picture.level(1).shape[1::-1] == tuple(-(-side // 2) for side in size)
