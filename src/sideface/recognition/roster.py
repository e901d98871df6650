"""The enrolled people as the matcher sees them: one vector each."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sideface.core.arrays import Matrix, best
from sideface.core.described import pooled
from sideface.core.names import COHORT_SIZE, cohort_key
from sideface.recognition.scorer import Faces, Scorer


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
        """The vectors of the COHORT_SIZE people with the lowest keys: a sample of the gallery."""

    def nearest(self, vector: Matrix, count: int) -> Hits: ...


@dataclass(frozen=True)
class ArrayRoster:
    """A roster held in memory."""

    people: Sequence[str]
    vectors: Matrix
    turns: Sequence[float]

    @classmethod
    def of(cls, scorer: Scorer, people: Mapping[str, Faces]) -> ArrayRoster:
        faces = [pooled(own) for own in people.values()]
        vectors = scorer.enrolled_vectors(faces) if faces else np.zeros((0, 0))
        return cls(list(people), vectors, [each.face.turn for each in faces])

    @property
    def size(self) -> int:
        return len(self.people)

    @functools.cached_property
    def cohort(self) -> Matrix:
        if self.size <= COHORT_SIZE:
            return self.vectors
        return self.vectors[np.argsort([cohort_key(name) for name in self.people])[:COHORT_SIZE]]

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


def roughly_enrolled(probes: Matrix) -> Matrix:
    """A scorer's probe vectors as enrolled ones, well enough for a shortlist. The two kinds differ
    mainly in how their last two coordinates carry the penalty."""
    return np.column_stack(
        [probes[:, :-2], np.ones(len(probes), np.float32), probes[:, -2] / probes[:, -1]]
    )
