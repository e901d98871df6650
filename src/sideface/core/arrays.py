"""Arrays of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating[Any]]


def unit(rows: Matrix) -> Matrix:
    """Each row (last axis) at length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...j,...j->...", rows, rows))[..., None]
    return rows / np.maximum(lengths, 1e-12)


def best(values: Matrix, count: int) -> NDArray[np.intp]:
    """The places of the `count` largest values, largest first."""
    if count >= len(values):
        return np.argsort(-values, kind="stable")
    places = np.sort(np.argpartition(-values, count)[:count])
    return places[np.argsort(-values[places], kind="stable")]
