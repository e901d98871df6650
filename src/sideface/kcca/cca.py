"""Canonical correlation analysis (equations 3 to 8) between two sets of principal components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix


def canonical_axes(
    x_variances: Matrix, y_variances: Matrix, cross: Matrix, ridge: float = 0.0
) -> tuple[Matrix, Matrix, Matrix]:
    """Solve equation 8 for diagonal Cxx and Cyy, as principal components have.

    Whitening both views turns it into one singular value decomposition. `ridge` adds that share of
    the mean variance to each variance. Returns wx, wy and the canonical correlations.
    """
    x_scale, y_scale = ((v + ridge * v.mean()) ** -0.5 for v in (x_variances, y_variances))
    left, correlations, right = np.linalg.svd(
        x_scale[:, None] * cross * y_scale, full_matrices=False
    )
    return x_scale[:, None] * left, y_scale[:, None] * right.T, correlations


def correlation_weights(correlations: Matrix, power: float) -> Matrix:
    """A weight for each canonical axis that grows with its signal-to-noise ratio.

    The 0.05 stands for the noise that a correlation on the training pairs does not show.
    """
    return (correlations**2 / (1.05 - correlations**2)) ** (power / 2)


def group_means(rows: Matrix, groups: NDArray[Any], wanted: NDArray[Any]) -> Matrix:
    """The mean row of each group in `wanted`, which must be sorted and all present."""
    member = np.isin(groups, wanted)
    places = np.searchsorted(wanted, groups[member])
    sums = np.zeros((len(wanted), rows.shape[1]), rows.dtype)
    np.add.at(sums, places, rows[member])
    return sums / np.bincount(places)[:, None].astype(rows.dtype)
