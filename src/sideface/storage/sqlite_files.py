"""Open and create the SQLite files that sideface keeps: galleries and caches."""

from __future__ import annotations

import contextlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from sideface.core.errors import GalleryError
from sideface.core.parallel import stopping
from sideface.storage.database import WAIT_SECONDS

Statements = Sequence[tuple[str, Sequence[Any]]]

_NAP_SECONDS = 0.2  # Python sees Ctrl-C only between waits.


class _Patient(sqlite3.Connection):
    """Waits its turn for a lock."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                return super().execute(sql, parameters)
            except sqlite3.OperationalError as error:
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline or stopping.is_set():
                    raise


def uri_of(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes into its path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing file; never make one.

    The rollback journal is used, not WAL: it leaves one file that can be copied or kept on a
    read-only disk, and no old pages beside it.
    """
    if sqlite3.sqlite_version_info < (3, 35):
        raise GalleryError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and sideface needs 3.35 or newer; "
            "install a newer Python, or use PostgreSQL"
        )
    connection = sqlite3.connect(
        f"{uri_of(path.absolute())}?mode=rw",
        factory=_Patient,
        timeout=_NAP_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def application_id(connection: sqlite3.Connection) -> int:
    """The number in the file's header that says what made it; 0 if it is not SQLite's at all."""
    try:
        return connection.execute("PRAGMA application_id").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return 0
        raise


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection, *, write: bool) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def is_vacant(path: Path) -> bool:
    """Whether nothing is there, or only an empty file such as `mktemp` makes."""
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def create(path: Path, application: int, statements: Statements) -> None:
    """Make the file, readable by its owner only. It appears whole, and the first maker wins."""
    if path.exists():
        path.chmod(0o600)
        _fill(path, application, statements)
        return
    path = path.resolve()
    scratch = path.with_name(f".sideface-{secrets.token_hex(6)}")
    try:
        scratch.touch(0o600, exist_ok=False)
        _fill(scratch, application, statements)
        try:
            os.link(scratch, path)
        except OSError:  # It exists by now, or the disk has no hard links (FAT).
            if not path.exists():
                path.touch(0o600)
            _fill(path, application, statements)
    finally:
        scratch.unlink(missing_ok=True)


def _fill(path: Path, application: int, statements: Statements) -> None:
    with contextlib.closing(connect(path)) as connection:
        # With small pages, rows of a vector's size would waste a third of the file.
        connection.execute("PRAGMA page_size = 16384")
        with transaction(connection, write=True):
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                connection.execute(f"PRAGMA application_id = {application}")
                for sql, parameters in statements:
                    connection.execute(sql, parameters)
