"""Our landmark network: from a rough guess of where a head is, to its landmarks and yaw."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sideface.core.geometry import Points, Similarity, head_frame
from sideface.core.pictures import Picture, Pixels
from sideface.networks.runtime import Output

CROP = 64
CROP_TO_FACE = Similarity(1 / 27, -31.5 / 27 + (0.36 - 31.5 / 27) * 1j)
"""From the network's pixels to face units."""

_MOST_PASSES = 4
_SETTLED = 0.09  # face units
_HOPELESS = 0.02


@dataclass(frozen=True)
class Estimate:
    """One answer of the network.

    `promise` is its belief that a face is somewhere in the crop, and `confidence` that one sits
    right in the frame. `covered` is the share of the face behind something else.
    """

    points: Points
    yaw: float
    promise: float
    confidence: float
    covered: float
    frame: Similarity


class Landmarker:
    def __init__(self, network: Callable[[Pixels], list[Output]]) -> None:
        self.network = network

    def look(self, picture: Picture, frame: Similarity) -> Estimate:
        """One pass over the head that `frame` (face units to pixels) points at."""
        return estimate_of(frame, *self.network(picture.warp(frame @ CROP_TO_FACE, CROP, CROP)))

    def settle(self, picture: Picture, frame: Similarity) -> Estimate:
        """Look again from each estimate until the frame stops moving."""
        for _ in range(_MOST_PASSES):
            estimate = self.look(picture, frame)
            step = frame.inverse @ estimate.frame
            frame = estimate.frame
            moved = abs(step.shift + 0.4j * (step.turn - 1)) + 0.5 * abs(step.turn - 1)
            if moved < _SETTLED or estimate.promise < _HOPELESS:
                break
        return estimate


def estimate_of(frame: Similarity, coordinates: Output, verdict: Output) -> Estimate:
    """What the network's two outputs say about the head at `frame`."""
    points = (frame @ CROP_TO_FACE)(coordinates.astype(np.float64) @ np.array([1, 1j]))
    yaw, *beliefs = verdict.tolist()
    degrees = min(max(90 * yaw, -90.0), 90.0)
    promise, confidence, covered = map(_sigmoid, beliefs)
    return Estimate(points, degrees, promise, confidence, covered, head_frame(points, degrees))


def frame_of_box(centre: complex, height: float, degrees: float = 0.0) -> Similarity:
    """The frame of a head in a detector's box, which runs from the hairline to the chin."""
    turn = 0.61 * height * np.exp(1j * math.radians(degrees))
    return Similarity(complex(turn), complex(centre - 0.22j * turn))


def _sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
