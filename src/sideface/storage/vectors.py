"""People's vectors. A person has one while they have a confirmed face."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import TemplateDamageError
from sideface.core.names import COHORT_SIZE, cohort_key
from sideface.storage import people, schema, state
from sideface.storage.transactions import Counter, ReadTransaction, Row, WriteTransaction

_table = schema.person_vectors


class PersonVector(NamedTuple):
    """`turn` is the mean of the faces that it was pooled from."""

    person: int
    turn: float
    vector: Matrix


class VectorRows(NamedTuple):
    """Several vectors, each with its own id, its person and its turn."""

    ids: NDArray[np.int64]
    people: list[int]
    turns: list[float]
    vectors: Matrix


def put(tx: WriteTransaction, new: Sequence[PersonVector]) -> None:
    names = people.names_of(tx, [vector.person for vector in new])
    remove(tx, names)
    rows = [
        {
            "id": tx.next_id(Counter.PERSON_VECTORS),
            "person_id": person,
            "cohort_key": cohort_key(names[person]),
            "turn": turn,
            "vector": vector.astype("<f4").tobytes(),
        }
        for person, turn, vector in new
    ]
    tx.insert(_table, rows)
    state.count_people(tx, len(rows))


def remove(tx: WriteTransaction, whose: Iterable[int]) -> None:
    ids = tx.keys(_table, whose, by="person_id")
    tx.delete(_table, ids)
    state.count_people(tx, -len(ids))


def clear(tx: WriteTransaction) -> None:
    state.attach(tx, state.Attachment.INDEX, None)
    tx.execute(_table.delete())
    state.count_people(tx, -state.read(tx).people)


def of_person(tx: ReadTransaction, person: int) -> Matrix:
    """Return an array of one row, or of none."""
    return _decoded(tx, tx.rows(_table, [person], by="person_id")).vectors


def with_ids(tx: ReadTransaction, ids: Iterable[int]) -> VectorRows:
    """Return those of these vectors that still exist."""
    return _decoded(tx, tx.rows(_table, set(ids)))


def after(tx: ReadTransaction, last_id: int, count: int) -> VectorRows:
    return _selected(tx, _table.select().where(_table.c.id > last_id).order_by("id").limit(count))


def count_after(tx: ReadTransaction, last_id: int) -> int:
    return tx.count(_table, _table.c.id > last_id)


def all_ids(tx: ReadTransaction) -> NDArray[np.int64]:
    # In this order SQLite reads the ids from an index, and not from the wide rows.
    return np.array(tx.column(sa.select(_table.c.id).order_by(_table.c.person_id)), np.int64)


def sample(tx: ReadTransaction, count: int) -> Matrix:
    """Return the vectors of so many people, picked alike in every store and order of enrolment."""
    first = sa.select(_table.c.id).order_by(_table.c.cohort_key).limit(count)
    rows = tx.rows(_table, tx.column(first))
    return _decoded(tx, sorted(rows, key=lambda row: row.cohort_key)).vectors


def cohort(tx: ReadTransaction) -> Matrix:
    """Return the sample that stands for the whole gallery."""
    vectors = sample(tx, COHORT_SIZE)
    if len(vectors) != min(state.read(tx).people, COHORT_SIZE):
        raise damaged(tx, "a person has no vector")
    return vectors


def nearest_on_server(tx: ReadTransaction, vector: Matrix, count: int) -> list[int]:
    """Ask pgvector for the ids of the vectors of largest inner product."""
    asked = sa.literal(vector.astype("<f4").tobytes(), _table.c.vector.type)
    return tx.column(sa.select(_table.c.id).order_by(_table.c.vector.op("<#>")(asked)).limit(count))


def damaged(tx: ReadTransaction, detail: str) -> TemplateDamageError:
    return TemplateDamageError(str(tx.damaged(detail, "run `sideface rebuild`")))


def _selected(tx: ReadTransaction, statement: sa.Select[tuple[object, ...]]) -> VectorRows:
    return _decoded(tx, tx.checked(_table, tx.query(statement)))


def _decoded(tx: ReadTransaction, rows: list[Row]) -> VectorRows:
    if len({len(row.vector) for row in rows}) > 1:
        raise damaged(tx, "vectors of several lengths")
    numbers = np.frombuffer(b"".join(row.vector for row in rows), "<f4")
    return VectorRows(
        np.array([row.id for row in rows], np.int64),
        [row.person_id for row in rows],
        [row.turn for row in rows],
        numbers.reshape(len(rows), -1 if rows else 0),
    )
