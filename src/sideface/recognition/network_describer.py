"""Describe a face with a pretrained network, on a crop that follows its yaw."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import ModelError
from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture, Pixels
from sideface.networks.downloads import SFACE
from sideface.networks.runtime import Network, Output, inspect_network, network_digest
from sideface.recognition.describer import Capabilities, Describer
from sideface.recognition.restore import restored

_CROP = 112
_SFACE_MAP, _SFACE_CHANNELS = "conv_14_relu", 1024


@dataclass(frozen=True)
class Alignment:
    """Where the head lies in a 112-pixel crop.

    frontal, profile: pixels in a face unit, the origin's x and y, and degrees of tilt. The frontal
        agrees with ArcFace's five-point template. The profile, with its nose to the right, is the
        best of a search on CFP: SFace misses twice as often when it is 10 pixels off.
    variants: for each, whether it is mirrored, more pixels in a face unit, and more tilt.
    """

    frontal: tuple[float, ...] = (67.0, 55.5, 50.5, 0.0)
    profile: tuple[float, ...] = (68.0, 33.5, 50.2, 1.5)
    variants: tuple[tuple[bool, float, float], ...] = (
        *((False, 0.0, 0.0), (True, 0.0, 0.0)),
        *((False, -4.0, 3.0), (True, 4.0, -3.0)),
    )

    def crop(self, picture: Picture, face: Face, variant: int, side: int = _CROP) -> Pixels:
        """The aligned face, with the nose to the right unless the variant is a mirrored one."""
        mirrored, more_unit, more_tilt = self.variants[variant]
        share = math.sin(math.radians(abs(face.yaw)))
        ends = zip(self.frontal, self.profile, strict=True)
        unit, x, y, tilt = (a + share * (b - a) for a, b in ends)
        tilt += more_tilt
        if face.yaw < 0:
            x, tilt = _CROP - 1 - x, -tilt
        to_crop = Similarity(side / _CROP, 0) @ Similarity(
            cmath.rect(unit + more_unit, math.radians(tilt)), complex(x, y - 0.4 * more_unit)
        )
        # The border stays black: a grey or smeared one costs SFace a quarter more misses.
        crop = picture.warp(face.frame @ to_crop.inverse, side, side)
        return np.asarray(cv2.flip(crop, 1), np.uint8) if (face.yaw < 0) != mirrored else crop


class NetworkDescriber(Describer, frozen=True, kw_only=True):
    """Region 0 is the embedding, of `size` numbers at unit length, from a crop `side` wide."""

    capabilities = Capabilities(uses_detector=True, has_embedding=True)

    sha256: str
    side: int = _CROP
    size: int = 128
    alignment: Alignment = Alignment()

    @functools.cached_property
    def network(self) -> Network:
        raise NotImplementedError

    @property
    def variants(self) -> int:
        return len(self.alignment.variants)

    @property
    def regions(self) -> tuple[int, ...]:
        return (0,)

    def columns(self, regions: Sequence[int]) -> NDArray[np.intp]:
        ends = [self.size + _SFACE_CHANNELS * region for region in regions]
        return np.concatenate(
            [np.arange(end - _SFACE_CHANNELS if end > self.size else 0, end) for end in ends]
        )

    def prepare(self, variants: int = 1) -> None:
        self.network.load_ahead((variants, self.side, self.side, 3))

    def describe(self, picture: Picture, face: Face, variants: Sequence[int] = (0,)) -> Matrix:
        return self.describe_crops(
            [self.alignment.crop(picture, face, v, self.side) for v in variants]
        )

    def describe_crops(self, crops: Sequence[Pixels]) -> Matrix:
        """Only a whole set of variants is a batch, as each size of batch is a network to hold."""
        crops = [restored(crop) for crop in crops]
        outputs = (
            self.network.each(crops) if len(crops) == self.variants else map(self.network, crops)
        )
        return np.array([self._descriptor(each) for each in outputs])

    def _descriptor(self, outputs: list[Output]) -> Matrix:
        embedding = outputs[0].ravel()
        length = float(np.linalg.norm(embedding))
        if not 0 < length < math.inf:
            raise ModelError(f"{self.network.path} gives no usable embedding; check its export")
        return np.concatenate([embedding / length, *self._other_regions(outputs)])[None]

    def _other_regions(self, outputs: list[Output]) -> Sequence[Matrix]:
        return ()


class SFace(NetworkDescriber, frozen=True, kw_only=True, tag="sface"):
    """Regions 1 to 3 are the means of `bands` of rows of its last 7 × 7 feature map: brow and
    eyes, nose and cheeks, mouth and chin. They keep traits that its 128 outputs drop.

    `ranges` are of its inner values, for 8-bit arithmetic.
    """

    sha256: str = SFACE.sha256
    bands: tuple[tuple[int, int], ...] = ((0, 3), (3, 5), (5, 7))
    ranges: tuple[Matrix, ...] = ()

    @functools.cached_property
    def network(self) -> Network:
        return Network(SFACE.path(), self.sha256, taps=(_SFACE_MAP,), ranges=self.ranges)

    @property
    def regions(self) -> tuple[int, ...]:
        return tuple(range(1, len(self.bands) + 1))

    @functools.cached_property
    def _pooling(self) -> Matrix:
        pooling = np.zeros((len(self.bands), 7, 7), np.float32)
        for band, (top, bottom) in zip(pooling, self.bands, strict=True):
            band[top:bottom] = 1 / band[top:bottom].size
        return pooling.reshape(len(self.bands), -1)

    def _other_regions(self, outputs: list[Output]) -> Sequence[Matrix]:
        return list(self._pooling @ outputs[-1].reshape(_SFACE_CHANNELS, -1).T)


class OwnNetwork(NetworkDescriber, frozen=True, kw_only=True, tag="onnx"):
    """A user's ArcFace-style network. It gets (pixel − mean) / scale, each given as one number or
    as one for each of its channels."""

    path: str
    bgr: bool
    mean: tuple[float, ...]
    scale: tuple[float, ...]

    @classmethod
    def read(
        cls, path: Path, bgr: bool, mean: tuple[float, ...] = (), scale: tuple[float, ...] = ()
    ) -> OwnNetwork:
        """Unless told, it gets pixels from −1 to 1, or as they are if it scales them itself."""
        if not path.is_file():
            raise ModelError(f"{path} does not exist; check the path")
        side, size, scales_itself = inspect_network(path)
        as_they_are = scales_itself or bool(mean or scale)
        return cls(
            path=str(path.resolve()),
            sha256=network_digest(path),
            side=side,
            size=size,
            bgr=bgr,
            mean=mean or (0.0 if as_they_are else 127.5,),
            scale=scale or (1.0 if as_they_are else 127.5,),
        )

    @functools.cached_property
    def network(self) -> Network:
        path = Path(self.path)
        try:
            is_same = network_digest(path) == self.sha256
        except OSError:
            is_same = False
        if not is_same:
            raise ModelError(
                f"the network {path} is missing or has changed; put it back, or give the gallery "
                "its new place or another engine with `sideface rebuild GALLERY --engine FILE`"
            )
        network = Network(path, self.sha256, bgr=self.bgr, mean=self.mean, scale=self.scale)
        return network.checked(self.side)
