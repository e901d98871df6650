"""Join the faces of a clip's frames into tracks.

Trackers that go by motion alone swap people at a crossing and carry on through a cut. Here a face
continues a track only if it is both near it and like it, and a doubtful link starts a new track.
"""

from __future__ import annotations

import array
import collections
import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace, pooled
from sideface.core.pictures import Picture

# The share of pairs of different people that may pass as one: a face that has only moved, a face
# that has also turned, and a face across a cut, where two people are often filmed alike.
_SAME_POSE, _OTHER_POSE, _ACROSS_CUT = 1e-6, 1e-3, 1e-9
_OVERALL = 1e-2  # against its best faces, so that a track cannot drift to another person
_TURN = (15, 40)  # degrees, from the same pose to another
# No face is asked for more than a share of its score with itself. The template of a face with few
# pixels from eyes to chin changes much from frame to frame.
_PIXELS, _OF_ITSELF = (16, 30), (0.4, 0.75)

_LONGEST_GAP = 1.0  # seconds
_REACH, _SPEED = 1.0, 8.0  # face units; and more of them for each second unseen
_CUT = 22.0  # mean change in a thumbnail's levels
_LEAST_FRAMES = 4
_SURE, _BARE = 0.99, 0.3  # the landmarker's confidence, and the share that it takes for covered
_RECENT = 4
_BEST_PER_POSE = 4
_DEGREES_PER_POSE = 36

Faces = Sequence[DescribedFace]


class Comparison(Protocol):
    def scores(self, probes: Faces, enrolled: Faces) -> Matrix: ...

    def thresholds(self, probes: Faces, enrolled: Faces, rate: float) -> Matrix: ...


@dataclass(frozen=True)
class Moment:
    """A frame's faces. `thumbnail` is a tiny copy of it, by which cuts are noticed."""

    time: float
    thumbnail: Matrix
    faces: Faces


def thumbnail_of(picture: Picture) -> Matrix:
    small = picture.level(picture.level_for(max(picture.long_side / 64, 1)))
    return cv2.resize(small, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)


class Tracklet:
    """A track in the making. Only its boxes grow with its length: five numbers a frame."""

    def __init__(self, time: float, face: DescribedFace) -> None:
        self.start, self.boxes, self._was_plain = time, array.array("f"), False
        self.recent: collections.deque[DescribedFace] = collections.deque(maxlen=_RECENT)
        self._best: dict[int, list[tuple[bool, float, float, DescribedFace]]] = {}
        self.add(time, face)

    def add(self, time: float, face: DescribedFace) -> None:
        self.end, self.last = time, face.face
        self._was_plain |= face.face.confidence >= _SURE or face.face.covered < _BARE
        self.boxes.extend((time, *face.face.box))
        if not face.flaw or all(earlier.flaw for earlier in self.recent):
            self.recent.append(face)
        kept = self._best.setdefault(round(face.face.yaw / _DEGREES_PER_POSE), [])
        heapq.heappush(kept, (not face.flaw, face.quality, time, face))
        if len(kept) > _BEST_PER_POSE:
            heapq.heappop(kept)
        best = [entry[-1] for pose in self._best.values() for entry in pose]
        self.evidence = pooled([each for each in best if not each.flaw] or best)
        """Its best faces at each pose as one; flawed ones only if there are no others."""

    @property
    def is_a_face(self) -> bool:
        """Not a flicker, nor a head that is turned away: its ear and hair look to the landmarker
        like a doubtful face that is half covered."""
        return len(self.boxes) >= 5 * _LEAST_FRAMES and self._was_plain

    @property
    def best(self) -> tuple[float, DescribedFace]:
        """The time and the face at which it shows best, from the front if it can."""
        entries = (entry for pose in self._best.values() for entry in pose)
        return max(entries, key=lambda e: (e[0], e[1] * (1.5 - e[3].face.turn)))[2:]


def tracklets(comparison: Comparison, moments: Iterable[Moment]) -> Iterator[Tracklet]:
    """Each one as soon as it has ended."""
    active: list[Tracklet] = []
    previous, last_cut = None, -np.inf
    for moment in moments:
        if previous is not None:
            if np.abs(moment.thumbnail - previous.thumbnail).mean() > _CUT:
                last_cut = moment.time
            yield from (t for t in active if previous.time - t.end >= _LONGEST_GAP)
            active = [t for t in active if previous.time - t.end < _LONGEST_GAP]
        previous, linked = moment, set()
        if active and moment.faces:
            fits = _fits(comparison, active, moment, last_cut)
            for row, column in zip(*linear_sum_assignment(fits, maximize=True), strict=True):
                if fits[row, column] > 0:
                    active[column].add(moment.time, moment.faces[row])
                    linked.add(row)
        active += [Tracklet(moment.time, f) for i, f in enumerate(moment.faces) if i not in linked]
    yield from active


def _fits(
    comparison: Comparison, active: list[Tracklet], moment: Moment, last_cut: float
) -> Matrix:
    """How well each face (row) would continue each track; 0 where it may not."""
    faces, latest = moment.faces, [t.recent[-1] for t in active]
    known = [*latest, *(pooled(t.recent) for t in active), *(t.evidence for t in active)]
    scores = comparison.scores(faces, [*known, *faces])
    last, recent, overall = np.split(scores[:, : len(known)], 3, axis=1)
    itself = scores[:, len(known) :].diagonal()[:, None]
    share = np.interp([[face.face.frame.scale] for face in faces], _PIXELS, _OF_ITSELF)
    same, other, cut, least = (
        np.minimum(comparison.thresholds(faces, latest, rate), most * itself)
        for rate, most in (
            (_SAME_POSE, share),
            (_OTHER_POSE, 0.6 * share),
            (_ACROSS_CUT, 0.8),
            (_OVERALL, 0.5 * share),
        )
    )
    turned = np.abs(np.subtract.outer(*([f.face.yaw for f in each] for each in (faces, latest))))
    needed = same + np.interp(turned, _TURN, (0, 1)) * (other - same)
    needed = np.where([last_cut > t.end for t in active], cut, needed)
    is_near = np.array([[_is_near(t, moment.time, face) for t in active] for face in faces])
    lately = np.maximum(last, recent)
    return np.where(is_near & (lately >= needed) & (overall >= least), lately, 0)


def _is_near(track: Tracklet, time: float, face: DescribedFace) -> bool:
    before, now = track.last.frame, face.face.frame
    moved = abs(now(0.4j) - before(0.4j)) / max(now.scale, before.scale)
    return bool(moved <= _REACH + _SPEED * (time - track.end))
