"""From a face to the paper's 896 numbers: one LBP histogram for each of 14 regions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.geometry import NAMES, Points, Similarity, mirror
from sideface.core.pictures import Picture, Pixels
from sideface.paper import normalise, regions
from sideface.paper.lbp import histogram, lbp

_CORNER, _EXTENT = complex(-0.7, -0.8), complex(1.9, 2.2)  # face units from the eye
_ANCHORS = {"eye": "right_eye", "nose": "nose", "mouth": "mouth", "chin": "chin"}


@dataclass(frozen=True)
class Settings:
    """`unit` is the normalised face's height from eye to chin, in pixels. Each of `scales` is an
    LBP radius and the σ of a Gaussian applied first, and gives each region one histogram.

    With `root`, a bin holds the square root of its share. With `symmetric`, a frontal's two halves
    are averaged, which trades the face's asymmetry for less noise.
    """

    unit: float = 64.0
    alpha: float = 20.0
    neighbours: int = 6
    bins: int = 64
    scales: Sequence[Sequence[float]] = ((2.0, 0.4),)
    root: bool = False
    symmetric: bool = False
    frontal: Mapping[str, Sequence[float]] = field(default_factory=lambda: regions.FRONTAL)
    profile: Mapping[str, Sequence[float]] = field(default_factory=lambda: regions.PROFILE)

    @property
    def region_size(self) -> int:
        return self.bins * len(self.scales)


AS_PUBLISHED = Settings()
TUNED = Settings(scales=((1.5, 0.4), (3.0, 0.5), (7.0, 1.2)), root=True, symmetric=True)
"""What the shipped engine uses."""


@dataclass(frozen=True)
class Half:
    """One half of a normalised face, with each region's left, top, right and bottom in pixels."""

    pixels: Pixels
    regions: list[tuple[int, int, int, int]]


def normalised_half(
    picture: Picture,
    points: Points,
    settings: Settings,
    *,
    profile: bool,
    mirrored: bool,
    eye_to_chin: float = normalise.MEAN_EYE_TO_CHIN,
) -> Half:
    """A left profile, or the half of a frontal that a left profile shows: the picture's right.

    With `mirrored`, a right profile or the frontal's other half, reflected to look like those.
    """
    points = mirror(points) if mirrored else points
    to_frame = (
        normalise.profile(points, settings.alpha, eye_to_chin)
        if profile
        else normalise.frontal(points)
    )
    to_pixels = Similarity(settings.unit, -_CORNER * settings.unit)
    width, height = round(_EXTENT.real * settings.unit), round(_EXTENT.imag * settings.unit)
    source = (to_pixels @ to_frame).inverse
    if mirrored:  # Reflecting both the crop and the picture leaves a similarity.
        source = Similarity(source.turn.conjugate(), -complex(source(width - 1)).conjugate())
    pixels = picture.warp(source, width, height, cv2.BORDER_REPLICATE)

    anchors = {part: complex(to_frame(points[NAMES.index(n)])) for part, n in _ANCHORS.items()}
    boxes = []
    for corners in regions.rectangles(settings.profile if profile else settings.frontal, anchors):
        start, end = to_pixels(corners).tolist()
        left = min(max(round(start.real), 0), width - 1)
        top = min(max(round(start.imag), 0), height - 1)
        boxes.append((left, top, max(round(end.real), left + 1), max(round(end.imag), top + 1)))
    return Half(np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels, boxes)


def describe_half(half: Half, settings: Settings) -> NDArray[np.float32]:
    """The histograms of regions 1 to 14, one after another."""
    grey = cv2.cvtColor(half.pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)
    layers = [
        lbp(cv2.GaussianBlur(grey, (0, 0), sigma) if sigma else grey, settings.neighbours, radius)
        for radius, sigma in settings.scales
    ]
    shares = np.concatenate(
        [
            histogram(codes[top:bottom, left:right], settings.neighbours, settings.bins)
            for left, top, right, bottom in half.regions
            for codes in layers
        ]
    )
    return np.sqrt(shares) if settings.root else shares


def region_columns(numbers: Sequence[int], size: int) -> NDArray[np.intp]:
    """The places of these regions' histograms in the description."""
    return np.concatenate([np.arange((n - 1) * size, n * size) for n in numbers])
