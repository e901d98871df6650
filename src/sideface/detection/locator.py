"""From a picture to its faces: propose, settle the landmarks, and keep what holds up."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sideface.core.errors import FaceError, UsageError
from sideface.core.faces import Face, Landmarks, checked_landmarks, face_at, named_points, pose_of
from sideface.core.geometry import NAMES, Similarity, average_face, head_frame
from sideface.core.pictures import Picture
from sideface.detection.detector import Detector, Proposal
from sideface.detection.landmarker import Estimate, Landmarker, frame_of_box
from sideface.networks.runtime import Network, file_digest

_CORE = np.array([name in ("left_eye", "right_eye", "nose", "mouth", "chin") for name in NAMES])
_UPRIGHT = 55.0  # degrees of roll
_SURE = 0.9
_SURE_ALONE = 0.997
_SMALLEST = 6.0  # pixels from the eyes to the chin
_MAIN_FACE_LEAD = 2.0  # times the area of the next face


class Locator:
    """Finds faces. With no detector it finds the one face of a portrait, and needs no download."""

    def __init__(self, landmarker: Path, *, detect: bool) -> None:
        # bfloat16 would round a landmark to a quarter of a pixel of the crop.
        self.landmarker = Landmarker(Network(landmarker, file_digest(landmarker), exact=True))
        self._detect = detect

    @functools.cached_property
    def detector(self) -> Detector | None:
        return Detector() if self._detect else None

    def find(self, picture: Picture, landmarks: Landmarks | None = None) -> list[Face]:
        """The faces, most prominent first; or only the face that `landmarks` are placed on."""
        if landmarks:
            return [self._place(picture, landmarks)]
        found = self._detected(picture, 0)
        if not any(abs(estimate.frame.degrees) < _UPRIGHT for estimate in found):
            # A scan may lie on its side or on its head, with no tag that says so.
            for quarter_turns in (1, 3, 2):
                found += self._detected(picture, quarter_turns)
        return self.faces(picture, found or self._portrait(picture))

    def find_upright(self, picture: Picture) -> list[Face]:
        """As `find`, for a picture whose way up is known, and which is seldom a portrait."""
        return (
            self.faces(picture, self._detected(picture, 0)) if self._detect else self.find(picture)
        )

    def faces(self, picture: Picture, estimates: list[Estimate]) -> list[Face]:
        """One face for each head among the estimates."""
        kept: list[Estimate] = []
        for estimate in sorted(estimates, key=lambda e: -e.confidence):
            if not any(same_head(estimate.frame, other.frame) for other in kept):
                kept.append(estimate)
        size = (picture.width, picture.height)
        faces = [
            face_at(e.points, e.yaw, size, confidence=e.confidence, covered=e.covered) for e in kept
        ]
        return sorted(faces, key=lambda face: -prominence(face))

    def confirm(self, picture: Picture, proposal: Proposal, roll: float = 0) -> Estimate | None:
        """The landmarks of a proposed face, if the two networks together believe in it."""
        frame = frame_of_box(proposal.centre, proposal.height, roll)
        estimate = self.landmarker.settle(picture, frame)
        needed = (
            0.1 if proposal.score > 0.8 and not roll else 0.6 if proposal.score > 0.6 else _SURE
        )
        stayed = 0.5 < estimate.frame.scale / frame.scale < 2 and same_head(frame, estimate.frame)
        fine = estimate.confidence >= needed and estimate.frame.scale >= _SMALLEST and stayed
        return estimate if fine else None

    def _detected(self, picture: Picture, quarter_turns: int) -> list[Estimate]:
        if self.detector is None:
            return []
        proposals = self.detector.scan(picture, quarter_turns)
        estimates = (self.confirm(picture, p, 90 * quarter_turns) for p in proposals)
        return [estimate for estimate in estimates if estimate]

    def _portrait(self, picture: Picture) -> list[Estimate]:
        """Look for one large face with the landmarker alone."""
        searches: list[tuple[float, tuple[float, ...]]] = [(0.0, (0.45, 0.25))]
        if self.detector is None:
            searches += [(0.0, (0.14,)), *((roll, (0.45, 0.25)) for roll in (90.0, 270.0, 180.0))]
        for roll, sizes in searches:
            glances = [self.landmarker.look(picture, f) for f in _windows(picture, sizes, roll)]
            glances.sort(key=lambda estimate: -estimate.promise)
            settled = [self.landmarker.settle(picture, glance.frame) for glance in glances[:3]]
            least = max(_SMALLEST, 0.08 * min(picture.width, picture.height))
            sure = [e for e in settled if e.confidence >= _SURE_ALONE and e.frame.scale >= least]
            if sure:
                return sure
        return []

    def _place(self, picture: Picture, landmarks: Landmarks) -> Face:
        """The face with the given landmarks. Those not given come from the landmarker."""
        size = (picture.width, picture.height)
        placed = checked_landmarks(landmarks, size)
        pose, near = pose_of(placed), None
        # One eye with a side to its name may be a profile's, or one of a frontal's two.
        lone = [name for name in ("left_eye", "right_eye") if name in placed]
        if pose is None or len(lone) == 1:
            middle = complex(np.mean(list(placed.values())))
            found = (f for f in self.find(picture) if abs(f.frame.inverse(middle) - 0.4j) < 1.2)
            near = min(found, key=lambda face: abs(face.frame(0.4j) - middle), default=None)
        if near is not None:
            yaw, guessed = near.yaw, near.points
            if len(lone) == 1:
                eye = placed.pop(lone[0])
                placed[NAMES[int(np.nanargmin(np.abs(guessed[:2] - eye)))]] = eye
            points = named_points({n: (p.real, p.imag) for n, p in placed.items()}, yaw)
        elif pose is not None:
            points, yaw = pose
            frame = _usable(head_frame(points, yaw))
            estimate = self.landmarker.settle(picture, frame)
            agrees = estimate.confidence >= _SURE and same_head(frame, estimate.frame)
            guessed = estimate.points if agrees else frame(average_face(yaw))
        else:
            raise FaceError("no face found there; give at least an eye, the nose and the mouth")
        points = np.where(np.isnan(points) & _CORE, guessed, points)
        face = face_at(points, yaw, size, hand_placed=True)
        _usable(face.frame)
        return face

    def refresh(self, picture: Picture, face: Face) -> Face:
        """The face with today's landmarks, unless a person placed them."""
        if face.hand_placed:
            return face
        estimate = self.landmarker.settle(picture, face.frame)
        if estimate.confidence < _SURE or not same_head(face.frame, estimate.frame):
            return face
        return dataclasses.replace(self.faces(picture, [estimate])[0], box=face.box, page=face.page)


