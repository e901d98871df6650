"""What the user says of the library's faces. Each function returns what it did, in words."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence

import msgspec

from sideface.core.crops import Crop
from sideface.core.errors import GalleryError, NotEnrolledError, UsageError
from sideface.core.faces import Face
from sideface.core.listed import ASIDE, DISMISSED, MATCH
from sideface.core.media import Place
from sideface.core.pictures import Picture
from sideface.core.words import counted
from sideface.detection.quality import assess
from sideface.library import clusters
from sideface.library.changes import Change
from sideface.library.enrolment import placed_text
from sideface.storage.groups import WAITING, Member
from sideface.storage.history import ADDED, Before


def chosen(change: Change, faces: Sequence[int] = (), groups: Sequence[int] = ()) -> list[Member]:
    """These faces and those of these groups, all of which must still be there."""
    if not (faces or groups):
        raise UsageError("give a face or a group, by its number in `sideface faces`")
    if any(not 0 < number < 2**63 for number in (*faces, *groups)):
        raise NotEnrolledError("faces and groups are numbered from 1; see `sideface faces`")
    of_groups = change.store.groups.members(groups)
    found = {each.id: each for each in change.store.groups.faces(faces) if _is_shown(each)}
    for kind, wanted, there in (("face", faces, found), ("group", groups, of_groups)):
        if missing := [number for number in wanted if number not in there]:
            raise NotEnrolledError(f"there is no {kind} {missing[0]}; see `sideface faces`")
    found |= {each.id: each for own in of_groups.values() for each in own}
    change.touch(found.values())
    return list(found.values())


def name(change: Change, person: int, faces: list[Member]) -> str:
    change.store.faces.link(_ids(faces), person)
    change.store.groups.set_flag("fixed", _groups(faces))
    change.people.add(person)
    return f"Named {counted(len(faces), 'face')} {change.store.name_of(person)}"


def reject(change: Change, faces: list[Member], person: int | None) -> str:
    """Without a `person`, each face is not the one whom it is named as."""
    by_person = collections.defaultdict(list)
    for face in faces:
        if (whom := person or face.person or face.guess) is None:
            raise UsageError(f"face {face.id} has no name to reject; give the person")
        by_person[whom].append(face)
    names = sorted(map(change.store.name_of, by_person))
    for whom, own in by_person.items():
        change.store.faces.set_rejected(_ids(own), whom, True)
        named = [face for face in own if whom in (face.person, face.guess)]
        change.store.faces.unlink(_ids(named))
        _leave(change, named, together=False)
    return f"Rejected {counted(len(faces), 'face')} as {', '.join(names)}"


def split(change: Change, faces: list[Member]) -> str:
    """The faces become one new group, and lose any guess that came from their old ones."""
    faces = _grouped(faces)
    change.store.groups.set_flag("fixed", _groups(faces))
    _check_one_person(change, faces)
    change.store.faces.unlink([face.id for face in faces if face.guess])
    change.groups.add(group := clusters.split_off(change.store, _ids(faces)))
    return f"Moved {counted(len(faces), 'face')} to the new group {group}"


def merge(change: Change, faces: list[Member]) -> str:
    """The largest of their groups keeps its id."""
    sizes = collections.Counter(sorted(face.group or 0 for face in _grouped(faces)))
    if len(sizes) < 2:
        raise UsageError("give two or more different groups to merge")
    _check_one_person(change, faces)
    ((group, _),) = sizes.most_common(1)
    change.store.faces.unlink([face.id for face in faces if face.guess])
    change.store.groups.move([face.id for face in faces if face.group != group], group)
    change.store.groups.set_flag("fixed", [group])
    return f"Merged {len(sizes)} groups into group {group}, of {len(faces):,} faces"


def part(change: Change, faces: list[Member]) -> str:
    """Their two groups are no longer offered as one person."""
    firsts = {face.group: face.id for face in reversed(_grouped(faces))}
    if len(firsts) != 2:
        raise UsageError("give two different groups")
    change.store.history.part(*firsts.values())
    change.store.groups.set_flag("fixed", _groups(faces))
    return "Said that groups {} and {} are two people".format(*_groups(faces))


def set_aside(change: Change, faces: list[Member], aside: bool) -> str:
    if aside:
        change.store.faces.unlink(_ids(_grouped(faces)))
        _leave(change, faces, together=True)
    change.store.faces.set_state(_ids(faces), ASIDE if aside else None)
    return f"{'Set aside' if aside else 'Brought back'} {counted(len(faces), 'face')}"


def dismiss(change: Change, faces: list[Member]) -> str:
    change.store.faces.unlink(_ids(faces))
    change.store.faces.set_state(_ids(faces), DISMISSED)
    change.store.groups.move(_ids(faces), None)
    return f"Dismissed {counted(len(faces), 'box', 'boxes')} as no face"


def place(change: Change, media_id: int, picture: Picture, face: Face, face_id: int | None) -> str:
    """Give a face these landmarks, or add one that was missed."""
    faces, place = change.store.faces, Place.of(face)
    same = (s for s in faces.of_media(media_id) if s.place.holds(place) and not s.span)
    stored = faces.with_id(face_id) if face_id else next(same, None)
    is_new = stored is None or not (stored.group is not None or stored.person)
    face_id = stored.id if stored else faces.add(media_id, place)
    if is_new:
        change.store.history.note_added(face_id)
        faces.set_state([face_id], None)
    described = change.session.stored_engine().describe_crop(Crop.cut(picture, face), face)
    if not face.hand_placed:
        flaw, quality = assess(picture, face)
        described = dataclasses.replace(described, flaw=flaw, quality=quality)
    faces.describe(face_id, described, placed_text(face.landmarks) if face.hand_placed else "")
    faces.move(face_id, media_id, place)
    if is_new:
        change.groups.add(clusters.split_off(change.store, [face_id]))
    chosen(change, [face_id])
    return f"{'Added' if is_new else 'Corrected'} face {face_id}"


def undo(change: Change, step: int | None) -> str:
    store = change.store
    if (last := store.history.last()) is None:
        raise GalleryError("there is no decision to take back")
    if step not in (None, last[0]):
        raise GalleryError(f"another decision has been made since: {last[1]}")
    names, faces = store.history.take(last[0])
    now = {each.id: each for each in store.groups.faces([each.face_id for each in faces])}
    change.touch(now.values())
    people = {person: _restored(change, person, name) for person, name in names.items()}
    change.people |= set(people.values())
    store.groups.reconsider(store.groups.of_people(list(people.values())))
    store.faces.restore([_renumbered(each, people, each.face_id in now) for each in faces])
    moves = collections.defaultdict(list)
    for each in faces:
        if (face := now.get(each.face_id)) and each.group_id is not None:
            is_held = face.group is not None or store.files.of_media(face.media)
            moves[each.group_id if is_held else ADDED].append(face.id)
        if face and each.face:
            _replace_landmarks(change, each)
    for group, own in moves.items():
        if group not in (ADDED, WAITING):
            change.groups.add(store.groups.add(group))
            store.groups.set_flag("fixed", [group])
        store.groups.move(own, None if group == ADDED else group)
    return last[1]


def _restored(change: Change, person: int, name: str) -> int:
    if change.store.has_person(person) and change.store.find_person(name) is None:
        change.store.rename_person(person, name)
    return change.store.add_person(name, None if change.store.has_person(person) else person)


def _replace_landmarks(change: Change, before: Before) -> None:
    stored, face = change.store.faces.with_id(before.face_id), before.face or ""
    assert stored and stored.described.crop
    crop, earlier = stored.described.crop, msgspec.json.decode(face, type=Face)
    flaw, quality = (None, 1.0) if earlier.hand_placed else assess(*crop.showing(earlier))
    described = change.session.stored_engine().describe_crop(crop, earlier)
    described = dataclasses.replace(described, flaw=flaw, quality=quality)
    change.store.faces.describe(stored.id, described, before.placed or "")
    change.store.faces.move(stored.id, stored.media_id, Place.of(described.face))


def _leave(change: Change, faces: list[Member], *, together: bool) -> None:
    """Take faces out of their groups, unless they are all of one."""
    sizes = change.store.listing.groups(_groups(faces))
    change.store.groups.set_flag("fixed", list(sizes))
    for group, about in sizes.items():
        own = [face.id for face in faces if face.group == group]
        if len(own) < about.size:
            for part in [own] if together else [[face] for face in own]:
                change.groups.add(clusters.split_off(change.store, part))


def _grouped(faces: list[Member]) -> list[Member]:
    if alone := [face.id for face in faces if face.group is None]:
        raise UsageError(f"face {alone[0]} was enrolled, and is in no scanned photo")
    return faces


def _check_one_person(change: Change, faces: list[Member]) -> None:
    names = sorted({change.store.name_of(p) for p in {face.person for face in faces} if p})
    if len(names) > 1:
        raise GalleryError(
            f"these faces are confirmed as {names[0]} and as {names[1]}; merge the two people, "
            "or name the faces anew"
        )


def _renumbered(before: Before, people: dict[int, int], is_described: bool) -> Before:
    """With today's ids of its people, and without a guess, which is made anew."""
    rejected = [people[person] for person in before.rejected]
    if before.person_id and before.source != MATCH and is_described:
        return before._replace(person_id=people[before.person_id], rejected=rejected)
    return before._replace(person_id=None, source=None, rejected=rejected)


def _is_shown(face: Member) -> bool:
    return face.group is not None or face.person is not None


def _ids(faces: list[Member]) -> list[int]:
    return [face.id for face in faces]


def _groups(faces: list[Member]) -> list[int]:
    return sorted({face.group for face in faces if face.group})
