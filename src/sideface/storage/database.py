"""What the store needs of a database. SQLite and PostgreSQL each provide it."""

from __future__ import annotations

import abc
import contextlib
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError

FORMAT = 1

# Ids are never reused. A person's vector is never changed either: it is replaced by a row with a
# new id, so that an id from a stale index finds the right vector or none.
SCHEMA = (
    """CREATE TABLE sideface (
        format INTEGER NOT NULL, release TEXT NOT NULL, engine TEXT NOT NULL,
        fingerprint TEXT NOT NULL, people BIGINT NOT NULL, revision BIGINT NOT NULL,
        erasures BIGINT NOT NULL, scrubbed BIGINT NOT NULL)""",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, data {blob} NOT NULL)",
    "CREATE TABLE people (id {id}, name TEXT NOT NULL UNIQUE, lot BIGINT NOT NULL)",
    "CREATE INDEX people_by_lot ON people (lot)",
    """CREATE TABLE faces (
        id {id}, person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE,
        digest TEXT NOT NULL, path {blob} NOT NULL, face TEXT NOT NULL, placed TEXT NOT NULL,
        crop_level INTEGER NOT NULL, crop_x INTEGER NOT NULL, crop_y INTEGER NOT NULL,
        crop {blob} NOT NULL)""",
    "CREATE INDEX faces_by_person ON faces (person_id, digest)",
    """CREATE TABLE templates (
        face_id BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE, number INTEGER NOT NULL,
        vector {blob} NOT NULL, PRIMARY KEY (face_id, number))""",
    """CREATE TABLE vectors (
        id {id}, person_id BIGINT NOT NULL UNIQUE REFERENCES people ON DELETE CASCADE,
        turn DOUBLE PRECISION NOT NULL, vector {vector} NOT NULL)""",
    """CREATE TABLE verdicts (
        person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE, face TEXT NOT NULL,
        confirmed INTEGER NOT NULL, PRIMARY KEY (person_id, face))""",
)

Row = tuple[Any, ...]


def is_url(location: str) -> bool:
    return re.match(r"postgres(ql)?:/", location, re.IGNORECASE) is not None


class Database(abc.ABC):
    """One connection, which threads take turns at. `label` is safe to show: it has no password."""

    label: str

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._depth = 0

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """All or nothing, on one snapshot. Writers take turns. An inner one joins the outer."""
        with self.lock, self.explained():
            self._depth += 1
            try:
                with self._transaction(write) if self._depth == 1 else contextlib.nullcontext():
                    yield
            finally:
                self._depth -= 1

    def check_format(self, found: int) -> None:
        if found > FORMAT:
            raise GalleryError(
                f"{self.label} was written by a newer sideface (format {found}; this one reads up "
                f"to {FORMAT}); upgrade sideface"
            )

    def damaged(self, detail: object) -> GalleryError:
        return GalleryError(
            f"{self.label} is damaged ({detail}); restore it from a backup or export"
        )

    def pack(self, vector: Matrix) -> Any:
        """A person's vector in the form of the `vectors` table."""
        return vector.astype("<f4").tobytes()

    def unpack(self, packed: Sequence[Any]) -> Matrix:
        if len({len(each) for each in packed}) > 1:
            raise self.damaged("vectors of several lengths")
        return np.frombuffer(b"".join(packed), "<f4").reshape(len(packed), -1 if packed else 0)

    @abc.abstractmethod
    def exists(self) -> bool:
        """Whether a gallery is there. Anything else in its place is an error."""

    @abc.abstractmethod
    def create(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
        """Make the tables and run `statements`, all at once, unless another process just did."""

    @abc.abstractmethod
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run one statement, with ? for each parameter, inside a transaction."""

    @abc.abstractmethod
    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Turn the driver's errors into GalleryErrors."""

    @abc.abstractmethod
    def shortlist(self, vector: Matrix, count: int, revision: int, erasures: int) -> list[int]:
        """Ids of `vectors` rows, among which are the `count` of largest inner product."""

    @abc.abstractmethod
    def drop_erased(self) -> None:
        """Remove deleted vectors from the search index, within the transaction that deletes
        them."""

    @abc.abstractmethod
    def update_index(self) -> None:
        """Bring the search index up to date, if it has fallen far behind."""

    @abc.abstractmethod
    def scrub(self) -> None:
        """Rewrite the storage so that no deleted byte stays in it."""

    @abc.abstractmethod
    def problems(self) -> list[str]:
        """What the database's own integrity check finds."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def _transaction(self, write: bool) -> contextlib.AbstractContextManager[None]: ...
