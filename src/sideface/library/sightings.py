"""What is seen in a frame: each face, described once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.faces import Face
from sideface.core.pictures import Picture
from sideface.detection.quality import detail, flaw_of
from sideface.media.clips import Frame
from sideface.recognition.engine import Engine

STEP = 0.1
"""Seconds between the frames that are looked at."""

_ENOUGH_PIXELS = 64.0  # from eyes to chin; the network's crop has no use for more


@dataclass(frozen=True)
class Sighting:
    """`enrolled` and `probe` are the face's templates in each role."""

    time: float
    face: Face
    flaw: str | None
    quality: float
    enrolled: Matrix
    probe: Matrix


@dataclass(frozen=True)
class Moment:
    """`thumbnail` is a tiny copy of the frame, by which cuts are noticed."""

    time: float
    thumbnail: Matrix
    sightings: list[Sighting]


def sampled(frames: Iterable[Frame]) -> Iterator[Frame]:
    due = 0.0
    for frame in frames:
        if frame.time >= due - 1e-3:
            due = (round(frame.time / STEP + 0.01 - 0.5) + 1) * STEP
            yield frame


def moment_of(engine: Engine, frame: Frame) -> Moment:
    picture = frame.picture
    # Neighbouring frames get different crops, whose mean is better than either.
    look = round(frame.time / STEP) % min(engine.describer.looks, 2)
    sightings = [
        _sighting(engine, picture, face, frame.time, look)
        for face in engine.locator.find_upright(picture)
    ]
    small = picture.level(picture.level_for(max(picture.long_side / 64, 1)))
    thumbnail = cv2.resize(small, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
    return Moment(frame.time, thumbnail, sightings)


def _sighting(engine: Engine, picture: Picture, face: Face, time: float, look: int) -> Sighting:
    looks = engine.describer.describe(picture, face, look)[None]
    size = min(face.frame.scale / _ENOUGH_PIXELS, 1)
    quality = size * detail(picture, face) * (1 - face.covered) * face.confidence
    enrolled, probe = (engine.templates(looks, face, probe=role) for role in (False, True))
    return Sighting(time, face, flaw_of(picture, face), quality, enrolled, probe)
