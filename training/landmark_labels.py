"""What the landmarker learns from: heads with their points, and pictures that show no face."""

from __future__ import annotations

import cmath
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sideface.core.geometry import (
    MIRRORED,
    NAMES,
    Points,
    Similarity,
    as_points,
    estimate_yaw,
    head_frame,
    visibility,
)
from sideface.core.parallel import ordered_map
from sideface.core.pictures import Picture, Pixels
from sideface.detection.detector import Detector
from sideface.detection.landmarker import frame_of_box
from sideface.research.datasets import cfp, london
from sideface.research.drawn_heads import draw_head
from training.people import Shot, faceless, fairface, shots

_YUNET = [NAMES.index(n) for n in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")]
_MADE_UP = range(1_000_000, 1_000_500)  # Apart from the people of the demo and the tests.
_FROM_BEHIND = range(1_000_500, 1_000_620)
_UNIT = 60  # pixels from eyes to chin in the stored copies
# YuNet draws a turned face's points too near the middle: CFP's profiles come out at about 50°.
_YUNET_YAW_GAIN, _YUNET_LAST_YAW = 1.35, 48.0


@dataclass
class Head:
    """A picture with its known landmarks (NaN for the rest).

    `trust` is 1 for a set's own points, less for model-labelled ones, and 0 where there are none
    yet, so that `frame` is only a rough one.
    """

    person: str
    picture: Picture
    points: Points
    yaw: float
    frame: Similarity
    trust: float = 1.0


@dataclass(frozen=True)
class Scene:
    """A picture with no face, and the frames at which one might be suspected."""

    name: str
    picture: Picture
    suspects: list[Similarity]


def cfp_points(photo: Path) -> Points:
    return as_points(cfp.landmarks(photo))


def heads(unseen: Collection[str] = ()) -> list[Head]:
    detector = Detector()
    photos = [shot for shot in (*shots(), *fairface()) if shot.person not in unseen]
    real = ordered_map(lambda shot: _real(shot, detector), photos)
    return [_shrunk(head) for head in (*real, *ordered_map(_made_up, _MADE_UP)) if head]


def scenes(unseen: Collection[str] = ()) -> list[Scene]:
    """The faceless photos, with whatever YuNet proposes in them at any size or way up."""
    detector = Detector()

    def scene(shot: Shot) -> Scene:
        picture = Picture.from_pixels(_read(shot))
        suspects = [
            frame_of_box(proposal.centre, proposal.height, proposal.roll)
            for size, turns in ((64, 0), (128, 0), (320, 0), (128, 1), (128, 2), (128, 3))
            for proposal in detector.propose(picture, size, turns)[:4]
        ]
        return Scene(shot.person, picture, suspects)

    return list(ordered_map(scene, [shot for shot in faceless() if shot.person not in unseen]))


def backs_of_heads(labelled: list[Head]) -> list[Scene]:
    """Drawn heads seen from behind, and London's profiles mirrored about a line behind the ear."""
    backs = list(ordered_map(_drawn_back, _FROM_BEHIND))
    for head in labelled:
        if head.person.startswith("london") and abs(head.yaw) > 80:
            side, unit = np.sign(head.yaw), 40
            ear = Similarity(1 / unit, -0.85 * side - 2 - 1.7j)
            pixels = head.picture.warp(head.frame @ ear, 4 * unit, 4 * unit, cv2.BORDER_REPLICATE)
            rear = pixels[:, : 2 * unit] if side > 0 else pixels[:, : 2 * unit - 1 : -1]
            both = Picture.from_pixels(np.hstack([rear, rear[:, ::-1]]))
            backs.append(Scene(head.person, both, [Similarity(unit, unit * (2 + 1.7j))]))
    return backs


def _read(shot: Shot) -> Pixels:
    return cv2.imread(str(shot.path), cv2.IMREAD_COLOR_RGB)


def _real(shot: Shot, detector: Detector) -> Head | None:
    picture = Picture.from_pixels(_read(shot))
    if shot.source == "fairface":
        return _everyday(shot, picture, detector)
    if shot.source == "cfp":
        points = cfp_points(shot.path)
        side = 1 if np.isnan(points[NAMES.index("right_eye")]) else -1
        yaw = estimate_yaw(points)
        if shot.pose == "profile":
            yaw = side * max(abs(yaw), 63)  # The fit is flat near 90°.
        else:
            # Half a face leaves the yaw uncertain.
            whole = _yunet_points(picture, detector)
            yaw = 0.7 * yaw if whole is None else _YUNET_YAW_GAIN * estimate_yaw(whole)
            yaw = np.clip(yaw, -35, 35)
        return Head(shot.person, picture, points, float(yaw), head_frame(points, yaw))

    proposals = detector.propose(picture, 160)
    if not proposals:
        return None
    side = -1 if "left" in shot.path.parent.name else 1
    points = as_points({})
    if shot.pose == "profile":
        frame = frame_of_box(proposals[0].centre, proposals[0].height)
        return Head(shot.person, picture, points, 88.0 * side, frame, trust=0)
    points[_YUNET] = proposals[0].points
    marked = london.landmarks(shot.path) or {}
    marked.pop("mouth", None)  # London marks the lips' line, and CFP the middle between them.
    points = np.where(np.isnan(as_points(marked)), points, as_points(marked))
    yaw = 0.0 if shot.pose == "frontal" else side * np.clip(abs(estimate_yaw(points)), 35, 50)
    trust = 1 if marked else 0.3
    return Head(shot.person, picture, points, float(yaw), head_frame(points, yaw), trust)


def _everyday(shot: Shot, picture: Picture, detector: Detector) -> Head | None:
    """YuNet's points for a face that shows both eyes, and a rough frame for one turned more."""
    points = _yunet_points(picture, detector)
    if points is None:
        return None
    yaw = _YUNET_YAW_GAIN * estimate_yaw(points)
    if abs(yaw) <= _YUNET_LAST_YAW:
        return Head(shot.person, picture, points, yaw, head_frame(points, yaw), trust=0.2)
    box = max(detector.propose(picture, 96), key=lambda proposal: proposal.height, default=None)
    if box is None:
        return None
    yaw = float(np.clip(1.15 * yaw, -85, 85))
    frame = frame_of_box(box.centre, box.height)
    return Head(shot.person, picture, as_points({}), yaw, frame, trust=0)


def _yunet_points(picture: Picture, detector: Detector) -> Points | None:
    """The middle face's points: the median over three sizes, and the mirror image of each."""
    mirrored, found = Picture.from_pixels(cv2.flip(picture.level(0), 1)), []
    middle = complex(picture.width, picture.height) / 2
    for size in (56, 76, 96):
        for each in (picture, mirrored):
            proposals = [p for p in detector.propose(each, size) if p.score > 0.6]
            best = min(proposals, key=lambda p: abs(p.centre - middle), default=None)
            if best and best.height > 0.4 * picture.height:
                points = as_points({})
                points[_YUNET] = best.points
                found.append(
                    points if each is picture else picture.width - 1 - points[MIRRORED].conj()
                )
    if len(found) < 3:
        return None
    return np.median(np.real(found), axis=0) + 1j * np.median(np.imag(found), axis=0)


def _made_up(person: int) -> Head:
    rng = np.random.default_rng(person)
    yaw = float(rng.choice([0, 90, rng.uniform(0, 90), rng.uniform(25, 75)]) * rng.choice([-1, 1]))
    drawing = draw_head(person, yaw, size=224)
    points = np.where(visibility(yaw) > 0, as_points(drawing.landmarks), np.nan)
    picture = Picture.from_pixels(drawing.pixels)
    return Head("made-up", picture, points, yaw, head_frame(points, yaw))


def _drawn_back(person: int) -> Scene:
    drawing = draw_head(person, np.random.default_rng(person).uniform(135, 225), size=160)
    frame = Similarity(cmath.rect(45, 0), 80 + 70j)
    return Scene("made-up", Picture.from_pixels(drawing.pixels), [frame])


def _shrunk(head: Head) -> Head:
    factor = min(_UNIT / head.frame.scale, 1)
    pixels = head.picture.level(0)
    pixels = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    scale = Similarity(factor, (factor - 1) * (0.5 + 0.5j))
    picture = Picture.from_pixels(pixels)
    return Head(head.person, picture, scale(head.points), head.yaw, scale @ head.frame, head.trust)
