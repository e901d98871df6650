"""Turn a photo, however it was saved, into upright RGB pictures."""

from __future__ import annotations

import bz2
import contextlib
import hashlib
import io
import os
import re
import stat
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from sideface.core.errors import OutOfMemoryError, PhotoError
from sideface.core.media import Media, MediaKind
from sideface.core.parallel import LARGE_PIXELS, take_turns
from sideface.core.pictures import Picture, Pixels
from sideface.media import unpacking
from sideface.media.kinds import JPEG_START, JXL_STARTS, is_raw, is_video

PhotoLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
"""A path, a file's bytes, a Pillow image or an RGB array."""

MAX_PIXELS = 210_000_000
MAX_BYTES = 2**31
MAX_PAGES = 2_000

# Only these decoders ever see a user's file; Pillow would hand PostScript to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF")
_KNOWN = "JPEG, PNG, TIFF, HEIC, WebP, AVIF, JPEG XL, GIF, BMP, PPM and camera raw files"
_LEAST_FOOTAGE = 10  # frames
_STRIP_PIXELS, _LEAN_PIXELS = 2**20, 8_000_000
# For each EXIF orientation, Pillow's way upright; and the directions of the rows and the columns
# then, once those of 5 to 8 are swapped.
_TURNS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, 1, -1),
    3: (Image.Transpose.ROTATE_180, -1, -1),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, -1, 1),
    5: (Image.Transpose.TRANSPOSE, 1, 1),
    6: (Image.Transpose.ROTATE_270, 1, -1),
    7: (Image.Transpose.TRANSVERSE, -1, -1),
    8: (Image.Transpose.ROTATE_90, -1, 1),
}

# Pillow's own guard would stop short of MAX_PIXELS, and broken EXIF is no reason to warn.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin)")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Metadata(NamedTuple):
    """A photo's EXIF orientation, its XMP packet, and the camera's text for when it was shot."""

    orientation: int = 1
    xmp: bytes = b""
    shot_time: str = ""


def metadata_of(path: str) -> Metadata:
    """Of a JPEG, only the start is read. A photo that cannot be read has none."""
    try:
        with Path(path).open("rb") as file, _decoding():
            if file.read(3) == JPEG_START:
                return _metadata(Image.open(file, formats=["JPEG"]))
        return Photo(path).metadata
    except (OSError, ValueError, PhotoError):
        return Metadata()


class Photo:
    """A photo's content. Nothing is decoded until `pages` is read."""

    def __init__(self, source: PhotoLike) -> None:
        self.path = ""
        self._content: bytes | Pixels
        self._only_page: Picture | None = None
        self._media: Media | None = None
        self._metadata: Metadata | None = None
        self._page_count = 1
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
    def digest(self) -> str:
        """The SHA-256 of the file, or of the pixels if there is no file."""
        return hashlib.sha256(self._content).hexdigest()  # type: ignore[arg-type]

    @property
    def media(self) -> Media:
        """Who this photo is, whatever its file is called and whichever tags it carries."""
        if self._media is None:
            content, shape = hashlib.sha256(), (1, 0, 0)
            if isinstance(self._content, bytes) and self._content.startswith(JPEG_START):
                picture, orientation = self.picture(), self.metadata.orientation
                sides = (picture.width, picture.height)
                shape = (orientation, *(sides[::-1] if orientation > 4 else sides))
                for piece in _without_metadata(self._content):
                    content.update(piece)
            else:
                for page, picture in enumerate(self.pages(), 1):
                    self._page_count = page
                    if page == 1:
                        shape = (1, picture.width, picture.height)
                    content.update(f"{picture.width} {picture.height}".encode())
                    content.update(np.ascontiguousarray(picture.level(0)).data)
            path = os.path.abspath(self.path) if self.path else ""  # noqa: PTH100
            self._media = Media(path, self.digest, content.hexdigest(), *shape)
        return self._media

    @property
    def kind(self) -> MediaKind:
        _ = self.media  # Hashing it counts its pages.
        return MediaKind.PAGES if self._page_count > 1 else MediaKind.STILL

    @property
    def metadata(self) -> Metadata:
        if not isinstance(self._content, bytes) or self._content.startswith((b"BZh", *JXL_STARTS)):
            return Metadata()
        if self._metadata is None:
            with _decoding():
                self._metadata = _metadata(_open(self._content, self.path))
        return self._metadata

    def pages(self) -> Iterator[Picture]:
        """Every page of a TIFF; the one main picture of anything else."""
        if isinstance(self._content, np.ndarray):
            self._only_page = Picture.from_pixels(self._content).brightened()
        if self._only_page:
            yield self._only_page
            return
        assert isinstance(self._content, bytes)
        with _decoding():
            data = _unpacked(self._content)
            if is_video(self.path, data[:16]):
                raise PhotoError("this is a video; follow its faces with `sideface track`")
            image = _open(data, self.path)
            if image.format in ("JPEG", "MPO") and data.startswith(JPEG_START):
                self._metadata, self._only_page = _metadata(image), _jpeg(image, data).brightened()
                yield self._only_page
                return
            count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
            if count > MAX_PAGES:
                raise PhotoError(f"it has {count} pages and the limit is {MAX_PAGES}; split it")
            for page in range(count):
                if count > 1:
                    image.seek(page)
                    if page and unpacking.is_thumbnail(image):
                        continue  # A thumbnail of another page.
                _check_size(*image.size)
                has_depth, pixels = image.format in ("TIFF", "PNG"), _upright_rgb(image)
                if has_depth and pixels[0, 0, 0] <= 16 >= pixels.max():
                    # Scanners put 12 bits in the low end of 16.
                    deep = unpacking.deep_colours(data, page)
                    pixels = pixels if deep is None else _eight_bits(deep)
                picture = Picture.from_pixels(pixels).brightened()
                self._only_page = picture if count == 1 else None
                yield picture

    def picture(self, page: int = 1) -> Picture:
        for number, picture in enumerate(self.pages(), 1):
            if number == page:
                return picture
        raise PhotoError(f"it has no page {page}")


