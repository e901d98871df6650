"""The latest decisions, each with the rows that it replaced.

To undo a step is to swap those rows with the ones that are there now. To redo it is to swap again.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from sideface.storage import checksums, schema
from sideface.storage.transactions import KEYS, Counter, ReadTransaction, WriteTransaction

KEPT_STEPS = 1000

SavedRows = dict[sa.Table, dict[int, list[dict[str, Any]]]]
"""Rows by table and key. An empty list says that the key had no row."""

_FACE_TABLE_NAMES = [table.name for table in schema.FACE_TABLES]
# A decision replaces a crop when it moves landmarks.
_DECIDED_TABLE_NAMES = [table.name for table in (*schema.SAID_OF_FACES, schema.crops)]


class Step(NamedTuple):
    """`other_changes` is what that counter stood at when the step was made."""

    id: int
    what: str
    is_undone: bool
    other_changes: int


class Mentioned(NamedTuple):
    """The faces and people of some deleted steps, which may have been kept only for those."""

    faces: set[int]
    people: set[int]


def add(tx: WriteTransaction, what: str) -> Mentioned:
    """Record all that this transaction has replaced as one step.

    Steps that were undone can no longer be redone, and the oldest steps go.
    """
    columns = schema.steps.c
    undone = tx.column(sa.select(columns.id).where(columns.is_undone))
    done = sa.select(columns.id).where(~columns.is_undone).order_by(columns.id.desc())
    mentioned = remove(tx, undone + tx.column(done.offset(KEPT_STEPS - 1)))
    step = Step(tx.next_id(Counter.STEPS), what, False, tx.counter(Counter.OTHER_CHANGES))
    insert(tx, step, replaced_rows(tx), people_in_statements(tx))
    return mentioned


def insert(tx: WriteTransaction, step: Step, rows: SavedRows, people: Iterable[int]) -> None:
    tx.insert(schema.steps, [step._asdict()])
    tx.insert(schema.step_people, [{"step_id": step.id, "person_id": p} for p in set(people)])
    _save(tx, step.id, rows)


def replaced_rows(tx: WriteTransaction) -> SavedRows:
    """Return the rows that this transaction has replaced so far."""
    return {
        table: {key: [row._asdict() for row in rows] for key, rows in by_key.items()}
        for table, by_key in tx.before.items()
    }


def last_done(tx: ReadTransaction) -> Step | None:
    columns = schema.steps.c
    return _first(tx, schema.steps.select().where(~columns.is_undone).order_by(columns.id.desc()))


def first_undone(tx: ReadTransaction) -> Step | None:
    columns = schema.steps.c
    return _first(tx, schema.steps.select().where(columns.is_undone).order_by(columns.id))


def saved_rows(tx: ReadTransaction, step: int) -> SavedRows:
    saved: SavedRows = collections.defaultdict(dict)
    for row in tx.rows(schema.step_rows, [step]):
        table = schema.metadata.tables[row.table_name]
        saved[table][row.row_key] = msgspec.msgpack.decode(row.saved)
    return saved


def swap(tx: WriteTransaction, step: Step, rows: SavedRows) -> None:
    """Put a step's saved rows back, and save in their place those that this replaces."""
    for table, by_key in rows.items():
        tx.replace_tracked(table, by_key, [row for saved in by_key.values() for row in saved])
    tx.delete(schema.step_rows, [step.id])
    _save(tx, step.id, replaced_rows(tx))
    tx.update(schema.steps, [step.id], is_undone=not step.is_undone)
    known = {row.person_id for row in tx.rows(schema.step_people, [step.id])}
    new = people_in_statements(tx) - known
    tx.insert(schema.step_people, [{"step_id": step.id, "person_id": person} for person in new])


def about_faces(tx: ReadTransaction, faces: Iterable[int]) -> set[int]:
    """Return those of these faces of which some step has said something."""
    columns = schema.step_rows.c
    query = sa.select(columns.row_key).where(
        columns.row_key.in_(KEYS), columns.table_name.in_(_DECIDED_TABLE_NAMES)
    )
    return {face for (face,) in tx.query_in(query, faces)}


