"""Follow the faces of a clip with an engine."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator

from sideface.core.crops import Crop
from sideface.core.media import Span
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.detection.tracks import Moment, Tracklet, thumbnail_of, tracklets
from sideface.media.clips import Frame, Video
from sideface.recognition.engine import PROBE_VARIANTS, Engine

STEP = 0.1
"""Seconds between the frames that are looked at."""


def follow(
    engine: Engine, video: Video, progress: Progress = silent, *, crops: bool = False
) -> Iterator[Tracklet]:
    moments = ordered_map(lambda frame: _moment(engine, frame, crops), _sampled(video.frames()))
    return tracklets(engine.scorer, progress(moments, math.ceil(video.seconds / STEP), "Tracking"))


def span_of(tracklet: Tracklet, video: Video) -> Span:
    times = (tracklet.start, min(tracklet.end + STEP / 2, video.end), tracklet.best[0])
    return Span(*(round(time, 3) for time in times))


def _sampled(frames: Iterable[Frame]) -> Iterator[Frame]:
    due = 0.0
    for frame in frames:
        if frame.time >= due - 1e-3:
            due = (round(frame.time / STEP + 0.01 - 0.5) + 1) * STEP
            yield frame


def _moment(engine: Engine, frame: Frame, crops: bool) -> Moment:
    # Neighbouring frames get different variants, whose mean is better than either.
    variant = round(frame.time / STEP) % min(engine.describer.variants, PROBE_VARIANTS)
    picture = frame.picture.brightened()
    found = engine.locator.find(picture, thorough=False)
    faces = [engine.describe(picture, face, [variant]) for face in found]
    if crops:
        faces = [dataclasses.replace(each, crop=Crop.small(picture, each.face)) for each in faces]
    return Moment(frame.time, thumbnail_of(picture), faces)
