"""A gallery in one SQLite file."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError
from sideface.storage import sqlite_files
from sideface.storage.database import SCHEMA, Database, Row
from sideface.storage.search import LocalSearch

APPLICATION_ID = int.from_bytes(b"SdFc")

_TYPES = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT", "blob": "BLOB", "vector": "BLOB"}
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run the command again",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it and run the command again",
    sqlite3.SQLITE_BUSY: "another process has been using it for two minutes; try again later",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only; check the permissions",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions and its folder's",
}


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.label = path, str(path)
        self._connection: sqlite3.Connection | None = None
        self._search = LocalSearch(self)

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
            if sqlite_files.application_id(connection) != APPLICATION_ID:
                raise GalleryError(
                    f"{self.label} is not a sideface gallery, or its start is damaged; check the "
                    "path (the gallery comes first)"
                )
            self.check_format(connection.execute("SELECT format FROM sideface").fetchone()[0])
            cleanup.pop_all()
        return connection

    def create(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
        if not self.path.absolute().parent.is_dir():
            raise GalleryError(f"the folder {self.path.parent} does not exist; make it first")
        tables = [(sql.format(**_TYPES), ()) for sql in SCHEMA]
        with self.explained():
            sqlite_files.create(self.path, APPLICATION_ID, [*tables, *statements])

    @property
    def connection(self) -> sqlite3.Connection:
        if not self.exists() or self._connection is None:
            raise GalleryError(f"there is no gallery at {self.label}")
        return self._connection

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return (self._connection or self.connection).execute(sql, parameters).fetchall()

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if advice is None:
                raise self.damaged(error) from error
            raise GalleryError(f"{self.label}: {advice}") from error
        except PermissionError as error:
            raise GalleryError(f"{self.label}: {_ADVICE[sqlite3.SQLITE_CANTOPEN]}") from error

    def shortlist(self, vector: Matrix, count: int, revision: int, erasures: int) -> list[int]:
        return self._search.shortlist(vector, count, revision, erasures)

    def drop_erased(self) -> None:
        self._search.drop_erased()

    def update_index(self) -> None:
        self._search.update_index()

    def scrub(self) -> None:
        # secure_delete alone is not enough: rows moved between pages leave copies behind.
        with self.lock, self.explained():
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
            self._connection, self._search = None, LocalSearch(self)

    def _transaction(self, write: bool) -> contextlib.AbstractContextManager[None]:
        return sqlite_files.transaction(self.connection, write=write)
