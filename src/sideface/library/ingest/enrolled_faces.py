"""Store one enrolled face, given what the gallery already says of it and of its file."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.errors import FaceError, NotEnrolledError
from sideface.core.faces import landmarks_text
from sideface.core.listed import Source
from sideface.core.media import Media
from sideface.core.names import spelling_key
from sideface.library import persons
from sideface.library.editing.placing import redescribe
from sideface.library.ingest.enrolment import Enrolment, Prepared, Status, refusal
from sideface.library.ingest.storing import store_enrolled_picture
from sideface.library.queries.known_faces import stored_ids
from sideface.media.sources import Entry
from sideface.recognition.engine import Engine
from sideface.storage import faces, files, people, photos, state, statements
from sideface.storage.faces import Description
from sideface.storage.files import File
from sideface.storage.photos import Version
from sideface.storage.statements import Said
from sideface.storage.transactions import ReadTransaction, WriteTransaction

SAME_PERSON = 0.005
"""The share of pairs of different people that pass as one person when a photo is enrolled."""


def done_before(tx: ReadTransaction, entry: Entry, name: str, media: Media) -> Enrolment | None:
    """Return the result if this very file is enrolled under this name, so it needs no more work."""
    version = photos.find_version(tx, media)
    file = files.get(tx, media.path) if version and media.path else None
    if version is None or (media.path and (file is None or file.version_id != version.id)):
        return None
    for face, said in statements.of_faces(tx, faces.in_version(tx, version.id)).items():
        if said.person and _is_unchanged(tx, said, name, entry):
            return _result(entry, name, people.name_of(tx, said.person), Status.UNCHANGED, face)
    return None


def foresee(tx: ReadTransaction | None, engine: Engine, item: Prepared) -> Enrolment:
    """Return what `store` would."""
    if tx is None:
        return _result(item.entry, item.name, item.person, Status.ENROLLED, None)
    face = stored_face(tx, item)
    return _settled(tx, item, face) or _success(tx, item, face, overwritten(tx, engine, item), None)


def store(tx: WriteTransaction, engine: Engine, item: Prepared) -> Enrolment:
    entry = item.entry
    if entry.person_id and persons.find(tx, item.person) != entry.person_id:
        raise NotEnrolledError("that person has just been renamed or forgotten")
    if entry.is_new:
        persons.check_unused(tx, item.person)
    earlier = overwritten(tx, engine, item)
    stored = store_enrolled_picture(tx, item.picture)
    (face,) = stored.face_ids
    _note_file(tx, item.picture.media.path, stored.version)
    if settled := _settled(tx, item, face):
        return settled

    shown = faces.in_version(tx, stored.version.id)
    leaving = [other for other in earlier if other not in shown]
    result = _success(tx, item, face, leaving, face)
    statements.unname(tx, leaving)
    points = landmarks_text(entry.landmarks)
    if stored.new_face_ids:
        statements.place_points(tx, face, points)
    else:
        if not faces.with_crops(tx, [face]):  # So that the face has one after an undo too.
            faces.add_descriptions(tx, {face: Description(stored.version.id, item.described)})
        redescribe(tx, face, stored.version, item.described, points)
    statements.name(tx, [face], persons.find_or_add(tx, item.person))
    if entry.title:
        photos.set_title(tx, stored.version.photo_id, entry.title)
    return result


def stored_face(tx: ReadTransaction, item: Prepared) -> int | None:
    """Return the id that an entry's face has already, if its very picture is stored."""
    return stored_ids(tx, item.picture.media, [item.described.face])[0]


def overwritten(tx: ReadTransaction, engine: Engine, item: Prepared) -> list[int]:
    """Return the person's faces from an earlier picture at this path, unless they too are of the
    person whom it shows now: a program may well save each new photo under one name."""
    media = item.picture.media
    file = files.get(tx, media.path) if media.path else None
    if file is None or file.version_id is None:
        return []
    if photos.version(tx, file.version_id).media.is_same(media):
        return []
    person = persons.find(tx, item.person)
    said = statements.of_faces(tx, faces.in_version(tx, file.version_id))
    earlier = [face for face in said if person and said[face].person == person]
    if earlier and engine.model.calibration.tails and is_comparable(tx, engine):
        known = list(faces.comparable(tx, earlier).values())
        if engine.scorer.margins([item.described], known, SAME_PERSON).max() >= 0:
            return []
    return earlier


def is_comparable(tx: ReadTransaction, engine: Engine) -> bool:
    """Tell whether the stored templates are this engine's. In a dry run they may not be."""
    return state.read(tx).fingerprint == engine.fingerprint


def _settled(tx: ReadTransaction, item: Prepared, face: int | None) -> Enrolment | None:
    """Return the result if the user has named this face already, so that nothing is to change."""
    said = statements.of_faces(tx, [face])[face] if face else Said()
    if said.person is None or said.source != Source.USER:
        return None
    holder = people.name_of(tx, said.person)
    if any(_is_unchanged(tx, said, name, item.entry) for name in (item.name, item.person)):
        return _result(item.entry, item.name, holder, Status.UNCHANGED, face)
    if persons.find(tx, item.person) != said.person:
        advice = "forget that photo there first, or merge the two"
        return refusal(
            item.entry, FaceError(f"this face is already enrolled as {holder!r}; {advice}")
        )
    return None


def _success(
    tx: ReadTransaction,
    item: Prepared,
    face: int | None,
    leaving: Sequence[int],
    shown_id: int | None,
) -> Enrolment:
    person = persons.find(tx, item.person)
    name = people.name_of(tx, person) if person else item.person
    if leaving:
        note = "the file held another face before, which is now removed"
        return _result(item.entry, item.name, name, Status.REPLACED, shown_id, note)
    is_theirs = person and face and statements.of_faces(tx, [face])[face].person == person
    status = Status.UPDATED if is_theirs else Status.ENROLLED
    return _result(item.entry, item.name, name, status, shown_id)


def _is_unchanged(tx: ReadTransaction, said: Said, name: str, entry: Entry) -> bool:
    """Tell whether the user gave a face these points and this name, which may be a former one."""
    if said.person is None or said.source != Source.USER:
        return False
    if landmarks_text(entry.landmarks) not in ("", said.points):
        return False
    return said.person in (persons.find(tx, name), *people.formerly_called(tx, name))


def _note_file(tx: WriteTransaction, path: str, version: Version) -> None:
    """A scanned file's row is left for the next scan, which also looks for its other faces."""
    earlier = files.get(tx, path) if path else None
    if path and not (earlier and earlier.is_scanned):
        written = earlier.written if earlier else ""
        files.put(tx, [File(path, "", version.id, written=written, is_scanned=False)])


def _result(
    entry: Entry, given: str, person: str, status: Status, face: int | None, note: str | None = None
) -> Enrolment:
    if note is None and spelling_key(given) != spelling_key(person):
        note = f"{given} is now called {person}"
    return Enrolment(entry.label, person, status.value, None, note, face)
