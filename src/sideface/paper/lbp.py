"""Local binary patterns (equations 1 and 2)."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray


def lbp(image: ArrayLike, neighbours: int = 6, radius: float = 1.0) -> NDArray[np.intp]:
    """The code of each pixel: bit i is 1 where the centre is strictly darker than neighbour i.

    Neighbour 0 lies to the right and the rest follow anticlockwise on a circle, interpolated
    bilinearly. Past its edge the image repeats its outermost pixels.
    """
    grey = np.asarray(image, np.float32)
    margin = math.floor(radius) + 1
    padded = np.pad(grey, margin, mode="edge")
    height, width = grey.shape
    codes = np.zeros(grey.shape, np.intp)
    for i in range(neighbours):
        angle = 2 * math.pi * i / neighbours
        y, down = divmod(round(-radius * math.sin(angle), 6) + margin, 1)
        x, right = divmod(round(radius * math.cos(angle), 6) + margin, 1)
        # Interpolating differences, not values, keeps a flat patch exactly flat.
        lighter = np.zeros_like(grey)
        for row, vertical in ((int(y), 1 - down), (int(y) + 1, down)):
            for column, horizontal in ((int(x), 1 - right), (int(x) + 1, right)):
                if weight := vertical * horizontal:
                    lighter += weight * (padded[row : row + height, column : column + width] - grey)
        codes += (lighter > 0) << i
    return codes


def histogram(codes: NDArray[np.intp], neighbours: int, bins: int) -> NDArray[np.float32]:
    """The share of codes in each of `bins` equal ranges. The shares sum to 1."""
    counts = np.bincount(codes.ravel() * bins >> neighbours, minlength=bins)
    return (counts / codes.size).astype(np.float32)
