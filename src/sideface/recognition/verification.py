"""Jobs that need no gallery: find the faces in a photo, and compare two photos."""

from __future__ import annotations

from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.errors import FaceError, PhotoError
from sideface.core.faces import Face, Landmarks, Verification
from sideface.core.pictures import Picture
from sideface.detection.prominence import main_face
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import label_of
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.matcher import BELOW_THRESHOLD, Matcher
from sideface.recognition.roster import ArrayRoster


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
    """Whether the main faces are of one person. A share `fpir` of different people passes.

    One is identified in a gallery of the other: the more frontal, whichever came first.
    """
    engine = load_engine(engine)
    a, b = (main_face_of(engine, *each) for each in zip((first, second), landmarks, strict=True))
    frontal, turned = sorted((a, b), key=lambda each: (abs(each[1].yaw), each[1].box))
    enrolled, probe = engine.describe(*frontal), engine.describe(*turned, range(PROBE_VARIANTS))
    roster = ArrayRoster([""], engine.scorer.enrolled_vectors([enrolled]), [enrolled.face.turn])
    result = Matcher(roster, engine.scorer, fpir).judge(probe)
    reason = probe.flaw or enrolled.flaw or result.reason
    reason = "the faces are not alike enough" if reason == BELOW_THRESHOLD else reason
    score = result.candidates[0].score
    return Verification(reason is None, score, result.threshold, reason, (a[1], b[1]))


def main_face_of(
    engine: Engine, photo: PhotoLike, landmarks: Landmarks | None
) -> tuple[Picture, Face]:
    try:
        picture = Photo(photo).picture()
        return picture, main_face(picture, engine.locator.find(picture, landmarks))
    except (PhotoError, FaceError) as error:
        raise type(error)(f"{label_of(photo) or 'a photo'}: {error}") from None
