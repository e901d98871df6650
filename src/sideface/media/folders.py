"""Find the photos among the files and folders that a user names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sideface.core.errors import DataError
from sideface.media.photos import holds_photo

PathLike = str | os.PathLike[str]

_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif"),
    *(".webp", ".avif", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm"),
)
# Camera raw files start as TIFFs do, and the thumbnails that phones leave are JPEGs.
_NEVER = (".cr2", ".nef", ".arw", ".dng", ".orf", ".pef", ".rw2", ".srw", ".thm")
_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}


def named_as_photo(name: str) -> bool:
    return name.lower().removesuffix(".bz2").endswith(_SUFFIXES)


def photos_in(folder: PathLike) -> Iterator[str]:
    """Every photo below a folder, in name order, without hidden files and other clutter.

    A folder that cannot be listed is given as if it were a photo, so that it gets an error line.
    """
    yield from _walk(os.fspath(folder), frozenset())


def expand(sources: Iterable[PathLike]) -> list[str]:
    """The photos named, with each folder replaced by those in it."""
    photos = []
    for source in (os.fspath(each) for each in sources):
        found = list(photos_in(source)) if os.path.isdir(source) else [source]  # noqa: PTH112
        if not found:
            raise DataError(f"{source} holds no photos; check the path")
        photos += found
    return photos


def _walk(folder: str, above: frozenset[Path]) -> Iterator[str]:
    real = Path(folder).resolve()
    if real in above:  # A link that leads back up.
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in _CLUTTER or name.endswith(_NEVER):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, above | {real})
        elif entry.is_file():
            if named_as_photo(name) or holds_photo(Path(entry.path)):
                yield entry.path
        elif named_as_photo(name) and not Path(entry.path).exists():  # A broken link.
            yield entry.path
