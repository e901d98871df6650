"""The piece of a photo that is kept of a face: enough to make its template again."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from sideface.core.errors import PhotoError
from sideface.core.faces import Face
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture

_LEAST_UNIT = 64  # pixels from eyes to chin that a crop keeps, if the photo has them
_REACH = 1.5  # face units from the middle of the face to each edge of the crop
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111)
_SMALL_UNIT, _SMALL_REACH, _SMALL_QUALITIES, _SMALL_BYTES = 60, 1.25, (85, 70, 50), 7000


@dataclass(frozen=True)
class Crop:
    """An unaligned JPEG, cut at (`x`, `y`) from the photo halved `level` times."""

    level: float
    x: float
    y: float
    jpeg: bytes

    @classmethod
    def cut(cls, picture: Picture, face: Face) -> Crop:
        level = picture.level_for(face.frame.scale / _LEAST_UNIT)
        pixels = picture.level(level)
        middle, reach = complex(face.frame(0.3j)) / 2**level, _REACH * face.frame.scale / 2**level
        x = int(np.clip(middle.real - reach, 0, pixels.shape[1] - 1))
        y = int(np.clip(middle.imag - reach, 0, pixels.shape[0] - 1))
        right, bottom = max(int(middle.real + reach), x), max(int(middle.imag + reach), y)
        piece = cv2.cvtColor(pixels[y : bottom + 1, x : right + 1], cv2.COLOR_RGB2BGR)
        return cls(level, x, y, cv2.imencode(".jpg", piece, _JPEG)[1].tobytes())

    @classmethod
    def small(cls, picture: Picture, face: Face) -> Crop:
        """For a library, which holds very many: a few kB, and no more than the networks look at."""
        level = math.log2(max(face.frame.scale / _SMALL_UNIT, 1))
        side = round(2 * _SMALL_REACH * face.frame.scale / 2**level)
        corner = complex(face.frame(0.25j)) / 2**level - side / 2 * (1 + 1j)
        crop = cls(level, round(corner.real), round(corner.imag), b"")
        piece = cv2.cvtColor(picture.warp(crop.to_photo, side, side), cv2.COLOR_RGB2BGR)
        for quality in _SMALL_QUALITIES:
            jpeg = cv2.imencode(".jpg", piece, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()
            if len(jpeg) <= _SMALL_BYTES:
                break
        return cls(level, crop.x, crop.y, jpeg)

    @property
    def to_photo(self) -> Similarity:
        scale = 2**self.level
        return Similarity(scale, complex(self.x + 0.5, self.y + 0.5) * scale - 0.5 - 0.5j)

    def showing(self, face: Face) -> tuple[Picture, Face]:
        """The crop as a picture, and the photo's `face` in its pixels."""
        try:
            pixels = np.asarray(Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise PhotoError("the stored crop is damaged") from error
        return Picture.from_pixels(pixels), face.moved(self.to_photo.inverse)
