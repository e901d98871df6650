"""Bring descriptors of every pose into one space, in which they compare by inner product."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, unit
from sideface.kcca.kernels import Projection

_POSE_SNAP = 0.05  # A share of a pose too small to be worth computing.


@dataclass(frozen=True, eq=False)
class Part:
    """Some columns of a descriptor, with a map for each pose.

    A frontal probe gives the part only `frontal_share` of its weight, as it has less need of a
    bridge than a profile. `fitted` marks a part that `fit` added to an engine's own.
    """

    columns: NDArray[np.intp]
    frontal: Projection
    profile: Projection
    weight: float = 1.0
    frontal_share: float = 1.0
    fitted: bool = False

    @property
    def size(self) -> int:
        return len(self.frontal.offset)

    def __call__(self, rows: Matrix, turns: Matrix) -> Matrix:
        rows = rows.take(self.columns, axis=1)
        if turns.max(initial=0) <= _POSE_SNAP or turns.min() >= 1 - _POSE_SNAP:  # as one face is
            project = self.profile if len(turns) and turns[0] > 0.5 else self.frontal
            return self.weight * unit(project(rows))
        mapped = np.zeros((len(rows), self.size), np.float32)
        for project, shares in ((self.frontal, 1 - turns), (self.profile, turns)):
            if (some := shares > _POSE_SNAP).any():
                mapped[some] += shares[some, None] * project(rows[some])
        return self.weight * unit(mapped)


@dataclass(frozen=True, eq=False)
class Bridge:
    """Parts side by side, at unit length: ranking by inner product is then Euclidean ranking.

    Without that length, the people whom a bridge was fitted on would lie farther out than others.
    """

    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @functools.cached_property
    def frontal_shares(self) -> Matrix:
        """Each column's."""
        return np.concatenate([np.full(p.size, p.frontal_share, np.float32) for p in self.parts])

    def __call__(self, rows: Matrix, turns: Matrix) -> Matrix:
        return unit(np.hstack([part(rows, turns) for part in self.parts]))

    def beside(self, parts: tuple[Part, ...]) -> Bridge:
        """With these in place of any parts that were fitted before. Their weights are shares of
        the length of the rest."""
        own = [part for part in self.parts if not part.fitted]
        length = sum(part.weight**2 for part in own) ** 0.5
        more = (Part(p.columns, p.frontal, p.profile, p.weight * length, 1.0, True) for p in parts)
        return Bridge((*own, *more))


def plain_bridge(size: int) -> Bridge:
    """No bridge at all: the cosine of two embeddings."""
    same = Projection(np.eye(size, dtype=np.float32), np.zeros(size, np.float32))
    return Bridge((Part(np.arange(size), same, same),))
