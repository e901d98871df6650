"""Work out where a face lies in each version of its photo, from where it lies in one."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from sideface.core.faces import Face
from sideface.core.media import Appearance, pair_places
from sideface.storage import faces, photos
from sideface.storage.photos import Version
from sideface.storage.transactions import WriteTransaction
from sideface.versions import transforms
from sideface.versions.transforms import Transform


def between(source: Version, target: Version) -> Transform | None:
    """Return the map from one version of a photo to another, if there is one."""
    if source.to_photo is None or target.to_photo is None:
        return None
    return np.linalg.inv(target.to_photo) @ source.to_photo


def moved(where: Appearance, transform: Transform, target: Version) -> Appearance:
    face = where.face and transforms.moved_face(where.face, transform, target.size)
    return Appearance(transforms.moved_place(where.place, transform), where.span, face)


def complete(tx: WriteTransaction, photo: int, but_for: Collection[int] = ()) -> None:
    """Give each face of a photo a place in every version that shows that part of it.

    A place that another face has already stays that one's, as when a head was pasted over.
    """
    versions = {version.id: version for version in photos.versions_of(tx, [photo])}
    if len(versions) < 2:
        return
    known = faces.appearances(tx, faces.of_photos(tx, [photo]))
    for target in versions.values():
        taken = [by_version[target.id] for by_version in known.values() if target.id in by_version]
        new = {}
        for face, by_version in known.items():
            is_due = target.id not in by_version and face not in but_for
            if is_due and (where := _projected(by_version, versions, target)):
                new[face] = where
        occupied = pair_places(list(new.values()), taken)
        free = {face: where for i, (face, where) in enumerate(new.items()) if i not in occupied}
        faces.add_appearances(tx, target.id, free)


def move_face(tx: WriteTransaction, face_id: int, version: Version, face: Face) -> None:
    """Put a face at this place in one version, and so in the others that show it."""
    by_version = faces.appearances(tx, [face_id])[face_id]
    by_version[version.id] = Appearance.of(face)
    for other in photos.versions(tx, by_version).values():
        if other.id != version.id:
            where = _projected({version.id: Appearance.of(face)}, {version.id: version}, other)
            by_version[other.id] = where or by_version[other.id]
    faces.set_appearances(tx, {face_id: by_version})
    complete(tx, version.photo_id)


def _projected(
    by_version: Mapping[int, Appearance], versions: Mapping[int, Version], target: Version
) -> Appearance | None:
    """Return where a face lies in the target, if it does. The maps hold only for a first page."""
    for version, where in by_version.items():
        transform = between(versions[version], target)
        if transform is not None and where.place.page == 1 and where.span is None:
            there = moved(where, transform, target)
            width, height = target.size
            is_inside = 0 <= there.place.x <= width and 0 <= there.place.y <= height
            return there if is_inside else None
    return None
