"""The average head in three dimensions, and the transforms that fit it to a photo.

Points in a picture are complex numbers x + iy, with pixel centres at whole numbers. Lengths on the
head are in *face units*: 1 is the height from the eyes to the chin. `left` and `right` are the
picture's, and a negative yaw turns the nose to the picture's left.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.complex128]

# x, y (down) and z (towards the camera): rounded medians over CFP's landmarks.
_HEAD = {
    "left_eye": (-0.265, 0.02, 0.15),
    "right_eye": (0.265, 0.02, 0.15),
    "nose": (0.0, 0.315, 0.535),
    "mouth": (0.0, 0.61, 0.405),
    "chin": (0.0, 1.0, 0.35),
    "bridge": (0.0, 0.0, 0.35),
    "left_mouth": (-0.22, 0.605, 0.215),
    "right_mouth": (0.22, 0.605, 0.215),
    "left_ear": (-0.59, 0.18, -0.51),
    "right_ear": (0.59, 0.18, -0.51),
}
NAMES = tuple(_HEAD)
MIRRORED = [1, 0, 2, 3, 4, 5, 7, 6, 9, 8]
PROFILE_YAW = 60.0
"""Past this many degrees the far eye and the far corner of the mouth count as hidden."""

_X, _Y, _Z = np.array(list(_HEAD.values())).T
_IS_EAR = np.array(["ear" in name for name in NAMES])
_FAR_EAR_YAW = 20.0


@dataclass(frozen=True)
class Similarity:
    """The map z ↦ turn · z + shift: a rotation, a scaling and a translation."""

    turn: complex
    shift: complex

    @classmethod
    def fit(cls, source: Points, target: Points, weights: ArrayLike = 1.0) -> Similarity:
        """The weighted least-squares map from `source` to `target`, passing over NaN points."""
        known = ~(np.isnan(source) | np.isnan(target))
        source, target, w = source[known], target[known], (known * np.asarray(weights))[known]
        source_mean, target_mean = w @ source / w.sum(), w @ target / w.sum()
        spread = source - source_mean
        turn = (w * spread.conj()) @ (target - target_mean) / (w @ np.abs(spread) ** 2)
        return cls(complex(turn), complex(target_mean - turn * source_mean))

    @property
    def scale(self) -> float:
        return abs(self.turn)

    @property
    def degrees(self) -> float:
        """The clockwise rotation."""
        return float(np.degrees(np.angle(self.turn)))

    @property
    def inverse(self) -> Similarity:
        return Similarity(1 / self.turn, -self.shift / self.turn)

    def __call__(self, points: ArrayLike) -> Points:
        return self.turn * np.asarray(points) + self.shift

    def __matmul__(self, first: Similarity) -> Similarity:
        return Similarity(self.turn * first.turn, self.turn * first.shift + self.shift)


def average_face(yaw: float, pitch: float = 0.0) -> Points:
    """The average head's landmarks as a camera sees them, in face units."""
    turn, nod = np.radians(yaw), np.radians(pitch)
    y, z = _Y * np.cos(nod) + _Z * np.sin(nod), _Z * np.cos(nod) - _Y * np.sin(nod)
    return _X * np.cos(turn) + z * np.sin(turn) + 1j * y


def visibility(yaw: float) -> NDArray[np.float64]:
    """How well each landmark shows at this yaw, fading from 1 to 0 as it turns out of sight."""
    limit = np.where(_IS_EAR, _FAR_EAR_YAW, PROFILE_YAW)
    return np.where(_X * yaw > 0, np.clip((limit - abs(yaw)) / 15, 0, 1), 1.0)


def head_frame(points: Points, yaw: float) -> Similarity:
    """The map from face units to the picture. Ears, often under hair, count for little."""
    weights = np.maximum(visibility(yaw), 1e-3) * np.where(_IS_EAR, 0.1, 1)
    return Similarity.fit(average_face(yaw), points, weights)


def estimate_yaw(points: Points) -> float:
    """The yaw, in degrees, at which the average head fits the known `points` best."""
    known = ~np.isnan(points)
    shapes = _POSED[:, known] - _POSED[:, known].mean(axis=1, keepdims=True)
    seen = points[known] - points[known].mean()
    fit = np.abs(shapes.conj() @ seen) ** 2 / (np.abs(shapes) ** 2).sum(axis=1)
    return float(_POSES[np.argmax(fit)][0])


def as_points(landmarks: Mapping[str, tuple[float, float]]) -> Points:
    """Named landmarks in the order of NAMES, with NaN for those not given."""
    return np.array([complex(*landmarks.get(name, (np.nan, np.nan))) for name in NAMES])


def mirror(points: Points) -> Points:
    """The landmarks of the picture reflected in x = 0."""
    return -points[..., MIRRORED].conj()


_POSES = [(yaw, pitch) for yaw in range(-90, 91, 2) for pitch in (-12, 0, 12)]
_POSED = np.array([average_face(*pose) for pose in _POSES])
