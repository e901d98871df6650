"""An open gallery and its engine, kept in step with what other processes do to it."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace, pooled
from sideface.core.errors import DamageError, GalleryError, PhotoError, TemplateDamageError
from sideface.core.parallel import Result, ordered_map
from sideface.core.progress import Progress, silent
from sideface.core.version import VERSION
from sideface.library import clusters
from sideface.recognition.engine import Engine
from sideface.recognition.loading import BUILT_IN, EngineLike, load_engine, read_model
from sideface.recognition.roster import ArrayRoster, Hits, Roster
from sideface.recognition.scorer import Scorer
from sideface.storage import migrations
from sideface.storage.database import Database
from sideface.storage.group_index import GroupIndex
from sideface.storage.search import search_for
from sideface.storage.store import State, Store

_HELD, _ROWS_A_SEARCH = 2000, 50
_log = logging.getLogger("sideface")


class Session:
    """Opening migrates a gallery of an earlier format. Only `ready` and `rebuild` rebuild one."""

    def __init__(self, database: Database, engine: EngineLike | None = None) -> None:
        self.database, self.store = database, Store(database)
        self.wanted = None if engine is None else load_engine(engine)
        self._stored: tuple[State, bytes | None, Engine] | None = None
        self._roster: tuple[State, Engine, Roster] | None = None
        self.search, self.group_index = search_for(self.store), GroupIndex()
        if database.exists() and migrations.is_outdated(self.store):
            _log.warning("Bringing %s up to this release's format.", database.label)
            migrations.migrate(self.store)

    def close(self) -> None:
        self.database.close()
        self._roster, self.search = None, search_for(self.store)
        self.group_index.clear()

    def require(self) -> None:
        if not self.database.exists():
            raise GalleryError(
                f"there is no gallery at {self.database.label}; check the path, or make one with "
                "`sideface enroll`"
            )

    def create(self, engine: Engine | None = None) -> None:
        """Make the gallery if it is not there, once its engine is known to work."""
        if not self.database.exists():
            engine = self.wanted or engine or load_engine()
            engine.prepare()
            self.store.create(engine.name, engine.fingerprint, _own_copy(engine))

    @contextlib.contextmanager
    def reading(self, engine: Engine | None = None, *, write: bool = False) -> Iterator[State]:
        """One snapshot. `engine` is the one whose templates are expected."""
        self.require()
        with self.database.transaction(write=write):
            state = self.store.state()
            if engine is not None and state.fingerprint != engine.fingerprint:
                raise GalleryError(
                    f"{self.database.label} was moved to another engine meanwhile; run the "
                    "command again"
                )
            yield state

    @contextlib.contextmanager
    def writing(self, engine: Engine | None = None, *, erases: bool = False) -> Iterator[State]:
        """One change, all or nothing."""
        with self.reading(engine, write=True) as state:
            yield state
            self.store.faces.sweep()
            self.store.count_change(erases=erases)
            if erases:
                self.search.drop_erased()
        try:
            self.finish_erasing()
        except GalleryError as error:
            if erases:
                raise
            _log.warning("This change is stored, but an earlier erasure is not finished: %s", error)

    def finish_erasing(self) -> None:
        """Scrub the storage if an erasure, perhaps of a process that was killed, still needs it."""
        with self.reading() as state:
            if state.scrubbed >= state.erasures:
                return
        self.database.scrub()
        with self.database.transaction(write=True):
            self.store.mark_scrubbed(state.erasures)

    @property
    def engine(self) -> Engine:
        """The gallery's engine, or the one that a new gallery would get."""
        if not self.database.exists():
            return self.wanted or load_engine()
        stored, wanted = self.stored_engine(), self.wanted
        if wanted is None:
            return stored
        if wanted.fingerprint != stored.fingerprint:
            raise GalleryError(
                f"{self.database.label} holds templates of the engine {stored.name}, which cannot "
                f"be compared with those of {wanted.name}. Leave out --engine, or move the gallery "
                "over with `sideface rebuild GALLERY --engine ENGINE`"
            )
        # Naming the network again must not throw away the thresholds that the gallery holds for it.
        bare = wanted.name in BUILT_IN or wanted.model.calibration.tails is None
        return stored if bare else wanted

    def stored_engine(self) -> Engine:
        """What the gallery names. For a built-in engine, that is this release's version of it."""
        with self.reading() as state:
            if self._stored and self._stored[0].erasures == state.erasures:
                return self._stored[2]
            data = self.store.attachment("model")
            if data is None and state.engine not in BUILT_IN:
                raise self.database.damaged("its model is missing")
            if self._stored and data is not None and data == self._stored[1]:
                engine = self._stored[2]
            else:
                engine = engine_of(state.engine, data, f"the model in {self.database.label}")
            self._stored = (state, data, engine)
            return engine

    def ready(self) -> Engine:
        """The engine, once the templates are those that this release makes with it."""
        with self.database.lock:
            with self.reading() as state:
                engine = self.engine
            if state.fingerprint == engine.fingerprint:
                return engine
            label = self.database.label
            if self._roster is not None or _numbers(state.release) > _numbers(VERSION):
                raise GalleryError(
                    f"{label} holds templates of another version of the {state.engine} engine "
                    f"(from sideface {state.release}); upgrade sideface, or run `sideface rebuild`"
                )
            _log.warning("The engine of %s has changed; rebuilding from the stored faces.", label)
            self.rebuild(self.stored_engine(), wanted=self.wanted)
            return self.engine

    def library_scorer(self) -> Scorer:
        """The one with which the stored vectors are made."""
        self.ready()
        return self.stored_engine().scorer

    def rebuild(
        self, engine: Engine, progress: Progress = silent, wanted: Engine | None = None
    ) -> int:
        """Make every template anew from the stored crops, in one transaction."""
        engine.prepare()
        faces = self.store.faces
        with self.writing(erases=True):
            total = faces.count()
            kept = (face for face in faces.every(templates=False) if face.description)
            redone = ordered_map(
                lambda face: (face, redescribed(engine, face.described, face.media.path)), kept
            )
            for stored, described in progress(redone, total, "Rebuilding"):
                faces.describe(stored.id, described, stored.placed)
            self.adopt(engine)
        self.wanted = wanted
        return total

    def adopt(self, engine: Engine, *, keep_vectors: bool = False) -> None:
        """Record, within a change that `erases`, that this is now the gallery's engine."""
        self.store.set_engine(engine.name, engine.fingerprint, _own_copy(engine))
        if not keep_vectors:
            self.store.clear_vectors()
            self.pool(self.store.person_ids(), engine)
            clusters.refresh(self.store, engine.scorer, self.store.groups.ids())

    def pool(self, people: Iterable[int], engine: Engine | None = None) -> None:
        """Make these people's vectors anew from their faces; delete those who have none left."""
        for person in sorted(people):
            faces = self.store.faces.evidence(person)
            if not faces:
                self.store.delete_person(person)
                continue
            engine = engine or self.stored_engine()
            whole, vector = pooled_evidence(faces), np.zeros(1)  # until `ready` rebuilds all
            if engine.fingerprint == self.store.state().fingerprint:
                # A face too poor to be judged must not put its name on others.
                (vector,) = engine.scorer.enrolled_vectors([whole]) * (not whole.flaw)
            self.store.set_vector(person, whole.face.turn, vector)

    def healing(self, work: Callable[[], Result]) -> Result:
        """If the work meets a damaged vector or template, make them all anew and do it again."""
        try:
            return work()
        except TemplateDamageError:
            if self.database.in_transaction:
                raise
            with self.database.lock:
                with contextlib.suppress(DamageError):  # Another thread may have come first.
                    return work()
                _log.warning(
                    "%s is damaged; rebuilding it from the stored faces.", self.database.label
                )
                self.rebuild(self.stored_engine(), wanted=self.wanted)
            return work()

    def roster(self) -> tuple[Engine, Roster]:
        """The engine, and the enrolled people as they are now."""
        return self.healing(self._current_roster)

    def _current_roster(self) -> tuple[Engine, Roster]:
        with self.database.lock:
            with self.reading() as state:
                if self._roster and self._roster[0] == state:
                    return self._roster[1:]
            engine = self.ready()
            with self.reading(engine) as state:
                if engine.model.population_digest == self.stored_engine().model.population_digest:
                    self._roster = (state, engine, StoredRoster(self, engine, state))
                else:  # The stored vectors were made against another population.
                    self._roster = (state, engine, self._pooled_afresh(engine))
            self.search.update_index()
            return self._roster[1:]

    def _pooled_afresh(self, engine: Engine) -> Roster:
        store = self.store
        whole = {p: pooled_evidence(store.faces.evidence(p)) for p in store.person_ids()}
        named = {store.name_of(p): [face] for p, face in whole.items() if not face.flaw}
        return ArrayRoster.of(engine.scorer, named)


