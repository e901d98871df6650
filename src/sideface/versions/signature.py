"""What is kept of a picture so that its copies can be known: keypoints, and a thumbnail."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.pictures import Picture, Pixels
from sideface.versions import transforms
from sideface.versions.policy import POLICY
from sideface.versions.resampling import resampled

KEYPOINT = np.dtype([("position", "<c8"), ("axis", "<c8"), ("code", "<u8")])
"""A keypoint's place as x + iy, its size and direction as one vector, and its patch's hash."""

Keypoints = NDArray[Any]

CODE_BITS = 64

_PATCH_SIDE = 16  # samples
_SKIPPED_FREQUENCIES = 6  # The lowest ones only say that a keypoint is a blob, which all are.
_SIFT_CONTRAST = 0.01  # A quarter of OpenCV's default, so that a faded print has keypoints too.
_MIN_SIDE = 16  # pixels of thumbnail, below which SIFT has no room


@dataclass(frozen=True, eq=False)
class Signature:
    """`width` and `height` are those of the upright picture, in whose pixels the keypoints lie.

    `thumbnail` is a grey JPEG. It shows faces, so it is None wherever those may not be kept.
    `shot_time` is the camera's own text for when the shutter opened, or "".
    """

    width: int
    height: int
    keypoints: Keypoints
    thumbnail: bytes | None
    shot_time: str = ""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


def blank_signature(width: int, height: int) -> Signature:
    """Return a signature that matches nothing, for a picture of which only the size is known."""
    return Signature(width, height, np.zeros(0, KEYPOINT), None)


def signature_of(picture: Picture, shot_time: str = "") -> Signature:
    thumbnail = _thumbnail(picture)
    jpeg = cv2.imencode(".jpg", thumbnail, (cv2.IMWRITE_JPEG_QUALITY, POLICY.thumbnail_quality))[1]
    keypoints = _keypoints(thumbnail, picture.width, picture.height)
    return Signature(picture.width, picture.height, keypoints, jpeg.tobytes(), shot_time)


def _thumbnail(picture: Picture) -> Pixels:
    """Return the whole picture in grey. Its sides are even, so that it can be halved exactly."""
    shrink = max(math.sqrt(picture.width * picture.height) / POLICY.thumbnail_side, 1)
    width, height = (
        2 * max(round(side / shrink / 2), 1) for side in (picture.width, picture.height)
    )
    level = picture.level_for(shrink)
    grey = cv2.cvtColor(picture.level(level), cv2.COLOR_RGB2GRAY)
    # Halving may have dropped a last row or column, so a plain resize would shift the picture.
    to_level = transforms.scaling(
        picture.width / width / 2**level, picture.height / height / 2**level
    )
    return resampled(np.asarray(grey, np.uint8), to_level, (width, height))


def mirrored(keypoints: Keypoints) -> Keypoints:
    """Return the keypoints of the picture's reflection in x = 0."""
    reflected = np.empty_like(keypoints)
    reflected["position"] = -keypoints["position"].conj()
    reflected["axis"] = -keypoints["axis"].conj()
    reflected["code"] = keypoints["code"] ^ _patch_hash().mirror_mask
    return reflected


def _keypoints(thumbnail: Pixels, width: int, height: int) -> Keypoints:
    """Find SIFT's strongest keypoints, and hash the patch around each."""
    if min(thumbnail.shape) < _MIN_SIDE:
        return np.zeros(0, KEYPOINT)
    # SIFT doubles its input before it starts.
    half = (thumbnail.shape[1] // 2, thumbnail.shape[0] // 2)
    small = cv2.resize(thumbnail, half, interpolation=cv2.INTER_AREA)
    found = cv2.SIFT.create(contrastThreshold=_SIFT_CONTRAST).detect(small, None)
    strongest = sorted(found, key=lambda point: -point.response * math.sqrt(point.size))
    rows = np.array([(*p.pt, p.size, p.angle) for p in strongest[: POLICY.keypoints]], np.float32)
    keypoints = np.zeros(len(rows), KEYPOINT)
    if not len(rows):
        return keypoints
    # OpenCV's SIFT reports each point a quarter of a pixel too far down and to the right.
    x, y = rows[:, 0] - 0.25, rows[:, 1] - 0.25
    axes = rows[:, 2] * np.exp(1j * np.radians(rows[:, 3]))
    keypoints["code"] = _patch_hash().codes(np.asarray(small, np.uint8), x + 1j * y, axes)
    across, down = width / small.shape[1], height / small.shape[0]
    keypoints["position"] = (x + 0.5) * across + 1j * (y + 0.5) * down
    keypoints["axis"] = axes * math.sqrt(across * down)
    return keypoints


@dataclass(frozen=True, eq=False)
class _PatchHash:
    """A perceptual hash, as pHash is: the signs of a patch's lowest cosine frequencies.

    `grid` holds the patch's samples in units of a keypoint's axis, `basis` has a column for each
    bit, and `mirror_mask` has the bits that flip when the patch is mirrored about that axis.
    """

    grid: NDArray[np.complex64]
    basis: Matrix
    mirror_mask: np.uint64

    def codes(self, grey: Pixels, centres: NDArray[Any], axes: NDArray[Any]) -> NDArray[np.uint64]:
        points = (centres[:, None] + axes[:, None] * self.grid).astype(np.complex64)
        xy = points.view(np.float32).reshape(*points.shape, 2)
        patches = cv2.remap(grey, xy, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return _packed(patches @ self.basis > 0)


@functools.cache
def _patch_hash() -> _PatchHash:
    steps = (np.arange(_PATCH_SIDE) + 0.5) / _PATCH_SIDE
    along, across = (each.ravel() for each in np.meshgrid(steps, steps))
    pairs = [(u, v) for u in range(_PATCH_SIDE) for v in range(_PATCH_SIDE)]
    pairs.sort(key=lambda pair: math.hypot(*pair))
    u, v = np.array(pairs[_SKIPPED_FREQUENCIES : _SKIPPED_FREQUENCIES + CODE_BITS]).T
    basis = np.cos(np.pi * along[:, None] * u) * np.cos(np.pi * across[:, None] * v)
    grid = POLICY.patch_reach * (along - 0.5 + 1j * (across - 0.5))
    mirror_mask = _packed((v % 2 == 1)[None])[0]
    return _PatchHash(grid.astype(np.complex64), basis.astype(np.float32), mirror_mask)


def _packed(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Turn rows of 64 bits into numbers."""
    return np.ascontiguousarray(np.packbits(bits, axis=1)).view("<u8").ravel()
