"""The tables of format 2, as far as a migration reads them. Each is renamed to old_NAME first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Double, LargeBinary, Text

from sideface.storage.columns import FilePath, Id, Vector
from sideface.storage.transactions import Counter, ReadTransaction, Row, WriteTransaction

metadata = sa.MetaData()

_ROWS_AT_ONCE = 2000


def _table(name: str, /, **kinds: Any) -> sa.Table:
    columns = (
        sa.Column(column, kind, primary_key=column == "id", autoincrement=False)
        for column, kind in kinds.items()
    )
    return sa.Table(f"old_{name}", metadata, *columns)


people = _table("people", id=Id, name=Text, cohort_key=BigInteger)
vectors = _table("vectors", id=Id, person_id=Id, turn=Double, vector=Vector, checksum=BigInteger)
media = _table(
    "media",
    id=Id,
    path=FilePath,
    sha256=Text,
    content=Text,
    orientation=BigInteger,
    width=BigInteger,
    height=BigInteger,
    scanned=BigInteger,
    title=Text,
)
folders = _table("folders", path=FilePath)
files = _table(
    "files",
    path=FilePath,
    stamp=Text,
    media_id=Id,
    error=Text,
    mount=FilePath,
    written=Text,
    has_tags=BigInteger,
)
# `source` may be "match", for a guess. `group_id` is NULL outside the library, and 0 until the face
# is grouped. A face of which only the place is kept has no `face`.
faces = _table(
    "faces",
    id=Id,
    media_id=Id,
    page=BigInteger,
    x=Double,
    y=Double,
    size=Double,
    start_time=Double,
    end_time=Double,
    moment=Double,
    person_id=Id,
    source=Text,
    score=Double,
    former_name=Text,
    tag=BigInteger,
    group_id=Id,
    state=Text,
    quality=Double,
    turn=Double,
    placed=Text,
    flaw=Text,
    face=Text,
    halves=BigInteger,
    template=LargeBinary,
)
crops = _table(
    "crops", face_id=Id, level=Double, x=Double, y=Double, jpeg=LargeBinary, checksum=BigInteger
)
rejections = _table("rejections", face_id=Id, person_id=Id)
groups = _table(
    "face_groups",
    id=Id,
    fixed=BigInteger,
    is_open=BigInteger,
    unmatched=BigInteger,
    size=BigInteger,
    cover=Id,
    aside=BigInteger,
    person_id=Id,
)
group_vectors = _table(
    "group_vectors", id=Id, group_id=Id, turn=Double, evidence=BigInteger, vector=LargeBinary
)
partings = _table("partings", step_id=Id, first=Id, second=Id)
history = _table("history", id=Id, what=Text)
# What a step found. `group_id` is −1 for a face that it added, `rejected` lists people's ids, and
# `face` is there only if the step changed the landmarks.
history_faces = _table(
    "history_faces",
    step_id=Id,
    face_id=Id,
    person_id=Id,
    source=Text,
    state=Text,
    group_id=Id,
    rejected=Text,
    placed=Text,
    face=Text,
)
history_people = _table("history_people", step_id=Id, person_id=Id, name=Text)

_COUNTERS = {
    "people": (Counter.PEOPLE,),
    "vectors": (Counter.PERSON_VECTORS,),
    "faces": (Counter.FACES,),
    "media": (Counter.PHOTOS, Counter.VERSIONS),
    "face_groups": (Counter.GROUPS,),
    "group_vectors": (Counter.GROUP_VECTORS,),
    "history": (Counter.STEPS,),
}


def set_aside(tx: WriteTransaction) -> dict[Counter, int]:
    """Rename format 2's tables, and return the last ids that they gave out."""
    last_ids = last_ids_of(tx, *_COUNTERS)
    tx.execute(sa.text("DROP INDEX open_groups"))  # A table has this name now.
    for name in metadata.tables:
        tx.execute(sa.text(f"ALTER TABLE {name.removeprefix('old_')} RENAME TO {name}"))
    return last_ids


def last_ids_of(tx: ReadTransaction, *tables: str) -> dict[Counter, int]:
    """Return the highest id that each table has ever had, which its database keeps."""
    last_ids = {}
    for table in tables:
        if tx.dialect == "sqlite":
            sequences = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
            statement = sa.select(sequences.c.seq).where(sequences.c.name == table)
        else:
            statement = sa.select(sa.func.nextval(sa.func.pg_get_serial_sequence(table, "id")))
        last_ids.update(dict.fromkeys(_COUNTERS[table], max(tx.column(statement), default=0)))
    return last_ids


def drop(tx: WriteTransaction) -> None:
    """Tables refer only to those that are declared before them, so the last goes first."""
    for name in reversed(metadata.tables):
        tx.execute(sa.text(f"DROP TABLE {name}"))


def pages(tx: ReadTransaction, table: sa.Table) -> Iterator[list[Row]]:
    """Yield the rows of a table that has ids, in order and a few thousand at a time."""
    statement = table.select().order_by(table.c.id).limit(_ROWS_AT_ONCE)
    page = tx.query(statement)
    while page:
        yield page
        page = tx.query(statement.where(table.c.id > page[-1].id))
