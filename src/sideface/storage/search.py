"""Search a SQLite gallery: exactly while that is fast, and through a compressed index past that.

The index is stored inside the gallery, so it changes in the same transaction as the people do.
It covers the vectors up to some id; newer ones are searched exactly until there are many of them.
"""

from __future__ import annotations

import importlib.util
import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError
from sideface.recognition.roster import best
from sideface.storage.database import Database
from sideface.storage.index import CompressedIndex

INDEX_FROM = 40_000
"""The number of people past which an index is kept, if FAISS is installed."""
LONGEST_TAIL = 4_000

_CHUNK = 20_000
_SPARE = 8  # more candidates than asked for, against ties and rounding
_log = logging.getLogger("sideface")


class LocalSearch:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._revision = self._erasures = -1
        self._index: CompressedIndex | None = None
        self._ids: NDArray[np.int64] = np.zeros(0, np.int64)
        self._vectors: Matrix = np.zeros((0, 0), np.float32)

    def shortlist(self, vector: Matrix, count: int, revision: int, erasures: int) -> list[int]:
        if erasures != self._erasures:
            self._index, self._ids = self._stored_index(), self._ids[:0]
        if revision != self._revision:
            self._read_new_vectors()
        self._revision, self._erasures = revision, erasures
        ids = self._index.search(vector, count) if self._index else []
        if len(self._ids):
            products = self._vectors[: len(self._ids)] @ vector
            ids += self._ids[best(products, count + _SPARE)].tolist()
        return ids

    def drop_erased(self) -> None:
        index = self._stored_index()
        self._database.run("DELETE FROM attachments WHERE name = 'index'")
        if index is not None:
            # In this order SQLite reads the ids from an index, and not from the wide rows.
            live = self._database.run("SELECT id FROM vectors ORDER BY person_id")
            index.keep(np.array(live, np.int64).ravel())
            if len(index.ids) >= INDEX_FROM // 2:
                self._store(index)

    def update_index(self) -> None:
        database = self._database
        with database.transaction():
            people, erasures = database.run("SELECT people, erasures FROM sideface")[0]
            if people < INDEX_FROM:
                return
            if not _has_faiss():
                _log.warning("Install the `scale` extra to search a gallery this large quickly.")
                return
            index = self._index if erasures == self._erasures else self._stored_index()
            newer = "SELECT count(*) FROM vectors WHERE id > ?"
            if index and database.run(newer, (index.last_id,))[0][0] <= LONGEST_TAIL:
                if erasures != self._erasures:
                    self._index, self._ids, self._erasures = index, self._ids[:0], erasures
                    self._revision = -1
                return
            self._erasures = self._revision = -1
            if index is None:
                _log.warning("Building the search index for %d people; this is done once.", people)
                step = people // _CHUNK + 1
                some = "SELECT id FROM people WHERE id % ? = 0"
                sample = f"SELECT vector FROM vectors WHERE person_id IN ({some})"
                vectors = database.unpack([row[0] for row in database.run(sample, (step,))])
        index = index or CompressedIndex.train(vectors)
        for ids, vectors in self._chunks(index.last_id):
            index.add(ids, vectors)
        try:
            with database.transaction(write=True):
                # The index may hold somebody who was forgotten meanwhile.
                if database.run("SELECT erasures FROM sideface") == [(erasures,)]:
                    self._store(index)
        except GalleryError as error:
            _log.warning("The search index was not saved: %s", error)
        self._index, self._ids, self._erasures = index, self._ids[:0], erasures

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
        query = "SELECT id, vector FROM vectors WHERE id > ? ORDER BY id LIMIT ?"
        while True:
            with self._database.transaction():
                rows = self._database.run(query, (after, _CHUNK))
            if not rows:
                return
            after = rows[-1][0]
            yield (
                np.array([row[0] for row in rows]),
                self._database.unpack([row[1] for row in rows]),
            )

    def _stored_index(self) -> CompressedIndex | None:
        rows = self._database.run("SELECT data FROM attachments WHERE name = 'index'")
        return CompressedIndex.from_bytes(rows[0][0]) if rows and _has_faiss() else None

    def _store(self, index: CompressedIndex) -> None:
        self._database.run("REPLACE INTO attachments VALUES ('index', ?)", (index.to_bytes(),))


def _has_faiss() -> bool:
    return importlib.util.find_spec("faiss") is not None
