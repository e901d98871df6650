"""A gallery in PostgreSQL, with pgvector doing the search."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np
import psycopg
from pgvector.psycopg import register_vector
from psycopg.conninfo import conninfo_to_dict

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError
from sideface.storage.database import SCHEMA, Database, Row

_TYPES = {
    "id": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "blob": "BYTEA",
    "vector": "vector",
}
_TABLES = "people, faces, templates, vectors, verdicts"
_CREATION_LOCK = int.from_bytes(b"SdFc")
_SPARE = 8


class Postgres(Database):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._connection: psycopg.Connection[Row] | None = None
        self._found = False
        # The driver's messages may quote any piece of a URL that it cannot parse.
        before_host = re.findall(r"^\w+:/+[^:/@]*:(.*)@", url, re.DOTALL)
        secrets = [*before_host, *re.findall(r"password=([^&]*)", url, re.IGNORECASE)]
        self._secrets = [form for s in secrets for form in (s, unquote(s)) if form]
        self.label = re.sub(r"^(\w+:/+[^:/@]*):.*@", r"\1@", url, flags=re.DOTALL).split("?")[0]
        try:
            self._settings = {"connect_timeout": "10", **conninfo_to_dict(url)}
            well_formed = not any(re.search(r"[@/]", secret) for secret in before_host)
        except psycopg.Error:
            well_formed = False
        if not well_formed:
            raise GalleryError(
                "the URL is not of the form postgresql://user:password@host:port/database; write "
                "%40 for @, %2F for / and %25 for % in a password, or set PGPASSWORD"
            ) from None

    def exists(self) -> bool:
        with self.lock, self.explained():
            if not self._found and self.run("SELECT to_regclass('sideface')") != [(None,)]:
                self.check_format(self.run("SELECT format FROM sideface")[0][0])
                register_vector(self._connect())
                self._found = True
            return self._found

    def create(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
        with self.lock, self.explained(), self._connect().transaction():
            self.run("SELECT pg_advisory_xact_lock(?)", (_CREATION_LOCK,))
            made = (
                "SELECT 1 FROM pg_tables "
                "WHERE tablename = 'sideface' AND schemaname = current_schema"
            )
            if not self.run(made):
                self.run("CREATE EXTENSION IF NOT EXISTS vector")
                for sql in SCHEMA:
                    self.run(sql.format(**_TYPES))
                self.run("ALTER TABLE vectors ALTER vector SET STORAGE MAIN")
                for sql, parameters in statements:
                    self.run(sql, parameters)

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        query = sql.replace("?", "%s").encode()
        cursor = self._connect().execute(query, parameters or None, binary=True)
        return cursor.fetchall() if cursor.description else []

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            if self._connection is None:
                problem = f"cannot connect ({cause}); check the URL and that the server is running"
            elif self._connection.closed:
                self.close()
                problem = f"the connection was lost ({cause}); run the command again"
            elif isinstance(error, psycopg.errors.DuplicateTable):
                problem = f"the database is not a gallery ({cause}); use an empty one"
            else:
                problem = cause
            raise GalleryError(f"{self.label}: {problem}") from None

    def pack(self, vector: Matrix) -> Any:
        return vector.astype(np.float32)

    def unpack(self, packed: Sequence[Any]) -> Matrix:
        rows = [each if isinstance(each, np.ndarray) else each.to_numpy() for each in packed]
        return np.array(rows, np.float32).reshape(len(rows), -1 if rows else 0)

    def shortlist(self, vector: Matrix, count: int, revision: int, erasures: int) -> list[int]:
        query = "SELECT id FROM vectors ORDER BY vector <#> ? LIMIT ?"
        return [row[0] for row in self.run(query, (self.pack(vector), count + _SPARE))]

    def drop_erased(self) -> None:
        """The scan is exact, and has no index of its own."""

    def update_index(self) -> None:
        """The scan is exact, and has no index of its own."""

    def scrub(self) -> None:
        with self.lock, self.explained():
            self.run(f"VACUUM (FULL, ANALYZE) {_TABLES}")

    def problems(self) -> list[str]:
        return []  # PostgreSQL enforces its constraints, and checks pages as it reads them.

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.close()
            self._connection, self._found = None, False

    def _connect(self) -> psycopg.Connection[Row]:
        if self._connection is None:
            self._connection = psycopg.connect(autocommit=True, **self._settings)  # type: ignore[arg-type]
        return self._connection

    @contextlib.contextmanager
    def _transaction(self, write: bool) -> Iterator[None]:
        if not self.exists():
            raise GalleryError(f"there is no gallery at {self.label}")
        connection = self._connect()
        levels = psycopg.IsolationLevel
        connection.isolation_level = levels.READ_COMMITTED if write else levels.REPEATABLE_READ
        with connection.transaction():
            if write:
                self.run("SELECT 1 FROM sideface FOR UPDATE")
            yield
