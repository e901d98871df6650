"""Undo the two faults of old prints that cost a network most: toning with fading, and grain."""

from __future__ import annotations

import cv2
import numpy as np

from sideface.core.pictures import Pixels

_LEAST_COLOUR = 2.0  # levels of colour that brightness does not explain
_MOST_GRAIN = 14  # the median size of the Laplacian
_WHITE = 235


def restored(crop: Pixels) -> Pixels:
    """A clean colour crop comes back as it is. The black border stays black."""
    sample = crop[2::5, 2::5].reshape(-1, 3)
    inside = sample.any(axis=1)
    if inside.sum() < 20:
        return crop
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    roughness = np.abs(cv2.Laplacian(grey, cv2.CV_16S)[2::5, 2::5].ravel()[inside])
    colours = sample[inside].astype(np.float32)
    colours -= colours.mean(axis=0)
    if np.linalg.eigvalsh(colours.T @ colours)[1] < _LEAST_COLOUR**2 * len(colours):
        low, high = np.percentile(grey[2::5, 2::5].ravel()[inside], [1, 99])
        gain = min(_WHITE / max(high - low, 1), 3)
        levels = np.clip((np.arange(256) - low) * gain, 0, 255).astype(np.uint8)
        crop = np.asarray(cv2.cvtColor(levels[grey], cv2.COLOR_GRAY2RGB), np.uint8)
    if 2 * np.count_nonzero(roughness > _MOST_GRAIN) > len(roughness):
        crop = np.asarray(cv2.bilateralFilter(crop, 5, 40, 1.5), np.uint8)
    return crop
