"""A gallery, or a cache, in one SQLite file."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from sideface.core.errors import DamageError, GalleryError
from sideface.storage import sqlite_files
from sideface.storage.database import Database, Row
from sideface.storage.schema import FORMAT, SCHEMA
from sideface.storage.sqlite_erasing import clear_unallocated

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SIGNS_OF_DAMAGE = (
    "no such table",
    "no such column",
    "Could not decode",
    "unsupported file format",
)
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run the command again",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it and run the command again",
    sqlite3.SQLITE_BUSY: "another process has been using it for two minutes; try again later",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only; check the permissions",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions and its folder's",
}


class SQLite(Database):
    searches_vectors = False
    types: ClassVar[Mapping[str, str]] = {
        "id": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "blob": "BLOB",
        "vector": "BLOB",
    }
    _application = int.from_bytes(b"SdFc")
    _foreign = (
        "is not a sideface gallery, or its start is damaged; check the path (the gallery comes "
        "first)"
    )

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.label = path, str(path)
        self._connection: sqlite3.Connection | None = None

    def exists(self) -> bool:
        if self._connection is not None:
            return True
        with self.lock, self.explained():
            if self._connection is None and not sqlite_files.is_vacant(self.path):
                self._connection = self._open()
            return self._connection is not None

    def _open(self) -> sqlite3.Connection:
        if not self.path.is_file():
            raise GalleryError(f"{self.label} is a folder, not a gallery; the gallery comes first")
        with contextlib.ExitStack() as cleanup:
            connection = cleanup.enter_context(contextlib.closing(sqlite_files.connect(self.path)))
            if sqlite_files.application_id(connection) != self._application:
                raise GalleryError(f"{self.label} {self._foreign}")
            found = connection.execute("SELECT format FROM sideface").fetchone()
            if not (found and isinstance(found[0], int)):
                raise self.damaged("its description is missing")
            self.check_format(found[0])
            cleanup.pop_all()
        return connection

    def create(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
        if not self.path.absolute().parent.is_dir():
            raise GalleryError(f"the folder {self.path.parent} does not exist; make it first")
        tables = [(sql, ()) for sql in self.typed(SCHEMA)]
        with self.explained():
            sqlite_files.create(self.path, self._application, [*tables, *statements])

    @property
    def connection(self) -> sqlite3.Connection:
        if not self.exists() or self._connection is None:
            raise GalleryError(f"there is no gallery at {self.label}")
        return self._connection

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return (self._connection or self.connection).execute(sql, parameters).fetchall()

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or str(error).startswith(_SIGNS_OF_DAMAGE):
                raise self.damaged(error) from error
            raise GalleryError(
                f"{self.label}: {_ADVICE.get(code, f'SQLite failed ({error})')}"
            ) from error
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged bytes.
            raise self.damaged("its tables cannot be read") from error
        except PermissionError as error:
            raise GalleryError(f"{self.label}: {_ADVICE[sqlite3.SQLITE_CANTOPEN]}") from error

    def spare_from_migration(self) -> None:
        with self.explained():
            if self.exists() and self.run("SELECT format FROM sideface")[0][0] < FORMAT:
                # With no name, SQLite makes a private file that it deletes on closing.
                copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
                self.connection.backup(copy)
                self.close()
                self._connection = copy

    def last_id(self, table: str) -> int:
        return self.run(
            "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", (table,)
        )[0][0]

    def set_last_id(self, table: str, last: int) -> None:
        self.run("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        self.run("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))

    def scrub(self) -> None:
        with self.lock, self.explained():
            self.run("BEGIN EXCLUSIVE")
            try:
                is_clear = clear_unallocated(self.path)
            except OSError:  # Some network drives map no file into memory.
                is_clear = False
            finally:
                self.run("ROLLBACK")
            if not is_clear:
                self.run("VACUUM")

    def problems(self) -> list[str]:
        found = [row[0] for row in self.run("PRAGMA integrity_check") if row[0] != "ok"]
        return found + [
            f"a row of {row[0]} has no parent" for row in self.run("PRAGMA foreign_key_check")
        ]

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    def _transaction(self, write: bool) -> contextlib.AbstractContextManager[None]:
        return sqlite_files.transaction(self.connection, write=write)


class CacheFile(SQLite):
    """All that a cache holds can be made again, so one of release 0.1 is simply begun anew."""

    _application = int.from_bytes(b"SdFk")
    _foreign = "is not a cache of this sideface; choose another name"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if path.is_file():
            with self.explained(), contextlib.closing(sqlite_files.connect(path)) as connection:
                is_old = sqlite_files.application_id(connection) == int.from_bytes(b"SdFa")
            if is_old:
                path.unlink()

    def damaged(self, detail: object, remedy: str = "") -> DamageError:
        return DamageError(f"the cache {self.label} is damaged ({detail}); delete it")
