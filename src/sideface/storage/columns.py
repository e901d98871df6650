"""The kinds of column that the tables are made of."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa

_PGVECTOR_HEADER_BYTES = 4

# Only a column declared as INTEGER is SQLite's own row id, which needs no index beside it.
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class FilePath(sa.TypeDecorator[str]):
    """A path, stored as bytes, since a file's name need not be valid text."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else os.fsencode(value)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else os.fsdecode(value)


class _PgVector(sa.types.UserDefinedType[bytes]):
    """pgvector's type, which Python sees as the bytes of little-endian floats."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "vector"

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        return lambda data: np.frombuffer(data, "<f4")

    def column_expression(self, colexpr: Any) -> sa.ColumnElement[bytes]:
        return sa.func.vector_send(colexpr, type_=self)

    def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[Any], bytes]:
        def from_network_order(data: bytes) -> bytes:
            floats = np.frombuffer(data, ">f4", offset=_PGVECTOR_HEADER_BYTES)
            return floats.astype("<f4").tobytes()

        return from_network_order


Vector = sa.LargeBinary().with_variant(_PgVector(), "postgresql")


def required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def optional(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, **options)


def key(name: str, kind: Any = Id) -> sa.Column[Any]:
    """Return a column of the primary key. Ids come from the `counters` table."""
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def reference(name: str, table: str, **options: Any) -> sa.Column[Any]:
    """Return a column that holds an id of another table.

    It is checked only at the commit, so a row can be replaced by deleting and inserting it. Nothing
    cascades: a transaction that would leave a statement without its face or person fails.
    """
    foreign_key = sa.ForeignKey(f"{table}.id", deferrable=True, initially="DEFERRED")
    defaults = {"nullable": False, "autoincrement": False}
    return sa.Column(name, Id, foreign_key, **{**defaults, **options})


def choice(name: str, choices: type[enum.StrEnum]) -> sa.Column[Any]:
    """Return a column that holds an enum's values as text."""
    values = [member.value for member in choices]
    return required(name, sa.Enum(choices, native_enum=False, values_callable=lambda _: values))


def checksum() -> sa.Column[Any]:
    """Return the column that `checksums.py` fills. It must come last in its table."""
    return required("checksum", sa.BigInteger)
