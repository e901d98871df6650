"""Tell photos, camera raw files and videos apart, by name or by how they start."""

from __future__ import annotations

from pathlib import Path

_PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif"),
    *(".webp", ".avif", ".jxl", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_RAW_SUFFIXES = (
    *(".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".dng", ".orf", ".pef", ".raf"),
    *(".rw2", ".rwl", ".srw", ".3fr", ".iiq"),
)
_VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".vob", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dv", ".3gp"),
)
JPEG_START, JXL_STARTS = b"\xff\xd8\xff", (b"\xff\x0a", b"\0\0\0\x0cJXL ")
_PHOTO_STARTS = (JPEG_START, *JXL_STARTS, b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"P5\n", b"P6\n")
_PHOTO_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"msf1", b"avif")
_RAW_STARTS = (b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0")
_VIDEO_STARTS = (b"\x1aE\xdf\xa3", b"0&\xb2u", b"\0\0\1\xba", b"FLV\1")


def named_as_photo(name: str) -> bool:
    return name.lower().removesuffix(".bz2").endswith((*_PHOTO_SUFFIXES, *_RAW_SUFFIXES))


def is_raw(name: str, start: bytes = b"") -> bool:
    is_canon = start[8:12] in (b"CR\2\0", b"crx ")
    return name.lower().endswith(_RAW_SUFFIXES) or start.startswith(_RAW_STARTS) or is_canon


def is_photo(start: bytes) -> bool:
    is_bmp = start[:2] == b"BM" and start[6:10] == bytes(4)
    return (
        start.startswith(_PHOTO_STARTS)
        or start[8:12] in _PHOTO_BRANDS
        or is_bmp
        or is_raw("", start)
    )


def is_video(name: str, start: bytes = b"") -> bool:
    is_container = (
        start[4:8] == b"ftyp" or start[8:12] == b"AVI " or start.startswith(_VIDEO_STARTS)
    )
    return (name.lower().endswith(_VIDEO_SUFFIXES) or is_container) and not is_photo(start)


def start_of(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(16)
    except OSError:
        return b""
