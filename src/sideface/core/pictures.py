"""An upright RGB picture that gives its pixels at any scale, halving itself only when asked."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.geometry import Similarity

Pixels = NDArray[np.uint8]

# A warp may shrink by up to this much without aliasing that a network would notice.
_WARP_SHRINK = 1.7
_DARK, _WHITE = 72, 235  # levels that all but a thousandth of the pixels stay below


class Picture:
    """Level k is the picture halved k times.

    `decode(k)` gives a pair (j, pixels of level j) for some j ≤ k, so that a JPEG whose faces are
    large is never decoded at full size. `grey` gives level 0 without its colours, in a third of the
    memory; crops then take their colours from level 1, as a JPEG itself does.
    """

    def __init__(
        self,
        width: int,
        height: int,
        decode: Callable[[int], tuple[int, Pixels]],
        grey: Callable[[], Pixels] | None = None,
    ) -> None:
        self.width, self.height = width, height
        self._decode, self._grey = decode, grey and functools.cache(grey)
        self._levels: dict[int, Pixels] = {}

    @classmethod
    def from_pixels(cls, pixels: Pixels) -> Picture:
        return cls(pixels.shape[1], pixels.shape[0], lambda _: (0, pixels))

    def brightened(self) -> Picture:
        """The same picture; but if all of it is dark, as it would look properly exposed."""
        gain: list[float] = []

        def lifted(pixels: Pixels) -> Pixels:
            if not gain:
                step = max(pixels.shape) // 100 + 1
                sample = pixels[::step, ::step].ravel()
                is_dark = np.count_nonzero(sample > _DARK) <= len(sample) // 1000
                gain.append(_WHITE / max(float(np.quantile(sample, 0.999)), 1) if is_dark else 1)
            if gain[0] == 1:
                return pixels
            return np.asarray(cv2.convertScaleAbs(pixels, alpha=gain[0]), np.uint8)

        def decode(wanted: int) -> tuple[int, Pixels]:
            level, pixels = self._decode(wanted)
            return level, lifted(pixels)

        grey = self._grey
        return Picture(self.width, self.height, decode, (lambda: lifted(grey())) if grey else None)

    @property
    def long_side(self) -> int:
        return max(self.width, self.height)

    def level(self, k: int) -> Pixels:
        if k not in self._levels:
            # A turned view of a large photo would be copied whole to be halved.
            if not any(held < k and own.flags.c_contiguous for held, own in self._levels.items()):
                held, self._levels[held] = self._decode(k)
            for finer in range(max(held for held in self._levels if held <= k), k):
                pixels = self._levels[finer]
                height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
                even = pixels[: 2 * height, : 2 * width]
                halved = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
                self._levels[finer + 1] = np.asarray(halved, np.uint8)
        return self._levels[k]

    def level_for(self, shrink: float) -> int:
        """The coarsest level that is at most `shrink` times smaller than the picture."""
        deepest = min(self.width, self.height).bit_length() - 1
        return min(max(math.floor(math.log2(shrink)), 0), deepest)

    def warp(
        self, to_picture: Similarity, width: int, height: int, border: int = cv2.BORDER_CONSTANT
    ) -> Pixels:
        """A crop whose pixel z shows the picture at `to_picture(z)`."""
        k = self.level_for(to_picture.scale * 2 / _WARP_SHRINK)
        size = (width, height)
        if k or self._grey is None:
            return _warped(self.level(k), k, to_picture, size, border)
        colours = _warped(self.level(1), 1, to_picture, size, border)
        planes = cv2.cvtColor(colours, cv2.COLOR_RGB2YCrCb)
        planes[..., 0] = _warped(self._grey(), 0, to_picture, size, border)
        return np.asarray(cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB), np.uint8)


def _warped(
    pixels: Pixels, level: int, to_picture: Similarity, size: tuple[int, int], border: int
) -> Pixels:
    turn = to_picture.turn / 2**level
    shift = (to_picture.shift + 0.5 + 0.5j) / 2**level - 0.5 - 0.5j
    if not pixels.flags.c_contiguous:  # OpenCV would copy all of it.
        corners = turn * np.array([0, size[0], 1j * size[1], complex(*size)]) + shift
        left, top = (
            int(np.clip(ends.min() - 2, 0, side - 1))
            for ends, side in ((corners.real, pixels.shape[1]), (corners.imag, len(pixels)))
        )
        right, bottom = (max(int(ends.max()) + 3, 1) for ends in (corners.real, corners.imag))
        pixels, shift = pixels[top:bottom, left:right], shift - complex(left, top)
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size, None, flags, border), np.uint8)
