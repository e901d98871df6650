"""What the gallery holds of the faces in a photo that is being identified or enrolled."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.faces import Decision, Face
from sideface.core.media import Appearance, Media, Place, pair_places
from sideface.storage import faces, people, photos, statements
from sideface.storage.transactions import ReadTransaction
from sideface.versions import transforms


def stored_ids(tx: ReadTransaction, media: Media, found: Sequence[Face]) -> list[int | None]:
    """Return each face's id, if this very picture is stored, however it is tagged as turned."""
    ids: list[int | None] = [None] * len(found)
    for version in photos.with_pixels_of(tx, media) if found else ():
        transform = transforms.between_orientations(media, version.media)
        moved = [Appearance(transforms.moved_place(Place.of(face), transform)) for face in found]
        stored = faces.in_version(tx, version.id)
        face_ids = list(stored)
        for i, j in pair_places(moved, list(stored.values())).items():
            ids[i] = ids[i] or face_ids[j]
    return ids


def decisions(tx: ReadTransaction, media: Media, found: Sequence[Face]) -> list[Decision]:
    """Return what the user has said of each of these faces."""
    ids = stored_ids(tx, media, found)
    if not any(ids):
        return [Decision()] * len(found)
    said = statements.of_faces(tx, filter(None, ids))
    mentioned = {p for of_face in said.values() for p in (of_face.person, *of_face.rejected) if p}
    names = people.names_of(tx, mentioned)
    decided = {
        face: Decision(
            names[of_face.person] if of_face.person else None,
            frozenset(names[person] for person in of_face.rejected),
        )
        for face, of_face in said.items()
    }
    return [decided[face] if face else Decision() for face in ids]
