"""Kernel PCA (equations 9 to 21), exact or on a fixed number of anchors."""

from __future__ import annotations

import numpy as np

from sideface.core.arrays import Matrix
from sideface.kcca.kernels import Kernel, Projection

_RANK_TOLERANCE = 1e-10


def leading_axes(
    symmetric: Matrix, count: int | None = None, noise: float = 0.0
) -> tuple[Matrix, Matrix]:
    """Up to `count` of the largest eigenvalues, all above `noise`, and their eigenvectors."""
    values, vectors = np.linalg.eigh(symmetric)
    kept = np.flatnonzero(values > max(values[-1] * _RANK_TOLERANCE, noise))[::-1][:count]
    return values[kept], vectors[:, kept]


def centred_gram(gram: Matrix) -> Matrix:
    """The Gram matrix of the same points about their mean, as equation 9 assumes."""
    means = gram.mean(axis=0)
    return gram - means - means[:, None] + means.mean()


def kernel_pca(rows: Matrix, kernel: Kernel, count: int | None) -> Projection:
    """The exact map to the leading components. Unless the kernel is linear, it keeps `rows`."""
    if kernel.name == "linear" and rows.shape[1] <= len(rows):
        return _pca(rows, count)
    gram = kernel(rows, rows)
    # Far from the origin, centring leaves rounding errors, which look alike in any two views.
    noise = 4 * len(rows) * float(np.finfo(gram.dtype).eps * np.abs(gram).max())
    values, vectors = leading_axes(centred_gram(gram), count, noise)
    # Equation 21. The coefficients sum to zero, which leaves only the training means to subtract.
    coefficients = (vectors - vectors.mean(axis=0)) / np.sqrt(values)
    offset = -gram.mean(axis=0) @ coefficients
    if kernel.name == "linear":
        return Projection(rows.T @ coefficients, offset)
    return Projection(coefficients, offset, rows, kernel)


def nystroem_pca(
    rows: Matrix, kernel: Kernel, count: int | None, anchor_count: int, rng: np.random.Generator
) -> Projection:
    """Kernel PCA within the span of `anchor_count` made-up points (Nyström's method).

    The anchors are drawn from a Gaussian with the rows' mean and leading principal components, at
    most half as many as there are rows. So the map neither holds a row nor can give one back.
    """
    linear = kernel_pca(rows, Kernel(), min(anchor_count, len(rows) // 2))
    if kernel.name == "linear":
        return linear.then(np.eye(len(linear.offset))[:, :count])
    spread = linear(rows).std(axis=0)
    draws = rng.standard_normal((anchor_count, len(spread))) * spread
    anchors = rows.mean(axis=0) + draws @ linear.weights.T
    values, vectors = leading_axes(kernel(anchors, anchors))
    steady = values > values[0] * 1e-7  # The map must survive float32.
    basis = vectors[:, steady] / np.sqrt(values[steady])
    inner = _pca(kernel(rows, anchors) @ basis, count)
    return Projection(basis @ inner.weights, inner.offset, anchors, kernel)


def _pca(rows: Matrix, count: int | None) -> Projection:
    mean = rows.mean(axis=0)
    centred = rows - mean
    _, axes = leading_axes(centred.T @ centred, count)
    return Projection(axes, -mean @ axes)
