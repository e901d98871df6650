"""Turn a vector by a matrix's nearest rotation, without working that rotation out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from sideface.core.arrays import Matrix

# 1 / √a = (2 / π) ∫ dt / (a + t²). On a logarithmic scale the trapezoid rule gives that to five
# digits for every a from 1e-12 to 1.
_STEP = 0.6
_NODES = np.exp(np.arange(-26.0, 15.0, _STEP))


def turned(matrices: Sequence[Matrix], vectors: Sequence[Matrix]) -> Matrix:
    """M (MᵀM)^-½ v for each square M, whose singular values are at most 1, and its v.

    With v as a border, MᵀM becomes a tridiagonal T in a basis that starts along v. Then only the
    first column of T^-½ is needed, and each node of the integral is a continued fraction.
    """
    size = len(vectors[0])
    reduced = []
    for matrix, vector in zip(matrices, vectors, strict=True):
        bordered = np.zeros((size + 1, size + 1), order="F")
        bordered[1:, 0], bordered[1:, 1:] = vector, (matrix.T @ matrix).T
        reduced.append(lapack.dsytrd(bordered, lower=1, overwrite_a=1))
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

    results = []
    for matrix, (reflections, _, _, scales, _), column in zip(
        matrices, reduced, columns.T, strict=True
    ):
        back = lapack.dormqr("L", "N", reflections[1:, :-1], scales, column[:, None], 1)[0]
        results.append(matrix @ back[:, 0])
    return np.array(results)
