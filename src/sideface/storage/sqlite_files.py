"""Open and create the SQLite files that sideface keeps: galleries and caches."""

from __future__ import annotations

import os
import secrets
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, Self

from sideface.core.errors import GalleryError
from sideface.core.parallel import stopping
from sideface.storage.database import WAIT_SECONDS

_NAP_SECONDS = 0.2  # Python sees Ctrl-C only between waits.


class _WaitingCursor(sqlite3.Cursor):
    """Waits its turn for a lock."""

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                return super().execute(sql, parameters)
            except sqlite3.OperationalError as error:
                is_busy = primary_code(error) == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline or stopping.is_set():
                    raise


class _WaitingConnection(sqlite3.Connection):
    def cursor(self, factory: Any = _WaitingCursor) -> Any:
        return super().cursor(factory)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self.cursor().execute(sql, parameters)


def primary_code(error: BaseException) -> int:
    """Return SQLite's code for an error, without the bits that give its detail."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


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
        factory=_WaitingConnection,
        timeout=_NAP_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def application_id(connection: sqlite3.Connection) -> int:
    """Return the number in the header that says what made a file; 0 if it is not SQLite's."""
    try:
        return connection.execute("PRAGMA application_id").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return 0
        raise


def is_vacant(path: Path) -> bool:
    """Tell whether nothing is there, or only an empty file such as `mktemp` makes."""
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def create(path: Path, fill: Callable[[Path], None]) -> None:
    """Make the file, readable by its owner only. It appears whole, and the first maker wins.

    `fill` is given an existing file, and must leave one that is not empty as it is.
    """
    if path.exists():
        path.chmod(0o600)
        fill(path)
        return
    path = path.resolve()
    scratch = path.with_name(f".sideface-{secrets.token_hex(6)}")
    try:
        scratch.touch(0o600, exist_ok=False)
        fill(scratch)
        try:
            os.link(scratch, path)
        except OSError:  # It exists by now, or the disk has no hard links (FAT).
            if not path.exists():
                path.touch(0o600)
            fill(path)
    finally:
        scratch.unlink(missing_ok=True)
