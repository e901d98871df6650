"""The paper's kernels (equations 22 and 23), and the fitted map that they lead to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix

KERNELS = ("linear", "poly", "rbf")


@dataclass(frozen=True)
class Kernel:
    """xᵀy, (xᵀy)^degree or exp(−‖x − y‖² / 2σ²)."""

    name: str = "linear"
    sigma: float = 1.0
    degree: int = 2

    def __call__(self, rows: Matrix, columns: Matrix) -> Matrix:
        if self.name == "rbf":
            return np.exp(squared_distances(rows, columns) / (-2 * self.sigma**2))
        products = rows @ columns.T
        return products if self.name == "linear" else products**self.degree


def squared_distances(rows: Matrix, columns: Matrix) -> Matrix:
    lengths = [np.einsum("ij,ij->i", side, side) for side in (rows, columns)]
    return np.maximum(lengths[0][:, None] + lengths[1] - 2 * (rows @ columns.T), 0)


@dataclass(frozen=True)
class Projection:
    """x ↦ kernel(x, anchors) · weights + offset; with no anchors, x · weights + offset.

    The training set's centring is folded into `offset`, so a row maps alone as it does in a batch.
    """

    weights: Matrix
    offset: Matrix
    anchors: Matrix | None = None
    kernel: Kernel = Kernel()

    def __call__(self, rows: Matrix) -> Matrix:
        features = rows if self.anchors is None else self.kernel(rows, self.anchors)
        return features @ self.weights + self.offset

    def then(self, matrix: Matrix) -> Projection:
        """This map, followed by a product with `matrix`."""
        return Projection(self.weights @ matrix, self.offset @ matrix, self.anchors, self.kernel)
