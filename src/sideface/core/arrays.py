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
