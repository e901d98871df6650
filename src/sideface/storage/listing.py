"""The queries that pick and count the library's faces, groups and people."""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from sideface.core.listed import NamedPerson, Source
from sideface.storage import schema
from sideface.storage.transactions import ReadTransaction

_groups = schema.groups.c
_names = schema.names.c
_guesses = schema.guesses.c


def face_ids(
    tx: ReadTransaction,
    person: int | None = None,
    group: int | None = None,
    sources: Iterable[Source] | None = None,
    photo: int | None = None,
) -> list[int]:
    """Return the faces that are in the library or confirmed, and that meet each given condition."""
    if person is None and sources is None:
        tables = (schema.memberships, schema.waiting_faces, schema.names)
        selects = [sa.select(table.c.face_id) for table in tables]
    else:
        selects = _named_faces(person, set(sources or Source))
    found: set[int] = set()
    for statement in selects:
        face = statement.selected_columns.face_id
        if group is not None:
            in_group = schema.memberships.alias()
            members = sa.select(in_group.c.face_id).where(in_group.c.group_id == group)
            statement = statement.where(face.in_(members))
        if photo is not None:
            in_photo = sa.select(schema.faces.c.id).where(schema.faces.c.photo_id == photo)
            statement = statement.where(face.in_(in_photo))
        found.update(tx.column(statement))
    return sorted(found)


def _named_faces(person: int | None, sources: set[Source]) -> list[sa.Select[int]]:
    selects = [sa.select(_names.face_id).where(_names.source.in_(sources))]
    if person is not None:
        selects = [selects[0].where(_names.person_id == person)]
    if Source.MATCH in sources:
        guessed = sa.select(_guesses.face_id)
        selects.append(guessed if person is None else guessed.where(_guesses.person_id == person))
    return selects


def largest_groups(
    tx: ReadTransaction, sizes: range, offset: int, limit: int, *, unnamed: bool, aside: bool
) -> tuple[int, list[int]]:
    """Return how many such groups there are, and the ids of some of them, largest first."""
    conditions = [_groups.is_aside == aside, _groups.size.between(sizes.start, sizes.stop - 1)]
    if unnamed:
        conditions.append(_groups.person_id.is_(None))
    statement = sa.select(_groups.id).where(*conditions).order_by(_groups.size.desc(), _groups.id)
    return tx.count(schema.groups, *conditions), tx.column(statement.offset(offset).limit(limit))


def people(tx: ReadTransaction) -> list[NamedPerson]:
    """Return those who have a confirmed face. A cover is that of their largest group, or else
    their first confirmed face."""
    faces = sa.func.count().label("faces")
    confirmed = sa.select(_names.person_id, faces, sa.func.min(_names.face_id).label("first"))
    counts = {row.person_id: row for row in tx.query(confirmed.group_by(_names.person_id))}
    guessed = dict(tx.query(sa.select(_guesses.person_id, faces).group_by(_guesses.person_id)))
    named_groups = sa.select(_groups.person_id, _groups.cover).where(_groups.person_id.is_not(None))
    covers = dict(tx.query(named_groups.order_by(_groups.size)))
    return [
        NamedPerson(
            id=row.id,
            person=row.name,
            confirmed=counts[row.id].faces,
            guessed=guessed.get(row.id, 0),
            cover=covers.get(row.id, counts[row.id].first),
        )
        for row in tx.checked(schema.people, tx.query(schema.people.select()))
        if row.id in counts
    ]


def listed_people(tx: ReadTransaction) -> list[int]:
    return tx.column(sa.select(_names.person_id).distinct().order_by(_names.person_id))


def library_counts(tx: ReadTransaction) -> tuple[int, int, int]:
    """Count the library's faces, those of them in named groups, and its groups of several faces."""
    totals = sa.select(
        sa.func.sum(_groups.size).label("faces"),
        sa.func.sum(_groups.size).filter(_groups.person_id.is_not(None)).label("named"),
        sa.func.count().filter(_groups.size > 1).label("several"),
    )
    (row,) = tx.query(totals)
    return int(row.faces or 0), int(row.named or 0), row.several


def versions_to_tag(tx: ReadTransaction) -> list[int]:
    """Return the versions that show a named face, or whose sidecar may hold a name of ours."""
    places = schema.places.c
    files = schema.files.c
    named = [
        sa.select(places.version_id).where(places.face_id.in_(sa.select(table.c.face_id)))
        for table in (schema.names, schema.guesses)
    ]
    written = sa.select(files.version_id).where(files.written != "", files.version_id.is_not(None))
    return sorted(tx.column(sa.union(*named, written)))
