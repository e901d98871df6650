"""Compare folders with what is stored of them, without opening any photo."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.media.folders import Listing, PathLike
from sideface.media.stamps import stamp_of
from sideface.storage.files import File


@dataclass
class Survey:
    """Paths: of files that are new or `changed`, of known ones that are `missing`, and of folders
    and drives that are `away`. Files that are `missing_with_folder` left no other beside them.
    `errors` are those that unchanged files gave before."""

    changed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    missing_with_folder: list[str] = field(default_factory=list)
    away: list[str] = field(default_factory=list)
    unchanged: int = 0
    errors: dict[str, str] = field(default_factory=dict)

    def add(self, root: str, listing: Listing, stored: Iterable[File], unsigned: set[int]) -> None:
        """Add one folder. Files of the `unsigned` versions are read again for their signatures."""
        if not listing.paths[root]:
            self.away.append(root)
            return
        known = {file.path: file for file in stored}
        for path in listing.paths[root]:
            self._add_present(path, known.pop(path, None), listing, unsigned)
        self._add_unlisted(root, list(known.values()), listing, unsigned)

    def _add_present(
        self, path: str, file: File | None, listing: Listing, unsigned: set[int]
    ) -> None:
        stamp = stamp_of(path, with_sidecars=listing.may_have_sidecars(path))
        if file is None or not is_current(file, stamp, unsigned):
            self.changed.append(path)
        else:
            self.unchanged += 1
            if file.error:
                self.errors[path] = file.error

    def _add_unlisted(
        self, root: str, unlisted: Sequence[File], listing: Listing, unsigned: set[int]
    ) -> None:
        """A known file that the listing lacks is missing, unless it is only out of reach."""
        if not unlisted:
            return
        # A broken link or a folder that cannot be listed stands in the listing for all below it.
        closed = tuple(path + os.sep for path in self.changed if not Path(path).is_file())
        mounts = {file.mount for file in unlisted if file.mount}
        unplugged = {m for m in mounts if is_unplugged(m) and not Path(root).is_relative_to(m)}
        self.away += sorted(unplugged)
        filled = set(map(os.path.dirname, listing.paths[root]))
        for file in unlisted:
            if Path(file.path).is_file():  # It lies behind a link that is no longer followed.
                if file.is_scanned and not is_current(file, stamp_of(file.path), unsigned):
                    self.changed.append(file.path)
            elif file.mount not in unplugged and not file.path.startswith(closed):
                self.missing.append(file.path)
                if str(Path(file.path).parent) not in filled:
                    self.missing_with_folder.append(file.path)


def is_current(file: File, stamp: str, unsigned: set[int]) -> bool:
    """Tell whether a file needs no reading."""
    is_due = file.version_id in unsigned and not file.error
    return file.is_scanned and file.stamp == stamp and not is_due


def roots_of(folders: Sequence[PathLike], scanned: Sequence[str]) -> list[str]:
    """Return the real paths of the folders to scan, without those that lie in others."""
    roots = [os.path.realpath(Path(folder).expanduser()) for folder in folders] or list(scanned)
    if not roots:
        raise UsageError("name a folder to scan")
    for root in map(Path, roots):
        if root.is_file():
            raise UsageError(f"{root} is a file; give the folder that holds it")
        if not root.exists() and not any(map(root.is_relative_to, scanned)):
            raise DataError(f"{root} does not exist; check the path")
    paths = set(map(Path, roots))
    return [root for root in dict.fromkeys(roots) if paths.isdisjoint(Path(root).parents)]


def is_unplugged(mount: str) -> bool:
    """Tell whether a drive that was mounted at this folder no longer is."""
    return bool(mount) and not os.path.ismount(mount)


def mount_of(folder: Path) -> str:
    """Return the root of the drive that a folder lies on."""
    real = folder.resolve()
    for candidate in (real, *real.parents):
        if os.path.ismount(candidate):
            return str(candidate)
    return real.anchor
