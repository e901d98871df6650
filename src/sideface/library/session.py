"""An open gallery and its engine, kept in step with what other processes do to it."""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Record
from sideface.core.errors import GalleryError, PhotoError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.core.version import VERSION
from sideface.media.folders import PathLike
from sideface.recognition.engine import Engine
from sideface.recognition.loading import BUILT_IN, EngineLike, load_engine
from sideface.recognition.model_file import Model
from sideface.recognition.roster import ArrayRoster, Hits
from sideface.storage.database import FORMAT, Database, is_url
from sideface.storage.sqlite import SQLite
from sideface.storage.store import State, Store

_log = logging.getLogger("sideface")


def open_database(location: PathLike) -> Database:
    text = os.fspath(location)
    if is_url(text):
        try:
            from sideface.storage.postgres import Postgres
        except ImportError as error:
            raise GalleryError(
                'PostgreSQL needs the `scale` extra; in a clone run: pip install ".[scale]"'
            ) from error
        return Postgres(text)
    if re.match(r"[\w+]{2,}://", text):
        raise GalleryError("a gallery is a file's path or a URL that starts with postgresql://")
    return SQLite(Path(text).expanduser())


class Session:
    def __init__(self, location: PathLike, engine: EngineLike | None) -> None:
        self.database = open_database(location)
        self.store = Store(self.database)
        self._wanted = None if engine is None else load_engine(engine)
        self._engine: Engine | None = None
        self._engine_key: tuple[object, ...] = ()
        self._roster: StoredRoster | None = None
        self._roster_state: State | None = None

    def require(self) -> None:
        if not self.database.exists():
            raise GalleryError(
                f"there is no gallery at {self.database.label}; check the path, or make one with "
                "`sideface enroll`"
            )

    def create(self, engine: Engine | None = None) -> None:
        """Make the gallery if it is not there, once its engine is known to work."""
        if not self.database.exists():
            engine = self._wanted or engine or load_engine()
            engine.prepare()
            described = (FORMAT, VERSION, engine.name, engine.model.fingerprint)
            statements: list[tuple[str, tuple[object, ...]]] = [
                ("INSERT INTO sideface VALUES (?, ?, ?, ?, 0, 0, 0, 0)", described)
            ]
            if (model := _own_copy(engine)) is not None:
                statements.append(("INSERT INTO attachments VALUES ('model', ?)", (model,)))
            self.database.create(statements)

    @contextlib.contextmanager
    def reading(self) -> Iterator[State]:
        self.require()
        with self.database.transaction():
            yield self.store.state()

    @contextlib.contextmanager
    def writing(self, engine: Engine | None = None, *, erases: bool = False) -> Iterator[State]:
        """One change, all or nothing. `engine` is the one whose templates are being stored."""
        self.require()
        with self.database.transaction(write=True):
            state = self.store.state()
            if engine is not None:
                self.check_engine(state, engine)
            yield state
            self.store.run(
                "UPDATE sideface SET revision = revision + 1, erasures = erasures + ?",
                (int(erases),),
            )
            if erases:
                self.database.drop_erased()
        self.finish_erasing()

    def finish_erasing(self) -> None:
        """Scrub the storage if an erasure, perhaps of a process that was killed, still needs it."""
        with self.reading() as state:
            if state.scrubbed >= state.erasures:
                return
        self.database.scrub()
        with self.database.transaction(write=True):
            done = (state.erasures, state.erasures)
            self.store.run("UPDATE sideface SET scrubbed = ? WHERE scrubbed < ?", done)

    def check_engine(self, state: State, engine: Engine) -> None:
        if state.fingerprint != engine.model.fingerprint:
            raise GalleryError(
                f"{self.database.label} was moved to another engine meanwhile; run the "
                "command again"
            )

    @property
    def engine(self) -> Engine:
        """The gallery's engine, or the one that a new gallery would get."""
        with self.database.lock:
            if not self.database.exists():
                return self._wanted or load_engine()
            with self.reading() as state:
                key = (state.engine, state.fingerprint, state.erasures)
                if self._engine is not None and key == self._engine_key:
                    return self._engine
                engine = self.stored_engine(state)
            if self._wanted is not None:
                engine = self._agreed(state, engine, self._wanted)
            if engine.model.fingerprint != state.fingerprint:
                self._catch_up(state, engine)
                return self.engine
            self._engine, self._engine_key = engine, key
            return engine

    def stored_engine(self, state: State) -> Engine:
        """What the gallery names. For a built-in engine, that is this release's version of it."""
        data = self.store.attachment("model")
        if data is None:
            if state.engine not in BUILT_IN:
                raise self.database.damaged("its model is missing")
            return load_engine(state.engine)
        engine = Engine(state.engine, Model.from_bytes(data, f"the model in {self.database.label}"))
        if self._engine is not None and self._engine.model.recipe == engine.model.recipe:
            engine.describer = self._engine.describer
        return engine

    def _agreed(self, state: State, stored: Engine, wanted: Engine) -> Engine:
        if wanted.model.fingerprint not in (state.fingerprint, stored.model.fingerprint):
            raise GalleryError(
                f"{self.database.label} holds templates of the engine {state.engine}, which cannot "
                f"be compared with those of {wanted.name}. Leave out --engine, or move the gallery "
                "over with `sideface rebuild GALLERY --engine ENGINE`"
            )
        # Naming the network again must not throw away the thresholds that the gallery holds for it.
        bare = wanted.name in BUILT_IN or wanted.model.calibration.tails is None
        return stored if bare and stored.model.fingerprint == wanted.model.fingerprint else wanted

    def _catch_up(self, state: State, engine: Engine) -> None:
        """The built-in engine is not the one that made the templates."""
        if self._engine is not None or _numbers(state.release) > _numbers(VERSION):
            raise GalleryError(
                f"{self.database.label} holds templates of another version of the {state.engine} "
                f"engine (from sideface {state.release}); upgrade sideface, or run `sideface "
                "rebuild`"
            )
        _log.warning(
            "The %s engine has changed since %s was made; rebuilding its templates from the stored "
            "faces.",
            state.engine,
            self.database.label,
        )
        self.rebuild(engine)

    def rebuild(self, engine: Engine, progress: Progress = silent) -> int:
        """Make every template anew from the stored crops, in one transaction."""
        engine.prepare()
        store = self.store

        def redo(stored: tuple[int, str, Record]) -> tuple[int, Record, Matrix]:
            face_id, person, record = stored
            try:
                record = record.relocated(engine)
                return face_id, record, record.templates(engine)
            except PhotoError as error:
                raise GalleryError(
                    f"the stored face of {person!r} from {record.path} is damaged; forget that "
                    "photo and enrol it again"
                ) from error

        with self.writing(erases=True):
            total = store.face_count()
            store.attach("index", None)
            store.run("DELETE FROM vectors")
            redone = progress(ordered_map(redo, store.records()), total, "Rebuilding")
            for face_id, record, templates in redone:
                store.redescribe_face(face_id, record.face, templates)
            for (person,) in store.run("SELECT id FROM people"):
                store.pool(person, engine)
            self.adopt(engine)
        return total

    def adopt(self, engine: Engine) -> None:
        """Record, within a change that `erases`, that this is now the gallery's engine."""
        described = (VERSION, engine.name, engine.model.fingerprint)
        self.store.run("UPDATE sideface SET release = ?, engine = ?, fingerprint = ?", described)
        self.store.attach("model", _own_copy(engine))
        self._wanted = None if self._wanted is None else engine

    def roster(self) -> StoredRoster:
        """The enrolled people as they are now."""
        with self.database.lock:
            with self.reading() as state:
                if self._roster is not None and state == self._roster_state:
                    return self._roster
            engine = self.engine
            if self._roster is None or self._roster.engine is not engine:
                self._roster = StoredRoster(self, engine)
            with self.reading() as self._roster_state:
                self._roster.follow(self._roster_state)
            self.database.update_index()
            return self._roster

    def close(self) -> None:
        self.database.close()
        self._roster = None


