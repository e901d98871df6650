"""Maps from one version of a photo to another, as 3 × 3 matrices.

Coordinates are pixels of the upright picture, with (0, 0) at its top left corner.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.media import Media, Place, to_stored, to_upright

Transform = Matrix
Size = tuple[int, int]
"""A width and a height."""

IDENTITY: Transform = np.eye(3)
_OTHER_SIDE = {"left": "right", "right": "left"}


def scaling(x: float, y: float) -> Transform:
    return np.diag([x, y, 1.0])


def shifting(x: float, y: float) -> Transform:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def of_similarity(similarity: Similarity, *, mirrored: bool = False) -> Transform:
    """Return the matrix of a similarity. If `mirrored`, x changes its sign first."""
    turn, shift = similarity.turn, similarity.shift
    matrix = np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )
    return matrix @ scaling(-1, 1) if mirrored else matrix


def between_orientations(source: Media, target: Media) -> Transform:
    """Return the map between two files that differ only in their orientation tags."""
    if source.orientation == target.orientation or not target.orientation:
        return IDENTITY
    origin, right, down = (
        np.array(to_upright(target.orientation, *to_stored(source.orientation, x, y)))
        for x, y in ((0, 0), (1, 0), (0, 1))
    )
    in_shares = np.vstack([np.column_stack([right - origin, down - origin, origin]), [0, 0, 1]])
    return scaling(*target.upright) @ in_shares @ np.linalg.inv(scaling(*source.upright))


def apply(transform: Transform, x: float, y: float) -> tuple[float, float]:
    moved = transform @ (x, y, 1)
    return float(moved[0]), float(moved[1])


def zoom_of(transform: Transform) -> float:
    """Return how many times larger a transform makes things."""
    return math.sqrt(abs(_determinant(transform)))


def is_mirroring(transform: Transform) -> bool:
    return _determinant(transform) < 0


def moved_place(place: Place, transform: Transform) -> Place:
    x, y = apply(transform, place.x, place.y)
    return Place(place.page, x, y, place.size * zoom_of(transform))


def moved_face(face: Face, transform: Transform, size: Size) -> Face:
    """Return a face as it lies in another version, which has this size."""
    landmarks = {}
    for name, (x, y) in face.landmarks.items():
        side, _, part = name.partition("_")
        if part and is_mirroring(transform):
            name = f"{_OTHER_SIDE[side]}_{part}"
        # Landmarks count from the middle of the first pixel.
        x, y = apply(transform, x + 0.5, y + 0.5)
        landmarks[name] = (round(x - 0.5, 2), round(y - 0.5, 2))
    moved = dataclasses.replace(
        face, box=_moved_box(face.box, transform, size), landmarks=landmarks
    )
    if is_mirroring(transform):
        return dataclasses.replace(moved, yaw=-face.yaw, view=_OTHER_SIDE.get(face.view, face.view))
    return moved


def _moved_box(
    box: tuple[int, int, int, int], transform: Transform, size: Size
) -> tuple[int, int, int, int]:
    x, y, width, height = box
    corners = np.array(
        [apply(transform, x + dx, y + dy) for dx in (0, width) for dy in (0, height)]
    )
    left, top = np.clip(corners.min(axis=0), 0, size).round().astype(int).tolist()
    right, bottom = np.clip(corners.max(axis=0), 0, size).round().astype(int).tolist()
    return left, top, right - left, bottom - top


def _determinant(transform: Transform) -> float:
    return float(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0])
