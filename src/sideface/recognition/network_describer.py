"""Describe a face with a pretrained network, on a crop that follows its yaw."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import ModelError
from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture, Pixels
from sideface.networks.downloads import SFACE
from sideface.networks.runtime import Network, file_digest, inspect_network
from sideface.recognition.calibration import turn_of
from sideface.recognition.restore import restored

# Where the head lies in a 112-pixel crop: pixels in a face unit, the origin's x and y, and degrees
# of tilt. The frontal agrees with ArcFace's five-point template. The profile, with its nose to the
# right, is the best of a search: SFace misses twice as often when it is 10 pixels off.
FRONTAL_CROP = (67.0, 55.5, 50.5, 0.0)
PROFILE_CROP = (68.0, 33.5, 50.2, 1.5)
# Each look: whether it is mirrored, more pixels in a face unit, and more degrees of tilt.
LOOKS = ((False, 0.0, 0.0), (True, 0.0, 0.0), (False, -4.0, 3.0), (True, 4.0, -3.0))
# Rows of SFace's last 7 × 7 feature map: brow and eyes, nose and cheeks, mouth and chin.
BANDS = ((0, 3), (3, 5), (5, 7))

RANGES = "sface-ranges.safetensors"

_CROP = 112
_SFACE_MAP, _SFACE_SIZE, _SFACE_CHANNELS = "conv_14_relu", 128, 1024


def sface_recipe() -> dict[str, Any]:
    return {"kind": "sface", "sha256": SFACE.sha256, "bands": BANDS, **_alignment()}


def onnx_recipe(path: Path, *, bgr: bool) -> dict[str, Any]:
    """For an ArcFace-style network, which takes (pixel − 127.5) / 127.5 unless it scales its input
    itself. InsightFace's take RGB and AdaFace's BGR; the file does not tell which."""
    if not path.is_file():
        raise ModelError(f"{path} does not exist; check the path")
    side, size, scales_itself = inspect_network(path)
    return {
        "kind": "onnx",
        "path": str(path.resolve()),
        "sha256": file_digest(path),
        "input": {"mean": 0.0, "scale": 1.0} if scales_itself else {"mean": 127.5, "scale": 127.5},
        "bgr": bgr,
        "side": side,
        "size": size,
        **_alignment(),
    }


def _alignment() -> dict[str, Any]:
    return {"frontal": FRONTAL_CROP, "profile": PROFILE_CROP, "looks": LOOKS, "restore": True}


class DeepDescriber:
    """Region 0 is the embedding, at unit length. SFace's regions 1 to 3 are the means of bands of
    its last feature map, which keep traits that its 128 outputs drop."""

    def __init__(self, recipe: dict[str, Any], weights: Path) -> None:
        self.recipe, self._weights = recipe, weights
        self.looks = len(recipe["looks"])
        bands = recipe.get("bands", ())
        self.regions = tuple(range(1, len(bands) + 1)) or (0,)
        self._size = recipe.get("size", _SFACE_SIZE)
        self._pooling = np.zeros((len(bands), 7, 7), np.float32)
        for band, (top, bottom) in zip(self._pooling, bands, strict=True):
            band[top:bottom] = 1 / band[top:bottom].size

    @functools.cached_property
    def network(self) -> Network:
        recipe = self.recipe
        if recipe["kind"] == "sface":
            return Network(
                SFACE.path(), SFACE.sha256, taps=(_SFACE_MAP,), ranges=self._weights / RANGES
            )
        path = Path(recipe["path"])
        if not path.is_file() or file_digest(path) != recipe["sha256"]:
            raise ModelError(
                f"the network {path} is missing or has changed; put it back, or give the gallery "
                "its new place or another engine with `sideface rebuild GALLERY --engine FILE`"
            )
        # An unknown network may overflow or drift in bfloat16.
        return Network(path, recipe["sha256"], bgr=recipe["bgr"], exact=True, **recipe["input"])

    def load_ahead(self) -> None:
        side = self.recipe.get("side", _CROP)
        self.network.load_ahead((side, side, 3))

    def columns(self, regions: Sequence[int]) -> NDArray[np.intp]:
        edges = [0, *(self._size + _SFACE_CHANNELS * np.arange(len(self._pooling) + 1))]
        return np.concatenate([np.arange(edges[n], edges[n + 1]) for n in regions])

    def turn(self, face: Face) -> float:
        return turn_of(face.yaw)

    def describe(self, picture: Picture, face: Face, look: int) -> Matrix:
        return self.describe_crop(self.crop(picture, face, look))

    def describe_crop(self, crop: Pixels) -> Matrix:
        outputs = self.network(restored(crop) if self.recipe["restore"] else crop)
        embedding = outputs[0].ravel()
        length = float(np.linalg.norm(embedding))
        if not 0 < length < math.inf:
            raise ModelError(f"{self.network.path} gives no usable embedding; check its export")
        parts = [embedding / length]
        if len(self._pooling):
            cells = outputs[-1].reshape(_SFACE_CHANNELS, -1)
            parts.append((self._pooling.reshape(-1, cells.shape[1]) @ cells.T).ravel())
        return np.concatenate(parts)[None]

    def crop(self, picture: Picture, face: Face, look: int) -> Pixels:
        """The aligned face, with the nose to the right unless the look is a mirrored one."""
        mirrored, more_unit, more_tilt = self.recipe["looks"][look]
        share = math.sin(math.radians(abs(face.yaw)))
        frontal, profile = self.recipe["frontal"], self.recipe["profile"]
        unit, x, y, tilt = (a + share * (b - a) for a, b in zip(frontal, profile, strict=True))
        tilt += more_tilt
        if face.yaw < 0:
            x, tilt = _CROP - 1 - x, -tilt
        side = self.recipe.get("side", _CROP)
        to_crop = Similarity(side / _CROP, 0) @ Similarity(
            cmath.rect(unit + more_unit, math.radians(tilt)), complex(x, y - 0.4 * more_unit)
        )
        # The border stays black: a grey or smeared one costs SFace a quarter more misses.
        crop = picture.warp(face.frame @ to_crop.inverse, side, side)
        return np.asarray(cv2.flip(crop, 1), np.uint8) if (face.yaw < 0) != mirrored else crop
