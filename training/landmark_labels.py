"""Labelled heads for the landmarker: CFP's and London's own points, and made-up heads."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sideface.core.geometry import NAMES, Points, Similarity, as_points, estimate_yaw, head_frame
from sideface.core.geometry import visibility as visible
from sideface.core.pictures import Picture, Pixels
from sideface.detection.detector import Detector
from sideface.detection.landmarker import frame_of_box
from sideface.research.datasets import cfp, london
from sideface.research.drawn_heads import draw_head
from training.people import BUILD, Shot, shots

_YUNET = [NAMES.index(n) for n in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")]
_MADE_UP = range(1_000_000, 1_000_500)  # Apart from the people of the demo and the tests.
_UNIT = 60  # pixels from eyes to chin in the stored copies


@dataclass
class Head:
    """A picture with its known landmarks (NaN for the rest). `frame` may be only a rough one."""

    person: str
    pixels: Pixels
    points: Points
    yaw: float
    frame: Similarity
    rough: bool = False


def cfp_points(photo: Path) -> Points:
    return as_points(cfp.landmarks(photo))


def heads() -> list[Head]:
    """All labelled heads. They are kept in the build folder, since drawing takes a minute."""
    kept = BUILD / "heads.pickle"
    if not kept.exists():
        detector = Detector()
        labelled = [_real(shot, detector) for shot in shots()]
        labelled += [_made_up(person) for person in _MADE_UP]
        BUILD.mkdir(exist_ok=True)
        kept.write_bytes(pickle.dumps([_shrunk(head) for head in labelled if head]))
    return pickle.loads(kept.read_bytes())


def _real(shot: Shot, detector: Detector) -> Head | None:
    pixels = cv2.imread(str(shot.path), cv2.IMREAD_COLOR_RGB)
    if shot.source == "cfp":
        points = cfp_points(shot.path)
        side = 1 if np.isnan(points[NAMES.index("right_eye")]) else -1
        yaw = estimate_yaw(points)
        # The fit is flat near 90°, and half a face leaves a frontal's yaw uncertain.
        yaw = side * max(abs(yaw), 63) if shot.pose == "profile" else np.clip(0.7 * yaw, -35, 35)
        return Head(shot.person, pixels, points, float(yaw), head_frame(points, yaw))

    proposals = detector.propose(Picture.from_pixels(pixels), 160)
    if not proposals:
        return None
    side = -1 if "left" in shot.path.parent.name else 1
    points = as_points({})
    if shot.pose == "profile":
        frame = frame_of_box(proposals[0].centre, proposals[0].height)
        return Head(shot.person, pixels, points, 88.0 * side, frame, rough=True)
    points[_YUNET] = proposals[0].points  # model-labelled
    marked = london.landmarks(shot.path) or {}
    marked.pop("mouth", None)  # London marks the lips' line, and CFP the middle between them.
    points = np.where(np.isnan(as_points(marked)), points, as_points(marked))
    yaw = 0.0 if shot.pose == "frontal" else side * np.clip(abs(estimate_yaw(points)), 35, 50)
    return Head(shot.person, pixels, points, float(yaw), head_frame(points, yaw))


def _made_up(person: int) -> Head:
    rng = np.random.default_rng(person)
    yaw = float(rng.choice([0, 90, rng.uniform(0, 90), rng.uniform(25, 75)]) * rng.choice([-1, 1]))
    drawing = draw_head(person, yaw, size=224)
    points = np.where(visible(yaw) > 0, as_points(drawing.landmarks), np.nan)
    return Head("made-up", drawing.pixels, points, yaw, head_frame(points, yaw))


def _shrunk(head: Head) -> Head:
    factor = min(_UNIT / head.frame.scale, 1)
    pixels = cv2.resize(head.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    scale = Similarity(factor, (factor - 1) * (0.5 + 0.5j))
    return Head(head.person, pixels, scale(head.points), head.yaw, scale @ head.frame, head.rough)
