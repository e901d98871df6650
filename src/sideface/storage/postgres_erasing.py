"""Leave no deleted byte in PostgreSQL's data files."""

from __future__ import annotations

import time
from typing import Any

import psycopg
from psycopg import sql

from sideface.core.errors import GalleryError
from sideface.core.progress import Progress
from sideface.storage import schema
from sideface.storage.database import WAIT_SECONDS

Connection = psycopg.Connection[Any]

_IMPERSONAL = (schema.state, schema.attachments, schema.counters)
_PERSONAL_TABLES = [t.name for t in schema.metadata.tables.values() if t not in _IMPERSONAL]
_POLL_SECONDS = 0.02

_FILES_OF_TABLES = """SELECT relfilenode, pg_has_role(relowner, 'USAGE') FROM pg_class
    WHERE oid = ANY(%s::text[]::regclass[])"""
_COLUMNS_OF_ANY_LENGTH = """SELECT attrelid::regclass::text, attname::text FROM pg_attribute
    WHERE attrelid = ANY(%s::text[]::regclass[]) AND attnum > 0 AND attlen < 0"""
# Each new snapshot's horizon is held back by the oldest writer, in whichever database.
_OLDER_TRANSACTIONS = """
    SELECT 1 FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker' AND (
        age(backend_xid) > age(%(now)s::text::xid)
        OR age(backend_xmin) > age(%(now)s::text::xid)
            AND (datname = current_database() OR datname IS NULL))
    UNION ALL SELECT 1 FROM pg_replication_slots WHERE age(xmin) > age(%(now)s::text::xid)
    UNION ALL SELECT 1 FROM pg_prepared_xacts WHERE age(transaction) > age(%(now)s::text::xid)"""

_OLD_STATISTICS = "statistics"
"""The attachment that says that pg_statistic may still hold deleted rows with names in them."""


def turn_off_statistics(connection: Connection) -> None:
    """ANALYZE, which the server also runs by itself, would copy names into pg_statistic."""
    for table, column in connection.execute(_COLUMNS_OF_ANY_LENGTH, [_PERSONAL_TABLES]).fetchall():
        statement = sql.SQL("ALTER TABLE {} ALTER {} SET STATISTICS 0")
        connection.execute(statement.format(sql.Identifier(table), sql.Identifier(column)))
    # An earlier release's tables may have been analysed. Dropping them only deletes those rows.
    analysed = """SELECT 1 FROM pg_stats
        WHERE schemaname = current_schema AND tablename = 'old_people' AND attname = 'name'"""
    if connection.execute(analysed).fetchone():
        insert = "INSERT INTO attachments VALUES (%s, '') ON CONFLICT DO NOTHING"
        connection.execute(insert, [_OLD_STATISTICS])


def rewrite_tables(connection: Connection, label: str, progress: Progress) -> None:
    """Run VACUUM FULL, and raise unless it has really done its job.

    It only warns of a table that it may not rewrite, and it copies any deleted row that an older
    transaction can still see.
    """
    tables = list(_PERSONAL_TABLES)
    if not all(is_owner for _, is_owner in connection.execute(_FILES_OF_TABLES, [tables])):
        raise _not_erased(label, "only the owner of its tables can rewrite them")
    flag = [_OLD_STATISTICS]
    if connection.execute("SELECT 1 FROM attachments WHERE name = %s", flag).fetchone():
        tables.append("pg_statistic")
    files_before = _files_of(connection, tables)
    if not _outlast_older_transactions(connection):
        raise _not_erased(label, "an older transaction or a replica can still see them")
    for table in progress(tables, len(tables), "Erasing"):
        connection.execute(sql.SQL("VACUUM FULL {}").format(sql.Identifier(table)))
    if files_before & _files_of(connection, tables):
        raise _not_erased(label, "only the owner of the database can rewrite its statistics")
    connection.execute("DELETE FROM attachments WHERE name = %s", flag)


def _files_of(connection: Connection, tables: list[str]) -> set[int]:
    return {file for file, _ in connection.execute(_FILES_OF_TABLES, [tables])}


def _outlast_older_transactions(connection: Connection) -> bool:
    """Wait until no transaction from before now is left, and tell whether that came in time."""
    [(now,)] = connection.execute("SELECT pg_current_xact_id()::xid::text").fetchall()
    deadline = time.monotonic() + WAIT_SECONDS
    while connection.execute(_OLDER_TRANSACTIONS, {"now": now}).fetchone():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _not_erased(label: str, cause: str) -> GalleryError:
    return GalleryError(
        f"{label}: the rows are deleted, but their bytes are still in the server's files: "
        f"{cause}. The next change tries again."
    )