class StoredRoster:
    """Shortlists in the database's own way, then reads names and exact vectors in one snapshot."""

    def __init__(self, session: Session, engine: Engine) -> None:
        self._session, self.engine = session, engine
        self._revision = -1
        self.size = 0
        self.cohort: Matrix = np.zeros((0, 0), np.float32)

    def nearest(self, vector: Matrix, count: int) -> Hits:
        database, store = self._session.database, self._session.store
        with self._session.reading() as state:
            self.follow(state)
            asked, listed = count, -1
            while True:
                try:
                    ids = database.shortlist(vector, asked, state.revision, state.erasures)
                except ValueError as error:
                    raise database.damaged("a vector has the wrong length") from error
                people, turns, vectors = store.vectors(ids)
                # Vectors that were replaced since they were listed have dropped out.
                if len(people) >= min(count, state.people) or len(ids) == listed:
                    break
                asked, listed = 4 * asked, len(ids)
        return ArrayRoster(people, vectors, turns).nearest(vector, count)

    def follow(self, state: State) -> None:
        self._session.check_engine(state, self.engine)
        if state.revision != self._revision:
            self.cohort = self._session.store.cohort()
            self.size, self._revision = state.people, state.revision


def _own_copy(engine: Engine) -> bytes | None:
    """A gallery keeps a fitted model itself, so that it needs no other file."""
    return None if engine.name in BUILT_IN else engine.model.to_bytes()


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
