"""The paper's two geometric normalisations (section 4).

Both lead to one frame: the eye of the described half lies at the origin, y runs down, and the nose
lies to the left. Lengths are in face units, so the average eye-to-chin distance is about 1.
"""

from __future__ import annotations

import numpy as np

from sideface.core.geometry import NAMES, Points, Similarity

EYE_DISTANCE = 0.53
MEAN_EYE_TO_CHIN = 1.02
"""From an eye to the chin, estimated from the average head, for profiles with no known frontal."""

_LEFT_EYE, _EYE, _NOSE, _CHIN = map(NAMES.index, ("left_eye", "right_eye", "nose", "chin"))


def frontal(points: Points) -> Similarity:
    """From the picture to the frame: eyes level, and a fixed distance apart."""
    turn = EYE_DISTANCE / (points[_EYE] - points[_LEFT_EYE])
    return Similarity(complex(turn), complex(-turn * points[_EYE]))


def profile(points: Points, alpha: float, eye_to_chin: float = MEAN_EYE_TO_CHIN) -> Similarity:
    """For a left profile: the line from the nose tip to the chin `alpha` degrees from vertical."""
    tangent = points[_CHIN] - points[_NOSE]
    rotation = np.exp(1j * np.radians(90 - alpha)) * abs(tangent) / tangent
    turn = rotation * eye_to_chin / abs(points[_CHIN] - points[_EYE])
    return Similarity(complex(turn), complex(-turn * points[_EYE]))


def eye_to_chin(points: Points) -> float:
    """The distance in a normalised frontal, to which the same person's profile may be scaled."""
    return float(abs(frontal(points)(points[_CHIN])))
