"""Pictures for people to look at: landmarks on a photo, and probes beside their candidates."""

from __future__ import annotations

import functools
import importlib.util
import io
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture, Pixels
from sideface.media.outputs import SIGNATURE

GREEN, AMBER, INK, GREY = (22, 128, 84), (176, 106, 0), (28, 32, 40), (104, 110, 120)
TILE = 160

Tile = tuple[Pixels | None, str, str, tuple[int, int, int]]
"""A picture, two lines of caption, and their colour."""

_GAP, _CAPTION = 10, 42


def portrait(picture: Picture, face: Face, size: int = TILE) -> Pixels:
    """A square around the head, turned upright if the photo lies on its side."""
    quarter_turns = round(face.frame.degrees / 90)
    turn = 1j**quarter_turns * 2.3 * face.frame.scale / size
    middle = complex(face.frame(0.22j))
    return picture.warp(Similarity(turn, middle - turn * size * (0.5 + 0.5j)), size, size)


def scaled(picture: Picture, longest: int) -> Pixels:
    """The whole picture, at most `longest` pixels on a side."""
    shrink = max(picture.long_side / longest, 1)
    size = (max(round(picture.width / shrink), 1), max(round(picture.height / shrink), 1))
    pixels = picture.level(picture.level_for(shrink))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def marked(picture: Picture, faces: Sequence[Face], longest: int = 1200) -> Image.Image:
    """The photo with each face's box, view and landmarks."""
    image = Image.fromarray(scaled(picture, longest))
    if max(image.size) < longest / 2:
        factor = longest / 2 / max(image.size)
        image = image.resize((math.ceil(image.width * factor), math.ceil(image.height * factor)))
    pen = ImageDraw.Draw(image)
    for face in (face.moved(Similarity(image.width / picture.width, 0)) for face in faces):
        label_box(pen, face.box, f"{face.view} {abs(face.yaw):.0f}°", GREEN)
        radius = max(face.box[3] / 90, 1.5)
        for xy in face.landmarks.values():
            pen.circle(xy, radius, fill=(255, 224, 64), outline=INK)
    return image


def label_box(
    pen: ImageDraw.ImageDraw, box: Sequence[int], text: str, colour: tuple[int, int, int]
) -> None:
    x, y, width, height = box
    font = _font(min(max(height // 9, 13), 30))
    pen.rectangle((x, y, x + width, y + height), outline=colour, width=max(height // 120, 2))
    text = " ".join(text.split())
    corner = (x + 4, max(y - font.size - 7, 0) + 1)
    left, _, right, _ = pen.textbbox(corner, text, font)
    pen.rectangle((left - 4, corner[1] - 1, right + 4, corner[1] + font.size + 6), fill=colour)
    pen.text(corner, text, "white", font)


def tiled(
    rows: Sequence[Sequence[Tile]], footer: str = "", *, first_apart: bool = True
) -> Image.Image:
    """Rows of captioned squares. The first of each row may stand a little apart."""
    columns = max(map(len, rows), default=1)
    width = max(columns * (TILE + _GAP) + 3 * _GAP, round(_font(12).getlength(footer)) + 2 * _GAP)
    sheet = Image.new("RGB", (width, len(rows) * (TILE + _CAPTION + _GAP) + 36), "white")
    pen = ImageDraw.Draw(sheet)
    for row, tiles in enumerate(rows):
        y = _GAP + row * (TILE + _CAPTION + _GAP)
        for column, (pixels, title, detail, colour) in enumerate(tiles):
            x = _GAP + column * (TILE + _GAP) + (2 * _GAP if column and first_apart else 0)
            pen.rectangle((x, y, x + TILE - 1, y + TILE - 1), fill=(232, 234, 238))
            if pixels is not None:
                sheet.paste(Image.fromarray(pixels), (x, y))
            if colour == GREEN:
                pen.rectangle((x, y, x + TILE - 1, y + TILE - 1), outline=GREEN, width=3)
            room = TILE if len(tiles) > 1 else width - 2 * _GAP
            pen.text((x, y + TILE + 4), _fitted(title, 14, room), colour, _font(14))
            pen.text((x, y + TILE + 23), _fitted(detail, 12, room), GREY, _font(12))
    pen.text((_GAP, sheet.height - 24), footer, GREY, _font(12))
    return sheet


def encoded(image: Image.Image | Pixels, kind: str = "JPEG") -> bytes:
    file = io.BytesIO()
    signed = PngInfo()
    signed.add_text("Software", SIGNATURE)
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(file, kind, quality=88, comment=SIGNATURE, pnginfo=signed, compress_level=3)
    return file.getvalue()


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans, which has more alphabets than Pillow's own font."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _fitted(text: str, size: int, room: int) -> str:
    text = " ".join(text.encode(errors="replace").decode().split())[:200]
    while _font(size).getlength(text) > room:
        text = text[:-2] + "…"
    return text
