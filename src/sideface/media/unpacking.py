"""Open the files that Pillow cannot open by itself, or not whole."""

from __future__ import annotations

import io

import cv2
import numpy as np
from PIL import ExifTags, Image

from sideface.core.errors import PhotoError

RAW_ADVICE = 'reading them needs the `raw` extra; in a clone run: pip install ".[raw]"'
JPEG_END = b"\xff\xd9"

_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}  # LibRaw's, as EXIF's
_LEAST_PREVIEW = 600
_DNG_VERSION, _SUB_IFDS, _SUBFILE_TYPE = 50706, 330, 254


def is_thumbnail(page: Image.Image) -> bool:
    return page.format == "TIFF" and bool(page.getexif().get(_SUBFILE_TYPE, 0) & 1)


def is_raw_tiff(image: Image.Image) -> bool:
    """Most camera raw files are TIFFs whose first page is only a thumbnail."""
    tags = image.getexif() if image.format == "TIFF" else {}
    return _DNG_VERSION in tags or (_SUB_IFDS in tags and is_thumbnail(image))


def raw_preview(data: bytes) -> Image.Image:
    """The picture that the camera put in its raw file, or a quick development if it is small."""
    try:
        import rawpy
    except ImportError:
        raise PhotoError(f"this is one of a camera's raw files; {RAW_ADVICE}") from None
    with rawpy.imread(io.BytesIO(data)) as raw:
        try:
            held = raw.extract_thumb().data
            image = (
                Image.open(io.BytesIO(held), formats=["JPEG"])
                if isinstance(held, bytes)
                else Image.fromarray(held)
            )
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            image = None
        if image is None or max(image.size) < min(_LEAST_PREVIEW, raw.sizes.width):
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True))
        image.getexif().setdefault(
            ExifTags.Base.Orientation, _ORIENTATION_OF_FLIP.get(raw.sizes.flip, 1)
        )
        return image


def ended(jpeg: bytes) -> bytes:
    """A JPEG with the end marker that it lacked. One that lacks more decodes differently from
    whatever follows it, and comes back as it was."""
    whole, padded = (jpeg + tail + JPEG_END for tail in (b"", bytes(range(1, 250))))
    a, b = (Image.open(io.BytesIO(each), formats=["JPEG"]).tobytes() for each in (whole, padded))
    return whole if a == b else jpeg


def deep_colours(data: bytes, page: int) -> np.ndarray | None:
    """A page's upright RGB values if they have 16 bits, of which Pillow gives only the upper 8."""
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    read, pages = cv2.imdecodemulti(np.frombuffer(data, np.uint8), flags, None, (page, page + 1))
    return pages[0][..., ::-1] if read and pages and pages[0].dtype == np.uint16 else None
