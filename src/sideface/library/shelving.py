"""Store what was read of a file, and let go of what no file holds any more."""

from __future__ import annotations

from sideface.core.listed import DISMISSED, ERASED, TAG, USER
from sideface.core.media import Media, Place
from sideface.core.names import spelling_key
from sideface.library.changes import Change
from sideface.library.reading import Reading
from sideface.storage.faces import StoredFace, at
from sideface.storage.files import File
from sideface.storage.groups import WAITING

_GONE = (DISMISSED, ERASED)


def shelve(change: Change, reading: Reading, known: tuple[int, Media] | None, mount: str) -> int:
    """Returns how many faces the library has gained."""
    store, media = change.store, reading.media
    before = store.files.get(reading.path)
    file = File(reading.path, reading.stamp, None, reading.error, mount)
    if media is None:
        # A photo that was damaged since its scan keeps its faces, in the hope of a good copy.
        store.files.put(file._replace(media_id=before and before.media_id))
        return 0
    media_id, stored = known or (store.faces.add_media(media), media)
    is_same = before is not None and before.media_id == media_id
    written = before.written if before and is_same else ""
    had_tags = bool(before and before.has_tags)
    has_tags = had_tags if reading.tags is None else bool(reading.tags)
    store.files.put(file._replace(media_id=media_id, written=written, has_tags=has_tags))
    added = (
        _add_faces(change, reading, media, media_id)
        if stored.orientation == media.orientation
        else 0
    )
    if reading.tags or (had_tags and reading.tags is not None):
        source = media if reading.is_new else stored
        tags = [(name, source.place_in(stored, place)) for name, place in reading.tags]
        for face in store.faces.of_media(media_id):
            name = next((name for name, place in tags if place.holds(face.place)), None)
            if name or had_tags:
                _tag(change, face, name)
    return added


def release_unheld(change: Change, *, erases: bool = False) -> None:
    """What the user said of their faces stays: one that they named is now an enrolled photo."""
    store, media = change.store, change.store.faces.unheld_media()
    faces = store.groups.in_media(media)
    change.touch(faces)
    users = set(store.faces.named_by_user([face.id for face in faces]))
    others = [face.id for face in faces if face.id not in users]
    store.faces.unlink(others)
    store.groups.move([face.id for face in faces], None)
    store.faces.release(media)
    if erases:
        store.history.erase_faces(others)
    store.faces.sweep_media(media)


def _add_faces(change: Change, reading: Reading, media: Media, media_id: int) -> int:
    """A face that is stored already, as an enrolled or rejected one may be, keeps its row."""
    faces, waiting = change.store.faces, []
    existing = faces.in_media(media)
    for described, span in reading.faces:
        place = Place.of(described.face)
        same = next(iter(at(existing, media, place, span)), None)
        if same is None:
            waiting.append(faces.add(media_id, place, span))
            faces.describe(waiting[-1], described)
        elif same.media_id != media_id or not same.description:
            faces.move(same.id, media_id, place)
            if same.state not in _GONE:
                faces.describe(same.id, described)
                change.touch(change.store.groups.faces([same.id]))
    if existing and reading.is_new:
        own = faces.of_media(media_id)
        waiting = [f.id for f in own if f.description and f.group is None and f.state not in _GONE]
    change.store.groups.move(waiting, WAITING)
    faces.set_scanned(media_id)
    return len(waiting)


def _tag(change: Change, face: StoredFace, name: str | None) -> None:
    """A tag counts only when it is new, so it never overrules what the user has done since."""
    store, key = change.store, spelling_key(name) if name else None
    if key == face.tag or face.state in _GONE or not face.description:
        return
    store.faces.set_tag(face.id, key)
    if face.source == USER:
        return
    change.touch(store.groups.faces([face.id]))
    if face.source == TAG:
        store.faces.unlink([face.id])
    if name:
        person = store.find_spelling(name)
        if person is None:
            renamed = (each.person for each in store.faces.formerly(name, 1) if each.person)
            person = store.add_person(next(renamed, name))
        if store.name_of(person) not in store.faces.rejected(face.id):
            store.faces.link([face.id], person, TAG)
            change.people.add(person)
