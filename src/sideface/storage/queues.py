"""Lists of work that is still to be done. They are stored, so that a kill loses none of it."""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from sideface.storage import schema
from sideface.storage.transactions import ReadTransaction, WriteTransaction


class Queue:
    """A set of ids."""

    def __init__(self, table: sa.Table) -> None:
        self._table = table
        self._key = table.c[0]

    def add(self, tx: WriteTransaction, ids: Iterable[int]) -> None:
        ids = set(ids)
        tx.replace_untracked(self._table, ids, [{self._key.name: each} for each in ids])

    def remove(self, tx: WriteTransaction, ids: Iterable[int]) -> None:
        tx.delete(self._table, ids)

    def first(self, tx: ReadTransaction, count: int | None = None) -> list[int]:
        """Return the lowest ids; by default, all."""
        return tx.column(sa.select(self._key).order_by(self._key).limit(count))

    def among(self, tx: ReadTransaction, ids: Iterable[int]) -> list[int]:
        return tx.keys(self._table, ids)

    def size(self, tx: ReadTransaction) -> int:
        return tx.count(self._table)


WAITING_FACES = Queue(schema.waiting_faces)
"""Faces of the library that have no group yet."""

OPEN_GROUPS = Queue(schema.open_groups)
"""Groups that have changed since grouping last finished."""

UNJUDGED_GROUPS = Queue(schema.unjudged_groups)
"""Groups whose guesses are to be made anew."""
