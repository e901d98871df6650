"""What a gallery needs of a database. SQLite and PostgreSQL each provide it."""

from __future__ import annotations

import abc
import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, TypeVar

import sqlalchemy as sa

from sideface.core.errors import DamageError, GalleryError, SidefaceError
from sideface.core.progress import Progress
from sideface.storage.schema import FORMAT
from sideface.storage.transactions import ReadTransaction, WriteTransaction

WAIT_SECONDS = 120
"""How long to wait for another process before giving up."""

Transaction = TypeVar("Transaction", bound=ReadTransaction)
Filler = Callable[[WriteTransaction], None]
"""Makes the tables of a new database, and their first rows."""


class Database(abc.ABC):
    """One connection, at which threads take turns. `label` is safe to show: it has no password."""

    label: str
    file: Path | None = None
    """Where it lies, if it is one file on this machine."""

    searches_vectors: ClassVar[bool]
    _begin_reading: ClassVar[tuple[str, ...]]
    _begin_writing: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._connection: sa.Connection | None = None
        self._current: ReadTransaction | None = None

    @contextlib.contextmanager
    def read(self) -> Iterator[ReadTransaction]:
        """Open a snapshot. Inside another transaction of this thread, give that one."""
        with self.lock:
            if self._current is not None:
                yield self._current
                return
            with self._transaction(ReadTransaction, self._begin_reading) as tx:
                yield tx

    @contextlib.contextmanager
    def write(self) -> Iterator[WriteTransaction]:
        """Open a change, which is stored whole or not at all. Writers take turns."""
        with self.lock:
            assert self._current is None, "a write cannot begin inside another transaction"
            with self._transaction(WriteTransaction, self._begin_writing) as tx:
                yield tx
                tx.save_counters()

    @property
    def in_transaction(self) -> bool:
        """Tell whether this thread is inside a transaction."""
        with self.lock:
            return self._current is not None

    def require(self) -> sa.Connection:
        """Return the connection, or raise if there is no gallery."""
        if not self.exists() or self._connection is None:
            raise GalleryError(
                f"there is no gallery at {self.label}; check the path, or make one with "
                "`sideface enroll`"
            )
        return self._connection

    def close(self) -> None:
        with self.lock:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.invalidate()  # This closes it without a word to a server that is gone.
                connection.close()

    def damaged(
        self, detail: object, remedy: str = "restore it from a backup or export"
    ) -> DamageError:
        return DamageError(f"{self.label} is damaged ({detail}); {remedy}")

    def claim(self, work: str) -> bool:
        """Claim a piece of work, unless another process has. A claim ends with its process."""
        return True

    def release(self, work: str) -> None:  # noqa: B027
        """End a claim."""

    def set_up(self) -> None:  # noqa: B027
        """Do whatever this kind of database needs, in the transaction that made its tables."""

    def work_on_a_copy(self) -> None:  # noqa: B027
        """From now on change only a private copy, if this kind of database can make one."""

    @abc.abstractmethod
    def exists(self) -> bool:
        """Tell whether a gallery is there. Anything else in its place is an error."""

    @abc.abstractmethod
    def create(self, fill: Filler) -> None:
        """Make the database, all at once, unless another process just did."""

    @abc.abstractmethod
    def scrub(self, progress: Progress) -> None:
        """Leave no deleted byte in the storage, or raise."""

    @abc.abstractmethod
    def problems(self) -> list[str]:
        """Return what the database's own integrity check finds."""

    @abc.abstractmethod
    def _explained(self) -> contextlib.AbstractContextManager[None]:
        """Turn the driver's errors into GalleryErrors."""

    @abc.abstractmethod
    def _roll_back(self, connection: sa.Connection) -> None:
        """End the open transaction, if there still is one."""

    def _check_format(self, found: int) -> None:
        if found > FORMAT:
            raise GalleryError(
                f"{self.label} was written by a newer sideface (format {found}; this one reads up "
                f"to {FORMAT}); upgrade sideface"
            )

    @contextlib.contextmanager
    def _transaction(
        self, kind: type[Transaction], begin: tuple[str, ...]
    ) -> Iterator[Transaction]:
        connection = self.require()
        with self._explained(), self._between_begin_and_commit(connection, begin):
            self._current = tx = kind(connection, self)
            try:
                yield tx
            except (TypeError, ValueError, AttributeError, LookupError) as error:
                # Damage can make a row vanish or hold anything. So can a bug, which must show.
                if not isinstance(error, SidefaceError) and self.problems():
                    raise self.damaged("a row cannot be read") from error
                raise
            finally:
                self._current = None

    @contextlib.contextmanager
    def _between_begin_and_commit(
        self, connection: sa.Connection, begin: tuple[str, ...]
    ) -> Iterator[None]:
        try:
            for statement in begin:
                connection.exec_driver_sql(statement)
            yield
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            if connection.invalidated:  # As it is after Ctrl-C, or when the server has gone.
                self.close()
            else:
                self._roll_back(connection)
            raise


def wrap(dialect: str, connect: Callable[[], object], **options: object) -> sa.Connection:
    """Give SQLAlchemy a driver's connection, on which we begin and end transactions ourselves."""
    engine = sa.create_engine(
        f"{dialect}://", creator=connect, poolclass=sa.NullPool, hide_parameters=True, **options
    )
    return engine.connect()
