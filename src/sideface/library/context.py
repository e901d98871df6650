"""An open gallery: its database, its engine, and the indexes that it holds in memory."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from sideface.clustering.index import GroupIndex
from sideface.core.errors import GalleryError
from sideface.core.progress import Progress, silent
from sideface.library.engines import Engines, model_to_store
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.roster import Roster
from sideface.storage import groups, migrations, photos, state
from sideface.storage.database import Database
from sideface.storage.search import search_for
from sideface.storage.transactions import Counter, ReadTransaction, WriteTransaction
from sideface.versions.index import KeypointIndex

_log = logging.getLogger("sideface")


class Context:
    """Every function of the library takes one. Opening migrates a gallery of an earlier format."""

    def __init__(self, database: Database, engine: EngineLike | None = None) -> None:
        self.database = database
        self.read = database.read
        self.engines = Engines(database, engine)
        self.search = search_for(database)
        self.roster: tuple[object, Engine, Roster] | None = None
        self._erasures: int | None = None  # when the two indexes below were begun
        self._group_index = GroupIndex()
        self._keypoint_index = KeypointIndex()
        if migrations.is_outdated(database):
            _log.warning("Bringing %s up to this release's format.", database.label)
            migrations.migrate(database)

    def close(self) -> None:
        self.database.close()
        self._drop_indexes()

    def create(self, engine: Engine | None = None) -> None:
        """Make the gallery if it is not there, once its engine is known to work."""
        if not self.database.exists():
            engine = self.engines.wanted or engine or load_engine()
            engine.prepare()
            model = model_to_store(engine)
            state.create_gallery(self.database, engine.name, engine.fingerprint, model)

    @contextlib.contextmanager
    def write(
        self,
        engine: Engine | None = None,
        *,
        erases: bool = False,
        is_step: bool = False,
        progress: Progress = silent,
    ) -> Iterator[WriteTransaction]:
        """Open one change, and count it.

        `engine` is the one whose templates it expects. If it `erases`, the storage is scrubbed
        afterwards. It `is_step` if the history holds all that it does.
        """
        with self.database.lock:
            try:
                with self.database.write() as tx:
                    self.check_engine(tx, engine)
                    yield tx
                    state.count_change(tx, erases=erases)
                    if not is_step:
                        tx.next_id(Counter.OTHER_CHANGES)
                    if erases:
                        self.search.drop_erased(tx)
            except BaseException:
                self._drop_indexes()  # They may hold what was never stored.
                raise
        try:
            self.finish_erasing(progress)
        except GalleryError as error:
            if erases:
                raise
            _log.warning("This change is stored, but an earlier erasure is not finished: %s", error)

    def finish_erasing(self, progress: Progress = silent) -> None:
        """Scrub the storage if an erasure, perhaps of a process that was killed, still needs it."""
        with self.read() as tx:
            now = state.read(tx)
        if now.scrubbed < now.erasures:
            self.database.scrub(progress)
            with self.database.write() as writing:
                state.mark_scrubbed(writing, now.erasures)

    def check_engine(self, tx: ReadTransaction, engine: Engine | None) -> None:
        if engine is not None and state.read(tx).fingerprint != engine.fingerprint:
            raise GalleryError(
                f"{self.database.label} was moved to another engine meanwhile; run the command "
                "again"
            )

    def group_index(self, tx: ReadTransaction) -> GroupIndex:
        """Return the groups' vectors, as they are in this transaction."""
        self._drop_erased(tx)
        groups.read_new_vectors(tx, self._group_index)
        return self._group_index

    def keypoint_index(self, tx: ReadTransaction) -> KeypointIndex:
        """Return the versions' keypoints, as they are in this transaction."""
        self._drop_erased(tx)
        index = self._keypoint_index
        if index.last_owner < tx.counter(Counter.VERSIONS):
            index.add_many(photos.keypoints_after(tx, index.last_owner))
            index.last_owner = tx.counter(Counter.VERSIONS)
        return index

    def _drop_erased(self, tx: ReadTransaction) -> None:
        erasures = state.read(tx).erasures
        if erasures != self._erasures:
            self._erasures = erasures
            self._group_index = GroupIndex()
            self._keypoint_index = KeypointIndex()

    def _drop_indexes(self) -> None:
        self._erasures = None
        self._group_index = GroupIndex()
        self._keypoint_index = KeypointIndex()
        self.roster = None
        self.search.clear()
