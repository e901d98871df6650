"""Enrol photos: describe them on all cores, and commit them in small batches."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.errors import (
    DataError,
    FaceError,
    GalleryError,
    MixedPeopleError,
    NotEnrolledError,
    PhotoError,
    SidefaceError,
    UsageError,
)
from sideface.core.faces import Face, Landmarks, checked_landmarks
from sideface.core.listed import USER
from sideface.core.media import Media, Place
from sideface.core.names import clean_name
from sideface.core.parallel import ordered_map
from sideface.core.pictures import Picture
from sideface.detection.prominence import main_face
from sideface.detection.quality import assess
from sideface.detection.tagged import face_in
from sideface.library import guards, guessing
from sideface.library.changes import Change, changing
from sideface.library.session import Session
from sideface.media import tags
from sideface.media.photos import Photo, within_memory
from sideface.media.sources import Entry
from sideface.storage.faces import StoredFace

ENROLLED, UPDATED, REPLACED = "enrolled", "updated", "replaced"
UNCHANGED, REFUSED = "unchanged", "refused"

_COMMIT_SECONDS = 0.25
_JUDGED_TOGETHER, _MOST_KNOWN = 16, 200
_log = logging.getLogger("sideface")


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo: "enrolled", "updated" (new landmarks), "replaced" (the file held
    somebody else before), "unchanged" or "refused". `note` tells what the user may not expect."""

    image: str
    person: str
    status: str
    error: str | None = None
    note: str | None = None
    face_id: int | None = None
    cause: SidefaceError | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "cause"}


@dataclass(frozen=True)
class _Step:
    """An entry on its way. `name` is as it was given, and `person` whom that stands for today."""

    entry: Entry
    name: str
    person: str
    media: Media
    described: DescribedFace

    def result(self, status: str, face_id: int | None, note: str | None = None) -> Enrolment:
        renamed = None if self.name == self.person else f"{self.name} is now called {self.person}"
        return Enrolment(self.entry.label, self.person, status, None, note or renamed, face_id)


