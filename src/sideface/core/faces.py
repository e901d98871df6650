"""The values that sideface hands to its users."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sideface.core.errors import UsageError
from sideface.core.geometry import (
    NAMES,
    PROFILE_YAW,
    Points,
    Similarity,
    as_points,
    estimate_yaw,
    head_frame,
    visibility,
)
from sideface.core.values import Value

Landmarks = Mapping[str, Sequence[float]]
"""x and y by name: `left_eye` and `right_eye` (or `eye` in a profile), `nose`, `mouth`, `chin`."""

LANDMARK_NAMES = ("eye", *NAMES)
CAUTION = "A match is a lead for a person to check. A score is not a probability."

_SIDE_VIEW_YAW = 30.0
_FRONTAL_UP_TO, _PROFILE_FROM = 15.0, 70.0


@dataclass(frozen=True)
class Face(Value):
    """Where a face is, in pixels of the upright photo.

    `view` is "frontal", or the side of the picture that the nose points to: "left" or "right".
    `yaw` is in degrees, negative to the left. `covered` is the estimated share of the eyes, nose
    and mouth that something hides. `page` counts from 1, and differs only in a TIFF.
    """

    box: tuple[int, int, int, int]
    view: str
    yaw: float
    landmarks: dict[str, tuple[float, float]]
    confidence: float
    covered: float
    hand_placed: bool
    page: int

    @property
    def points(self) -> Points:
        return named_points(self.landmarks, self.yaw)

    @functools.cached_property
    def frame(self) -> Similarity:
        """The map from face units to the photo."""
        return head_frame(self.points, self.yaw)

    @property
    def turn(self) -> float:
        """How much of a profile it is: 0 up to 15° of yaw, rising evenly to 1 at 70°."""
        return min(max((abs(self.yaw) - _FRONTAL_UP_TO) / (_PROFILE_FROM - _FRONTAL_UP_TO), 0), 1)

    @property
    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def moved(self, move: Similarity) -> Face:
        """The same face in a scaled and shifted copy of its photo."""
        corner = move(complex(*self.box[:2]))
        box = (corner.real, corner.imag, self.box[2] * move.scale, self.box[3] * move.scale)
        points = {name: complex(move(complex(*xy))) for name, xy in self.landmarks.items()}
        return dataclasses.replace(
            self,
            box=tuple(round(float(value)) for value in box),  # type: ignore[arg-type]
            landmarks={name: (point.real, point.imag) for name, point in points.items()},
        )


@dataclass(frozen=True)
class Candidate(Value):
    """An enrolled person. `score` counts standard deviations above a typical stranger's score."""

    person: str
    score: float


@dataclass(frozen=True)
class Identification(Face):
    """A face and its ranked candidates. `match` is None for a stranger, and `reason` says why."""

    match: str | None
    reason: str | None
    threshold: float | None
    candidates: list[Candidate]

    @property
    def score(self) -> float:
        """The score of the match, if it is among the candidates; else −∞."""
        return next((each.score for each in self.candidates if each.person == self.match), -np.inf)

    def unnamed(self, reason: str) -> Identification:
        return dataclasses.replace(self, match=None, reason=reason)


@dataclass(frozen=True)
class Decision:
    """What the user has said of a face: who it is, and who it is not."""

    person: str | None = None
    rejected: frozenset[str] = frozenset()


@dataclass(frozen=True)
class PhotoResult(Value):
    """All the faces of one photo, most prominent first, or the reason that it was not read."""

    image: str
    error: str | None
    faces: Sequence[Any]


@dataclass(frozen=True)
class Verification(Value):
    """Whether two photos show one person. `reason` says why not."""

    same: bool
    score: float
    threshold: float | None
    reason: str | None
    faces: tuple[Face, Face]


def landmarks_text(landmarks: Landmarks | None) -> str:
    """Return a user's landmarks as text that is equal whenever they are, or "" for none."""
    rounded = {name: [round(float(v), 2) for v in xy] for name, xy in (landmarks or {}).items()}
    return json.dumps(rounded, sort_keys=True) if rounded else ""


def yaw_of(turn: float) -> float:
    """A yaw at which a face has this turn."""
    return _FRONTAL_UP_TO + turn * (_PROFILE_FROM - _FRONTAL_UP_TO)