def is_footage(gif: str) -> bool:
    """Whether it has the frames of a clip, and is no still or short slide show."""
    with contextlib.suppress(PhotoError), _decoding(), Image.open(gif, formats=["GIF"]) as image:
        return getattr(image, "n_frames", 1) >= _LEAST_FOOTAGE
    return False


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            next(path.iterdir(), None)  # It may be here because it cannot be listed.
            raise PhotoError("this is a folder, and one photo is needed here")
        if status.st_size > MAX_BYTES:
            raise PhotoError(f"the file is larger than {MAX_BYTES >> 30} GB; save a smaller copy")
        with path.open("rb") as file:
            return file.read() if stat.S_ISREG(status.st_mode) else file.read(MAX_BYTES >> 3)
    except (OSError, ValueError) as error:
        if os.path.islink(path) and not os.path.exists(path):  # noqa: PTH110, PTH114
            raise PhotoError("this link leads nowhere, or in a circle; mend or delete it") from None
        if isinstance(error, FileNotFoundError):
            raise PhotoError("no such file; check the path") from None
        raise PhotoError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from error


def _unpacked(data: bytes) -> bytes:
    """FERET's photos come packed with bzip2."""
    if not data:
        raise PhotoError("the file is empty; copy it again from its source")
    return bz2.BZ2Decompressor().decompress(data, MAX_BYTES >> 3) if data[:3] == b"BZh" else data


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        with within_memory():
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


def _open(data: bytes, name: str = "") -> Image.Image:
    image: Image.Image
    if is_raw(name, data[:16]) and not data.startswith(JPEG_START):
        image = unpacking.raw_preview(data)
    elif data.startswith(JXL_STARTS):
        try:
            import pylibjxl
        except ImportError:  # It has no wheel for Linux on Arm.
            raise PhotoError("JPEG XL needs the package pylibjxl; install it") from None

        header = pylibjxl.probe(data)
        _check_size(header["width"], header["height"])
        image = Image.fromarray(pylibjxl.decode(data).squeeze())
    elif data[4:8] == b"ftyp" and b"avif" not in data[8:40]:
        from pi_heif import HeifImageFile

        image = HeifImageFile(io.BytesIO(data))
    else:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        image = unpacking.raw_preview(data) if unpacking.is_raw_tiff(image) else image
    _check_size(*image.size)
    return image


def _too_large() -> PhotoError:
    return PhotoError(f"it has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy")


