"""The gallery's people as the matcher takes them, kept in step with other processes."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError
from sideface.library.context import Context
from sideface.library.derived.pooling import pooled_face
from sideface.library.derived.rebuilding import ready_engine, retry_after_rebuild
from sideface.recognition.engine import Engine
from sideface.recognition.roster import ArrayRoster, Hits, Roster
from sideface.storage import listing, people, state, vectors
from sideface.storage.transactions import Counter, ReadTransaction

# A gallery of up to so many people is read whole, once that costs no more than the searches so far
# have. One search costs about as much as reading this many vectors.
_MAX_HELD_PEOPLE = 2000
_ROWS_A_SEARCH = 50


def current_roster(context: Context) -> tuple[Engine, Roster]:
    """Return the engine, and the people as they are now."""
    return retry_after_rebuild(context, lambda: _current_roster(context))


def _current_roster(context: Context) -> tuple[Engine, Roster]:
    with context.database.lock:
        with context.read() as tx:
            if context.roster and context.roster[0] == _people_stamp(tx):
                return context.roster[1:]
        engine = ready_engine(context)
        with context.read() as tx:
            context.check_engine(tx, engine)
            roster: Roster
            if _has_stored_population(context, engine):
                roster = _StoredRoster(context, engine, tx)
            else:
                roster = _pooled_afresh(tx, engine)
            context.roster = (_people_stamp(tx), engine, roster)
        if not context.database.in_transaction:
            context.search.update_index()
        return engine, roster


def _people_stamp(tx: ReadTransaction) -> object:
    """Return a value that changes whenever a person's name or vector does."""
    now = state.read(tx)
    return now.people, now.erasures, now.fingerprint, tx.counter(Counter.PERSON_VECTORS)


def _has_stored_population(context: Context, engine: Engine) -> bool:
    """Tell whether the stored vectors were made against this engine's population."""
    return engine.model.population_digest == context.engines.stored().model.population_digest


def _pooled_afresh(tx: ReadTransaction, engine: Engine) -> Roster:
    names = people.names_of(tx, listing.listed_people(tx))
    faces = {name: pooled_face(tx, person) for person, name in names.items()}
    judged = {name: [face] for name, face in faces.items() if face and not face.flaw}
    return ArrayRoster.of(engine.scorer, judged)


class _StoredRoster:
    """Shortlists through the index, then reads names and exact vectors in one snapshot."""

    def __init__(self, context: Context, engine: Engine, tx: ReadTransaction) -> None:
        self._context = context
        self._engine = engine
        self._start_over(tx)

    def nearest(self, vector: Matrix, count: int) -> Hits:
        return retry_after_rebuild(self._context, lambda: self._nearest(vector, count))

    def _start_over(self, tx: ReadTransaction) -> None:
        self.size = state.read(tx).people
        self.cohort = vectors.cohort(tx)
        self._stamp = _people_stamp(tx)
        self._everybody: ArrayRoster | None = None
        self._searches = 0

    def _nearest(self, vector: Matrix, count: int) -> Hits:
        with self._context.read() as tx:
            if _people_stamp(tx) != self._stamp:
                self._context.check_engine(tx, self._engine)
                if not _has_stored_population(self._context, self._engine):
                    raise GalleryError(
                        "the gallery was calibrated meanwhile; run the command again"
                    )
                self._start_over(tx)
            self._searches += 1
            worth_reading = min(_MAX_HELD_PEOPLE, _ROWS_A_SEARCH * self._searches)
            if self._everybody is None and self.size <= worth_reading:
                self._everybody = _roster_of(tx, vectors.all_ids(tx).tolist())
            roster = self._everybody or self._shortlist(tx, vector, count)
        return roster.nearest(vector, count)

    def _shortlist(self, tx: ReadTransaction, vector: Matrix, count: int) -> ArrayRoster:
        """The index may list vectors that have been replaced, so ask until enough are left."""
        asked = count
        listed_before = None
        while True:
            try:
                ids = self._context.search.shortlist(tx, vector, asked)
            except ValueError as error:
                raise vectors.damaged(tx, "a vector has the wrong length") from error
            roster = _roster_of(tx, ids)
            if roster.size >= min(count, self.size) or len(ids) == listed_before:
                return roster
            asked *= 4
            listed_before = len(ids)


def _roster_of(tx: ReadTransaction, vector_ids: Sequence[int]) -> ArrayRoster:
    """Return the people of these vectors, in the order of their names."""
    rows = vectors.with_ids(tx, vector_ids)
    name_of = people.names_of(tx, rows.people)
    names = [name_of[person] for person in rows.people]
    order = sorted(range(len(names)), key=names.__getitem__)
    return ArrayRoster(sorted(names), rows.vectors[order], [rows.turns[i] for i in order])
