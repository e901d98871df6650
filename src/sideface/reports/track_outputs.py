"""Tracks as a table, and as boxes and names on a copy of the video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from sideface.core.errors import UsageError
from sideface.core.progress import Progress, silent
from sideface.library.tracking import Track
from sideface.media.clips import Frame, Video
from sideface.media.drawing import AMBER, GREEN, label_box
from sideface.media.folders import PathLike
from sideface.media.outputs import csv_bytes, replacing, write_bytes
from sideface.recognition.clip_faces import STEP
from sideface.reports.summaries import RANKING_COLUMNS, ranking_cells

_TICK = Fraction(1, 90_000)


def write_tracks_csv(path: Path, tracks: Sequence[Track]) -> None:
    rows = (
        [t.track, t.start, t.end, *ranking_cells(t.match, t.reason, t.threshold, t.candidates)]
        for t in tracks
    )
    write_bytes(path, csv_bytes(("track", "start", "end", *RANKING_COLUMNS), rows))


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".mov", ".mkv"):
        raise UsageError(f"name the annotated video *.mp4, *.mov or *.mkv, not {path.name}")


def write_annotated(
    path: Path, video: PathLike, tracks: Sequence[Track], progress: Progress = silent
) -> None:
    """Upright H.264 with the source's timing, and without its sound."""
    check_video_name(path)
    with (
        Video(video) as source,
        replacing(path) as scratch,
        av.open(str(scratch.absolute()), "w") as output,
    ):
        stream = output.add_stream("libx264", round(source.rate) or 1, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.time_base = _TICK
        frames = progress(source.frames(), round(source.seconds * source.rate), "Annotating")
        for number, (time, image) in enumerate(_annotated(frames, tracks)):
            if not number:
                encoder.width, encoder.height = image.width // 2 * 2, image.height // 2 * 2
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


def _annotated(
    frames: Iterable[Frame], tracks: Sequence[Track]
) -> Iterator[tuple[float, Image.Image]]:
    waiting, active = sorted(tracks, key=lambda track: -track.start), []
    for frame in frames:
        while waiting and waiting[-1].start <= frame.time + 1e-3:
            active.append(waiting.pop())
        active = [track for track in active if track.end >= frame.time]
        image = Image.fromarray(frame.picture.level(0))
        for track in active:
            place = int(np.searchsorted(track.boxes[:, 0], frame.time))
            times, *sides = track.boxes[max(place - 1, 0) : place + 1].T
            # While a face is out of sight, somebody else may be where it was.
            if np.abs(times - frame.time).min() <= STEP:
                box = [round(float(np.interp(frame.time, times, side))) for side in sides]
                label_box(
                    ImageDraw.Draw(image),
                    box,
                    f"{track.track}: {track.match or 'unknown'}",
                    GREEN if track.match else AMBER,
                )
        yield frame.time, image
