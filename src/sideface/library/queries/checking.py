"""Look through a gallery for damage, for one face under two names, and for misfiled photos."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sideface.core.arrays import Matrix, unit
from sideface.core.described import DescribedFace, pooled
from sideface.core.errors import DamageError, PhotoError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library.context import Context
from sideface.library.derived.pooling import pooled_face
from sideface.library.ingest.seen import has_enrolled_crop
from sideface.library.queries import whereabouts
from sideface.library.rosters import current_roster
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher
from sideface.storage import faces, groups, listing, people, schema, state, statements, vectors
from sideface.storage.transactions import ReadTransaction

DAMAGE = "damage"
DUPLICATE = "duplicate"
MISFIT = "misfit"

_FALSE_ALARMS = 0.05  # duplicates expected in a whole gallery that has none
_MAX_ALARM_RATE = 0.01  # the share of faces that may raise one, in a small gallery
_FITS = 0.1  # the share of other people's faces that would pass as fitting
_SAME_TEMPLATE = 0.98  # a cosine; precision and OpenVINO's version move a template less than this
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Finding(Value):
    """`kind` is "damage", "duplicate" or "misfit"."""

    kind: str
    people: tuple[str, ...]
    message: str


class _Face(NamedTuple):
    """A confirmed face. One that `is_from_crop` has a template made from just its stored crop."""

    id: int
    path: str
    described: DescribedFace
    is_from_crop: bool


def check(context: Context, progress: Progress) -> list[Finding]:
    """Damage ends the check, as nothing that follows from damaged numbers is worth saying."""
    try:
        with context.read() as tx:
            problems = _problems(context, tx)
        if problems:
            return [Finding(DAMAGE, (), f"{each}; restore it from a backup") for each in problems]
        return _findings(context, progress)
    except DamageError as error:
        return [Finding(DAMAGE, (), str(error))]


def _problems(context: Context, tx: ReadTransaction) -> list[str]:
    """Read every row that has a checksum, which raises if one is damaged, and check the whole."""
    for table in schema.CHECKED:
        for page in tx.key_pages(table, _ROWS_AT_ONCE):
            tx.rows(table, page)
    if problems := context.database.problems():
        return problems
    counts = {state.read(tx).people, len(listing.listed_people(tx)), vectors.count_after(tx, 0)}
    return ["the counts of people and of their vectors differ"] if len(counts) > 1 else []


def _findings(context: Context, progress: Progress) -> list[Finding]:
    with context.read() as tx:
        everybody = sorted(listing.people(tx), key=lambda p: (p.person.casefold(), p.person))
    engine, roster = current_roster(context)
    face_count = sum(person.confirmed for person in everybody)
    rate = min(_FALSE_ALARMS / max(face_count, 1), _MAX_ALARM_RATE)
    matcher = Matcher(roster, engine.scorer, rate)

    def look(person: int) -> list[Finding]:
        with context.read() as tx:
            whole = pooled_face(tx, person)
            if whole is None:  # They were forgotten meanwhile.
                return []
            name = people.name_of(tx, person)
            confirmed = _confirmed_faces(tx, person)
            vector = vectors.of_person(tx, person)
        if damage := _damage(context.engines.stored(), name, confirmed, vector, whole):
            return [damage]
        good = [face for face in confirmed if not face.described.flaw]
        return list(_confusions(engine, matcher, name, good))

    looked = progress(ordered_map(look, [p.id for p in everybody]), len(everybody), "Checking")
    return list(dict.fromkeys(finding for findings in looked for finding in findings))


def _confirmed_faces(tx: ReadTransaction, person: int) -> list[_Face]:
    ids = statements.confirmed_as(tx, person)
    located = whereabouts.of_faces(tx, ids)
    grouped = groups.of_faces(tx, ids)
    found = []
    for face, stored in faces.descriptions(tx, ids).items():
        # A scanned face's template is from its photo or its whole track.
        is_from_crop = face not in grouped and has_enrolled_crop(stored.described)
        found.append(_Face(face, located[face].path, stored.described, is_from_crop))
    return found


def _damage(
    engine: Engine, name: str, confirmed: list[_Face], vector: Matrix, whole: DescribedFace
) -> Finding | None:
    for face in confirmed:
        if not _is_sound(engine, face):
            advice = "run `sideface rebuild`, or forget that photo and enrol it again"
            return Finding(DAMAGE, (name,), f"{name}'s face from {face.path} is damaged; {advice}")
    if not whole.flaw and not _agree(vector, engine.scorer.enrolled_vectors([whole])):
        return Finding(DAMAGE, (name,), f"{name}'s vector is damaged; run `sideface rebuild`")
    return None


def _is_sound(engine: Engine, face: _Face) -> bool:
    assert face.described.crop is not None
    try:
        fresh = engine.describe_crop(face.described.crop, face.described.face)
    except PhotoError:
        return False
    return not face.is_from_crop or _agree(face.described.template, fresh.template)


def _confusions(
    engine: Engine, matcher: Matcher, name: str, confirmed: list[_Face]
) -> Iterator[Finding]:
    if not confirmed:
        return
    whole = pooled([face.described for face in confirmed])
    for face in confirmed:
        yield from _duplicates(engine, matcher, name, face.described)
        if len(confirmed) > 1 and engine.tells_people_apart:
            others = whole.count * whole.template - face.described.template
            rest = dataclasses.replace(whole, template=others, count=whole.count - 1)
            if engine.scorer.margins([face.described], [rest], _FITS).item() < 0:
                message = (
                    f"{face.path or 'a photo'} does not look like {name}'s other photos; "
                    f"if it is somebody else, `sideface reject` --face {face.id}"
                )
                yield Finding(MISFIT, (name,), message)


def _duplicates(
    engine: Engine, matcher: Matcher, name: str, face: DescribedFace
) -> Iterator[Finding]:
    candidates, _, threshold = matcher.rank(face)
    if not engine.tells_people_apart:
        # A weak engine can vouch only for a face that fits another name as well as its own.
        own_score = next((each.score for each in candidates if each.person == name), np.inf)
        threshold = max(threshold, own_score - 0.01)
    for other in candidates:
        if other.person != name and other.score >= threshold:
            first, second = sorted((name, other.person))
            message = f"{first} and {second} look like one person; if so, `sideface merge` them"
            yield Finding(DUPLICATE, (first, second), message)


def _agree(stored: Matrix, fresh: Matrix) -> bool:
    same_shape = stored.shape == fresh.shape
    return same_shape and bool(unit(stored.ravel()) @ unit(fresh.ravel()) > _SAME_TEMPLATE)
