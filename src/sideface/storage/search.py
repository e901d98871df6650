"""Shortlist the vectors of largest inner product. This is apart from the store, which it reads."""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, best
from sideface.core.errors import GalleryError
from sideface.storage.index import CompressedIndex
from sideface.storage.store import State, Store

INDEX_FROM = 40_000
"""The number of people past which an index is kept, if FAISS is installed."""
LONGEST_TAIL = 4_000

_CHUNK = 20_000
_SPARE = 8  # more candidates than asked for, against ties and rounding
_log = logging.getLogger("sideface")


def search_for(store: Store) -> Search:
    return Search(store) if store.database.searches_vectors else LocalSearch(store)


class Search:
    """The server's own exact scan, which has no index."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def shortlist(self, vector: Matrix, count: int, state: State) -> list[int]:
        """Ids of `vectors` rows, among which are the `count` of largest inner product."""
        return self._store.nearest_on_server(vector, count + _SPARE)

    def drop_erased(self) -> None:
        """Take deleted vectors out of the index, within the transaction that deletes them."""

    def update_index(self) -> None:
        """Bring the index up to date, if it has fallen far behind."""


class LocalSearch(Search):
    """Exact while that is fast, and through a compressed index past that.

    The index is kept inside the gallery, so it changes in the same transaction as the people do. It
    covers the vectors up to some id; newer ones are searched exactly until there are many of them.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._vectors: Matrix = np.zeros((0, 0), np.float32)
        self._revision = -1
        self._use(None, -1)

    def shortlist(self, vector: Matrix, count: int, state: State) -> list[int]:
        if state.erasures != self._erasures:
            self._use(self._stored_index(), state.erasures)
        if state.revision != self._revision:
            self._read_new_vectors()
            self._revision = state.revision
        ids = self._index.search(vector, count) if self._index else []
        if len(self._ids):
            products = self._vectors[: len(self._ids)] @ vector
            ids += self._ids[best(products, count + _SPARE)].tolist()
        return ids

    def drop_erased(self) -> None:
        if index := self._stored_index():
            index.keep(self._store.vector_ids())
        is_worth_it = index is not None and len(index.ids) >= INDEX_FROM // 2
        self._store.attach("index", index.to_bytes() if index and is_worth_it else None)

    def update_index(self) -> None:
        store = self._store
        with store.database.transaction():
            state = store.state()
            if state.people < INDEX_FROM:
                return
            if not _has_faiss():
                _log.warning("Install the `scale` extra to search a gallery this large quickly.")
                return
            if state.erasures != self._erasures:
                self._use(self._stored_index(), state.erasures)
            index = self._index
            if index and store.vector_count(index.last_id) <= LONGEST_TAIL:
                return
            self._use(None, -1)
            if index is None:
                _log.warning("Building the search index for %d people, once.", state.people)
                sample = store.vectors_of_every(state.people // _CHUNK + 1)
        index = index or CompressedIndex.train(sample)
        for ids, vectors in self._chunks(index.last_id):
            index.add(ids, vectors)
        try:
            with store.database.transaction(write=True):
                # The index may hold somebody who was forgotten meanwhile.
                if store.state().erasures == state.erasures:
                    store.attach("index", index.to_bytes())
        except GalleryError as error:
            _log.warning("The search index was not saved: %s", error)
        self._use(index, state.erasures)

    def _use(self, index: CompressedIndex | None, erasures: int) -> None:
        self._index, self._erasures = index, erasures
        self._revision = -1
        self._ids: NDArray[np.int64] = np.zeros(0, np.int64)

    def _read_new_vectors(self) -> None:
        after = int(self._ids[-1]) if len(self._ids) else self._index.last_id if self._index else 0
        for ids, vectors in self._chunks(after):
            held, wanted = len(self._ids), len(self._ids) + len(ids)
            if not held or wanted > len(self._vectors):
                grown = np.empty((2 * wanted, vectors.shape[1]), np.float32)
                if held:
                    grown[:held] = self._vectors[:held]
                self._vectors = grown
            self._vectors[held:wanted] = vectors
            self._ids = np.concatenate([self._ids, ids])

    def _chunks(self, after: int) -> Iterator[tuple[NDArray[np.int64], Matrix]]:
        while True:
            with self._store.database.transaction():
                ids, _, vectors = self._store.vectors_after(after, _CHUNK)
            if not len(ids):
                return
            after = int(ids[-1])
            yield ids, vectors

    def _stored_index(self) -> CompressedIndex | None:
        data = self._store.attachment("index")
        return CompressedIndex.from_bytes(data) if data and _has_faiss() else None


def _has_faiss() -> bool:
    return importlib.util.find_spec("faiss") is not None
