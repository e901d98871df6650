"""Find the photos among the files and folders that a user names."""

from __future__ import annotations

import collections
import importlib.util
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sideface.core.errors import DataError
from sideface.media.kinds import is_photo, is_raw, is_video, named_as_photo, start_of
from sideface.media.unpacking import RAW_ADVICE

PathLike = str | os.PathLike[str]
PassedOver = collections.Counter[str]
"""How many files and folders of each kind were not read."""

_VIDEOS = "videos (see `sideface track` or `scan`)"
_CLUTTER = {
    *("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"),
    *("#recycle", "@recycle", "#snapshot", "@recently-snapshot"),
}


def photos_in(folder: PathLike, passed_over: PassedOver | None = None) -> Iterator[str]:
    """Every photo below a folder, in name order.

    A broken link, or a folder that cannot be listed, is given as if it were a photo, so that it
    gets an error line.
    """
    counts = PassedOver() if passed_over is None else passed_over
    return _walk(os.fspath(folder), frozenset(), counts, _unread_kind)


def media_in(folder: str, passed_over: PassedOver, gallery: str) -> Iterator[str]:
    """As `photos_in`, with the videos. The gallery is not opened, which would end its locks."""
    no_video = None if importlib.util.find_spec("av") else "videos (install the `video` extra)"

    def unread_kind(entry: os.DirEntry[str], developed: set[str]) -> str | None:
        if entry.path in (gallery, f"{gallery}-journal"):
            return "the gallery's own files"
        if entry.is_file() and is_video(entry.name):
            return no_video
        kind = _unread_kind(entry, developed)
        return no_video if kind == _VIDEOS else kind

    return _walk(folder, frozenset(), passed_over, unread_kind)


def expand(sources: Iterable[PathLike], passed_over: PassedOver | None = None) -> list[str]:
    """The photos named, with each folder replaced by those in it."""
    photos, passed_over = [], PassedOver() if passed_over is None else passed_over
    for source in (os.fspath(each) for each in sources):
        found = list(photos_in(source, passed_over)) if os.path.isdir(source) else [source]  # noqa: PTH112
        if not found:
            raise DataError(
                f"{source} holds no photos; check the path. {told(passed_over)}".strip()
            )
        photos += found
    return photos


def told(passed_over: PassedOver) -> str:
    kinds = "; ".join(f"{kind}: {count:,}" for kind, count in sorted(passed_over.items()))
    return f"Passed over {kinds}." if kinds else ""


def _walk(
    folder: str,
    above: frozenset[str],
    passed_over: PassedOver,
    unread_kind: Callable[[os.DirEntry[str], set[str]], str | None],
) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:
        passed_over["links to a folder above them"] += 1
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    developed = {_stem(e.name) for e in entries if named_as_photo(e.name) and not is_raw(e.name)}
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in _CLUTTER or name.endswith(".thm"):
            passed_over["hidden files, thumbnails and recycle bins"] += 1
        elif entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
            yield entry.path
        elif entry.is_dir():
            yield from _walk(entry.path, above | {real}, passed_over, unread_kind)
        elif name.endswith(".xmp"):
            continue  # It is read with its photo.
        elif kind := unread_kind(entry, developed):
            passed_over[kind] += 1
        else:
            yield entry.path


def _unread_kind(entry: os.DirEntry[str], developed: set[str]) -> str | None:
    if not entry.is_file():
        return "other files"
    if is_raw(entry.name):
        if _stem(entry.name) in developed:
            return "camera raw files beside a photo of their name"
        return None if importlib.util.find_spec("rawpy") else f"camera raw files ({RAW_ADVICE})"
    if named_as_photo(entry.name) or is_photo(start := start_of(entry.path)):
        return None
    return _VIDEOS if is_video(entry.name, start) else "other files"


def _stem(name: str) -> str:
    return Path(name).stem.lower()
