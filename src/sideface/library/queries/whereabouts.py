"""Which of a photo's versions and files a face is shown in."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sideface.core.errors import NotEnrolledError, no_such_face
from sideface.core.faces import Face
from sideface.core.media import Appearance, MediaKind
from sideface.library.persons import MAX_ID
from sideface.media.kinds import is_raw
from sideface.storage import faces, files, photos
from sideface.storage.files import File
from sideface.storage.photos import Version
from sideface.storage.transactions import ReadTransaction


class Whereabouts(NamedTuple):
    """A face in the best version that any file still holds.

    `paths` are the existing files of that version, and `copies` all existing files that show the
    face but for the first.
    """

    version: Version
    appearance: Appearance
    face: Face
    paths: Sequence[str]
    copies: Sequence[str]

    @property
    def path(self) -> str:
        """A file that exists, if any does; otherwise where the version last was."""
        return self.paths[0] if self.paths else self.version.media.path


def of_faces(tx: ReadTransaction, face_ids: Iterable[int]) -> dict[int, Whereabouts]:
    """Return those of these faces of which more than the place is kept."""
    appearances = faces.appearances(tx, face_ids)
    versions = photos.versions(tx, {v for by_version in appearances.values() for v in by_version})
    paths = _existing_paths(versions, files.of_versions(tx, versions))
    found = {}
    for face, by_version in appearances.items():
        ranked = _best_first([versions[each] for each in by_version], paths)
        best = by_version[ranked[0].id]
        if best.face:
            every_path = [path for version in ranked for path in paths[version.id]]
            found[face] = Whereabouts(
                ranked[0], best, best.face, paths[ranked[0].id], every_path[1:]
            )
    return found


def of_face(tx: ReadTransaction, face: int) -> Whereabouts:
    found = of_faces(tx, [face]) if 0 < face <= MAX_ID else {}
    if not found:
        raise no_such_face(face)
    return found[face]


def of_photo(tx: ReadTransaction, photo: int) -> tuple[Version, Sequence[str]]:
    """Return a photo's best version, and the existing files that hold that one."""
    stored = photos.versions_of(tx, [photo]) if 0 < photo <= MAX_ID else []
    if not stored:
        raise NotEnrolledError("that photo is no longer in the gallery")
    versions = {version.id: version for version in stored}
    paths = _existing_paths(versions, files.of_versions(tx, versions))
    best = _best_first(stored, paths)[0]
    return best, paths[best.id]


def _existing_paths(
    versions: Mapping[int, Version], files_of: Mapping[int, Sequence[File]]
) -> dict[int, list[str]]:
    """The file by which a version was first known comes first."""
    paths = {}
    for version in versions.values():
        existing = [file.path for file in files_of[version.id] if os.path.isfile(file.path)]  # noqa: PTH113
        paths[version.id] = sorted(existing, key=lambda path: path != version.media.path)
    return paths


def _best_first(versions: list[Version], paths: Mapping[int, Sequence[str]]) -> list[Version]:
    """Prefer a version that a file holds, a still to a clip or raw, and then the most pixels. Of
    versions that no file holds, the latest comes first."""

    def rank(version: Version) -> tuple[object, ...]:
        media = version.media
        if not paths[version.id]:
            return (True, not media.path, -version.id)
        is_companion = version.kind == MediaKind.CLIP or is_raw(media.path)
        return (False, is_companion, -media.width * media.height, version.id)

    return sorted(versions, key=rank) if len(versions) > 1 else versions
