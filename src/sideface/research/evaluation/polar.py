"""Turn a vector by a matrix's nearest rotation, without working that rotation out."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from sideface.core.arrays import Matrix

# 1 / √a = (2 / π) ∫ dt / (a + t²). On a logarithmic scale the trapezoid rule gives that to five
# digits for every a from 1e-12 to 1.
_STEP = 0.6
_NODES = np.exp(np.arange(-26.0, 15.0, _STEP))
_PANEL = 8  # columns that LAPACK reduces at a time; the fastest for 99 components


def turned(matrices: Matrix, vectors: Matrix) -> Matrix:
    """M (MᵀM)^-½ v for a stack of square M, whose singular values are at most 1, and their v.

    With v as a border, MᵀM becomes a tridiagonal T in a basis that starts along v. Then only the
    first column of T^-½ is needed, and each node of the integral is a continued fraction.
    """
    count, size = vectors.shape
    # SciPy's calls hold Python's lock. All else is done for the whole stack, so that other threads
    # have long stretches to run in.
    bordered = np.zeros((count, size + 1, size + 1))
    bordered[:, 0, 1:], bordered[:, 1:, 1:] = vectors, matrices.swapaxes(1, 2) @ matrices
    room = _PANEL * (size + 1)
    reduced = [lapack.dsytrd(each.T, lower=1, lwork=room, overwrite_a=1) for each in bordered]
    diagonals = np.array([each[1][1:] for each in reduced]).T[..., None]
    beside = np.array([each[2] for each in reduced]).T[..., None]

    # Row i ends as the ratio of entry i to the one before it; then as that entry, by node.
    entries, taken = np.empty((size, len(reduced), len(_NODES))), np.zeros(1)
    for i in reversed(range(size)):
        entries[i] = -beside[i] / np.maximum(diagonals[i] + _NODES**2 + taken, 1e-16)
        taken = beside[i] * entries[i]
    for i in range(1, size):
        entries[i] *= entries[i - 1]
    columns = entries @ (-2 / np.pi * _STEP * _NODES)

    back = [
        lapack.dormqr("L", "N", reflections[1:, :-1], scales, column[:, None], 1)[0]
        for (reflections, _, _, scales, _), column in zip(reduced, columns.T, strict=True)
    ]
    return (matrices @ np.array(back))[..., 0]
