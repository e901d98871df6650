"""Bring descriptions of every view into one space, in which they compare by inner product."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, unit
from sideface.kcca.kernels import Projection

_POSE_SNAP = 0.05  # A share of a view too small to be worth computing.


@dataclass(frozen=True)
class Part:
    """Some columns of a description, with a map for each view.

    A frontal probe gives the part `frontal_weight`, as it has less need of a bridge than a profile.
    """

    columns: NDArray[np.intp]
    frontal: Projection
    profile: Projection
    weight: float = 1.0
    frontal_weight: float = 1.0

    def __call__(self, rows: Matrix, turn: float, probe: bool) -> Matrix:
        rows = rows.take(self.columns, axis=1)
        shares = ((self.frontal, 1 - turn), (self.profile, turn))
        mapped = sum(share * project(rows) for project, share in shares if share > _POSE_SNAP)
        lighter = (1 - turn) * (self.weight - self.frontal_weight) if probe else 0
        return unit(np.asarray(mapped)) * (self.weight - lighter)


@dataclass(frozen=True)
class Crowd:
    """What people at large look like, so that a face gains nothing by resembling everybody.

    scene: directions (columns) that tell only whether a photo is from a studio. They are removed.
    studio: gives 0 for everyday photos and 1 for a studio's. Strangers in a studio still resemble
        each other more than others do, so two studio photos pay `studio_penalty`.
    spread: the second moments of probes. Each enrolled vector is scaled to score alike on them.
    """

    scene: Matrix
    studio: Projection
    studio_penalty: float
    spread: Matrix

    def __call__(self, rows: Matrix, probe: bool) -> Matrix:
        studio = np.clip(self.studio(rows), 0, 1) * self.studio_penalty**0.5
        rows = unit(rows - rows @ self.scene @ self.scene.T)
        if probe:
            return np.hstack([rows, -studio])
        scale = np.sqrt(np.einsum("ij,ij->i", rows @ self.spread, rows))[:, None]
        return np.hstack([rows / np.maximum(scale, 1e-6), studio])


@dataclass(frozen=True)
class Bridge:
    """Parts side by side, at unit length: ranking by inner product is then Euclidean ranking.

    Without that length, the people whom a bridge was fitted on would lie farther out than others.
    """

    parts: tuple[Part, ...]
    crowd: Crowd | None = None
    weight: float = 1.0

    @property
    def size(self) -> int:
        return sum(len(part.frontal.offset) for part in self.parts)

    def project(self, rows: Matrix, turn: float, probe: bool) -> Matrix:
        return unit(np.hstack([part(rows, turn, probe) for part in self.parts]))

    def finish(self, rows: Matrix, probe: bool) -> Matrix:
        """From projected rows, or the mean of several photos' rows, to the vectors compared."""
        rows = unit(rows)
        return self.weight * (rows if self.crowd is None else self.crowd(rows, probe))


def plain_bridge(size: int) -> Bridge:
    """No bridge at all: the cosine of two embeddings."""
    same = Projection(np.eye(size, dtype=np.float32), np.zeros(size, np.float32))
    return Bridge((Part(np.arange(size), same, same),))
