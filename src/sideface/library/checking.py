"""Look through a gallery for damage, for one face under two names, and for misfiled photos."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix, unit
from sideface.core.errors import NotEnrolledError, PhotoError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.library.session import Session
from sideface.recognition.matcher import Matcher

DAMAGE, DUPLICATE, MISFIT = "damage", "duplicate", "misfit"

_FALSE_ALARMS = 0.05  # duplicates expected in a whole gallery that has none
_MISFIT_SCORE = 1.8
_SAME_TEMPLATE = 0.98  # Precision and OpenVINO's version move a template less than this.


@dataclass(frozen=True)
class Finding:
    """`kind` is "damage", "duplicate" or "misfit"."""

    kind: str
    people: tuple[str, ...]
    message: str

    def to_json(self) -> dict[str, object]:
        return {**vars(self), "people": list(self.people)}


def check(session: Session, progress: Progress) -> list[Finding]:
    store = session.store
    with session.reading() as state:
        problems = session.database.problems()
        if not problems:
            people, faces = store.people(), store.face_count()
            vectors = store.run("SELECT count(*) FROM vectors")[0][0]
            if not len(people) == vectors == state.people:
                problems = ["the counts of people and of their vectors differ"]
    if problems:
        return [Finding(DAMAGE, (), f"{problem}; restore it from a backup") for problem in problems]

    roster = session.roster()
    fpir = min(_FALSE_ALARMS / max(faces, 1), 0.01)
    matcher = Matcher(roster, roster.engine.model.calibration, fpir)

    def look(name: str) -> list[Finding]:
        try:
            return list(_findings(session, matcher, name))
        except NotEnrolledError:  # Forgotten meanwhile.
            return []

    each = ordered_map(look, [person.person for person in people])
    return list(
        dict.fromkeys(f for found in progress(each, len(people), "Checking") for f in found)
    )


def _findings(session: Session, matcher: Matcher, name: str) -> Iterator[Finding]:
    engine, store = session.engine, session.store
    with session.reading():
        person = store.person_id(name)
        photos, stored = store.photos(name), store.templates(person)
        records = [store.record(photo.id) for photo in photos]
        ids = [row[0] for row in store.run("SELECT id FROM vectors WHERE person_id = ?", (person,))]
        vector = store.vectors(ids)[2]

    for photo, record in zip(photos, records, strict=True):
        try:
            whole = photo.id in stored and _agree(stored[photo.id][1], record.templates(engine))
        except PhotoError:
            whole = False
        if not whole:
            advice = "run `sideface rebuild`, or forget that photo and enrol it again"
            yield Finding(DAMAGE, (name,), f"{name}'s face from {photo.image} is damaged; {advice}")
            return
    if not _agree(vector, engine.pool([templates for _, templates in stored.values()])[None]):
        yield Finding(DAMAGE, (name,), f"{name}'s vector is damaged; run `sideface rebuild`")
        return

    total = np.sum([templates for _, templates in stored.values()], axis=0)
    for photo in photos:
        turn, templates = stored[photo.id]
        probe = engine.pooled_probe([templates])
        candidates, threshold = matcher.rank(probe, turn)
        if threshold is not None and not engine.tells_people_apart:
            # A weak engine can vouch only for a face that fits another name as well as its own.
            own = (candidate.score for candidate in candidates if candidate.person == name)
            threshold = max(threshold, next(own, np.inf) - 0.01)
        for other in candidates:
            if other.person != name and threshold is not None and other.score >= threshold:
                first, second = sorted((name, other.person))
                message = f"{first} and {second} look like one person; if so, `sideface merge` them"
                yield Finding(DUPLICATE, (first, second), message)
        if len(photos) > 1 and engine.tells_people_apart:
            rest = engine.pool([total - templates])
            if matcher.calibration.standardise(rest @ probe, turn) < _MISFIT_SCORE:
                message = (
                    f"{photo.image or 'a photo'} does not look like {name}'s other photos; if "
                    "it is "
                    f"somebody else, `sideface forget` {name} --photo {photo.id}"
                )
                yield Finding(MISFIT, (name,), message)


def _agree(stored: Matrix, fresh: Matrix) -> bool:
    if stored.shape != fresh.shape:
        return False
    return bool(np.all((unit(stored) * unit(fresh)).sum(axis=1) > _SAME_TEMPLATE))
