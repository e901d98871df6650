"""Store what a scan has read of a file, and let go of what no file holds any more."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from sideface.library.context import Context
from sideface.library.derived import refreshing
from sideface.library.ingest.reading import Reading
from sideface.library.ingest.storing import store_scanned_picture
from sideface.library.ingest.survey import is_unplugged
from sideface.library.sweeping import remember_names, sweep
from sideface.library.tags.accepting import accept_tags
from sideface.storage import faces, files, groups, photos, retention
from sideface.storage.files import File
from sideface.storage.photos import Version
from sideface.storage.queues import WAITING_FACES
from sideface.storage.transactions import WriteTransaction


class Gain(NamedTuple):
    """How many faces the library has gained by a file, and the paths that it has moved from."""

    faces: int = 0
    old_paths: Sequence[str] = ()


def store_scanned_file(
    context: Context, tx: WriteTransaction, reading: Reading, mount: str
) -> Gain:
    before = files.get(tx, reading.path)
    file = File(reading.path, reading.stamp, None, reading.error, mount)
    if reading.picture is None:
        # A photo that was damaged since its scan keeps its faces, in the hope of a good copy.
        kept = before._replace(stamp=file.stamp, error=file.error) if before else file
        files.put(tx, [kept if kept.is_scanned else file])
        return Gain()

    stored = store_scanned_picture(tx, reading.picture, context.keypoint_index(tx))
    version = stored.version
    if reading.outdated_tags:
        photos.set_outdated_tags(tx, version.id, reading.outdated_tags)
    moved = [] if stored.is_new_photo else _files_moved_from(tx, version, reading.path)
    earlier = before or (moved[0] if moved else file)
    has_tags = earlier.has_tags if reading.tags is None else bool(reading.tags)
    file = file._replace(version_id=version.id, written=earlier.written, has_tags=has_tags)
    files.remove(tx, [old.path for old in moved])
    files.put(tx, [file])

    if stored.is_new_photo:
        WAITING_FACES.add(tx, stored.face_ids)
        gained = len(stored.face_ids)
    else:
        photos.set_scanned(tx, version.photo_id)
        gained = _admit_faces(tx, version)
    if reading.tags or (earlier.has_tags and reading.tags is not None):
        had_tags = before is not None and before.has_tags
        accept_tags(tx, version.id, reading.tags, removes=had_tags)
    return Gain(gained, [old.path for old in moved])


def remove_missing_files(
    context: Context, tx: WriteTransaction, paths: Sequence[str], of_whole_folders: Sequence[str]
) -> None:
    """Delete these files' rows, and let go of every version that no scanned file holds.

    A whole folder may only be away for a while. Its faces' places and groups are kept, so that they
    come back as they were.
    """
    away = {file.version_id for file in files.get_all(tx, of_whole_folders) if file.version_id}
    files.remove(tx, paths)
    abandoned = photos.versions(tx, retention.abandoned_versions(tx))
    retention.set_unsearched(tx, abandoned)
    photo_ids = {version.photo_id for version in abandoned.values()}
    face_ids = faces.of_photos(tx, photo_ids)
    in_away = faces.of_photos(tx, {abandoned[v].photo_id for v in away if v in abandoned})
    leaving = sorted(set(in_away) - retention.in_scanned_files(tx, in_away))
    groups.remember_groups(tx, leaving)
    remember_names(tx, groups.guesses(tx, leaving))
    refreshing.update_grouping_queue(tx, face_ids)
    refreshing.refresh(context, tx)  # Groups must let go of a face before it is deleted.
    sweep(tx, face_ids, photo_ids=photo_ids)


def _files_moved_from(tx: WriteTransaction, version: Version, path: str) -> list[File]:
    """Return the photo's files that are no longer there, now that it has turned up at this path.

    A file on an unplugged drive has moved only if this is the very same picture.
    """
    versions = [sibling.id for sibling in photos.versions_of(tx, [version.photo_id])]
    known = (file for held in files.of_versions(tx, versions).values() for file in held)
    gone = (file for file in known if file.path != path and not os.path.lexists(file.path))
    return [file for file in gone if file.version_id == version.id or not is_unplugged(file.mount)]


def _admit_faces(tx: WriteTransaction, version: Version) -> int:
    """Queue a known photo's faces that are not in the library yet, and return how many."""
    shown = list(faces.in_version(tx, version.id))
    inside = {*groups.of_faces(tx, shown), *WAITING_FACES.among(tx, shown)}
    admitted = refreshing.in_library(tx, [face for face in shown if face not in inside])
    WAITING_FACES.add(tx, admitted)
    return len(admitted)
