"""What the store needs of a database. SQLite and PostgreSQL each provide it."""

from __future__ import annotations

import abc
import contextlib
import re
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import DamageError, GalleryError, SidefaceError, TemplateDamageError
from sideface.storage.schema import FORMAT

Row = tuple[Any, ...]

WAIT_SECONDS = 120
_MOST_PARAMETERS = 900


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
            except (TypeError, ValueError, AttributeError, LookupError) as error:
                # A damaged row holds values of any type. So may a bug, which must show as one.
                if self._depth == 1 and not isinstance(error, SidefaceError) and self.problems():
                    raise self.damaged("a row cannot be read") from error
                raise
            finally:
                self._depth -= 1

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is."""
        with self.lock:
            return self._depth > 0

    def check_format(self, found: int) -> None:
        if found > FORMAT:
            raise GalleryError(
                f"{self.label} was written by a newer sideface (format {found}; this one reads up "
                f"to {FORMAT}); upgrade sideface"
            )

    def typed(self, statements: Sequence[str]) -> list[str]:
        """The schema's statements with this database's names for its types."""
        return [sql.format(real="DOUBLE PRECISION", **self.types) for sql in statements]

    def set_up(self) -> None:  # noqa: B027
        """Whatever this kind of database needs once the tables are there."""

    def spare_from_migration(self) -> None:  # noqa: B027
        """If it is of an earlier format and can be copied, work on a copy from now on."""

    def damaged(
        self, detail: object, remedy: str = "restore it from a backup or export"
    ) -> DamageError:
        return DamageError(f"{self.label} is damaged ({detail}); {remedy}")

    def damaged_template(self, detail: str) -> DamageError:
        return TemplateDamageError(str(self.damaged(detail, "run `sideface rebuild`")))

    @contextlib.contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, IndexError, msgspec.MsgspecError) as error:
            raise self.damaged("a face cannot be read") from error

    def seal(self, numbers: Matrix, kind: str = "<f4") -> bytes:
        """An array's bytes, and their checksum."""
        data = numbers.astype(kind).tobytes()
        return data + zlib.crc32(data).to_bytes(4, "little")

    def unseal(self, blobs: Sequence[bytes], kind: str = "<f4") -> Matrix:
        """A row for each."""
        with self.parsing():
            # Bytes that end with their own CRC-32 all have this one.
            if any(zlib.crc32(blob) != 0x2144DF1C for blob in blobs):
                raise self.damaged_template("a template has the wrong checksum")
            rows = np.frombuffer(b"".join(blobs), kind).reshape(len(blobs), -1 if blobs else 0)
        return rows[:, : -4 // rows.itemsize].astype(np.float32)

    def run_in(self, sql: str, values: Sequence[Any], *before: Any) -> list[Row]:
        """Run a statement whose last parameters are `IN ({})`, for any number of values."""
        rows = []
        for start in range(0, len(values), _MOST_PARAMETERS):
            some = values[start : start + _MOST_PARAMETERS]
            rows += self.run(sql.format(",".join("?" * len(some))), (*before, *some))
        return rows

    def last_row(self, table: str) -> int:
        """The highest id in it."""
        return self.run(f"SELECT coalesce(max(id), 0) FROM {table}")[0][0]

    def claim(self, work: str) -> bool:
        """Whether no other process has claimed this work. A claim ends with its process."""
        return True

    def release(self, work: str) -> None:  # noqa: B027
        """End a claim."""

    def pack(self, vector: Matrix) -> Any:
        """A person's vector in the form of the `vectors` table."""
        return vector.astype("<f4").tobytes()

    def unpack(self, packed: Sequence[Any]) -> Matrix:
        if len({len(each) if isinstance(each, bytes) else -1 for each in packed}) > 1:
            raise self.damaged_template("vectors of several lengths")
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
    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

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
        """Leave no deleted byte in the storage, or raise."""

    @abc.abstractmethod
    def problems(self) -> list[str]:
        """What the database's own integrity check finds."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def _transaction(self, write: bool) -> contextlib.AbstractContextManager[None]: ...
