"""Shortlist the people's vectors of largest inner product."""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, best
from sideface.core.errors import GalleryError
from sideface.storage import state, vectors
from sideface.storage.database import Database
from sideface.storage.index import CompressedIndex
from sideface.storage.state import Attachment
from sideface.storage.transactions import Counter, ReadTransaction, WriteTransaction

INDEX_FROM = 40_000
"""The number of people past which an index is kept, if FAISS is installed."""
LONGEST_TAIL = 4_000
"""How many vectors may be newer than the index before they are added to it."""

_CHUNK = 20_000  # vectors that are read at once, and that the index is trained on
_SPARE = 8  # more candidates than asked for, against ties and rounding
_log = logging.getLogger("sideface")


def search_for(database: Database) -> Search:
    return Search(database) if database.searches_vectors else LocalSearch(database)


class Search:
    """The server's own exact scan, which has no index."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def shortlist(self, tx: ReadTransaction, vector: Matrix, count: int) -> list[int]:
        """Return ids of vectors, among which are the `count` of largest inner product."""
        return vectors.nearest_on_server(tx, vector, count + _SPARE)

    def drop_erased(self, tx: WriteTransaction) -> None:
        """Take deleted vectors out of the index, within the transaction that deletes them."""

    def update_index(self) -> None:
        """Bring the index up to date, if it has fallen far behind."""

    def clear(self) -> None:
        """Let go of all that is held in memory."""


class LocalSearch(Search):
    """Exact while that is fast, and through a compressed index past that.

    The index is kept inside the gallery, so it changes in the same transaction as the people do. It
    covers the vectors up to some id; newer ones are searched exactly until there are many of them.
    """

    _read_up_to: int

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.clear()

    def clear(self) -> None:
        self._use(None, erasures=None)

    def shortlist(self, tx: ReadTransaction, vector: Matrix, count: int) -> list[int]:
        self._load_index(tx)
        if tx.counter(Counter.PERSON_VECTORS) > self._read_up_to:
            self._read_new_vectors()
            self._read_up_to = tx.counter(Counter.PERSON_VECTORS)
        ids = self._index.search(vector, count) if self._index else []
        if len(self._ids):
            products = self._vectors[: len(self._ids)] @ vector
            ids += self._ids[best(products, count + _SPARE)].tolist()
        return ids

    def drop_erased(self, tx: WriteTransaction) -> None:
        index = _stored_index(tx)
        if index:
            index.keep(vectors.all_ids(tx))
        is_worth_keeping = index and len(index.ids) >= INDEX_FROM // 2
        state.attach(tx, Attachment.INDEX, index.to_bytes() if index and is_worth_keeping else None)

    def update_index(self) -> None:
        with self._database.read() as tx:
            before = state.read(tx)
            if before.people < INDEX_FROM:
                return
            if not _has_faiss():
                _log.warning("Install the `scale` extra to search a gallery this large quickly.")
                return
            self._load_index(tx)
            index = self._index
            if index and vectors.count_after(tx, index.last_id) <= LONGEST_TAIL:
                return
            self.clear()
            if index is None:
                _log.warning("Building the search index for %d people, once.", before.people)
                sample = vectors.sample(tx, _CHUNK)
        index = index or CompressedIndex.train(sample)
        for chunk in self._chunks_after(index.last_id):
            index.add(chunk.ids, chunk.vectors)
        try:
            with self._database.write() as writing:
                # The index may hold somebody who was forgotten meanwhile.
                if state.read(writing).erasures == before.erasures:
                    state.attach(writing, Attachment.INDEX, index.to_bytes())
        except GalleryError as error:
            _log.warning("The search index was not saved: %s", error)
        self._use(index, before.erasures)

    def _load_index(self, tx: ReadTransaction) -> None:
        erasures = state.read(tx).erasures
        if erasures != self._erasures:
            self._use(_stored_index(tx), erasures)

    def _use(self, index: CompressedIndex | None, erasures: int | None) -> None:
        self._index = index
        self._erasures = erasures
        self._read_up_to = index.last_id if index else 0
        self._ids: NDArray[np.int64] = np.zeros(0, np.int64)
        self._vectors: Matrix = np.zeros((0, 0), np.float32)

    def _read_new_vectors(self) -> None:
        for chunk in self._chunks_after(self._read_up_to):
            held = len(self._ids)
            wanted = held + len(chunk.ids)
            if wanted > len(self._vectors):
                grown = np.empty((2 * wanted, chunk.vectors.shape[1]), np.float32)
                if held:
                    grown[:held] = self._vectors[:held]
                self._vectors = grown
            self._vectors[held:wanted] = chunk.vectors
            self._ids = np.concatenate([self._ids, chunk.ids])

    def _chunks_after(self, last_id: int) -> Iterator[vectors.VectorRows]:
        while True:
            with self._database.read() as tx:
                chunk = vectors.after(tx, last_id, _CHUNK)
            if not len(chunk.ids):
                return
            last_id = int(chunk.ids[-1])
            yield chunk


def _stored_index(tx: ReadTransaction) -> CompressedIndex | None:
    data = state.attachment(tx, Attachment.INDEX)
    return CompressedIndex.from_bytes(data) if data and _has_faiss() else None


def _has_faiss() -> bool:
    return importlib.util.find_spec("faiss") is not None
