"""Draw a grey picture on another grid of pixels."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.versions import transforms
from sideface.versions.transforms import Size, Transform

_PIXEL_BLUR = 0.4  # The blur, in its own pixels, that keeps a picture from aliasing.
_MIN_SHRINK = 1.1  # Below this, interpolating blurs enough.


def resampled(grey: NDArray[Any], to_grey: Transform, size: Size) -> NDArray[Any]:
    """Return a picture of this size, whose pixels `to_grey` maps into the given one."""
    shrink = transforms.zoom_of(to_grey)
    if shrink > _MIN_SHRINK:
        grey = blurred(grey, _PIXEL_BLUR * math.sqrt(shrink**2 - 1))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, for_opencv(to_grey), size, None, flags, cv2.BORDER_REPLICATE)


def blurred(grey: NDArray[Any], sigma: float) -> NDArray[Any]:
    side = 2 * max(round(2.5 * sigma), 1) + 1
    return cv2.GaussianBlur(grey, (side, side), sigma)


def for_opencv(transform: Transform) -> Transform:
    """Return OpenCV's two rows of a transform. It puts (0, 0) at the middle of the first pixel."""
    rows = transform[:2].copy()
    rows[:, 2] += (rows[:, 0] + rows[:, 1] - 1) / 2
    return rows


def from_opencv(rows: Transform) -> Transform:
    transform = np.vstack([rows, [0, 0, 1]])
    transform[:2, 2] -= (rows[:, 0] + rows[:, 1] - 1) / 2
    return transform
