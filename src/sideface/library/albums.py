"""A folder for each person, filled with links to their photos or with copies."""

from __future__ import annotations

import filecmp
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.listed import ListedFace

_NOT_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$', re.I)


def fill_folders(
    root: Path, faces: Iterable[ListedFace], scanned: Iterable[str], copy: bool
) -> int:
    """Returns how many files are new. No file is replaced, and only links are ever removed: those
    to scanned photos in which the person is no longer named."""
    scanned = list(scanned)
    if any(map(root.resolve().is_relative_to, scanned)):
        raise UsageError(
            f"{root} lies in a scanned folder, and would be scanned too; choose another"
        )
    albums: dict[tuple[str, int | None], dict[Path, int]] = {}
    for face in faces:
        if face.person and face.path:
            albums.setdefault((face.person, face.person_id), {})[Path(face.path)] = face.photo
    added, taken = 0, set()
    for (person, number), photos in sorted(albums.items(), key=lambda album: album[0][1] or 0):
        name = _NOT_IN_NAMES.sub("_", person).encode()[:200].decode(errors="ignore")
        folder = root / (f"{name} ({number})" if name.casefold() in taken else name)
        taken.add(name.casefold())
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for link in filter(Path.is_symlink, list(folder.iterdir())):
                target = link.readlink()
                if target not in photos and any(map(target.is_relative_to, scanned)):
                    link.unlink()
            added += sum(_add(folder, *each, copy) for each in photos.items() if each[0].is_file())
        except OSError as error:
            advice = "" if copy else "; if this drive has no links, add --copy"
            raise DataError(f"cannot fill {folder}: {error.strerror}{advice}") from error
    return added


def _add(folder: Path, photo: Path, number: int, copy: bool) -> bool:
    for name in (photo.name, f"{photo.stem} ({number}){photo.suffix}"):
        path = folder / name
        if not (path.exists() or path.is_symlink()):
            if copy:
                shutil.copy2(photo, part := folder / ".sideface-copy")
                part.rename(path)
            else:
                path.symlink_to(photo)
            return True
        if path.is_file() and filecmp.cmp(path, photo):
            break
    return False