class Enroller:
    """One run of `enroll`."""

    def __init__(self, session: Session, *, dry_run: bool, allow_mixed: bool) -> None:
        if not dry_run:
            session.create()
        self._session, self._store, self._dry_run = session, session.store, dry_run
        self._engine = session.engine if dry_run else session.ready()
        self._engine.prepare(every_variant=True)
        self._guarded = self._engine.tells_people_apart and not allow_mixed
        self._exists = self._comparable = session.database.exists()
        if self._exists:
            with session.reading() as state:
                self._comparable = state.fingerprint == self._engine.fingerprint
        self._is_one = False
        self._mixed: dict[str, MixedPeopleError] = {}

    def run(self, entries: Iterable[Entry]) -> Iterator[Enrolment]:
        """A result for each entry, given once it is stored. A person's photos stay together."""
        by_name: dict[str, list[Entry]] = {}
        for entry in entries:
            by_name.setdefault(str(entry.person), []).append(entry)
        # One photo is a decision that `undo` takes back. A slip must not take back a whole folder.
        self._is_one = sum(map(len, by_name.values())) == 1
        jobs = ((e, now) for own in by_name.values() for now in [self._renamed(own)] for e in own)
        batch: list[list[_Step | Enrolment]] = []
        committed = time.monotonic()
        with contextlib.closing(ordered_map(lambda job: self._prepare(*job), jobs)) as steps:
            for own in by_name.values():
                own_steps = itertools.islice(steps, len(own))
                while some := list(itertools.islice(own_steps, _JUDGED_TOGETHER)):
                    batch.append(some)
                    if time.monotonic() - committed > _COMMIT_SECONDS:
                        yield from self._commit(batch)
                        batch, committed = [], time.monotonic()
        yield from self._commit(batch)
        if not self._dry_run:
            guessing.catch_up(self._session)

    def _renamed(self, entries: list[Entry]) -> str | None:
        """Today's name of the person whose photos these were when they had this name."""
        paths = {os.path.abspath(entry.label) for entry in entries if entry.label}  # noqa: PTH100
        if not (self._exists and paths):
            return None
        with self._session.reading(), contextlib.suppress(UsageError):
            name = clean_name(entries[0].person)
            theirs = [f.person for f in self._store.faces.formerly(name) if f.media.path in paths]
            if theirs and self._store.find_person(name) is None:
                return theirs[0]
        return None

    def _prepare(self, entry: Entry, renamed: str | None) -> _Step | Enrolment:
        try:
            with within_memory():
                return self._step(entry, renamed)
        except (PhotoError, FaceError, UsageError) as error:
            return _refusal(entry, error)

    def _step(self, entry: Entry, renamed: str | None) -> _Step | Enrolment:
        name, photo = clean_name(entry.person, visible=True), Photo(entry.photo)
        picture = photo.picture(entry.page)
        if entry.landmarks:
            checked_landmarks(entry.landmarks, (picture.width, picture.height))
        if self._exists and entry.box is None and entry.number is None:
            with self._session.reading():
                stored = self._store.faces.in_media(photo.media)
            for each in stored:
                if each.media.content and _is_unchanged(each, name, entry):
                    step = _Step(entry, name, each.person or "", photo.media, each.described)
                    return step.result(UNCHANGED, each.id)
        face = self._chosen(entry, photo, picture)
        if not face.hand_placed and (flaw := assess(picture, face)[0]):
            raise FaceError(f"{flaw}; use another photo, or give its landmarks to enrol it anyway")
        described = self._engine.describe_crop(Crop.cut(picture, face), face)
        return _Step(entry, name, renamed or name, photo.media, described)

    def _chosen(self, entry: Entry, photo: Photo, picture: Picture) -> Face:
        found = self._engine.locator.find(picture, entry.landmarks)
        faces = [dataclasses.replace(face, page=entry.page) for face in found]
        if entry.box and not entry.landmarks:
            place = Place.of_box(entry.page, entry.box)
            faces = [face for face in faces if place.holds(Place.of(face))][:1]
            if not faces:
                raise FaceError("no face is found at that box; has the photo changed?")
        elif entry.number is not None and faces:
            if not 0 < entry.number <= len(faces):
                raise FaceError(f"it has {len(faces)} faces, numbered from 1 by `sideface locate`")
            return faces[entry.number - 1]
        elif not entry.landmarks and entry.page == 1:
            return self._tagged(entry, photo, picture, faces) or main_face(picture, faces)
        return main_face(picture, faces)

    def _tagged(
        self, entry: Entry, photo: Photo, picture: Picture, faces: list[Face]
    ) -> Face | None:
        """The face that a tag gives this person's name."""
        try:
            regions = tags.named_regions(photo.path, metadata := photo.metadata)
        except DataError as error:
            _log.warning("%s", error)
            return None
        size, boxes = (picture.width, picture.height), [face.box for face in faces]
        found = tags.tags_of(regions, metadata, size, boxes)
        own = [tag for tag in found if tag.name == entry.person]
        own = own or [tag for tag in found if tags.fits(entry.person, tag.name)]
        if len({tag.name for tag in own}) != 1:
            return None
        if own[0].face is None:
            return face_in(self._engine.locator, picture, own[0].box)
        return faces[own[0].face]

    def _commit(self, batch: list[list[_Step | Enrolment]]) -> list[Enrolment]:
        """The guards judge inside the transaction, so they see what other processes have stored."""
        session, change = self._session, Change(self._session)
        has_work = any(isinstance(step, _Step) for steps in batch for step in steps)
        with contextlib.ExitStack() as stack:
            if has_work and not self._dry_run:
                change = stack.enter_context(changing(session, self._engine, step=self._is_one))
            elif self._exists:
                stack.enter_context(session.reading())
            results = []
            for steps in batch:
                refused = self._refused([step for step in steps if isinstance(step, _Step)])
                for step in steps:
                    if isinstance(step, Enrolment):
                        results.append(step)
                    elif id(step) in refused:
                        results.append(_refusal(step.entry, refused[id(step)]))
                    else:
                        results.append(self._carry_out(step, change))
            if change.people and self._is_one:
                self._store.history.describe(f"Enrolled a photo of {results[0].person}")
        return results

    def _refused(self, steps: list[_Step]) -> dict[int, FaceError]:
        """Of one name's steps, by id, those that would add somebody else's face to it."""
        if not (steps and self._guarded):
            return {}
        person, scorer = steps[0].person, self._engine.scorer
        person_id = self._store.find_person(person) if self._comparable else None
        stored = [] if person_id is None else self._store.faces.of_person(person_id)[-_MOST_KNOWN:]
        if len(stored) + len(steps) < 2 and person not in self._mixed:
            return {}
        steps = [
            step for step in steps if all(face.source != USER for face in self._same_face(step))
        ]
        leaving = {face.id for step in steps for face in self._overwritten(step)}
        known = [face.described for face in stored if face.id not in leaving]
        new = [step.described for step in steps]
        try:
            if person in self._mixed:
                raise self._mixed[person]
            if not known:
                guards.check_for_many_people(scorer, person, new)
        except MixedPeopleError as error:
            self._mixed[person] = error
            return dict.fromkeys(map(id, steps), error)
        refusal = FaceError(
            f"the face looks like none of {person}'s other photos; if it is them, add --allow-mixed"
        )
        unlike = guards.unlike(scorer, known, new) if new else []
        return dict.fromkeys(map(id, itertools.compress(steps, unlike)), refusal)

    def _carry_out(self, step: _Step, change: Change) -> Enrolment:
        same, faces, entry = self._same_face(step), self._store.faces, step.entry
        if entry.person_id and self._store.find_person(step.person) != entry.person_id:
            raise NotEnrolledError("that person has just been renamed or forgotten")
        if entry.is_new and (taken := self._store.find_spelling(step.person)):
            raise GalleryError(f"there already is somebody called {self._store.name_of(taken)}")
        for each in same:
            if _is_unchanged(each, step.name, step.entry):
                if not self._dry_run:
                    faces.complete_media(step.media)
                return dataclasses.replace(step, person=each.person or "").result(
                    UNCHANGED, each.id
                )
        own = [each for each in same if each.person == step.person]
        if not own and (other := next((e.person for e in same if e.source == USER), None)):
            advice = "forget that photo there first, or merge the two"
            error = FaceError(f"this face is already enrolled as {other!r}; {advice}")
            return _refusal(step.entry, error)
        if own and _is_unchanged(own[0], step.person, step.entry):
            return step.result(UNCHANGED, own[0].id)
        leaving, face_id = self._overwritten(step), None
        if not self._dry_run:
            person, place = self._store.add_person(step.person), Place.of(step.described.face)
            change.touch(self._store.groups.faces([each.id for each in (*leaving, *same)]))
            faces.unlink([each.id for each in leaving])
            face_id = (own or same)[0].id if same else faces.add(faces.add_media(step.media), place)
            # The library holds a face as it is turned in the scanned file.
            if all(e.group is None or e.media.orientation == step.media.orientation for e in same):
                if same:
                    faces.move(face_id, faces.add_media(step.media), place)
                faces.describe(face_id, step.described, placed_text(step.entry.landmarks))
            faces.link([face_id], person, USER, None if step.name == step.person else step.name)
            faces.set_rejected([each.id for each in same], person, False)
            if step.entry.title:
                faces.set_title(face_id, step.entry.title)
            change.people.add(person)
        if leaving:
            return step.result(
                REPLACED, face_id, "the file held another face before, which is now removed"
            )
        return step.result(UPDATED if own else ENROLLED, face_id)

    def _same_face(self, step: _Step) -> list[StoredFace]:
        place = Place.of(step.described.face)
        return self._store.faces.at(step.media, place) if self._exists else []

    def _overwritten(self, step: _Step) -> list[StoredFace]:
        """The person's faces from an earlier file at this path, unless they too are of the person
        whom it shows now: a program may well save each new photo under one name."""
        if not (self._exists and step.media.path):
            return []
        earlier = [
            face
            for face in self._store.faces.from_path(step.media.path)
            if face.person == step.person and not face.media.is_same(step.media)
        ]
        if earlier and self._comparable and self._engine.model.calibration.tails:
            known = [face.described for face in earlier]
            if self._engine.scorer.margins([step.described], known, guards.SAME_PERSON).max() >= 0:
                return []
        return earlier


def _is_unchanged(stored: StoredFace, name: str, entry: Entry) -> bool:
    placed = placed_text(entry.landmarks)
    is_theirs = stored.source == USER and name in (stored.person, stored.former_name)
    return is_theirs and placed in ("", stored.placed)


def placed_text(landmarks: Landmarks | None) -> str:
    """A user's landmarks in a form that is equal whenever they are."""
    rounded = {name: [round(float(v), 2) for v in xy] for name, xy in (landmarks or {}).items()}
    return json.dumps(rounded, sort_keys=True) if rounded else ""


def _refusal(entry: Entry, error: SidefaceError) -> Enrolment:
    return Enrolment(entry.label, entry.person, REFUSED, str(error), cause=error)
