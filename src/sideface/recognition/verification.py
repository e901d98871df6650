"""Jobs that need no gallery: find the faces in a photo, and compare two photos."""

from __future__ import annotations

import dataclasses

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.errors import FaceError, PhotoError
from sideface.core.faces import Face, Landmarks, Verification
from sideface.detection.locator import main_face
from sideface.detection.quality import flaw_of
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import label_of
from sideface.recognition.calibration import turn_of
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.matcher import BELOW_THRESHOLD, Matcher
from sideface.recognition.roster import ArrayRoster

Described = tuple[Matrix, Face, str | None]
"""A face's looks, the face, and its flaw if it has one."""


def locate_faces(
    photo: PhotoLike, landmarks: Landmarks | None = None, *, engine: EngineLike | None = None
) -> list[Face]:
    """The faces in a photo, most prominent first. The `paper` engine needs no download."""
    return [
        face for _, faces in load_engine(engine).located(Photo(photo), landmarks) for face in faces
    ]


def verify(
    first: PhotoLike,
    second: PhotoLike,
    *,
    engine: EngineLike | None = None,
    fpir: float = DEFAULT_FPIR,
    landmarks: tuple[Landmarks | None, Landmarks | None] = (None, None),
) -> Verification:
    """Whether the main faces are of one person. A share `fpir` of different people passes."""
    engine = load_engine(engine)
    a, b = (_described(engine, *each) for each in zip((first, second), landmarks, strict=True))
    return compare(engine, a, b, fpir)


def compare(engine: Engine, first: Described, second: Described, fpir: float) -> Verification:
    """Identify one face in a gallery of the other: the more frontal, whichever came first."""
    (looks, face, flaw), probe = sorted((first, second), key=lambda d: (abs(d[1].yaw), d[1].box))
    roster = ArrayRoster(
        [""], np.array([engine.pool([engine.templates(looks, face)])]), [turn_of(face.yaw)]
    )
    asked = engine.probe_of(probe[0], probe[1], probe[2] or flaw)
    result = Matcher(roster, engine.model.calibration, fpir).judge(
        dataclasses.replace(asked, glance=asked.study())
    )
    reason = "the faces are not alike enough" if result.reason == BELOW_THRESHOLD else result.reason
    score = result.candidates[0].score
    return Verification(reason is None, score, result.threshold, reason, (first[1], second[1]))


def _described(engine: Engine, photo: PhotoLike, landmarks: Landmarks | None) -> Described:
    try:
        picture = Photo(photo).picture()
        face = main_face(engine.locator.find(picture, landmarks))
    except (PhotoError, FaceError) as error:
        raise type(error)(f"{label_of(photo) or 'a photo'}: {error}") from None
    return engine.looks(picture, face), face, flaw_of(picture, face)
