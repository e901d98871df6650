"""A folder for each person, filled with links to their photos or with copies."""

from __future__ import annotations

import collections
import filecmp
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.listed import ListedFace
from sideface.library.context import Context
from sideface.storage import faces, files, listing
from sideface.storage.transactions import ReadTransaction

_NOT_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$', re.I)
_MAX_NAME_BYTES = 200  # File systems take 255, and a number may follow.


def fill_folders(context: Context, root: Path, chosen: Iterable[ListedFace], copy: bool) -> int:
    """Returns how many files are new. No file is replaced, and only links are ever removed: those
    to scanned photos that no longer show the person, and those to where a moved photo was.
    """
    with context.read() as tx:
        scanned = files.folders(tx)
        folder_names = _folder_names(tx)
    if any(map(root.resolve().is_relative_to, scanned)):
        raise UsageError(
            f"{root} lies in a scanned folder, and would be scanned too; choose another"
        )
    albums: dict[int, dict[Path, int]] = collections.defaultdict(dict)
    for face in chosen:
        if face.person_id in folder_names and not face.missing:
            albums[face.person_id][Path(face.path)] = face.photo
    added = 0
    for person, photos in albums.items():
        folder = root / folder_names[person]
        with context.read() as tx:
            theirs = _files_showing(tx, person)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            linked = _prune_links(folder, theirs, scanned, {path.name for path in photos})
            shown = {theirs[path] for path in linked}
            added += sum(
                _add(folder, path, n, copy) for path, n in photos.items() if n not in shown
            )
        except OSError as error:
            advice = "" if copy else "; if this drive has no links, add --copy"
            raise DataError(f"cannot fill {folder}: {error.strerror}{advice}") from error
    return added


def _folder_names(tx: ReadTransaction) -> dict[int, str]:
    """Of people whose names give one folder name, all but the first get their id after it."""
    names = {}
    taken = set()
    for person in sorted(listing.people(tx), key=lambda person: person.id):
        name = (
            _NOT_IN_NAMES.sub("_", person.person).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        )
        names[person.id] = f"{name} ({person.id})" if name.casefold() in taken else name
        taken.add(name.casefold())
    return names


def _files_showing(tx: ReadTransaction, person: int) -> dict[Path, int]:
    """Return every file that shows a person, confirmed or guessed, with its photo's id."""
    records = faces.records(tx, listing.face_ids(tx, person))
    shown = faces.appearances(tx, records)
    files_of = files.of_versions(
        tx, {version for by_version in shown.values() for version in by_version}
    )
    return {
        Path(file.path): records[face].photo_id
        for face, by_version in shown.items()
        for version in by_version
        for file in files_of[version]
    }


def _prune_links(
    folder: Path, theirs: dict[Path, int], scanned: Sequence[str], wanted_names: set[str]
) -> list[Path]:
    """Remove the links that no longer hold, and return the person's files that are still linked."""
    linked = []
    for link in filter(Path.is_symlink, list(folder.iterdir())):
        target = link.readlink()
        has_moved = not link.exists() and target.name in wanted_names
        if target in theirs and not has_moved:
            linked.append(target)
        elif has_moved or any(map(target.is_relative_to, scanned)):
            link.unlink()
    return linked


def _add(folder: Path, photo: Path, number: int, copy: bool) -> bool:
    """Returns whether the file is new. If its name is taken, it gets its photo's number too."""
    for name in (photo.name, f"{photo.stem} ({number}){photo.suffix}"):
        path = folder / name
        if not (path.exists() or path.is_symlink()):
            if copy:
                unfinished = folder / ".sideface-copy"
                shutil.copy2(photo, unfinished)
                unfinished.rename(path)
            else:
                path.symlink_to(photo)
            return True
        if path.is_file() and filecmp.cmp(path, photo):
            break
    return False
