"""Join sightings into tracks.

Trackers that go by motion alone swap people at a crossing and carry on through a cut. Here a face
continues a track only if it is both near it and like it, and a doubtful link starts a new track.
"""

from __future__ import annotations

import array
import collections
import heapq
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from sideface.library.sightings import Moment, Sighting
from sideface.recognition.engine import Engine

# What a face must score against a track, as a share of its score with itself. Two people filmed
# alike in one pose reach about 0.6, and one person's turn of 45° can fall to 0.45.
_SAME_POSE, _OTHER_POSE, _ACROSS_CUT = 0.72, 0.42, 0.8
_OVERALL = 0.35  # against its best faces, so that a track cannot drift to another person
_TURN = (15, 40)  # degrees, from the same pose to another

_LONGEST_GAP = 1.0  # seconds
_REACH, _SPEED = 1.0, 8.0  # face units; and more of them for each second unseen
_CUT = 22.0  # mean change in a thumbnail's levels
_RECENT = 4
_BEST_PER_POSE = 4
_DEGREES_PER_POSE = 36


class Trail:
    """A track in the making. Only its boxes grow with its length: five numbers a sighting."""

    def __init__(self, first: Sighting) -> None:
        self.start, self.last = first.time, first
        self.boxes = array.array("f")
        self._recent: collections.deque[Sighting] = collections.deque(maxlen=_RECENT)
        self._best: dict[int, list[tuple[bool, float, float, Sighting]]] = {}
        self.add(first)

    def add(self, sighting: Sighting) -> None:
        self.last = sighting
        self.boxes.extend((sighting.time, *sighting.face.box))
        if not sighting.flaw or all(earlier.flaw for earlier in self._recent):
            self._recent.append(sighting)
        kept = self._best.setdefault(round(sighting.face.yaw / _DEGREES_PER_POSE), [])
        heapq.heappush(kept, (not sighting.flaw, sighting.quality, sighting.time, sighting))
        if len(kept) > _BEST_PER_POSE:
            heapq.heappop(kept)

    @property
    def evidence(self) -> list[Sighting]:
        """The best sightings at each pose; flawed ones only if there are no others."""
        kept = [entry[-1] for pose in self._best.values() for entry in pose]
        return [sighting for sighting in kept if not sighting.flaw] or kept

    def fit(self, engine: Engine, sightings: list[Sighting], cut: bool) -> list[float]:
        """How well each sighting would continue the trail; 0 where it may not."""
        known = np.array(
            [
                engine.pool([s.enrolled for s in some])
                for some in (self._recent, [self._recent[-1]], self.evidence)
            ]
        )
        before = self.last.face.frame
        fits = []
        for new in sightings:
            frame = new.face.frame
            moved = abs(frame(0.4j) - before(0.4j)) / max(frame.scale, before.scale)
            if moved > _REACH + _SPEED * (new.time - self.last.time):
                fits.append(0.0)
                continue
            probe = engine.pooled_probe([new.probe])
            *latest, overall = known @ probe / (engine.pool([new.enrolled]) @ probe)
            lately = max(latest)
            turned = abs(new.face.yaw - self._recent[-1].face.yaw)
            needed = _ACROSS_CUT if cut else np.interp(turned, _TURN, (_SAME_POSE, _OTHER_POSE))
            fits.append(float(lately) if lately >= needed and overall >= _OVERALL else 0.0)
        return fits


def trails(engine: Engine, moments: Iterable[Moment]) -> Iterator[Trail]:
    """Each trail as soon as it has ended."""
    active: list[Trail] = []
    previous, last_cut = None, -np.inf
    for moment in moments:
        if previous is not None:
            if np.abs(moment.thumbnail - previous.thumbnail).mean() > _CUT:
                last_cut = moment.time
            yield from (t for t in active if previous.time - t.last.time >= _LONGEST_GAP)
            active = [t for t in active if previous.time - t.last.time < _LONGEST_GAP]
        previous, linked = moment, set()
        if active and moment.sightings:
            fits = np.array(
                [t.fit(engine, moment.sightings, last_cut > t.last.time) for t in active]
            )
            for row, column in zip(*linear_sum_assignment(fits, maximize=True), strict=True):
                if fits[row, column] > 0:
                    active[row].add(moment.sightings[column])
                    linked.add(column)
        active += [Trail(new) for i, new in enumerate(moment.sightings) if i not in linked]
    yield from active
