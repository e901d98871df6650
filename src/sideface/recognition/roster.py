"""The enrolled people as the matcher sees them: one vector each."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix

COHORT_SIZE = 256


@dataclass(frozen=True)
class Hits:
    """People with their exact inner products, best first, and the mean turn of their photos."""

    people: Sequence[str]
    products: Matrix
    turns: Sequence[float]


class Roster(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def cohort(self) -> Matrix:
        """The vectors of the COHORT_SIZE people with the lowest lots: a sample of the gallery."""

    def nearest(self, vector: Matrix, count: int) -> Hits: ...


def lot_of(person: str) -> int:
    """A random-looking number that depends on neither the store nor the order of enrolment."""
    return int.from_bytes(hashlib.blake2b(person.encode(), digest_size=7).digest())


def best(products: Matrix, count: int) -> NDArray[np.intp]:
    """The places of the `count` largest values, largest first."""
    if count >= len(products):
        return np.argsort(-products, kind="stable")
    places = np.sort(np.argpartition(-products, count)[:count])
    return places[np.argsort(-products[places], kind="stable")]


@dataclass(frozen=True)
class ArrayRoster:
    """A roster held in memory."""

    people: Sequence[str]
    vectors: Matrix
    turns: Sequence[float]

    @property
    def size(self) -> int:
        return len(self.people)

    @functools.cached_property
    def cohort(self) -> Matrix:
        if self.size <= COHORT_SIZE:
            return self.vectors
        return self.vectors[np.argsort([lot_of(name) for name in self.people])[:COHORT_SIZE]]

    def nearest(self, vector: Matrix, count: int) -> Hits:
        if not self.people:
            return Hits([], np.zeros(0), [])
        # Unlike BLAS, einsum gives a row the same sum wherever in the matrix it stands.
        products = np.einsum("ij,j->i", self.vectors, vector)
        places = best(products, count).tolist()
        return Hits(
            [self.people[i] for i in places], products[places], [self.turns[i] for i in places]
        )

    def only(self, places: Sequence[int]) -> ArrayRoster:
        people, turns = [self.people[i] for i in places], [self.turns[i] for i in places]
        return ArrayRoster(people, self.vectors[list(places)], turns)
