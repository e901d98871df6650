"""The two kinds of transaction. A function that changes anything takes a `WriteTransaction`."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import sqlalchemy as sa

from sideface.core.batches import in_batches
from sideface.core.errors import DamageError, TemplateDamageError
from sideface.storage import checksums, schema

Row = Any
"""A row of a result, whose values are read by name."""

Values = Mapping[str, Any]
"""A row to be written."""

KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
"""Stands for the keys in a statement that is given to `query_in`."""

_MAX_KEYS = 10_000  # in one statement; SQLite takes 32,766 parameters


class Counter(enum.StrEnum):
    """Most count the ids that a table has given out, so that none is ever used again."""

    PHOTOS = "photos"
    VERSIONS = "versions"
    FACES = "faces"
    PEOPLE = "people"
    GROUPS = "groups"
    STEPS = "steps"
    LINKS = "links"
    PERSON_VECTORS = "person vectors"
    GROUP_VECTORS = "group vectors"
    GUESSED_UP_TO = "guessed up to"
    """The id of the last person's vector that the guesses take into account."""
    OTHER_CHANGES = "other changes"
    """How many changes were no step of the history."""


class DamageReporter(Protocol):
    def damaged(self, detail: object, remedy: str = ...) -> DamageError: ...


class ReadTransaction:
    """One snapshot of a database."""

    def __init__(self, connection: sa.Connection, database: DamageReporter) -> None:
        self._connection = connection
        self._counters: dict[str, int] | None = None
        self.damaged = database.damaged
        self.dialect = connection.dialect.name

    def query(self, statement: sa.Executable, **values: Any) -> list[Row]:
        result = self._connection.execute(statement, values)
        try:
            return list(result.all())
        except (TypeError, ValueError, LookupError) as error:
            raise self.damaged("a value is not of its column's type") from error

    def query_in(self, statement: sa.Executable, keys: Iterable[Any]) -> list[Row]:
        """Run a statement that holds `KEYS`, for any number of keys."""
        return [
            row
            for chunk in in_batches(keys, _MAX_KEYS)
            for row in self.query(statement, keys=chunk)
        ]

    def column(self, statement: sa.Executable) -> list[Any]:
        """Return the values of a statement that selects one column."""
        return [value for (value,) in self.query(statement)]

    def count(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        return self.column(sa.select(sa.func.count()).select_from(table).where(*conditions))[0]

    def rows(self, table: sa.Table, keys: Iterable[Any], *, by: str | None = None) -> list[Row]:
        """Return the rows with these keys, or with these values in the column `by`, checked."""
        return self.checked(table, self._unchecked_rows(table, keys, by))

    def intact_rows(self, table: sa.Table, keys: Iterable[Any]) -> list[Row]:
        """As `rows`, for a table whose damaged rows can simply be done without."""
        return list(filter(checksums.is_intact, self._unchecked_rows(table, keys, None)))

    def row(self, table: sa.Table, key: Any) -> Row | None:
        rows = self.rows(table, [key])
        return rows[0] if rows else None

    def rows_by_key(self, table: sa.Table, keys: Iterable[Any]) -> dict[Any, Row]:
        """For a table with one row to a key."""
        return {row[0]: row for row in self.rows(table, keys)}

    def row_lists(self, table: sa.Table, keys: Iterable[Any]) -> dict[Any, list[Row]]:
        """For a table with several rows to a key. A key that has none gives an empty list."""
        lists = collections.defaultdict(list)
        for row in self.rows(table, keys):
            lists[row[0]].append(row)
        return lists

    def keys(self, table: sa.Table, values: Iterable[Any], *, by: str | None = None) -> list[Any]:
        """As `rows`, but return only the rows' keys, sorted, each once."""
        return sorted({key for (key,) in self.query_in(_select_keys(table, by), values)})

    def key_pages(self, table: sa.Table, size: int) -> Iterator[list[int]]:
        """Yield all of a table's keys, which must be ids, in order and `size` at a time."""
        key = table.c[0]
        statement = sa.select(key).distinct().order_by(key).limit(size)
        page = self.column(statement)
        while page:
            yield page
            page = self.column(statement.where(key > page[-1]))

    def checked(self, table: sa.Table, rows: list[Row]) -> list[Row]:
        """Return these whole rows of a table, or raise if any of them is damaged."""
        if checksums.COLUMN not in table.c:
            return rows
        for row in rows:
            if not checksums.is_intact(row):
                raise self._damage_in(table, row)
        return rows

    def counter(self, counter: Counter) -> int:
        return self._all_counters().get(counter, 0)

    def _all_counters(self) -> dict[str, int]:
        if self._counters is None:
            self._counters = {row.name: row.value for row in self.query(_select_all_counters())}
            if not all(isinstance(value, int) for value in self._counters.values()):
                raise self.damaged("a counter cannot be read")
        return self._counters

    def _unchecked_rows(self, table: sa.Table, keys: Iterable[Any], by: str | None) -> list[Row]:
        keys = list(keys)
        if len(keys) == 1:  # This takes half the time of a list of one.
            return self.query(_select_one(table, by), key=keys[0])
        return self.query_in(_select_many(table, by), keys)

    def _damage_in(self, table: sa.Table, row: Row) -> DamageError:
        detail = f"a row of {table.name} has the wrong checksum"
        if table in schema.MADE_FROM_CROPS:
            return TemplateDamageError(str(self.damaged(detail, "run `sideface rebuild`")))
        if table in schema.MADE_BY_GROUPING:
            return self.damaged(detail, "run `sideface rebuild --regroup`")
        if table is schema.crops:
            remedy = "forget that photo or drop its folder, and add it again"
            return self.damaged(f"the stored crop of face {row.face_id}", remedy)
        return self.damaged(detail)


class WriteTransaction(ReadTransaction):
    """One change, all or nothing.

    `before` holds, by table and key, the rows that `replace_tracked` found. The history keeps those
    for `undo`, and they tell what has to be derived anew.
    """

    def __init__(self, connection: sa.Connection, database: DamageReporter) -> None:
        super().__init__(connection, database)
        self.before: dict[sa.Table, dict[int, list[Row]]] = collections.defaultdict(dict)
        self._changed_counters: set[str] = set()

    def execute(self, statement: sa.Executable, **values: Any) -> None:
        self._connection.execute(statement, values)

    def execute_in(self, statement: sa.Executable, keys: Iterable[Any]) -> None:
        """Run a statement that holds `KEYS`, for any number of keys."""
        for chunk in in_batches(keys, _MAX_KEYS):
            self.execute(statement, keys=chunk)

    def create_tables(self, metadata: sa.MetaData, tables: Sequence[sa.Table]) -> None:
        metadata.create_all(self._connection, tables, checkfirst=False)

    def insert(self, table: sa.Table, rows: Iterable[Values]) -> None:
        self.insert_unsealed(table, [checksums.sealed(table, row) for row in rows])

    def insert_unsealed(self, table: sa.Table, rows: Sequence[Values]) -> None:
        """Insert rows just as they are, for an earlier format's checksums."""
        if rows:
            self._connection.execute(_insert(table), rows)

    def delete(self, table: sa.Table, keys: Iterable[Any], *, by: str | None = None) -> None:
        self.execute_in(_delete(table, by), keys)

    def update(self, table: sa.Table, keys: Iterable[Any], **values: Any) -> None:
        """Set columns in the rows with these keys, in a table that has no checksums."""
        assert checksums.COLUMN not in table.c
        if keys := list(keys):
            self.execute_in(table.update().where(table.c[0].in_(KEYS)).values(values), keys)

    def replace_untracked(
        self, table: sa.Table, keys: Iterable[Any], rows: Iterable[Values]
    ) -> None:
        """Put these rows in the place of all that have these keys. `undo` will not know of it."""
        self.delete(table, keys)
        self.insert(table, rows)

    def replace_tracked(
        self, table: sa.Table, keys: Iterable[int], rows: Iterable[Values] = ()
    ) -> None:
        """As `replace_untracked`, and note in `before` what was there. With no rows, it deletes."""
        keys = list(keys)
        noted = self.before[table]
        new_keys = [key for key in keys if key not in noted]
        found = self.row_lists(table, new_keys)
        noted.update((key, found[key]) for key in new_keys)
        self.replace_untracked(table, keys, rows)

    def next_id(self, counter: Counter) -> int:
        self.set_counter(counter, self.counter(counter) + 1)
        return self.counter(counter)

    def set_counter(self, counter: Counter, value: int) -> None:
        self._all_counters()[counter] = value
        self._changed_counters.add(counter)

    def save_counters(self) -> None:
        """The database calls this just before it commits."""
        names = sorted(map(str, self._changed_counters))
        rows = [{"name": name, "value": self._all_counters()[name]} for name in names]
        self.replace_untracked(schema.counters, names, rows)


# Building a statement takes several times as long as running it, so the common ones are kept.


@functools.cache
def _select_one(table: sa.Table, by: str | None) -> sa.Select[Any]:
    return table.select().where(table.c[by or 0] == sa.bindparam("key"))


@functools.cache
def _select_many(table: sa.Table, by: str | None) -> sa.Select[Any]:
    return table.select().where(table.c[by or 0].in_(KEYS))


@functools.cache
def _select_keys(table: sa.Table, by: str | None) -> sa.Select[Any]:
    return sa.select(table.c[0]).where(table.c[by or 0].in_(KEYS))


@functools.cache
def _select_all_counters() -> sa.Select[Any]:
    return schema.counters.select()


@functools.cache
def _insert(table: sa.Table) -> sa.Insert:
    return table.insert()


@functools.cache
def _delete(table: sa.Table, by: str | None) -> sa.Delete:
    return table.delete().where(table.c[by or 0].in_(KEYS))
