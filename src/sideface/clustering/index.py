"""The groups' vectors in memory, for exact search."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix

ANY = range(2**31)
"""Any number of good faces."""

_BLOCK = 8192  # rows
_QUERIES = 256  # in one matrix product
_STRONG = 0.41  # of the columns; the default engine's embedding and penalties are as many
_MOST_PASSING = 0.004  # of the pairs, past which one whole product is faster than one for each


class Hits(NamedTuple):
    """Each query's place, a group's key, their inner product, and that group's turn."""

    queries: NDArray[np.intp]
    keys: NDArray[np.int64]
    products: Matrix
    turns: Matrix


class GroupIndex:
    """It may still hold a group that has been deleted, and so only shortlists.

    Vectors lie in blocks of rows. A free row has an `evidence` of −1, which no search asks for.
    `last_vector` is for its owner, who notes there how far the stored vectors have been read.
    """

    def __init__(self) -> None:
        self.last_vector = 0
        self._blocks: list[Matrix] = []
        self._about = np.zeros(0, [("key", "i8"), ("turn", "f4"), ("evidence", "i4")])
        self._rows: dict[int, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    def vectors(self, keys: Sequence[int]) -> Matrix:
        return self._at([self._rows[key] for key in keys])

    def put(
        self, keys: Sequence[int], vectors: Matrix, turns: Sequence[float], evidence: Sequence[int]
    ) -> None:
        for key in keys:
            if key not in self._rows:
                self._rows[key] = self._free.pop() if self._free else len(self._rows)
        rows = np.array([self._rows[key] for key in keys], np.intp)
        while len(self._rows) > len(self._about):
            self._blocks.append(np.zeros((_BLOCK, vectors.shape[1]), np.float32))
            self._about = np.append(self._about, np.full(_BLOCK, -1, self._about.dtype))
        self._about[rows] = list(zip(keys, turns, evidence, strict=True))
        for block in np.unique(rows // _BLOCK).tolist():
            inside = rows // _BLOCK == block
            self._blocks[block][rows[inside] % _BLOCK] = vectors[inside]

    def drop(self, key: int) -> None:
        if (row := self._rows.pop(key, None)) is not None:
            self._about["evidence"][row] = -1
            self._free.append(row)

    def count(self, evidence: range) -> int:
        return int(self._having(evidence).sum())

    def sample(self, most: int) -> tuple[Matrix, Matrix]:
        """Return the vectors and turns of some groups, evenly spread."""
        rows = np.flatnonzero(self._having(ANY[1:]))
        rows = rows[:: len(rows) // most + 1]
        return self._at(rows.tolist()), self._about["turn"][rows]

    def search(self, queries: Matrix, floor: float, most: int, evidence: range = ANY) -> Hits:
        """Return the products over `floor` with groups of so many good faces. Of those in each
        block, a query gets at most its `most` largest."""
        found = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.float32))]
        is_wanted = self._having(evidence)
        for rows, vectors in self._chosen(evidence):
            for asked, places, products in _products_over(floor, queries, vectors):
                # A free row still holds a merged group's vector, which must not crowd out others.
                wanted = np.flatnonzero(is_wanted[rows[places]])
                order = wanted[np.lexsort((-products[wanted], asked[wanted]))]
                ranks = np.arange(len(order)) - np.searchsorted(asked[order], asked[order])
                best = np.sort(order[ranks < most])
                found.append((asked[best], rows[places[best]], products[best]))
        asked, rows, products = map(np.concatenate, zip(*found, strict=True))
        about = self._about[rows]
        return Hits(asked, about["key"], products, about["turn"])

    def _at(self, rows: Sequence[int]) -> Matrix:
        return np.array([self._blocks[row // _BLOCK][row % _BLOCK] for row in rows])

    def _having(self, evidence: range) -> NDArray[np.bool_]:
        return (evidence.start <= self._about["evidence"]) & (
            self._about["evidence"] < evidence.stop
        )

    def _chosen(self, evidence: range) -> Iterator[tuple[NDArray[np.intp], Matrix]]:
        masks = self._having(evidence).reshape(-1, _BLOCK)
        for number, (vectors, mask) in enumerate(zip(self._blocks, masks, strict=True)):
            rows = np.flatnonzero(mask)
            if len(rows) and evidence == ANY:  # Copying them would cost more than the few gaps do.
                rows = np.arange(rows[-1] + 1)
                yield number * _BLOCK + rows, vectors[: len(rows)]
            elif len(rows):
                yield number * _BLOCK + rows, vectors[rows]


def _products_over(
    floor: float, queries: Matrix, vectors: Matrix
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Matrix]]:
    """Yield the rows of each query and vector whose product is over `floor`, and that product.

    The product of two vectors' weak columns is at most that of their lengths. With those lengths in
    their place, most pairs are ruled out exactly, in half the time.
    """
    bounds = None
    if len(queries) >= _QUERIES:
        order = np.argsort(-sum(np.square(each[:64]).mean(axis=0) for each in (queries, vectors)))
        strong = np.sort(order[: round(_STRONG * len(order))])
        bounds = [_bounding(each, strong) for each in (queries, vectors)]
    for start in range(0, len(queries), _QUERIES):
        some = queries[start : start + _QUERIES]
        if bounds:
            passing = np.flatnonzero(bounds[0][start : start + _QUERIES] @ bounds[1].T > floor)
            if len(passing) <= _MOST_PASSING * len(some) * len(vectors):
                asked, places = np.divmod(passing, len(vectors))
                products = np.einsum("ij,ij->i", some[asked], vectors[places])
                over = products > floor
                yield start + asked[over], places[over], products[over]
                continue
            bounds = None
        every = (some @ vectors.T).ravel()
        passing = np.flatnonzero(every > floor)
        asked, places = np.divmod(passing, len(vectors))
        yield start + asked, places, every[passing]


def _bounding(rows: Matrix, strong: NDArray[np.intp]) -> Matrix:
    """Return the strong columns, and the length of the others with some room for rounding."""
    kept = rows.take(np.append(strong, 0), axis=1, mode="clip")
    whole, part = (np.einsum("ij,ij->i", each, each) for each in (rows, kept[:, :-1]))
    kept[:, -1] = np.sqrt(1.0001 * whole - part)
    return kept
