"""Make one photo of two that are stored apart, though they are one shot.

A scan compares each picture as it stores it. Enrolled, imported and migrated ones are compared
here, at the end of the next scan.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from sideface.core.batches import in_batches
from sideface.core.media import MediaKind, pair_places
from sideface.core.progress import Progress
from sideface.library.changes import changing
from sideface.library.context import Context
from sideface.library.derived import refreshing
from sideface.library.ingest import matching, places
from sideface.storage import faces, groups, photos, retention
from sideface.storage.photos import Version
from sideface.storage.transactions import ReadTransaction, WriteTransaction
from sideface.versions.comparison import Shot
from sideface.versions.transforms import Transform

_VERSIONS_AT_ONCE = 500


def fold_copies(context: Context, progress: Progress) -> None:
    with context.read() as tx:
        # The newer of two photos is the one to go, so that the older ids stay.
        due = photos.not_compared(tx)[::-1]
    batches = in_batches(due, _VERSIONS_AT_ONCE)
    for batch in progress(batches, len(batches), "Looking for copies"):
        with changing(context) as writing:
            for version_id in batch:
                _compare(context, writing, version_id)
            photos.set_compared(writing, batch)


def _compare(context: Context, tx: WriteTransaction, version_id: int) -> None:
    """Merge this version's photo with a duplicate, unless the user has decided about both."""
    version = photos.versions(tx, [version_id]).get(version_id)
    signature = photos.signature(tx, version_id)
    if version is None or signature is None or version.kind != MediaKind.STILL:
        return
    siblings = {sibling.id for sibling in photos.versions_of(tx, [version.photo_id])}
    for other in matching.candidates(tx, context.keypoint_index(tx), signature, siblings):
        is_free = not _is_spoken_of(tx, version.photo_id)
        if not is_free and _is_spoken_of(tx, other.photo_id):
            continue
        shot = Shot(signature, list(matching.face_crops(tx, version).values()))
        # Folding deletes faces that the user may have seen, so it takes more than keypoints.
        match = matching.match_copy(tx, shot, other, needs_pixels=True)
        if match is None or match.transform is None:
            continue
        if is_free:
            _fold(tx, version, other, match.transform)
        else:
            _fold(tx, other, version, np.linalg.inv(match.transform))
        return


def _is_spoken_of(tx: ReadTransaction, photo: int) -> bool:
    return bool(retention.spoken_of(tx, faces.of_photos(tx, [photo])))


def _fold(tx: WriteTransaction, folded: Version, kept: Version, transform: Transform) -> None:
    """Move all versions and faces of one photo to another. `transform` maps `folded` to `kept`."""
    if folded.to_photo is None or kept.to_photo is None:
        return
    duplicates = _duplicates(tx, folded, kept, transform)
    to_kept_photo = kept.to_photo @ transform @ np.linalg.inv(folded.to_photo)
    for version in photos.versions_of(tx, [folded.photo_id]):
        to_photo = None if version.to_photo is None else to_kept_photo @ version.to_photo
        moved = dataclasses.replace(version, photo_id=kept.photo_id, to_photo=to_photo)
        photos.put_version(tx, moved)
    faces.move_to_photo(tx, faces.of_photos(tx, [folded.photo_id]), kept.photo_id)
    if photos.ever_scanned(tx, [folded.photo_id]):
        photos.set_scanned(tx, kept.photo_id)
    retention.delete_empty_photos(tx, [folded.photo_id])

    known = faces.appearances(tx, [*duplicates, *duplicates.values()])
    faces.set_appearances(
        tx, {face: known[twin] | known[face] for twin, face in duplicates.items()}
    )
    faces.set_found(tx, duplicates.values())
    groups.take_out(tx, list(duplicates))
    retention.delete_faces(tx, list(duplicates))
    places.complete(tx, kept.photo_id)
    retention.hide_erased_faces(tx, kept.photo_id)
    refreshing.update_grouping_queue(tx, faces.of_photos(tx, [kept.photo_id]))


def _duplicates(
    tx: ReadTransaction, folded: Version, kept: Version, transform: Transform
) -> dict[int, int]:
    """Return the kept photo's face for each face of the folded one that lies at its place."""
    theirs = faces.in_version(tx, folded.id)
    ours = faces.in_version(tx, kept.id)
    moved = [places.moved(where, transform, kept) for where in theirs.values()]
    their_ids, our_ids = list(theirs), list(ours)
    return {their_ids[i]: our_ids[j] for i, j in pair_places(moved, list(ours.values())).items()}
