"""Bring what is derived in step with a transaction, by looking at the rows that it replaced."""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from sideface.library.context import Context
from sideface.library.derived import pooling, summaries
from sideface.storage import faces, groups, retention, schema, statements
from sideface.storage.queues import UNJUDGED_GROUPS, WAITING_FACES
from sideface.storage.transactions import ReadTransaction, Row, WriteTransaction


def refresh(context: Context, tx: WriteTransaction) -> None:
    """Make anew the vectors and groups that a transaction touched. Guesses are only marked due."""
    changed = changed_faces(tx)
    people = _changed_people(tx)
    if not (changed or people or tx.before[schema.groups]):
        return
    engine = context.engines.stored()
    unlisted = pooling.pool_people(tx, engine, people)

    # Nobody is guessed as an unlisted person, and a face whose name has changed is judged anew.
    groups.remove_guesses(tx, groups.guessed_as(tx, unlisted))
    groups.remove_guesses(tx, tx.keys(schema.names, tx.before[schema.names]))
    UNJUDGED_GROUPS.add(tx, groups.of_people(tx, unlisted) + _groups_of_second_faces(tx))

    update_grouping_queue(tx, changed)
    summaries.gather_faces(tx, changed)

    # Gathering may have moved further faces, so the changed ones are listed again.
    touched = {*tx.before[schema.groups], *groups.of_faces(tx, changed_faces(tx)).values()}
    touched.update(row.group_id for row in _earlier_rows(tx, schema.memberships))
    summaries.summarise(tx, engine.scorer, touched)


def update_grouping_queue(tx: WriteTransaction, face_ids: Iterable[int]) -> None:
    """Queue these faces for grouping if they belong in the library, and else take them out."""
    face_ids = list(face_ids)
    belonging = in_library(tx, face_ids)
    grouped = groups.of_faces(tx, face_ids)
    groups.take_out(tx, [face for face in face_ids if face not in belonging])
    WAITING_FACES.remove(tx, grouped)
    WAITING_FACES.add(tx, belonging.difference(grouped))


def in_library(tx: ReadTransaction, face_ids: Iterable[int]) -> set[int]:
    """Return those of these faces that get a group: they show in a scanned file, where a scan found
    them or the user pointed them out, and they were neither dismissed nor erased."""
    candidates = faces.with_templates(tx, retention.in_scanned_files(tx, face_ids))
    records = faces.records(tx, candidates)
    return {
        face
        for face, said in statements.of_faces(tx, candidates).items()
        if (records[face].is_found or said.is_added or said.person) and not said.is_ruled_out
    }


def changed_faces(tx: WriteTransaction) -> set[int]:
    tables = (table for table in schema.FACE_TABLES if table is not schema.guesses)
    return {face for table in tables for face in tx.before[table]}


def _changed_people(tx: WriteTransaction) -> set[int]:
    """Return those whose names or confirmed faces have changed."""
    now = tx.rows(schema.names, {*tx.before[schema.names], *tx.before[schema.templates]})
    named = {row.person_id for row in (*_earlier_rows(tx, schema.names), *now)}
    return named.union(tx.before[schema.people])


def _groups_of_second_faces(tx: WriteTransaction) -> list[int]:
    """A face that loses a name may leave it to another face of its photo. Returns their groups."""
    losers = set()
    people = set()
    for table in (schema.names, schema.guesses):
        now = tx.rows_by_key(schema.names, tx.before[table])
        for row in _earlier_rows(tx, table):
            if row.face_id not in now or now[row.face_id].person_id != row.person_id:
                losers.add(row.face_id)
                people.add(row.person_id)
    photos = {record.photo_id for record in faces.records(tx, losers).values()}
    nearby = set(groups.of_faces(tx, faces.of_photos(tx, photos)).values())
    return [group for group in groups.of_people(tx, people) if group in nearby]


def _earlier_rows(tx: WriteTransaction, table: sa.Table) -> list[Row]:
    return [row for rows in tx.before[table].values() for row in rows]
