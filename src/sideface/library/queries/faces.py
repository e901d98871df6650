"""List stored faces."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence
from dataclasses import dataclass

from sideface.core.batches import in_batches
from sideface.core.errors import UsageError, no_such_face
from sideface.core.faces import Face
from sideface.core.listed import EnrolledPhoto, ListedFace, Mark, Source
from sideface.core.media import Media
from sideface.library import persons
from sideface.library.context import Context
from sideface.library.persons import MAX_ID, Who
from sideface.library.queries import known_faces, suggestions, whereabouts
from sideface.library.queries.groups import require_group
from sideface.library.rosters import current_roster
from sideface.storage import faces, groups, listing, people, photos, statements
from sideface.storage.transactions import ReadTransaction

_FACES_AT_ONCE = 5000


class Kind(enum.StrEnum):
    """Which faces to list. The last two need a person."""

    USER = "user"
    TAG = "tag"
    MATCH = "match"
    CONFIRMED = "confirmed"
    NEAR = "near"
    REJECTED = "rejected"


_SOURCES = {
    Kind.USER: [Source.USER],
    Kind.TAG: [Source.TAG],
    Kind.MATCH: [Source.MATCH],
    Kind.CONFIRMED: [Source.USER, Source.TAG],
}


@dataclass(frozen=True)
class FaceQuery:
    """Each condition that is given must hold. `kind` is the value of a `Kind`."""

    person: Who | None = None
    group: int | None = None
    kind: str | None = None
    photo: int | None = None


def find_faces(context: Context, query: FaceQuery, part: slice) -> tuple[int, list[ListedFace]]:
    """Return how many faces a query finds, and this part of them."""
    kind = _checked_kind(query)
    if kind == Kind.NEAR:
        current_roster(context)  # It may have to write, which it cannot inside a snapshot.
    with context.read() as tx:
        person = None if query.person is None else persons.require(tx, query.person)
        if query.group is not None:
            require_group(tx, query.group)
        if person and kind == Kind.NEAR:
            scores = suggestions.near_misses(context, tx, person)
            found = listed_faces(tx, list(scores)[part])
            return len(scores), [dataclasses.replace(f, score=scores[f.id]) for f in found]
        if person and kind == Kind.REJECTED:
            ids = faces.with_templates(tx, statements.rejected_as(tx, person))
        else:
            sources = _SOURCES[kind] if kind else None
            ids = listing.face_ids(tx, person, query.group, sources, query.photo)
        return len(ids), listed_faces(tx, ids[part])


def one_face(tx: ReadTransaction, face: int) -> ListedFace:
    found = listed_faces(tx, [face]) if 0 < face <= MAX_ID else []
    if not found:
        raise no_such_face(face)
    return found[0]


def listed_as_stored(
    tx: ReadTransaction, media: Media, found: Sequence[Face]
) -> list[ListedFace | None]:
    """Return each face of a photo as it is stored, if it is confirmed or in the library."""
    ids = known_faces.stored_ids(tx, media, found)
    stored = [face for face in ids if face]
    shown = {*statements.confirmed_people(tx, stored), *groups.of_faces(tx, stored)}
    listed = {face.id: face for face in listed_faces(tx, sorted(shown))}
    return [listed.get(face) if face else None for face in ids]


def confirmed_photos(tx: ReadTransaction, who: Who) -> list[EnrolledPhoto]:
    person = persons.require(tx, who)
    name = people.name_of(tx, person)
    ids = statements.confirmed_as(tx, person)
    said = statements.of_faces(tx, ids)
    return [
        EnrolledPhoto(
            face, name, where.path, where.version.media.sha256, where.face, said[face].points
        )
        for face, where in sorted(whereabouts.of_faces(tx, ids).items())
    ]


def listed_faces(tx: ReadTransaction, ids: Sequence[int]) -> list[ListedFace]:
    """Return these faces in this order, without those that are no longer there."""
    return [face for batch in in_batches(ids, _FACES_AT_ONCE) for face in _listed(tx, batch)]


def _listed(tx: ReadTransaction, ids: Sequence[int]) -> list[ListedFace]:
    located = whereabouts.of_faces(tx, ids)
    links = statements.confirmed_people(tx, ids)
    guesses = groups.guesses(tx, ids)
    links |= {face: (guess.person, Source.MATCH) for face, guess in guesses.items()}
    names = people.names_of(tx, [person for person, _ in links.values()])
    aside = statements.marked(tx, ids, Mark.ASIDE)
    group_of = groups.of_faces(tx, ids)
    several = {g.id for g in groups.records(tx, set(group_of.values())).values() if g.size > 1}
    titles = photos.titles(tx, {where.version.photo_id for where in located.values()})
    found = []
    for face in filter(located.__contains__, ids):
        where = located[face]
        span = where.appearance.span
        person, source = links.get(face, (None, None))
        listed = ListedFace(
            id=face,
            path=where.path,
            page=where.face.page,
            start=span.start if span else None,
            end=span.end if span else None,
            box=where.face.box,
            view=where.face.view,
            group=group_of[face] if group_of.get(face) in several else None,
            person=names[person] if person else None,
            source=source.value if source else None,
            score=guesses[face].score if face in guesses else None,
            person_id=person,
            photo=where.version.photo_id,
            aside=face in aside,
            title=titles[where.version.photo_id],
            copies=tuple(where.copies),
            missing=not where.paths,
        )
        found.append(listed)
    return found


def _checked_kind(query: FaceQuery) -> Kind | None:
    if query.kind is None:
        return None
    if query.kind not in list(Kind):
        raise UsageError(f"the kind of faces is one of {', '.join(Kind)}")
    kind = Kind(query.kind)
    if kind not in _SOURCES and query.person is None:
        raise UsageError(f"give the person whose {kind} faces to list")
    return kind
