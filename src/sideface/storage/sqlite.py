"""A gallery in one SQLite file."""

from __future__ import annotations

import contextlib
import functools
import math
import sqlite3
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path

import sqlalchemy as sa

from sideface.core.errors import GalleryError
from sideface.core.progress import Progress
from sideface.storage import sqlite_files
from sideface.storage.database import Database, Filler, wrap
from sideface.storage.transactions import WriteTransaction

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_MESSAGES = (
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

# With smaller pages, rows of a vector's size would waste a third of the file.
_PAGE_BYTES = 16384
# VACUUM tells nothing of its progress, so the bar follows the time that it is expected to take.
_VACUUM_BYTES_A_SECOND = 150e6  # about what `benchmarks.library` measures
_TICK_SECONDS = 0.1


class SQLite(Database):
    searches_vectors = False
    _begin_reading = ("BEGIN",)
    _begin_writing = ("BEGIN IMMEDIATE",)
    _application_id = int.from_bytes(b"SdFc")
    _when_foreign = (
        "is not a sideface gallery, or its start is damaged; check the path (the gallery comes "
        "first)"
    )

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.label = str(path)
        self.path = self.file = path.absolute()  # The program may change its folder later.

    def exists(self) -> bool:
        if self._connection is not None:
            return True
        with self.lock, self._explained():
            if self._connection is None and not sqlite_files.is_vacant(self.path):
                self._connection = wrap("sqlite", self._open)
            return self._connection is not None

    def create(self, fill: Filler) -> None:
        if not self.path.parent.is_dir():
            folder = Path(self.label).parent
            raise GalleryError(f"the folder {folder} does not exist; make it first")
        with self._explained():
            sqlite_files.create(self.path, functools.partial(self._fill_if_empty, fill))

    def work_on_a_copy(self) -> None:
        with self.lock, self._explained():
            # With no name, SQLite makes a private file that it deletes on closing.
            copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            _driver_of(self.require()).backup(copy)
            self.close()
            self._connection = wrap("sqlite", lambda: copy)

    def scrub(self, progress: Progress) -> None:
        """`secure_delete` zeroes a deleted row, but not the copies that it left behind when it was
        moved between pages. Only rewriting the file removes those."""
        ticks = math.ceil(self.path.stat().st_size / _VACUUM_BYTES_A_SECOND / _TICK_SECONDS)
        with self.lock, self._explained(), futures.ThreadPoolExecutor(1) as pool:
            driver = _driver_of(self.require())
            vacuum = pool.submit(driver.execute, "VACUUM")
            try:
                for tick in progress(range(ticks), ticks, "Erasing"):
                    is_last = tick == ticks - 1
                    futures.wait([vacuum], None if is_last else _TICK_SECONDS)
                vacuum.result()
            finally:
                if not vacuum.done():
                    driver.interrupt()

    def problems(self) -> list[str]:
        driver = _driver_of(self.require())
        found = [text for (text,) in driver.execute("PRAGMA integrity_check") if text != "ok"]
        orphans = driver.execute("PRAGMA foreign_key_check")
        return found + [f"a row of {table} has no parent" for table, *_ in orphans]

    def _open(self) -> sqlite3.Connection:
        if not self.path.is_file():
            raise GalleryError(f"{self.label} is a folder, not a gallery; the gallery comes first")
        with contextlib.ExitStack() as cleanup:
            driver = cleanup.enter_context(contextlib.closing(sqlite_files.connect(self.path)))
            if sqlite_files.application_id(driver) != self._application_id:
                raise GalleryError(f"{self.label} {self._when_foreign}")
            self._check_contents(driver)
            cleanup.pop_all()
        return driver

    def _check_contents(self, driver: sqlite3.Connection) -> None:
        formats = [found for (found,) in driver.execute("SELECT format FROM sideface")]
        if not (formats and isinstance(formats[0], int)):
            raise self.damaged("its description is missing")
        self._check_format(formats[0])

    def _fill_if_empty(self, fill: Filler, path: Path) -> None:
        with wrap("sqlite", lambda: sqlite_files.connect(path)) as connection:
            connection.exec_driver_sql(f"PRAGMA page_size = {_PAGE_BYTES}")
            with self._between_begin_and_commit(connection, self._begin_writing):
                if not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").all():
                    connection.exec_driver_sql(f"PRAGMA application_id = {self._application_id}")
                    fill(WriteTransaction(connection, self))

    def _roll_back(self, connection: sa.Connection) -> None:
        _driver_of(connection).rollback()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, sa.exc.DBAPIError) as error:
            cause = getattr(error, "orig", error)
            code = sqlite_files.primary_code(cause)
            if code in _DAMAGE_CODES or str(cause).startswith(_DAMAGE_MESSAGES):
                raise self.damaged(cause) from error
            advice = _ADVICE.get(code, f"SQLite failed ({cause})")
            raise GalleryError(f"{self.label}: {advice}") from error
        except UnicodeDecodeError as error:  # SQLite's message quotes the damaged bytes.
            raise self.damaged("its tables cannot be read") from error
        except PermissionError as error:
            raise GalleryError(f"{self.label}: {_ADVICE[sqlite3.SQLITE_CANTOPEN]}") from error


def _driver_of(connection: sa.Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver
