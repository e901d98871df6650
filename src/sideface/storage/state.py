"""What a gallery says of itself: its format, its engine, and how often it has changed."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from sideface.core.version import VERSION
from sideface.storage import schema
from sideface.storage.database import Database
from sideface.storage.transactions import ReadTransaction, WriteTransaction

_SELECT = schema.state.select()
_COLUMN_TYPES = [column.type.python_type for column in schema.state.c]


class Attachment(enum.StrEnum):
    MODEL = "model"
    INDEX = "index"


@dataclass(frozen=True)
class State:
    """`people` counts those with a confirmed face. `revision` counts all changes, `erasures` those
    that deleted biometric data, and `scrubbed` the erasures whose bytes are gone too."""

    format: int
    release: str
    engine: str
    fingerprint: str
    people: int
    revision: int
    erasures: int
    scrubbed: int


def create_gallery(database: Database, engine: str, fingerprint: str, model: bytes | None) -> None:
    def fill(tx: WriteTransaction) -> None:
        tx.create_tables(schema.metadata, list(schema.metadata.tables.values()))
        first = State(schema.FORMAT, VERSION, engine, fingerprint, 0, 0, 0, 0)
        tx.insert(schema.state, [vars(first)])
        attach(tx, Attachment.MODEL, model)

    database.create(fill)


def read(tx: ReadTransaction) -> State:
    rows = tx.query(_SELECT)
    if len(rows) != 1:
        raise tx.damaged("its description is missing")
    if list(map(type, rows[0])) != _COLUMN_TYPES:
        raise tx.damaged("its description cannot be read")
    return State(*rows[0])


def count_change(tx: WriteTransaction, *, erases: bool) -> None:
    columns = schema.state.c
    counts = {"revision": columns.revision + 1, "erasures": columns.erasures + int(erases)}
    tx.execute(schema.state.update().values(counts))


def count_people(tx: WriteTransaction, gained: int) -> None:
    if gained:
        tx.execute(schema.state.update().values(people=schema.state.c.people + gained))


def mark_scrubbed(tx: WriteTransaction, erasures: int) -> None:
    is_behind = schema.state.c.scrubbed < erasures
    tx.execute(schema.state.update().where(is_behind).values(scrubbed=erasures))


def set_format(tx: WriteTransaction, number: int) -> None:
    tx.execute(schema.state.update().values(format=number))


def set_engine(tx: WriteTransaction, engine: str, fingerprint: str, model: bytes | None) -> None:
    update = schema.state.update().values(release=VERSION, engine=engine, fingerprint=fingerprint)
    tx.execute(update)
    attach(tx, Attachment.MODEL, model)


def attachment(tx: ReadTransaction, name: Attachment) -> bytes | None:
    row = tx.row(schema.attachments, name.value)
    return row.data if row else None


def attach(tx: WriteTransaction, name: Attachment, data: bytes | None) -> None:
    """Store an attachment; with None, delete it."""
    rows = [] if data is None else [{"name": name.value, "data": data}]
    tx.replace_untracked(schema.attachments, [name.value], rows)