def face_at(
    points: Points,
    yaw: float,
    size: tuple[int, int],
    *,
    confidence: float = 1.0,
    covered: float = 0.0,
    hand_placed: bool = False,
) -> Face:
    """The face with these landmarks in a photo of `size` (width, height)."""
    yaw = round(yaw, 1)
    landmarks = {}
    for name, point, shown in zip(NAMES, points.tolist(), visibility(yaw), strict=True):
        if shown and not math.isnan(point.real):
            lone_eye = name.endswith("eye") and abs(yaw) >= PROFILE_YAW
            landmarks["eye" if lone_eye else name] = (round(point.real, 2), round(point.imag, 2))
    # The box holds the face from the hairline to the chin, and from ear or nose to ear.
    ahead = math.sin(math.radians(yaw))
    outline = np.array([-0.62 + 0.3j, 0.62 + 0.3j, -0.55j + 0.2 * ahead, 1.05j + 0.3 * ahead])
    outline = np.append(outline, [-0.55 - 0.3j, 0.55 - 0.3j, -0.45 + 0.8j, 0.45 + 0.8j])
    corners = head_frame(points, yaw)(outline)
    left, right = np.clip([corners.real.min(), corners.real.max()], 0, size[0]).round().tolist()
    top, bottom = np.clip([corners.imag.min(), corners.imag.max()], 0, size[1]).round().tolist()
    box = (int(left), int(top), int(right - left), int(bottom - top))
    view = "frontal" if abs(yaw) < _SIDE_VIEW_YAW else "left" if yaw < 0 else "right"
    return Face(box, view, yaw, landmarks, round(confidence, 3), round(covered, 2), hand_placed, 1)


def named_points(landmarks: Landmarks, yaw: float) -> Points:
    """Landmarks in the order of NAMES. A lone `eye` is the one that this yaw turns towards us."""
    near_eye = "right_eye" if yaw < 0 else "left_eye"
    return as_points({near_eye if n == "eye" else n: (p[0], p[1]) for n, p in landmarks.items()})


def checked_landmarks(landmarks: Landmarks, size: tuple[int, int]) -> dict[str, complex]:
    """A user's landmarks, with the eyes named by the picture's sides whichever way they came."""
    if not isinstance(landmarks, Mapping):
        raise UsageError('landmarks are given by name, such as {"nose": (120, 140), ...}')
    points = {}
    for name, value in landmarks.items():
        if name not in LANDMARK_NAMES:
            raise UsageError(f"no landmark is called {name!r}; use {', '.join(LANDMARK_NAMES)}")
        try:
            x, y = map(float, value)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(f"landmark {name} must be two numbers, x and y") from None
        if not (abs(x / size[0] - 0.5) <= 0.75 and abs(y / size[1] - 0.5) <= 0.75):
            raise UsageError(
                f"landmark {name} at ({x:g}, {y:g}) is outside the photo ({size[0]} × {size[1]}); "
                "give pixels of the upright photo"
            )
        points[name] = complex(x, y)
    eyes = [name for name in ("eye", "left_eye", "right_eye") if name in points]
    if len(eyes) > 1 and "eye" in eyes:
        raise UsageError("give `eye` for a profile, or `left_eye` and `right_eye`, but not both")
    if len(eyes) == 2:
        left, right = points["left_eye"], points["right_eye"]
        below = points.get("chin", points.get("mouth", left + 1j))
        if ((below - left) * (right - left).conjugate()).imag < 0:
            points["left_eye"], points["right_eye"] = right, left
        if abs(left - right) < 1:  # Some sets mark a profile's one eye twice.
            points["eye"] = (points.pop("left_eye") + points.pop("right_eye")) / 2
    main = [place for name, place in points.items() if name.endswith(("eye", "nose", "chin"))]
    if any(abs(a - b) < 1 for a, b in itertools.combinations(main, 2)):
        raise UsageError("two landmarks lie in one spot; give them in pixels, not in fractions")
    return points


def pose_of(placed: Mapping[str, complex]) -> tuple[Points, float] | None:
    """The points and yaw of hand-placed landmarks, or None if they are too few to tell."""
    eyes = [name for name in placed if name.endswith("eye")]
    low = placed.get("chin", placed.get("mouth"))
    if not eyes or "nose" not in placed or low is None:
        return None
    pairs = {name: (point.real, point.imag) for name, point in placed.items()}
    if len(eyes) == 2:
        points = as_points(pairs)
        return points, float(np.clip(estimate_yaw(points), 1 - PROFILE_YAW, PROFILE_YAW - 1))
    eye = placed[eyes[0]]
    side = 1 if ((placed["nose"] - eye) * (low - eye).conjugate()).imag < 0 else -1
    pairs["eye"] = pairs.pop(eyes[0])
    return named_points(pairs, side), 82.0 * side
