"""Who appears in a video, from when to when."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.faces import Candidate
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.detection.tracks import Trail, trails
from sideface.library.gallery import Gallery
from sideface.library.sightings import STEP, moment_of, sampled
from sideface.media.clips import Video
from sideface.media.folders import PathLike
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import TAKEN, Matcher, Probe


@dataclass(frozen=True)
class Track:
    """One face, followed from `start` to `end` seconds. `boxes` has rows of time, x, y, w, h."""

    track: int
    start: float
    end: float
    match: str | None
    reason: str | None
    threshold: float | None
    candidates: list[Candidate]
    boxes: Matrix = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "boxes"}
        return {**fields, "candidates": [dict(vars(each)) for each in self.candidates]}


@dataclass(frozen=True)
class Tracking:
    """`error` says if the file was cut off; `tracks` are then those of the part that is there."""

    tracks: list[Track]
    error: str | None


def track(
    gallery: Gallery,
    video: PathLike,
    *,
    top: int = DEFAULT_TOP,
    fpir: float = DEFAULT_FPIR,
    progress: Progress = silent,
) -> Tracking:
    """Each track is judged once, so a stranger's long one is named no more often than one photo."""
    engine, matcher = gallery.matcher(top=top, fpir=fpir)
    engine.prepare()
    with Video(video) as source:
        moments = ordered_map(lambda frame: moment_of(engine, frame), sampled(source.frames()))
        shown = progress(moments, math.ceil(source.seconds / STEP), "Tracking")
        judged = (_judged(engine, matcher, trail) for trail in trails(engine, shown))
        # An unknown face in a single frame is more often a flicker of the detector.
        found = [each for each in judged if each.match or len(each.boxes) > 1]
    found.sort(key=lambda each: (each.start, each.boxes[0, 1]))
    numbered = [
        dataclasses.replace(each, track=number, end=round(min(each.end, source.end), 3))
        for number, each in enumerate(found, 1)
    ]
    return Tracking(_one_place_at_a_time(numbered), source.error)


def _judged(engine: Engine, matcher: Matcher, trail: Trail) -> Track:
    evidence = trail.evidence
    vector = engine.pooled_probe([sighting.probe for sighting in evidence])
    yaw = float(np.mean([abs(sighting.face.yaw) for sighting in evidence]))
    face = dataclasses.replace(evidence[0].face, yaw=yaw)
    result = matcher.judge(Probe(face, evidence[0].flaw, vector, lambda: vector))
    times = (round(trail.start, 3), trail.last.time + STEP / 2)
    boxes = np.array(trail.boxes, np.float32).reshape(-1, 5)
    return Track(0, *times, result.match, result.reason, result.threshold, result.candidates, boxes)


def _one_place_at_a_time(tracks: list[Track]) -> list[Track]:
    """Of two tracks that were seen in one frame under one name, the better keeps it."""
    taken: dict[str, set[float]] = {}
    named = [(each, each.match) for each in tracks if each.match is not None]
    for each, name in sorted(named, key=lambda pair: -pair[0].candidates[0].score):
        times = each.boxes[:, 0].tolist()
        if taken.setdefault(name, set()).isdisjoint(times):
            taken[name].update(times)
        else:
            tracks[each.track - 1] = dataclasses.replace(each, match=None, reason=TAKEN)
    return tracks
