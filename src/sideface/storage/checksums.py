"""The one checksum: a CRC-32 of all of a row's other values, its keys among them.

A row that has been moved to another face or person therefore fails it too.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

COLUMN = "checksum"

_encode = msgspec.msgpack.Encoder().encode


def checksum_of(values: Sequence[Any]) -> int:
    return zlib.crc32(_encode(values))


def sealed(table: sa.Table, row: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row to be inserted, with its checksum. Columns that it leaves out are NULL."""
    values = {}
    for name, convert in _converters(table):
        value = row.get(name)
        values[name] = convert(value) if convert and value is not None else value
    if COLUMN in table.c:
        values[COLUMN] = checksum_of(list(values.values()))
    return values


def is_intact(row: Sequence[Any]) -> bool:
    """Tell whether a whole row of a table with checksums is as it was written."""
    *values, stored_checksum = row
    return checksum_of(values) == stored_checksum


@functools.cache
def _converters(table: sa.Table) -> list[tuple[str, Callable[[Any], Any] | None]]:
    """Give each value the type that it will have when it is read back."""
    converters: list[tuple[str, Callable[[Any], Any] | None]] = []
    for column in table.c:
        if isinstance(column.type, sa.Double):
            converters.append((column.name, _real))
        elif isinstance(column.type, sa.Boolean):
            converters.append((column.name, bool))
        elif isinstance(column.type, sa.Text):
            converters.append((column.name, str))
        elif column.name != COLUMN:
            converters.append((column.name, int if isinstance(column.type, sa.Integer) else None))
    return converters


def _real(number: float) -> float:
    return float(number) + 0.0  # The sum turns −0.0, which SQLite does not keep, into 0.0.