def remove(tx: WriteTransaction, steps: Sequence[int]) -> Mentioned:
    if not steps:
        return Mentioned(set(), set())
    columns = schema.step_rows.c
    of_faces = sa.select(columns.row_key).where(
        columns.step_id.in_(KEYS), columns.table_name.in_(_DECIDED_TABLE_NAMES)
    )
    faces = {face for (face,) in tx.query_in(of_faces, steps)}
    people = {row.person_id for row in tx.rows(schema.step_people, steps)}
    for table in (schema.step_rows, schema.step_people, schema.steps):
        tx.delete(table, steps)
    return Mentioned(faces, people)


def erase_people(tx: WriteTransaction, people: Iterable[int]) -> Mentioned:
    """Delete every step about these people, or about somebody who was merged into them."""
    erased = Mentioned(set(), set(people))
    waiting = set(erased.people)
    while waiting:
        steps = tx.keys(schema.step_people, waiting, by="person_id")
        _cut_earlier_steps(tx, steps)
        mentioned = remove(tx, steps)
        others = mentioned.people - erased.people
        waiting = others.difference(tx.keys(schema.people, others))
        erased.faces.update(mentioned.faces)
        erased.people.update(mentioned.people)
    return erased


def _cut_earlier_steps(tx: WriteTransaction, steps: Sequence[int]) -> None:
    """Let earlier steps no longer restore what these steps, which are about to go, said of a face.
    Undoing one of them would otherwise take back what was said later."""
    columns = schema.step_rows.c
    later = schema.step_rows.alias()
    is_said_later = sa.exists().where(
        later.c.step_id.in_(KEYS),
        later.c.step_id > columns.step_id,
        later.c.table_name == columns.table_name,
        later.c.row_key == columns.row_key,
    )
    is_statement = columns.table_name.in_([table.name for table in schema.SAID_OF_FACES])
    done = [row.id for row in tx.rows(schema.steps, steps) if not row.is_undone]
    tx.execute_in(schema.step_rows.delete().where(is_statement, is_said_later), done)


def erase_faces(tx: WriteTransaction, faces: Iterable[int]) -> Mentioned:
    """Take these faces out of every step. A step that then says nothing of any face goes too."""
    columns = schema.step_rows.c
    is_theirs = columns.row_key.in_(KEYS) & columns.table_name.in_(_FACE_TABLE_NAMES)
    is_statement = columns.table_name.in_(_DECIDED_TABLE_NAMES)
    faces = list(faces)
    steps = {
        step
        for (step,) in tx.query_in(sa.select(columns.step_id).where(is_theirs, is_statement), faces)
    }
    tx.execute_in(schema.step_rows.delete().where(is_theirs), faces)
    says_more = is_statement | (columns.table_name == schema.people.name)
    left = sa.select(columns.step_id).distinct().where(columns.step_id.in_(KEYS), says_more)
    return remove(tx, sorted(steps.difference(step for (step,) in tx.query_in(left, steps))))


def people_in_statements(tx: WriteTransaction) -> set[int]:
    """Return everybody whom this transaction's statements name, before it or after."""
    people = {*tx.before[schema.people], *tx.before[schema.former_names]}
    for table in (schema.names, schema.rejections, schema.dropped_names):
        earlier = [row for rows in tx.before[table].values() for row in rows]
        people.update(row.person_id for row in (*earlier, *tx.rows(table, tx.before[table])))
    return people


def _save(tx: WriteTransaction, step: int, rows: SavedRows) -> None:
    entries = [
        {"step_id": step, "table_name": table.name, "row_key": key, "saved": _encoded(saved)}
        for table, by_key in rows.items()
        for key, saved in by_key.items()
    ]
    tx.insert(schema.step_rows, entries)


def _encoded(rows: Sequence[Mapping[str, Any]]) -> bytes:
    plain = [{str(name): row[name] for name in row if name != checksums.COLUMN} for row in rows]
    return msgspec.msgpack.encode(plain)


def _first(tx: ReadTransaction, query: sa.Select[Any]) -> Step | None:
    rows = tx.query(query.limit(1))
    return Step(*rows[0]) if rows else None
