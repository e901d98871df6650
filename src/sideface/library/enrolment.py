"""Enrol photos: describe them on all cores, and commit them in small batches."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Record, placed_text
from sideface.core.errors import FaceError, PhotoError, SidefaceError, UsageError
from sideface.core.faces import checked_landmarks
from sideface.core.parallel import ordered_map
from sideface.detection.locator import main_face, same_head
from sideface.detection.quality import flaw_of
from sideface.library.session import Session
from sideface.media.photos import Photo
from sideface.media.sources import Entry, clean_name
from sideface.recognition.calibration import turn_of
from sideface.recognition.engine import Engine
from sideface.storage.store import EnrolledPhoto

ENROLLED, UPDATED, UNCHANGED, REFUSED = "enrolled", "updated", "unchanged", "refused"

_COMMIT_SECONDS = 0.25
_JUDGED_PHOTOS = 16
_LINK = 3.0  # The score from which two photos are taken to show one person.
_MANY = 4


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo: "enrolled", "updated" (new landmarks), "unchanged" or "refused"."""

    image: str
    person: str
    status: str
    error: str | None = None
    cause: SidefaceError | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, str | None]:
        return {key: value for key, value in vars(self).items() if key != "cause"}


@dataclass(frozen=True)
class _Ready:
    entry: Entry
    person: str
    record: Record
    templates: Matrix


def enrol(
    session: Session, entries: Iterable[Entry], *, dry_run: bool, allow_mixed: bool
) -> Iterator[Enrolment]:
    """One result for each entry, given once it is safely stored. A person's photos stay
    together."""
    if not dry_run:
        session.create()
    engine = session.engine
    engine.prepare()
    by_person: dict[str, list[Entry]] = {}
    for entry in entries:
        by_person.setdefault(str(entry.person), []).append(entry)
    steps = ordered_map(
        lambda e: _prepare(session, engine, e), itertools.chain(*by_person.values())
    )

    batch: list[_Ready | Enrolment] = []
    committed = time.monotonic()
    for own in by_person.values():
        first = list(itertools.islice(steps, min(len(own), _JUDGED_PHOTOS)))
        person_steps = itertools.chain(first, itertools.islice(steps, len(own) - len(first)))
        mixed = None if allow_mixed else _many_people(engine, first)
        for step in person_steps:
            batch.append(
                _refusal(step.entry, mixed) if mixed and isinstance(step, _Ready) else step
            )
            if time.monotonic() - committed > _COMMIT_SECONDS:
                yield from _commit(session, engine, batch, dry_run)
                batch, committed = [], time.monotonic()
    steps.close()
    yield from _commit(session, engine, batch, dry_run)


def _prepare(session: Session, engine: Engine, entry: Entry) -> _Ready | Enrolment:
    try:
        person, photo = clean_name(entry.person), Photo(entry.photo)
        digest = photo.digest
        picture = photo.picture(entry.face.page if entry.face else 1)
        if entry.landmarks:
            checked_landmarks(entry.landmarks, (picture.width, picture.height))
        placed = placed_text(entry.landmarks)
        if entry.face is None and _is_known(_same_photo(session, person, digest), placed):
            return Enrolment(entry.label, person, UNCHANGED)
        face = entry.face or main_face(engine.locator.find(picture, entry.landmarks))
        if not face.hand_placed and (flaw := flaw_of(picture, face)):
            raise FaceError(f"{flaw}; use another photo, or give its landmarks to enrol it anyway")
        record = Record.cut(picture, face, digest, photo.absolute_path, placed)
        return _Ready(entry, person, record, record.templates(engine))
    except (PhotoError, FaceError, UsageError) as error:
        return _refusal(entry, error)


def _refusal(entry: Entry, error: SidefaceError) -> Enrolment:
    return Enrolment(entry.label, entry.person, REFUSED, str(error), error)


def _same_photo(session: Session, person: str, digest: str) -> list[EnrolledPhoto]:
    if not session.database.exists():
        return []
    with session.database.transaction():
        return session.store.photos(person, digest)


def _is_known(stored: Sequence[EnrolledPhoto], placed: str) -> bool:
    return any(not placed or placed == photo.placed for photo in stored)


def _commit(
    session: Session, engine: Engine, batch: list[_Ready | Enrolment], dry_run: bool
) -> list[Enrolment]:
    if dry_run or not any(isinstance(step, _Ready) for step in batch):
        return [_plan(session, step)[0] if isinstance(step, _Ready) else step for step in batch]
    results, changed, store = [], set(), session.store
    with session.writing(engine):
        for step in batch:
            if not isinstance(step, _Ready):
                results.append(step)
                continue
            # Another process, or an earlier photo of this batch, may have stored it by now.
            result, replaced = _plan(session, step)
            results.append(result)
            if result.status != UNCHANGED:
                person = store.add_person(step.person)
                for photo in replaced:
                    store.delete_face(photo.id)
                store.add_face(person, step.record, step.templates)
                changed.add(person)
        for person in sorted(changed):
            store.pool(person, engine)
    return results


def _plan(session: Session, step: _Ready) -> tuple[Enrolment, list[EnrolledPhoto]]:
    """What storing the face would do, and the stored faces that it would replace."""
    face = step.record.face
    same = [
        photo
        for photo in _same_photo(session, step.person, step.record.digest)
        if photo.face.page == face.page and same_head(photo.face.frame, face.frame)
    ]
    status = UNCHANGED if _is_known(same, step.record.placed) else UPDATED if same else ENROLLED
    return Enrolment(step.entry.label, step.person, status), same


def _many_people(engine: Engine, steps: list[_Ready | Enrolment]) -> FaceError | None:
    """An error if the photos fall into many groups of look-alikes, none of them a majority."""
    ready = [step for step in steps if isinstance(step, _Ready)]
    if len(ready) < _MANY or not engine.tells_people_apart:
        return None
    enrolled = np.array([engine.pool([step.templates]) for step in ready])
    scores = np.array(
        [
            engine.model.calibration.standardise(
                enrolled @ engine.pooled_probe([step.templates]), turn_of(step.record.face.yaw)
            )
            for step in ready
        ]
    )
    linked = (scores + scores.T > 2 * _LINK) | np.eye(len(ready), dtype=bool)
    groups = np.unique(np.linalg.matrix_power(linked, len(ready)), axis=0)
    if len(groups) < _MANY or 2 * groups.sum(axis=1).max() > len(ready):
        return None
    return FaceError(
        f"the photos under the name {ready[0].person!r} show about {len(groups)} or more different "
        "people. If that is a folder of <person>.jpg, enrol that folder itself; if it is one "
        "person, add --allow-mixed"
    )
