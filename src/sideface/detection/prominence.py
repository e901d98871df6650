"""Which of its faces a photo is of."""

from __future__ import annotations

import math

from sideface.core.errors import FaceError
from sideface.core.faces import Face
from sideface.core.pictures import Picture
from sideface.detection.quality import assess

_CLEAR_LEAD = 2.0
_OFF_CENTRE = 0.3  # of the photo's width or height, at which a face counts 1/√e as much
_FLAWED = 0.25


def prominence(picture: Picture, face: Face) -> float:
    """Its area, for less the farther it is from the middle. Height matters less than width."""
    x, y, width, height = face.box
    off = math.hypot(
        (x + width / 2) / picture.width - 0.5, ((y + height / 2) / picture.height - 0.45) / 2
    )
    return width * height * face.confidence * math.exp(-((off / _OFF_CENTRE) ** 2) / 2)


def main_face(picture: Picture, faces: list[Face]) -> Face:
    """The one face that a photo is clearly of, by its size, its place and its quality."""
    if not faces:
        raise FaceError("no face found; use another photo, or give its landmarks")
    if len(faces) == 1:
        return faces[0]
    weights = []
    for face in faces[:8]:
        flaw, quality = assess(picture, face)
        weights.append(prominence(picture, face) * quality**0.5 * (_FLAWED if flaw else 1))
    first, second = sorted(weights, reverse=True)[:2]
    if first <= _CLEAR_LEAD * second:
        raise FaceError(
            f"{len(faces)} faces and no clear main one; pick one by its number in `sideface "
            "locate`, crop the photo, or give its landmarks"
        )
    return faces[weights.index(first)]
