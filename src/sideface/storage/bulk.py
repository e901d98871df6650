"""Insert very many new rows, a table at a time."""

from __future__ import annotations

import collections
from collections.abc import Iterable

import sqlalchemy as sa

from sideface.storage.transactions import Values, WriteTransaction

_MAX_HELD_ROWS = 5000


class BulkInsert:
    """Holds rows back until there are many. Nothing can read them before `flush`."""

    def __init__(self, tx: WriteTransaction) -> None:
        self._tx = tx
        self._rows: dict[sa.Table, list[Values]] = collections.defaultdict(list)

    def add(self, table: sa.Table, *rows: Values) -> None:
        self.add_all(table, rows)

    def add_all(self, table: sa.Table, rows: Iterable[Values]) -> None:
        self._rows[table].extend(rows)
        if len(self._rows[table]) >= _MAX_HELD_ROWS:
            self.flush()

    def flush(self) -> None:
        for table, rows in self._rows.items():
            self._tx.insert(table, rows)
        self._rows.clear()