class StoredRoster:
    """Shortlists through the index, then reads names and exact vectors in one snapshot. A small
    gallery is read whole, once that costs no more than the searches so far have."""

    def __init__(self, session: Session, engine: Engine, state: State) -> None:
        self._session, self._engine, self._state = session, engine, state
        self.size, self.cohort = state.people, session.store.cohort()
        self._held: ArrayRoster | None = None
        self._searches = 0

    def nearest(self, vector: Matrix, count: int) -> Hits:
        return self._session.healing(lambda: self._nearest(vector, count))

    def _nearest(self, vector: Matrix, count: int) -> Hits:
        session = self._session
        with session.reading(self._engine) as state:
            if state != self._state:
                if session.stored_engine().model.population_digest != self._population:
                    raise GalleryError(
                        "the gallery was calibrated meanwhile; run the command again"
                    )
                self._state, self.size, self.cohort = state, state.people, session.store.cohort()
                self._held, self._searches = None, 0
            self._searches += 1
            if self._held is None and state.people <= min(_HELD, _ROWS_A_SEARCH * self._searches):
                people, turns, vectors = session.store.vectors(session.store.vector_ids().tolist())
                self._held = ArrayRoster(people, vectors, turns)
            if self._held is not None:
                return self._held.nearest(vector, count)
            asked, listed = count, -1
            while True:
                try:
                    ids = session.search.shortlist(vector, asked, state)
                except ValueError as error:
                    raise session.database.damaged_template(
                        "a vector has the wrong length"
                    ) from error
                people, turns, vectors = session.store.vectors(ids)
                # Vectors that were replaced since they were listed have dropped out.
                if len(people) >= min(count, state.people) or len(ids) == listed:
                    break
                asked, listed = 4 * asked, len(ids)
        return ArrayRoster(people, vectors, turns).nearest(vector, count)

    @property
    def _population(self) -> str:
        return self._engine.model.population_digest


def pooled_evidence(faces: list[DescribedFace]) -> DescribedFace:
    return pooled([face for face in faces if not face.flaw] or faces)


def engine_of(name: str, model: bytes | None, where: str) -> Engine:
    return load_engine(name) if model is None else Engine(name, read_model(model, where))


def redescribed(engine: Engine, stored: DescribedFace, path: str) -> DescribedFace:
    """From its crop, with the landmarks that this release finds unless a person placed them."""
    assert stored.crop is not None
    try:
        anew = engine.describe_crop(stored.crop, engine.locator.refresh(stored.crop, stored.face))
    except PhotoError as error:
        raise GalleryError(
            f"the stored face from {path} is damaged; forget that photo, or drop its folder, and "
            "add it again"
        ) from error
    return dataclasses.replace(anew, flaw=stored.flaw, quality=stored.quality)


def _own_copy(engine: Engine) -> bytes | None:
    """A gallery keeps a fitted model itself, so that it needs no other file."""
    return None if engine.name in BUILT_IN else engine.model.to_bytes()


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
