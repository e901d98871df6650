"""A gallery in PostgreSQL, with pgvector doing the search."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import psycopg
import sqlalchemy as sa
from pgvector.psycopg import register_vector
from psycopg.conninfo import conninfo_to_dict

from sideface.core.errors import GalleryError
from sideface.core.progress import Progress
from sideface.storage import postgres_erasing
from sideface.storage.database import Database, Filler, wrap
from sideface.storage.transactions import WriteTransaction

_CREATION_LOCK = int.from_bytes(b"SdFc")
_CLAIM_KEY = "hashtextextended(current_schema || encode(%s, 'hex'), 0)"


class Postgres(Database):
    searches_vectors = True
    _begin_reading = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    _begin_writing = ("BEGIN ISOLATION LEVEL READ COMMITTED", "SELECT 1 FROM sideface FOR UPDATE")

    def __init__(self, url: str) -> None:
        super().__init__()
        self._is_found = False
        self._has_connected = False
        # The driver's messages may quote any piece of a URL that it cannot parse.
        before_host = re.findall(r"^\w+:/+[^:/@]*:(.*)@", url, re.DOTALL)
        passwords = [*before_host, *re.findall(r"password=([^&]*)", url, re.IGNORECASE)]
        self._secrets = [form for text in passwords for form in (text, unquote(text)) if form]
        self.label = re.sub(r"^(\w+:/+[^:/@]*):.*@", r"\1@", url, flags=re.DOTALL).split("?")[0]
        try:
            self._settings: dict[str, Any] = {"connect_timeout": "10", **conninfo_to_dict(url)}
            is_well_formed = not any(re.search(r"[@/]", secret) for secret in before_host)
        except psycopg.Error:
            is_well_formed = False
        if not is_well_formed:
            raise GalleryError(
                "the URL is not of the form postgresql://user:password@host:port/database; write "
                "%40 for @, %2F for / and %25 for % in a password, or set PGPASSWORD"
            ) from None

    def exists(self) -> bool:
        with self.lock, self._explained():
            if not self._is_found and self._value("SELECT to_regclass('sideface')") is not None:
                self._check_format(self._value("SELECT format FROM sideface"))
                register_vector(self._driver())
                self._is_found = True
            return self._is_found

    def create(self, fill: Filler) -> None:
        is_made = (
            "SELECT EXISTS (SELECT 1 FROM pg_tables "
            "WHERE tablename = 'sideface' AND schemaname = current_schema)"
        )
        begin = ("BEGIN", f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
        with self.lock, self._explained(), self._between_begin_and_commit(self._connect(), begin):
            if not self._value(is_made):
                self._driver().execute("CREATE EXTENSION IF NOT EXISTS vector")
                fill(WriteTransaction(self._connect(), self))
                self.set_up()

    def set_up(self) -> None:
        # A search reads every vector, which would be slow if they lay outside their rows.
        self._driver().execute("ALTER TABLE person_vectors ALTER vector SET STORAGE MAIN")
        postgres_erasing.turn_off_statistics(self._driver())

    def claim(self, work: str) -> bool:
        with self.lock, self._explained():
            return self._value(f"SELECT pg_try_advisory_lock({_CLAIM_KEY})", os.fsencode(work))

    def release(self, work: str) -> None:
        with self.lock, self._explained():
            self._value(f"SELECT pg_advisory_unlock({_CLAIM_KEY})", os.fsencode(work))

    def scrub(self, progress: Progress) -> None:
        with self.lock, self._explained():
            postgres_erasing.rewrite_tables(self._driver(), self.label, progress)

    def problems(self) -> list[str]:
        return []  # PostgreSQL enforces its constraints, and checks pages as it reads them.

    def close(self) -> None:
        with self.lock:
            super().close()
            self._is_found = False

    def _connect(self) -> sa.Connection:
        if self._connection is None:
            self._has_connected = False
            self._connection = wrap(
                "postgresql+psycopg",
                lambda: psycopg.connect(autocommit=True, **self._settings),
                use_native_hstore=False,
            )
            self._has_connected = True
        return self._connection

    def _driver(self) -> psycopg.Connection[Any]:
        driver = self._connect().connection.driver_connection
        assert isinstance(driver, psycopg.Connection)
        return driver

    def _value(self, sql: str, *parameters: object) -> Any:
        row = self._driver().execute(sql.encode(), parameters or None).fetchone()
        return row[0] if row else None

    def _roll_back(self, connection: sa.Connection) -> None:
        if not self._driver().closed:
            self._driver().rollback()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, sa.exc.DBAPIError) as error:
            problem = self._problem_of(getattr(error, "orig", error))
            raise GalleryError(f"{self.label}: {problem}") from None

    def _problem_of(self, error: BaseException) -> str:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        for secret in self._secrets:
            cause = cause.replace(secret, "***")
        if not self._has_connected:
            return f"cannot connect ({cause}); check the URL and that the server is running"
        if self._connection is None or self._connection.invalidated or self._driver().closed:
            self.close()
            return f"the connection was lost ({cause}); run the command again"
        if isinstance(error, psycopg.errors.DuplicateTable):
            return f"the database is not a gallery ({cause}); use an empty one"
        return cause
