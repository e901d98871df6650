"""What people at large look like, so that a face gains nothing by resembling many of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix, unit


@dataclass(frozen=True, eq=False)
class Population:
    """It describes the first columns of a template, as many as `mean` has.

    centres: the means of clusters of many people, with the share of people in each.
    sharpness: how much a face's level follows the nearest centres, rather than all of them.
    floor, ceiling: the least and greatest level. Being unlike everybody that is known here earns a
        face nothing, and the plainest face must still match its own photos.
    discount: a pair's score loses this many times the mean of its two levels.
    moments: the second moments of profiles. An enrolled template t is divided by (tᵀ · moments · t)
        to the `power`, so that nobody comes first for every profile.
    """

    mean: Matrix
    centres: Matrix
    shares: Matrix
    sharpness: float
    floor: float
    ceiling: float
    discount: float
    moments: Matrix
    power: float

    def centred(self, rows: Matrix) -> Matrix:
        """Templates less the mean, at unit length. A half that is out of sight stays zeros."""
        if not self.mean.any():
            return rows
        mean = np.pad(self.mean, (0, rows.shape[-1] - len(self.mean)))
        return unit(rows - mean * rows.any(axis=-1, keepdims=True))

    def levels(self, rows: Matrix) -> Matrix:
        """How well each centred template scores against people at large: a soft maximum."""
        scores = self.sharpness * (self._known(rows) @ self.centres.T)
        top = scores.max(axis=-1)
        return (top + np.log(np.exp(scores - top[..., None]) @ self.shares)) / self.sharpness

    def penalties(self, rows: Matrix) -> Matrix:
        """What each centred template costs any pair that it is in."""
        return (
            self.discount / 2 * (np.clip(self.levels(rows), self.floor, self.ceiling) - self.floor)
        )

    def scales(self, rows: Matrix) -> Matrix:
        known = self._known(rows)
        return np.maximum(((known @ self.moments) * known).sum(axis=-1), 1e-12) ** -self.power

    def _known(self, rows: Matrix) -> Matrix:
        return unit(rows[..., : len(self.mean)])
