"""An enrolled face as it is stored: enough to make its templates again without the photo."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass

import cv2
import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.faces import Face, Landmarks
from sideface.core.geometry import Similarity
from sideface.core.pictures import Picture
from sideface.media.photos import Photo
from sideface.recognition.engine import Engine

_LEAST_UNIT = 64  # pixels from eyes to chin that a crop keeps, if the photo has them
_REACH = 1.5  # face units from the middle of the face to each edge of the crop
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111)


@dataclass(frozen=True)
class Record:
    """`crop` is an unaligned JPEG, cut at (`crop_x`, `crop_y`) from the photo halved `crop_level`
    times. `face` is in the photo's own pixels. `placed` is the user's landmarks as given, or ""."""

    digest: str
    path: str
    face: Face
    placed: str
    crop_level: int
    crop_x: int
    crop_y: int
    crop: bytes

    @classmethod
    def cut(cls, picture: Picture, face: Face, digest: str, path: str, placed: str) -> Record:
        level = picture.level_for(face.frame.scale / _LEAST_UNIT)
        pixels = picture.level(level)
        middle, reach = complex(face.frame(0.3j)) / 2**level, _REACH * face.frame.scale / 2**level
        x = int(np.clip(middle.real - reach, 0, pixels.shape[1] - 1))
        y = int(np.clip(middle.imag - reach, 0, pixels.shape[0] - 1))
        crop = pixels[
            y : max(int(middle.imag + reach), y) + 1, x : max(int(middle.real + reach), x) + 1
        ]
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), _JPEG)
        return cls(digest, path, face, placed, level, x, y, jpeg.tobytes())

    def in_crop(self) -> tuple[Picture, Face]:
        return Photo(self.crop).picture(), self.face.moved(self._to_photo.inverse)

    def templates(self, engine: Engine) -> Matrix:
        picture, face = self.in_crop()
        return engine.templates(engine.looks(picture, face), face)

    def relocated(self, engine: Engine) -> Record:
        """With the landmarks that this release finds, unless a person placed them."""
        picture, face = self.in_crop()
        found = engine.locator.refresh(picture, face)
        if found is face:
            return self
        moved = dataclasses.replace(found.moved(self._to_photo), box=self.face.box)
        return dataclasses.replace(self, face=moved)

    @property
    def _to_photo(self) -> Similarity:
        scale = 2**self.crop_level
        return Similarity(scale, complex(self.crop_x + 0.5, self.crop_y + 0.5) * scale - 0.5 - 0.5j)


def placed_text(landmarks: Landmarks | None) -> str:
    """A user's landmarks in a form that is equal whenever they are."""
    if not landmarks:
        return ""
    rounded = {name: [round(float(value), 2) for value in xy] for name, xy in landmarks.items()}
    return json.dumps(rounded, sort_keys=True)