@contextlib.contextmanager
def within_memory() -> Iterator[None]:
    """Running out of memory costs only the photo at hand."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, MemoryError) or error.code == cv2.Error.StsNoMem:
            raise OutOfMemoryError from None
        raise


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if not width * height:
        raise PhotoError("the picture has no pixels")


def _orientation(image: Image.Image) -> int:
    tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(tag) if tag in range(1, 9) else 1


def _metadata(image: Image.Image) -> Metadata:
    # The HEIC reader turns the picture as it opens it, and puts the tag aside.
    orientation = image.info.get("original_orientation") or _orientation(image)
    xmp = image.info.get("xmp") or b""
    packet = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
    return Metadata(orientation, packet, _shot_time(image))


def _shot_time(image: Image.Image) -> str:
    """Return the date and time, with a point and the fraction of a second if the camera gave it."""
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    time = re.sub(r"\D", "", str(tags.get(ExifTags.Base.DateTimeOriginal, "")))
    fraction = re.sub(r"\D", "", str(tags.get(ExifTags.Base.SubsecTimeOriginal, "")))
    return f"{time}.{fraction}" if time and fraction else time


def _without_metadata(jpeg: bytes) -> Iterator[memoryview]:
    """A JPEG's tables and scans, without its APP and COM segments and whatever trails it."""
    view, at = memoryview(jpeg), 2
    while at + 4 <= len(jpeg) and jpeg[at] == 0xFF and jpeg[at + 1] not in (0xDA, 0xFF):
        end = at + 2 + int.from_bytes(view[at + 2 : at + 4])
        if not (0xE0 <= jpeg[at + 1] <= 0xEF or jpeg[at + 1] == 0xFE):
            yield view[at:end]
        at = end
    # Only inside a scan can those two bytes mean nothing but the end. Searching for them is slow,
    # and needless unless another picture or a clip may follow.
    if jpeg.endswith(unpacking.JPEG_END) and jpeg.find(b"MPF\0", 0, at) < 0:
        end = len(jpeg) - 2
    else:
        end = jpeg.find(unpacking.JPEG_END, at) if jpeg[at : at + 2] == b"\xff\xda" else -1
    yield view[at:end] if end > 0 else view[at:]


def _jpeg(header: Image.Image, data: bytes) -> Picture:
    """A JPEG's decoder can itself halve the picture up to three times, at far less cost."""
    width, height = header.size
    unused, orientation = [header], _orientation(header)
    is_colour = header.mode == "RGB"
    lacks_end = data.find(b"\xff\xda", data.rfind(unpacking.JPEG_END) + 1) >= 0
    if lacks_end:
        data = unpacking.ended(data)
        unused = [_open(data)]

    def decode(level: int) -> tuple[int, Pixels]:
        with _decoding():
            if not unused and is_colour and width * height >> 2 * level > _LEAN_PIXELS:
                take_turns(width * height)
                return level, _lean_jpeg(data, width >> level, height >> level, orientation)
            image = unused.pop() if unused else _open(data)
            level = min(level, 3)
            drafted = image.draft(None, (width >> level, height >> level))
            level = round(np.log2(width / drafted[1][2])) if drafted else 0
            return level, _upright_rgb(image)

    def grey() -> Pixels:
        with _decoding():
            take_turns(width * height)
            return _lean_jpeg(data, width, height, orientation, "GRAY")[..., 0]

    size = (height, width) if orientation > 4 else (width, height)
    return Picture(*size, decode, grey if is_colour and width * height > LARGE_PIXELS else None)


def _lean_jpeg(data: bytes, width: int, height: int, orientation: int, kind: str = "RGB") -> Pixels:
    """In a third of the memory that Pillow takes: no copy is made, not even to turn
    it. Pillow has been through the file before, and has refused it if it is damaged."""
    import simplejpeg

    pixels: Pixels = simplejpeg.decode_jpeg(
        data, kind, min_width=width, min_height=height, strict=False
    )
    if orientation not in _TURNS:
        return pixels
    _, rows, columns = _TURNS[orientation]
    return (pixels.swapaxes(0, 1) if orientation > 4 else pixels)[::rows, ::columns]


def _upright_rgb(image: Image.Image) -> Pixels:
    take_turns(image.width * image.height)
    image.load()
    if (orientation := _orientation(image)) in _TURNS:
        image = image.transpose(_TURNS[orientation][0])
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
