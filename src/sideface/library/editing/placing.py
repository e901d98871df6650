"""Decisions about where a face is: adding one that was missed, and correcting landmarks."""

from __future__ import annotations

import dataclasses

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.errors import UsageError
from sideface.core.faces import Face, Landmarks, landmarks_text
from sideface.core.media import Appearance, MediaKind, pair_places
from sideface.core.pictures import Picture
from sideface.detection.quality import assess
from sideface.detection.tagged import face_in
from sideface.library.changes import decide
from sideface.library.context import Context
from sideface.library.derived.rebuilding import ready_engine
from sideface.library.editing.choosing import Choice, chosen_faces
from sideface.library.ingest import places
from sideface.library.queries import pictures, whereabouts
from sideface.recognition.engine import Engine
from sideface.storage import faces, files, groups, photos, statements
from sideface.storage.faces import Description
from sideface.storage.photos import Version
from sideface.storage.transactions import WriteTransaction


def add_face(context: Context, photo: int, box: tuple[int, int, int, int], page: int) -> str:
    """Add the face in this box of a scanned photo's best version."""
    with context.read() as tx:
        version, paths = whereabouts.of_photo(tx, photo)
        is_scanned = any(
            file.is_scanned for file in files.of_versions(tx, [version.id])[version.id]
        )
    if not is_scanned or version.kind == MediaKind.CLIP:
        raise UsageError("a face can be added only to a scanned photo")
    engine = ready_engine(context)
    picture = pictures.read_picture(version, paths, page)
    face = face_in(engine.locator, picture, box)
    if face is None or min(face.box[2:]) < 1:
        raise UsageError("draw a larger box, inside the photo")
    described = _described(engine, picture, dataclasses.replace(face, page=page))
    return decide(context, lambda tx: _add(tx, photos.version(tx, version.id), described), engine)


def place_landmarks(context: Context, face_id: int, landmarks: Landmarks | None) -> str:
    """Correct a face's landmarks, in the version at its `path`. With None, find them anew."""
    with context.read() as tx:
        where = whereabouts.of_face(tx, face_id)
    if where.appearance.span:
        raise UsageError("a face in a clip has no single set of landmarks")
    engine = ready_engine(context)
    picture = pictures.read_picture(where.version, where.paths, where.face.page)
    if landmarks:
        (face,) = engine.locator.find(picture, landmarks)
    elif found := face_in(engine.locator, picture, where.face.box):
        face = found
    else:
        raise UsageError("the face is too small to be found anew")
    described = _described(engine, picture, dataclasses.replace(face, page=where.face.page))

    def correct(tx: WriteTransaction) -> str:
        chosen_faces(tx, Choice.of(face_id))
        redescribe(tx, face_id, where.version, described, _points_of(described.face))
        return f"Corrected face {face_id}"

    return decide(context, correct, engine)


def redescribe(
    tx: WriteTransaction, face: int, version: Version, described: DescribedFace, points: str
) -> None:
    """Give a stored face this crop and these landmarks, of which the user placed `points`."""
    faces.replace_descriptions(tx, {face: Description(version.id, described)})
    places.move_face(tx, face, version, described.face)
    statements.place_points(tx, face, points)


def _add(tx: WriteTransaction, version: Version, described: DescribedFace) -> str:
    """The face may be one that is stored already, or that was dismissed or erased."""
    stored = faces.in_version(tx, version.id)
    pairs = pair_places([Appearance.of(described.face)], list(stored.values()))
    if pairs:
        face = list(stored)[pairs[0]]
    else:
        (face,) = faces.add(tx, version.photo_id, 1, is_found=False)
        # Its place comes before the step, so that the face still has one after an undo.
        faces.add_appearances(tx, version.id, {face: Appearance.of(described.face)})
    if not faces.with_crops(tx, [face]):
        faces.add_descriptions(tx, {face: Description(version.id, described)})
    redescribe(tx, face, version, described, "")
    if groups.of_faces(tx, [face]):
        return f"Corrected face {face}"
    statements.add_face(tx, face)
    statements.mark(tx, [face], None)
    groups.split_off(tx, [face])
    return f"Added face {face}"


def _described(engine: Engine, picture: Picture, face: Face) -> DescribedFace:
    described = engine.describe_crop(Crop.cut(picture, face), face)
    if face.hand_placed:
        return described
    flaw, quality = assess(picture, face)
    return dataclasses.replace(described, flaw=flaw, quality=quality)


def _points_of(face: Face) -> str:
    return landmarks_text(face.landmarks) if face.hand_placed else ""
