"""Delete what was seen, once no file holds it and nothing that was said needs it."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from sideface.storage import faces, files, groups, history, people, photos, retention, statements
from sideface.storage.statements import Said
from sideface.storage.transactions import WriteTransaction


def sweep(
    tx: WriteTransaction,
    face_ids: Iterable[int] = (),
    person_ids: Iterable[int] = (),
    photo_ids: Iterable[int] = (),
) -> None:
    """Look at these faces, people and photos, and delete what is no longer needed of them.

    Call `refreshing.refresh` first, so that no group or vector still holds a face that goes.
    """
    face_ids = set(face_ids)
    unused = people.unused(tx, person_ids)
    for person in unused:
        dropped = statements.dropped_as(tx, person)
        statements.set_dropped_as(tx, dropped, None)
        face_ids.update(dropped)
    people.remove(tx, unused)
    _sweep_photos(tx, sorted({*photo_ids, *_sweep_faces(tx, sorted(face_ids))}))


def _sweep_faces(tx: WriteTransaction, face_ids: Sequence[int]) -> set[int]:
    """A face that no scan would store now goes if nothing is said of it, and otherwise keeps at
    least its place. Returns the photos of all such faces."""
    records = faces.records(tx, face_ids)
    said = statements.of_faces(tx, records)
    in_files = retention.in_scanned_files(tx, records)
    outside = [
        face
        for face, record in records.items()
        if face not in in_files or not record.is_found or said[face].is_ruled_out
    ]
    kept = _must_keep_row(tx, outside)
    retention.delete_faces(tx, [face for face in outside if face not in kept])
    needed = history.about_faces(tx, kept) | {face for face in kept if needs_crop(said[face])}
    retention.strip_faces(tx, faces.with_crops(tx, kept - needed))
    return {records[face].photo_id for face in outside}


def _must_keep_row(tx: WriteTransaction, face_ids: Sequence[int]) -> set[int]:
    return retention.spoken_of(tx, face_ids) | groups.with_last_groups(tx, face_ids)


def remember_names(tx: WriteTransaction, face_ids: Iterable[int]) -> None:
    """Keep whom these faces were tagged or guessed as, so that `forget` can still erase them once
    they have left the library."""
    by_person = collections.defaultdict(list)
    for member in groups.members(tx, list(face_ids)).values():
        if member.named_as:
            by_person[member.named_as].append(member.id)
    for person, theirs in by_person.items():
        statements.set_dropped_as(tx, theirs, person)


def needs_crop(said: Said) -> bool:
    """Tell whether a face must still be shown or compared when its files are gone."""
    is_kept = said.person or said.rejected or said.is_added or said.points
    return bool(is_kept) and not said.is_ruled_out


def _sweep_photos(tx: WriteTransaction, photo_ids: Sequence[int]) -> None:
    """Of a version in no scanned file, keep only what it takes to know it again."""
    versions = photos.versions_of(tx, photo_ids)
    files_of = files.of_versions(tx, [version.id for version in versions])
    unscanned = [v for v in versions if not any(file.is_scanned for file in files_of[v.id])]
    unscanned_counts = collections.Counter(version.photo_id for version in unscanned)
    counts = collections.Counter(version.photo_id for version in versions)

    records = faces.records(tx, faces.of_photos(tx, unscanned_counts))
    kept_photos = {records[face].photo_id for face in _must_keep_row(tx, list(records))}
    photos_with_crops = {records[face].photo_id for face in faces.with_crops(tx, records)}
    crop_sources = retention.with_crops_from(tx, [version.id for version in unscanned])

    unneeded = [
        v.id for v in unscanned if v.photo_id not in kept_photos and v.id not in crop_sources
    ]
    without_crops = [
        version.id for version in unscanned if version.photo_id not in photos_with_crops
    ]
    # While any other version is in a scanned file, that one's thumbnail serves.
    superseded = [v.id for v in unscanned if unscanned_counts[v.photo_id] < counts[v.photo_id]]
    retention.clear_paths(tx, [*unneeded, *without_crops])
    photos.remove_thumbnails(tx, [*without_crops, *superseded])
    retention.delete_versions(tx, unneeded)
    retention.delete_empty_photos(tx, unscanned_counts)
