"""Look through a gallery for damage, for one face under two names, and for misfiled photos."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix, unit
from sideface.core.described import DescribedFace, pooled
from sideface.core.errors import DamageError, NotEnrolledError, PhotoError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library.session import Session, pooled_evidence
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher
from sideface.storage.faces import StoredFace

DAMAGE, DUPLICATE, MISFIT = "damage", "duplicate", "misfit"

_FALSE_ALARMS = 0.05  # duplicates expected in a whole gallery that has none
_PAGE = 10_000
_FITS = 0.1  # the share of other people's faces that would pass as fitting
_SAME_TEMPLATE = 0.98  # Precision and OpenVINO's version move a template less than this.


@dataclass(frozen=True)
class Finding(Value):
    """`kind` is "damage", "duplicate" or "misfit"."""

    kind: str
    people: tuple[str, ...]
    message: str


def check(session: Session, progress: Progress) -> list[Finding]:
    """Damage ends the check, as nothing that follows from damaged numbers is worth saying."""
    try:
        _read_all(session)
        return _findings(session, progress)
    except DamageError as error:
        return [Finding(DAMAGE, (), str(error))]


def _read_all(session: Session) -> None:
    store = session.store
    with session.reading():
        collections.deque(store.faces.every(), 0)
        after = 0
        while len(ids := store.vectors_after(after, _PAGE)[0]):
            after = int(ids[-1])
        after = 0
        while rows := store.groups.vectors_after(after, _PAGE)[0]:
            after = rows[-1][0]


def _findings(session: Session, progress: Progress) -> list[Finding]:
    store = session.store
    with session.reading():
        if problems := store.problems():
            return [Finding(DAMAGE, (), f"{each}; restore it from a backup") for each in problems]
        people, faces = store.people(), store.faces.count(confirmed=True)
    engine, roster = session.roster()
    matcher = Matcher(roster, engine.scorer, min(_FALSE_ALARMS / max(faces, 1), 0.01))

    def look(name: str) -> list[Finding]:
        try:
            with session.reading():
                person = store.person_id(name)
                own, vector = store.faces.of_person(person, crops=True), store.vector_of(person)
                whole = pooled_evidence(store.faces.evidence(person)) if own else None
        except NotEnrolledError:  # Forgotten meanwhile.
            return []
        damage = _damage(session.stored_engine(), name, own, vector, whole)
        good = [each for each in own if not each.described.flaw]
        return [damage] if damage else list(_confusions(engine, matcher, name, good))

    each = progress(ordered_map(look, [p.person for p in people]), len(people), "Checking")
    return list(dict.fromkeys(finding for found in each for finding in found))


def _damage(
    engine: Engine, name: str, faces: list[StoredFace], vector: Matrix, whole: DescribedFace | None
) -> Finding | None:
    for stored in faces:
        face, crop = stored.described.face, stored.described.crop
        try:
            fresh = engine.describe_crop(crop, face).template if crop else None
            # A scanned face's template is from its photo or its whole track, not from its crop.
            is_exact = stored.group is None and stored.described.quality == 1
            if fresh is not None and (not is_exact or _agree(stored.described.template, fresh)):
                continue
        except PhotoError:
            pass
        advice = "run `sideface rebuild`, or forget that photo and enrol it again"
        return Finding(
            DAMAGE, (name,), f"{name}'s face from {stored.media.path} is damaged; {advice}"
        )
    if not (whole and (whole.flaw or _agree(vector, engine.scorer.enrolled_vectors([whole])))):
        return Finding(DAMAGE, (name,), f"{name}'s vector is damaged; run `sideface rebuild`")
    return None


def _confusions(
    engine: Engine, matcher: Matcher, name: str, faces: list[StoredFace]
) -> Iterator[Finding]:
    if not faces:
        return
    whole = pooled([stored.described for stored in faces])
    for stored in faces:
        face = stored.described
        candidates, _, threshold = matcher.rank(face)
        if not engine.tells_people_apart:
            # A weak engine can vouch only for a face that fits another name as well as its own.
            own = (candidate.score for candidate in candidates if candidate.person == name)
            threshold = max(threshold, next(own, np.inf) - 0.01)
        for other in candidates:
            if other.person != name and other.score >= threshold:
                first, second = sorted((name, other.person))
                message = f"{first} and {second} look like one person; if so, `sideface merge` them"
                yield Finding(DUPLICATE, (first, second), message)
        if len(faces) > 1 and engine.tells_people_apart:
            others = whole.count * whole.template - face.template
            rest = dataclasses.replace(whole, template=others, count=whole.count - 1)
            if engine.scorer.margins([face], [rest], _FITS).item() < 0:
                message = (
                    f"{stored.media.path or 'a photo'} does not look like {name}'s other photos; "
                    f"if it is somebody else, `sideface forget` {name} --photo {stored.id}"
                )
                yield Finding(MISFIT, (name,), message)


def _agree(stored: Matrix, fresh: Matrix) -> bool:
    same_shape = stored.shape == fresh.shape
    return same_shape and bool(unit(stored.ravel()) @ unit(fresh.ravel()) > _SAME_TEMPLATE)
