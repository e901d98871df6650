"""The one comparison: is this the same person? Every job that asks that asks here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix, unit
from sideface.core.described import DescribedFace
from sideface.recognition.bridge import Bridge
from sideface.recognition.calibration import Calibration
from sideface.recognition.population import Population

Faces = Sequence[DescribedFace]

# The mean of many photos is a cleaner face, and so fits look-alikes a little better as well.
_POOL_DAMPING = 0.06
# An index keeps the axes along which vectors differ most, and must not lose the penalty's.
_PENALTY_GAIN = 16


@dataclass(frozen=True, eq=False)
class Scorer:
    """A score is the inner product of a probe's vector and an enrolled one, standardised. Each
    face's penalty rides in two more coordinates, so that any index can search by it."""

    bridge: Bridge
    population: Population | None
    calibration: Calibration

    def scores(self, probes: Faces, enrolled: Faces) -> Matrix:
        """Shape (probes, enrolled), in standard deviations of strangers' scores."""
        products = self.probe_vectors(probes) @ self.enrolled_vectors(enrolled).T
        return self.calibration.standardise(products, turns(probes)[:, None])

    def thresholds(self, probes: Faces, enrolled: Faces, rate: float) -> Matrix:
        """The scores that a share `rate` of pairs of different people pass, at these poses."""
        return self.calibration.threshold(rate, 1, turns(probes)[:, None], turns(enrolled))

    def margins(self, probes: Faces, enrolled: Faces, rate: float) -> Matrix:
        """How far each pair passes its threshold; negative where it does not."""
        return self.scores(probes, enrolled) - self.thresholds(probes, enrolled, rate)

    def probe_vectors(self, faces: Faces) -> Matrix:
        """A half that is out of sight is zeros, so only the other is compared."""
        rows, penalties = self._centred(faces)
        lighter = (1 - turns(faces))[:, None, None] * (1 - self.bridge.frontal_shares)
        rows = unit(rows * (1 - lighter)) / rows.any(axis=2).sum(axis=1)[:, None, None]
        return _joined(rows, -penalties, np.full(len(faces), 1 / _PENALTY_GAIN))

    def enrolled_vectors(self, faces: Faces) -> Matrix:
        """A profile's one half stands for both."""
        rows, penalties = self._centred(faces)
        rows = np.where(rows.any(axis=2, keepdims=True), rows, rows[:, ::-1])
        if self.population:
            rows = rows * self.population.scales(rows)[..., None]
        damping = np.array([1 - _POOL_DAMPING * (1 - 1 / each.count) for each in faces])
        return _joined(
            rows * damping[:, None, None], np.ones(len(faces)), -_PENALTY_GAIN * penalties
        )

    def _centred(self, faces: Faces) -> tuple[Matrix, Matrix]:
        rows = unit(np.array([each.template for each in faces]))
        if self.population is None:
            return rows, np.zeros(len(faces))
        rows = self.population.centred(rows)
        return rows, self.population.penalties(rows.sum(axis=1))


def turns(faces: Faces) -> Matrix:
    return np.array([each.face.turn for each in faces], np.float32)


def _joined(rows: Matrix, *more: Matrix) -> Matrix:
    return np.column_stack([rows.reshape(len(rows), -1), *more]).astype(np.float32)
