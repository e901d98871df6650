"""Who appears in a video, from when to when."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.faces import Candidate
from sideface.core.progress import Progress, silent
from sideface.core.values import Value
from sideface.detection.tracks import Tracklet
from sideface.library.gallery import Gallery
from sideface.media.clips import Video
from sideface.media.folders import PathLike
from sideface.recognition.clip_faces import STEP, follow
from sideface.recognition.matcher import TAKEN, Matcher
from sideface.recognition.second_faces import Claim, outranked


@dataclass(frozen=True)
class Track(Value):
    """One face, followed from `start` to `end` seconds. `boxes` has rows of time, x, y, w, h."""

    track: int
    start: float
    end: float
    match: str | None
    reason: str | None
    threshold: float | None
    candidates: list[Candidate]
    boxes: Matrix = field(repr=False, compare=False)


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
    identifier = gallery.identifier(top=top, fpir=fpir)
    engine, matcher = identifier.engine, identifier.matcher
    engine.prepare()
    with Video(video) as source:
        judged = ((_judged(matcher, t), t.is_a_face) for t in follow(engine, source, progress))
        found = [each for each, is_a_face in judged if each.match or is_a_face]
    found.sort(key=lambda each: (each.start, each.boxes[0, 1]))
    numbered = [
        dataclasses.replace(each, track=number, end=round(min(each.end, source.end), 3))
        for number, each in enumerate(found, 1)
    ]
    return Tracking(_one_place_at_a_time(numbered), source.error)


def _judged(matcher: Matcher, tracklet: Tracklet) -> Track:
    result = matcher.judge(tracklet.evidence)
    times = (round(tracklet.start, 3), tracklet.end + STEP / 2)
    boxes = np.array(tracklet.boxes).reshape(-1, 5).round(3)
    return Track(0, *times, result.match, result.reason, result.threshold, result.candidates, boxes)


def _one_place_at_a_time(tracks: list[Track]) -> list[Track]:
    """Of two tracks that were seen in one frame under one name, the better keeps it."""
    times = [set(each.boxes[:, 0].tolist()) for each in tracks]
    claims = {i: Claim(t.match, t.candidates[0].score) for i, t in enumerate(tracks) if t.match}
    for i in outranked(claims, lambda i, j: not times[i].isdisjoint(times[j])):
        tracks[i] = dataclasses.replace(tracks[i], match=None, reason=TAKEN)
    return tracks
