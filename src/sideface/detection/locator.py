"""From a picture to its faces: propose, settle the landmarks, and keep what holds up."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sideface.core.crops import Crop
from sideface.core.errors import FaceError, UsageError
from sideface.core.faces import Face, Landmarks, checked_landmarks, face_at, named_points, pose_of
from sideface.core.geometry import (
    NAMES,
    Similarity,
    as_points,
    average_face,
    estimate_yaw,
    head_frame,
)
from sideface.core.pictures import Picture
from sideface.detection.detector import Detector, Proposal
from sideface.detection.landmarker import Estimate, Landmarker, frame_of_box
from sideface.detection.passes import turned_proposals, upright_proposals
from sideface.networks.runtime import Network, file_digest

_CORE = np.array([name in ("left_eye", "right_eye", "nose", "mouth", "chin") for name in NAMES])
_YUNET_POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
_EARS = (NAMES.index("left_ear"), NAMES.index("right_ear"))
_SURE = 0.9
_SURE_OF_CROP, _SURE_ALONE = 0.99, 0.997
_SMALLEST = 6.0  # pixels from the eyes to the chin
_UNSETTLED = 0.002  # the confidence of a face that only the detector sees
_FULL_SIZE = 36  # pixels of height, below which a face needs more evidence
_LARGE_SLACK = 0.8  # A large face is the worse loss, and its doubt is oftener a hand or a hat.
# In log-odds. A doubtful face is likelier real beside a sure one than in a photo without any.
_BESIDE_OTHERS, _ALONE, _BEYOND_DOUBT = 0.0, 2.3, 3.0


class Locator:
    """Finds faces. With no detector it finds the one face of a portrait, and needs no download."""

    def __init__(self, landmarker: Path, *, detect: bool) -> None:
        # bfloat16 would round a landmark to a quarter of a pixel of the crop.
        self.digest = file_digest(landmarker)
        self.landmarker = Landmarker(Network(landmarker, self.digest, exact=True))
        self._detect = detect

    @functools.cached_property
    def detector(self) -> Detector | None:
        return Detector() if self._detect else None

    def find(
        self, picture: Picture, landmarks: Landmarks | None = None, *, thorough: bool = True
    ) -> list[Face]:
        """The faces, largest first; or only the face that `landmarks` are placed on.

        A clip's frames, of which there are many, are not searched as `thorough`ly.
        """
        if landmarks:
            return [self._place(picture, landmarks)]
        found = self._detected(picture, self.detector, thorough) if self.detector else []
        if not found and (thorough or self.detector is None):
            found = self._portrait(picture)
        return self.faces(picture, found)

    def faces(self, picture: Picture, estimates: list[Estimate]) -> list[Face]:
        """One face for each head among the estimates, which come best first."""
        heads, size = _Heads(), (picture.width, picture.height)
        faces = [
            face_at(e.points, e.yaw, size, confidence=e.confidence, covered=e.covered)
            for e in estimates
            if heads.add(e.frame)
        ]
        return sorted(faces, key=lambda face: -face.box[2] * face.box[3] * face.confidence)

    def _detected(self, picture: Picture, detector: Detector, thorough: bool) -> list[Estimate]:
        sure, weighed, confirmed = _Heads(), list[tuple[bool, float, Estimate]](), list[Proposal]()

        def weigh(proposal: Proposal) -> None:
            frame = frame_of_box(proposal.centre, proposal.height, proposal.roll)
            if frame.scale < _SMALLEST or frame in sure:
                return
            evidence, estimate = self._weighed(picture, detector, proposal, frame)
            # A dog or a ladle can fool the detector, and so can any face on its head.
            least = _SURE if proposal.roll else 0.1 if evidence > _BEYOND_DOUBT else 0.3
            if stands_alone := estimate.confidence > least and evidence > _ALONE:
                confirmed.append(proposal)
            slack = _LARGE_SLACK * (proposal.height >= _FULL_SIZE)
            if stands_alone or (evidence > _BESIDE_OTHERS - slack and not proposal.roll):
                weighed.append((stands_alone, evidence, estimate))
            if stands_alone and evidence > _BEYOND_DOUBT:
                sure.add(estimate.frame)

        for proposal in upright_proposals(detector, picture, thorough=thorough):
            weigh(proposal)
        for proposal in turned_proposals(detector, picture, [*confirmed], thorough=thorough):
            weigh(proposal)
        # What the detector saw upright in a head that lies another way, or in an ear, is no face.
        taken = [(p.centre, 0.7 * p.height) for p in confirmed if p.roll]
        turned = (e for alone, _, e in weighed if alone and abs(e.yaw) > 45)
        taken += [(e.points[_EARS[e.yaw < 0]], 0.4 * e.frame.scale) for e in turned]
        weighed = [
            (alone, evidence, e)
            for alone, evidence, e in weighed
            if alone or all(abs(e.frame(0.3j) - centre) > reach for centre, reach in taken)
        ]
        weighed.sort(key=lambda each: each[:2], reverse=True)
        return [estimate for *_, estimate in weighed] if weighed and weighed[0][0] else []

    def _weighed(
        self, picture: Picture, detector: Detector, proposal: Proposal, frame: Similarity
    ) -> tuple[float, Estimate]:
        """The log-odds that a proposal is a face, and its landmarks. The weights are a logistic
        regression's, on half of the WIDER FACE sample and the faceless photos."""
        small = 2 * min(math.log2(proposal.height / _FULL_SIZE), 0)
        evidence = 5.4 * proposal.score - 5.25 + small
        estimate = self.landmarker.settle(picture, frame)
        if not (0.5 < estimate.frame.scale / frame.scale < 2 and same_head(frame, estimate.frame)):
            estimate = _unsettled(proposal, frame)
        confidence = min(max(estimate.confidence, _UNSETTLED), 0.9999)
        evidence += 0.33 * math.log(confidence / (1 - confidence))
        # YuNet's second look fails on profiles that are cut this tight, and no thing gets so far.
        if confidence > _SURE_OF_CROP and 2 * proposal.height > picture.long_side:
            return max(evidence + 5 * proposal.score, _BEYOND_DOUBT), estimate
        if -4.5 < evidence < _BEYOND_DOUBT - 2:
            return evidence + 5 * detector.second_opinion(picture, frame), estimate
        return evidence + 5 * proposal.score, estimate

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
            if detector := self.detector:
                is_face = functools.partial(detector.second_opinion, picture)
                sure = [e for e in sure if abs(e.yaw) > 70 or is_face(e.frame) > 0.5]
            if sure:
                return sorted(sure, key=lambda estimate: -estimate.confidence)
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

    def refresh(self, crop: Crop, face: Face) -> Face:
        """A stored face with today's landmarks, unless a person placed them."""
        picture, shown = crop.showing(face)
        if face.hand_placed:
            return face
        estimate = self.landmarker.settle(picture, shown.frame)
        if estimate.confidence < _SURE or not same_head(shown.frame, estimate.frame):
            return face
        found = self.faces(picture, [estimate])[0].moved(crop.to_photo)
        return dataclasses.replace(found, box=face.box, page=face.page)


