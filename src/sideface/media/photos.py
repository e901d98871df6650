"""Turn a photo, however it was saved, into upright RGB pictures."""

from __future__ import annotations

import bz2
import contextlib
import functools
import hashlib
import io
import os
import stat
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sideface.core.errors import PhotoError
from sideface.core.pictures import Picture, Pixels

PhotoLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
"""A path, a file's bytes, a Pillow image or an RGB array."""

MAX_PIXELS = 210_000_000
MAX_BYTES = 2**31
MAX_PAGES = 2_000

# Only these decoders ever see a user's file; Pillow would hand PostScript to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF")
_KNOWN = "JPEG, PNG, TIFF, HEIC, WebP, AVIF, GIF, BMP or PPM"
_TIFF_SUBFILE_TYPE = 254
_STRIP_PIXELS = 2**20

# Pillow's own guard would stop short of MAX_PIXELS, and broken EXIF is no reason to warn.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin)")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Photo:
    """A photo's content. Nothing is decoded until `pages` is read."""

    def __init__(self, source: PhotoLike) -> None:
        self.path = ""
        self._content: bytes | Pixels
        if isinstance(source, str | os.PathLike):
            self.path = os.fspath(source)
            self._content = _read(Path(source))
        elif isinstance(source, bytes | bytearray | memoryview):
            self._content = bytes(source)
        elif isinstance(source, Image.Image):
            with _decoding():
                _check_size(*source.size)
                self._content = _upright_rgb(source.copy() if source.format == "TIFF" else source)
        elif isinstance(source, np.ndarray):
            self._content = _array_as_rgb(source)
        else:
            raise PhotoError(
                f"a photo is a path, bytes, a Pillow image or an array, not {type(source).__name__}"
            )

    @property
    def absolute_path(self) -> str:
        return os.path.abspath(self.path) if self.path else ""  # noqa: PTH100

    @property
    def digest(self) -> str:
        """The SHA-256 of the file, or of the pixels if there is no file."""
        return hashlib.sha256(self._content).hexdigest()  # type: ignore[arg-type]

    def pages(self) -> Iterator[Picture]:
        """Every page of a TIFF; the one main picture of anything else."""
        if isinstance(self._content, np.ndarray):
            yield Picture.from_pixels(self._content)
            return
        with _decoding():
            data = _unpacked(self._content)
            image = _open(data)
            if image.format in ("JPEG", "MPO"):
                yield _jpeg(image, data)
                return
            count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
            if count > MAX_PAGES:
                raise PhotoError(f"it has {count} pages and the limit is {MAX_PAGES}; split it")
            for page in range(count):
                if count > 1:
                    image.seek(page)
                    if page and image.getexif().get(_TIFF_SUBFILE_TYPE, 0) & 1:
                        continue  # A thumbnail of another page.
                _check_size(*image.size)
                yield Picture.from_pixels(_upright_rgb(image))

    def picture(self, page: int = 1) -> Picture:
        for number, picture in enumerate(self.pages(), 1):
            if number == page:
                return picture
        raise PhotoError(f"it has no page {page}")


def holds_photo(path: Path) -> bool:
    """Whether the file starts as a photo does, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    signatures = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
    brands = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")
    is_bmp = start[:2] == b"BM" and start[6:10] == bytes(4)
    return start.startswith(signatures) or start[8:12] in brands or is_bmp


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise PhotoError("this is a folder, and one photo is needed here")
        if status.st_size > MAX_BYTES:
            raise PhotoError(f"the file is larger than {MAX_BYTES >> 30} GB; save a smaller copy")
        with path.open("rb") as file:
            return file.read() if stat.S_ISREG(status.st_mode) else file.read(MAX_BYTES >> 3)
    except FileNotFoundError:
        raise PhotoError("no such file; check the path") from None
    except (OSError, ValueError) as error:
        raise PhotoError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from error


def _unpacked(data: bytes) -> bytes:
    """FERET's photos come packed with bzip2."""
    if not data:
        raise PhotoError("the file is empty; copy it again from its source")
    return bz2.BZ2Decompressor().decompress(data, MAX_BYTES >> 3) if data[:3] == b"BZh" else data


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except PhotoError:
        raise
    except UnidentifiedImageError:
        raise PhotoError(f"not a photo, or its start is damaged; sideface reads {_KNOWN}") from None
    except Image.DecompressionBombError:
        raise _too_large() from None
    except Exception as error:  # Decoders raise errors of every class on a damaged file.
        cause = " ".join(str(error).split())
        raise PhotoError(f"the photo is cut off or damaged ({cause}); copy it again") from error


def _open(data: bytes) -> Image.Image:
    formats: tuple[str, ...] = _FORMATS
    if data[4:8] == b"ftyp":
        _register_heif()
        formats = ("AVIF", "HEIF")
    image = Image.open(io.BytesIO(data), formats=formats)
    _check_size(*image.size)
    return image


@functools.cache
def _register_heif() -> None:
    from pi_heif import register_heif_opener

    register_heif_opener()


def _too_large() -> PhotoError:
    return PhotoError(f"it has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if not width * height:
        raise PhotoError("the picture has no pixels")


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _jpeg(header: Image.Image, data: bytes) -> Picture:
    """A JPEG's decoder can itself halve the picture up to three times, at far less cost."""
    width, height = header.size
    unused = [header]

    def decode(level: int) -> tuple[int, Pixels]:
        with _decoding():
            image = unused.pop() if unused else _open(data)
            level = min(level, 3)
            drafted = image.draft(None, (width >> level, height >> level))
            level = round(np.log2(width / drafted[1][2])) if drafted else 0
            return level, _upright_rgb(image)

    on_its_side = _orientation(header) in (5, 6, 7, 8)
    return Picture(*((height, width) if on_its_side else (width, height)), decode)


def _upright_rgb(image: Image.Image) -> Pixels:
    image.load()
    if _orientation(image) in range(2, 9):
        bare = image.copy()
        bare.info = {key: image.info[key] for key in ("transparency",) if key in image.info}
        # Only the orientation is passed on, since Pillow fails on writing some cameras' tags back.
        bare.getexif().clear()
        bare.getexif()[ExifTags.Base.Orientation] = _orientation(image)
        image = ImageOps.exif_transpose(bare)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    # Pillow hands pixels over through two copies, so a large picture goes strip by strip.
    rows = max(_STRIP_PIXELS // image.width, 1)
    if image.height <= rows:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.asarray(strip.convert("RGB"))
    return pixels


def _eight_bits(values: np.ndarray) -> Pixels:
    """Scale from the least usual range that holds the values: scanners put 12 bits in 16."""
    values = np.nan_to_num(values.astype(np.float32))
    peak = float(values.max())
    white = next((top for top in (1, 255, 4095, 65535) if peak <= top * 1.01), peak)
    return np.clip(np.rint(values * (255 / white)), 0, 255).astype(np.uint8)


def _array_as_rgb(array: np.ndarray) -> Pixels:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or array.dtype.kind not in "uif":
        raise PhotoError(
            f"an array must hold numbers as height × width × 3 (RGB), not {array.dtype} "
            f"{array.shape}"
        )
    _check_size(*array.shape[:2])
    pixels = np.ascontiguousarray(array if array.dtype == np.uint8 else _eight_bits(array))
    return pixels if pixels.shape[2:] == (3,) else _upright_rgb(Image.fromarray(pixels))
