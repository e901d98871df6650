"""Copies of a photo, as editors and messengers make them."""

from __future__ import annotations

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

Edit = Callable[[Image.Image, random.Random], Image.Image]

_LOW_QUALITY = 60
_USUAL_QUALITY = 85


def unchanged(image: Image.Image, _: random.Random) -> Image.Image:
    return image


def halved(image: Image.Image, _: random.Random) -> Image.Image:
    return image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS)


def cropped(image: Image.Image, rng: random.Random) -> Image.Image:
    """Cut up to a third off the width and up to a third off the height, from any side."""
    width = round(image.width * rng.uniform(2 / 3, 1))
    height = round(image.height * rng.uniform(2 / 3, 1))
    left = rng.randint(0, image.width - width)
    top = rng.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def turned(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.rotate(rng.choice([90, 180, 270]), expand=True)


def straightened(image: Image.Image, rng: random.Random) -> Image.Image:
    """Rotate by a few degrees, and cut off the empty corners."""
    rotated = image.rotate(rng.choice([-1, 1]) * rng.uniform(1, 5), Image.Resampling.BICUBIC)
    margin = round(0.045 * max(image.size))
    return ImageOps.crop(rotated, margin)


def mirrored(image: Image.Image, _: random.Random) -> Image.Image:
    return ImageOps.mirror(image)


def grey(image: Image.Image, _: random.Random) -> Image.Image:
    return image.convert("L")


def filtered(image: Image.Image, rng: random.Random) -> Image.Image:
    """Apply one of the filters that a phone offers."""
    filters = [
        lambda: ImageEnhance.Brightness(image).enhance(rng.choice([0.7, 1.3])),
        lambda: ImageEnhance.Contrast(image).enhance(rng.choice([0.7, 1.4])),
        lambda: ImageEnhance.Color(image).enhance(1.8),
        lambda: ImageOps.colorize(image.convert("L"), "#2b1a0a", "#fff0d0"),
        lambda: image.point([round(255 * (level / 255) ** 0.6) for level in range(256)] * 3),
        lambda: image.filter(ImageFilter.UnsharpMask(2, 150)),
        lambda: image.filter(ImageFilter.GaussianBlur(max(image.size) / 400)),
        lambda: _with_dark_corners(image),
    ]
    return rng.choice(filters)()


def _with_dark_corners(image: Image.Image) -> Image.Image:
    y, x = np.ogrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    light = 1 - 0.3 * (x**2 + y**2)
    return Image.fromarray((np.asarray(image) * light[..., None]).astype(np.uint8))


EDITS: dict[str, Edit] = {
    "re-saved": unchanged,
    "halved": halved,
    "cropped": cropped,
    "turned": turned,
    "straightened": straightened,
    "mirrored": mirrored,
    "filtered": filtered,
    "grey": grey,
}


def copy_of(image: Image.Image, edit: str, rng: random.Random) -> bytes:
    """Return an edited copy as a JPEG without metadata."""
    file = io.BytesIO()
    quality = _LOW_QUALITY if edit == "re-saved" else _USUAL_QUALITY
    EDITS[edit](image.convert("RGB"), rng).save(file, "JPEG", quality=quality)
    return file.getvalue()