class _Heads:
    """Frames, no two of which are of one head."""

    def __init__(self) -> None:
        self._frames: list[Similarity] = []
        self._middles = np.zeros(0, complex)

    def __contains__(self, frame: Similarity) -> bool:
        near = np.flatnonzero(np.abs(self._middles - frame(0.4j)) < 2 * frame.scale)
        return any(same_head(frame, self._frames[i]) for i in near)

    def add(self, frame: Similarity) -> bool:
        """Whether it was a new head."""
        if is_new := frame not in self:
            self._frames.append(frame)
            self._middles = np.append(self._middles, frame(0.4j))
        return is_new


def _unsettled(proposal: Proposal, frame: Similarity) -> Estimate:
    """The average head in the detector's box, where the landmarker finds no hold."""
    five = {name: (p.real, p.imag) for name, p in zip(_YUNET_POINTS, proposal.points, strict=True)}
    yaw = estimate_yaw(as_points(five))
    frame = frame @ Similarity(1, -0.2 * math.sin(math.radians(yaw)))
    return Estimate(frame(average_face(yaw)), yaw, 0.0, _UNSETTLED, 0.0, frame)


def _usable(frame: Similarity) -> Similarity:
    if not frame.scale >= 2:
        raise UsageError("the landmarks do not form a face; check which is which")
    return frame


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
