"""What the store needs of a database. SQLite and PostgreSQL each provide it."""

from __future__ import annotations

import abc
import contextlib
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError
from sideface.storage.schema import FORMAT

Row = tuple[Any, ...]


def is_url(location: str) -> bool:
    return re.match(r"postgres(ql)?:/", location, re.IGNORECASE) is not None


class Database(abc.ABC):
    """One connection, which threads take turns at. `label` is safe to show: it has no password."""

    label: str
    types: ClassVar[Mapping[str, str]]
    searches_vectors: ClassVar[bool]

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

    def typed(self, statements: Sequence[str]) -> list[str]:
        """The schema's statements with this database's names for its types."""
        return [sql.format(real="DOUBLE PRECISION", **self.types) for sql in statements]

    def spare_from_migration(self) -> None:  # noqa: B027
        """If it is of an earlier format and can be copied, work on a copy from now on."""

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
    def last_id(self, table: str) -> int:
        """The highest id that the table has ever given out."""

    @abc.abstractmethod
    def set_last_id(self, table: str, last: int) -> None: ...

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
