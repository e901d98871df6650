"""How much a face can tell, and when it is too poor to be judged."""

from __future__ import annotations

import cv2
import numpy as np

from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture

TOO_SMALL = "the face is too small to judge"
TOO_BLURRED = "the face is too blurred to judge"
HIDDEN = "too much of the face is hidden"

_SMALLEST = 13.0  # pixels from the eyes to the chin, in a face about 21 pixels tall
_LEAST_DETAIL = 0.25  # CFP has no face below 0.38; a blur as wide as the iris gives 0.22.
_MOST_COVERED = 0.5
_LEAST_CONFIDENCE = 0.05  # Below it, only the detector sees a face, and the landmarks are a guess.
_PATCH = 32
_ENOUGH_PIXELS = 64.0  # from eyes to chin; the network's crop has no use for more


def assess(picture: Picture, face: Face) -> tuple[str | None, float]:
    """The face's flaw, if it has one, and its quality."""
    inner = [xy for name, xy in face.landmarks.items() if name.endswith(("eye", "nose", "mouth"))]
    outside = [not (-2 < x < picture.width + 2 and -2 < y < picture.height + 2) for x, y in inner]
    hidden, detail = max(face.covered, sum(outside) / len(outside)), _detail(picture, face)
    flaws = (
        (TOO_SMALL, face.frame.scale < _SMALLEST),
        (HIDDEN, hidden >= _MOST_COVERED or face.confidence < _LEAST_CONFIDENCE),
        (TOO_BLURRED, detail < _LEAST_DETAIL),
    )
    quality = min(face.frame.scale / _ENOUGH_PIXELS, 1) * detail * (1 - hidden) * face.confidence
    return next((flaw for flaw, present in flaws if present), None), quality


def _detail(picture: Picture, face: Face) -> float:
    """The contrast of the inner face's fine structure, as a share of that of its coarse one."""
    ahead = 0.15 * float(np.sin(np.radians(face.yaw)))
    to_face = Similarity(1 / _PATCH, complex(ahead - 0.5, -0.2))
    patch = picture.warp(face.frame @ to_face, _PATCH, _PATCH, cv2.BORDER_REPLICATE)
    sharp = cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft, softer = cv2.GaussianBlur(sharp, (5, 5), 0.9), cv2.GaussianBlur(sharp, (13, 13), 3)
    return cv2.norm(sharp, soft) / (cv2.norm(soft, softer) + _PATCH)
