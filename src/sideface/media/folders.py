"""Find the photos among the files and folders that a user names."""

from __future__ import annotations

import collections
import functools
import importlib.util
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sideface.core.errors import DataError
from sideface.media.kinds import is_photo, is_raw, is_video, named_as_photo, start_of
from sideface.media.unpacking import RAW_ADVICE

PathLike = str | os.PathLike[str]
PassedOver = collections.Counter[str]
"""How many files and folders of each kind were not read."""

_UnreadKind = Callable[["os.DirEntry[str]", set[str]], str | None]
"""Says why a file is passed over, if it is, given the stems of the developed photos beside it."""

_VIDEOS = "videos (see `sideface track` or `scan`)"
_CLUTTER = {
    *("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"),
    *("#recycle", "@recycle", "#snapshot", "@recently-snapshot"),
}


@dataclass
class Listing:
    """The photos and clips below each of some folders, and what else lies there."""

    paths: dict[str, list[str]] = field(default_factory=dict)
    passed_over: PassedOver = field(default_factory=PassedOver)
    sidecar_stems: set[str] = field(default_factory=set)

    def may_have_sidecars(self, path: str) -> bool:
        """Tell, without asking the disk, whether any sidecar has a name like this file's."""
        if not self.sidecar_stems:
            return False
        stems = (path, os.path.splitext(path)[0])  # noqa: PTH122
        return any(stem.lower() in self.sidecar_stems for stem in stems)


def photos_in(folder: PathLike, passed_over: PassedOver | None = None) -> list[str]:
    """Return every photo below a folder, in name order.

    A broken link, or a folder that cannot be listed, is given as if it were a photo, so that it
    gets an error line.
    """
    listing = Listing(passed_over=PassedOver() if passed_over is None else passed_over)
    _Walker(listing, _unread_kind).walk([os.fspath(folder)])
    return listing.paths[os.fspath(folder)]


def list_media(folders: Sequence[str], gallery: Path | None) -> Listing:
    """As `photos_in`, with videos and all raw files. The gallery's own file is not opened, which
    would end its locks."""
    no_video = None if importlib.util.find_spec("av") else "videos (install the `video` extra)"
    real = os.path.realpath(gallery) if gallery else ""
    own_files = (real, f"{real}-journal")

    def unread_kind(entry: os.DirEntry[str], developed: set[str]) -> str | None:
        if entry.path in own_files:
            return "the gallery's own files"
        if entry.is_file() and is_video(entry.name):
            return no_video
        kind = _unread_kind(entry, set() if _has_rawpy() else developed)
        return no_video if kind == _VIDEOS else kind

    listing = Listing()
    _Walker(listing, unread_kind).walk(folders)
    return listing


def expand(sources: Iterable[PathLike], passed_over: PassedOver | None = None) -> list[str]:
    """The photos named, with each folder replaced by those in it."""
    photos, passed_over = [], PassedOver() if passed_over is None else passed_over
    for source in (os.fspath(each) for each in sources):
        found = photos_in(source, passed_over) if os.path.isdir(source) else [source]  # noqa: PTH112
        if not found:
            raise DataError(
                f"{source} holds no photos; check the path. {told(passed_over)}".strip()
            )
        photos += found
    return photos


def told(passed_over: PassedOver) -> str:
    kinds = "; ".join(f"{kind}: {count:,}" for kind, count in sorted(passed_over.items()))
    return f"Passed over {kinds}." if kinds else ""


class _Walker:
    """Fills a listing. It enters each folder once, by its own path if that lies below a root, and
    otherwise through the first link that leads to it."""

    def __init__(self, listing: Listing, unread_kind: _UnreadKind) -> None:
        self._listing = listing
        self._unread_kind = unread_kind
        self._entered: set[str] = set()
        self._links: collections.deque[tuple[str, str]] = collections.deque()

    def walk(self, roots: Sequence[str]) -> None:
        for root in roots:
            self._listing.paths[root] = []
            if Path(root).exists():
                self._enter(root, root)
        has_links = bool(self._links)
        while self._links:
            self._enter(*self._links.popleft())
        if has_links:
            for paths in self._listing.paths.values():
                paths.sort(key=lambda path: path.split(os.sep))  # noqa: PTH206

    def _enter(self, root: str, folder: str) -> None:
        found = self._listing.paths[root]
        passed_over = self._listing.passed_over
        real = os.path.realpath(folder)
        if real in self._entered:
            passed_over["links to a folder that is read anyway"] += 1
            return
        self._entered.add(real)
        try:
            with os.scandir(folder) as scanned:
                entries = sorted(scanned, key=lambda entry: entry.name)
        except OSError:
            found.append(folder)
            return
        developed = _developed_stems(entries)
        for entry in entries:
            name = entry.name.lower()
            if name.startswith(".") or name in _CLUTTER or name.endswith(".thm"):
                passed_over["hidden files, thumbnails and recycle bins"] += 1
            elif entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
                found.append(entry.path)
            elif entry.is_dir() and entry.is_symlink():
                self._links.append((root, entry.path))
            elif entry.is_dir():
                self._enter(root, entry.path)
            elif name.endswith(".xmp"):  # It is read with its photo.
                self._listing.sidecar_stems.add(entry.path.lower().removesuffix(".xmp"))
            elif kind := self._unread_kind(entry, developed):
                passed_over[kind] += 1
            else:
                found.append(entry.path)


def _developed_stems(entries: Sequence[os.DirEntry[str]]) -> set[str]:
    """Return the stems of a folder's photos that are no raw files, if it has any that are."""
    if not any(is_raw(entry.name) for entry in entries):
        return set()
    return {_stem(e.name) for e in entries if named_as_photo(e.name) and not is_raw(e.name)}


@functools.cache
def _has_rawpy() -> bool:
    return importlib.util.find_spec("rawpy") is not None


def _unread_kind(entry: os.DirEntry[str], developed: set[str]) -> str | None:
    if not entry.is_file():
        return "other files"
    if is_raw(entry.name):
        if _stem(entry.name) in developed:
            return "camera raw files beside a photo of their name"
        return None if _has_rawpy() else f"camera raw files ({RAW_ADVICE})"
    if named_as_photo(entry.name) or is_photo(start := start_of(entry.path)):
        return None
    return _VIDEOS if is_video(entry.name, start) else "other files"


def _stem(name: str) -> str:
    return Path(name).stem.lower()
