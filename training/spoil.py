"""Spoil pictures as old prints, small faces and poor cameras do."""

from __future__ import annotations

import cv2
import numpy as np

from sideface.core.pictures import Pixels

_LUMA = np.array([0.299, 0.587, 0.114])


def grey(pixels: Pixels) -> Pixels:
    return cv2.transform(pixels, np.tile(_LUMA, (3, 1)))


def sepia(pixels: Pixels) -> Pixels:
    """A toned and faded print."""
    return cv2.transform(pixels, np.c_[np.outer([0.85, 0.74, 0.58], _LUMA), [38, 24, 12]])


def grainy(pixels: Pixels, sigma: float, rng: np.random.Generator) -> Pixels:
    grain = sigma * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.clip(pixels + grain, 0, 255).astype(np.uint8)


def shrunk(pixels: Pixels, factor: float) -> Pixels:
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def at_random(pixels: Pixels, rng: np.random.Generator, chance: float = 0.2) -> Pixels:
    """The picture with changed light, and by `chance` each without colour, detail or smoothness."""
    colour, detail, grain = rng.random(3)
    gain = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3))
    pixels = cv2.transform(pixels, np.c_[np.diag(gain), np.full(3, rng.normal(0, 14))])
    if colour < chance:
        pixels = grey(pixels) if colour < 0.6 * chance else sepia(pixels)
    if detail < chance:
        pixels = cv2.resize(shrunk(pixels, rng.uniform(0.3, 0.8)), pixels.shape[1::-1])
    return grainy(pixels, rng.uniform(3, 16), rng) if grain < chance else pixels


def old_print(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Grey or faded, soft and a little grainy. A black border stays black."""
    faded = rng.uniform(0.3, 0.8)
    toned = cv2.addWeighted(sepia(pixels), faded, pixels, 1 - faded, 0)
    soft = cv2.GaussianBlur(
        grey(pixels) if rng.random() < 0.7 else toned, (0, 0), rng.uniform(0.4, 2)
    )
    return grainy(soft, rng.uniform(0, 5), rng) * pixels.any(axis=2, keepdims=True)