def _usable(frame: Similarity) -> Similarity:
    if not frame.scale >= 2:
        raise UsageError("the landmarks do not form a face; check which is which")
    return frame


def prominence(face: Face) -> float:
    return face.box[2] * face.box[3] * face.confidence


def main_face(faces: list[Face]) -> Face:
    """The one face that a photo is clearly of."""
    if not faces:
        raise FaceError("no face found; use another photo, or give its landmarks")
    if len(faces) > 1 and prominence(faces[0]) < _MAIN_FACE_LEAD * prominence(faces[1]):
        raise FaceError(
            f"{len(faces)} faces and no clear main one; crop the photo, or give its landmarks"
        )
    return faces[0]


def same_head(a: Similarity, b: Similarity) -> bool:
    """Whether two frames lie closer together than two heads can."""
    return bool(abs(a(0.4j) - b(0.4j)) < 0.6 * max(a.scale, b.scale)) and (
        0.3 < a.scale / b.scale < 3.3
    )


def _windows(picture: Picture, sizes: tuple[float, ...], roll: float) -> Iterator[Similarity]:
    """Frames that cover the picture, for faces of these shares of its short side."""
    for size in sizes:
        unit = size * min(picture.width, picture.height)
        turn = complex(unit * np.exp(1j * math.radians(roll)))
        xs, ys = (
            side / 2 + 0.7 * unit * np.arange(-count, count + 1)
            for side in (picture.width, picture.height)
            for count in [min(round((side / 2 - 0.8 * unit) / (0.7 * unit)), 6)]
        )
        for x in xs:
            for y in ys:
                yield Similarity(turn, complex(x, y) - 0.36j * turn)
