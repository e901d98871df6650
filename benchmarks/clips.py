"""Video clips made from still photos, with motion, blur and compression."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from sideface.core.pictures import Pixels

_TICK = Fraction(1, 600)


@dataclass(frozen=True)
class Actor:
    """Shows `views` one after another, `size` pixels tall, while walking from one x to another."""

    views: Sequence[Pixels]
    start: float
    end: float
    from_x: float
    to_x: float
    size: int


def scene(
    actors: Sequence[Actor], times: Iterable[float], size: tuple[int, int], blur: int = 0
) -> Iterator[tuple[float, Pixels]]:
    """Later actors pass in front of earlier ones. `blur` is the motion's length in pixels."""
    width, height = size
    backdrop = (
        np.linspace(170, 215, width, dtype=np.uint8)[None, :, None].repeat(height, 0).repeat(3, 2)
    )
    for time in times:
        frame = backdrop.copy()
        for actor in (actor for actor in actors if actor.start <= time < actor.end):
            along = (time - actor.start) / (actor.end - actor.start)
            view = actor.views[int(along * len(actor.views))]
            narrow = view[:, view.shape[1] // 6 : -view.shape[1] // 6]
            figure = cv2.resize(
                narrow, (actor.size * 2 // 3, actor.size), interpolation=cv2.INTER_AREA
            )
            figure = cv2.blur(figure, (blur, 1)) if blur else figure
            x = round(
                (actor.from_x + along * (actor.to_x - actor.from_x)) * (width - figure.shape[1])
            )
            y = round((0.5 + 0.2 * np.sin(5 * time)) * (height - actor.size))
            frame[y : y + actor.size, x : x + figure.shape[1]] = figure
        yield time, frame


def write(
    path: Path,
    frames: Iterable[tuple[float, Pixels]],
    codec: str = "libx264",
    quality: int = 26,
    rotation: int = 0,
) -> Path:
    """With `rotation`, the frames are stored on their side and tagged, as phones do."""
    layout = {"movflags": "+faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=layout) as output:
        settings = {"crf": str(quality), "preset": "veryfast"}
        if codec == "libx265":
            settings["x265-params"] = "log-level=none"
        stream = output.add_stream(codec, 30, settings)
        stream.codec_context.time_base = _TICK
        if rotation:
            stream.set_display_rotation(rotation)
        for number, (time, pixels) in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(np.rot90(pixels, -rotation // 90)), "rgb24"
            )
            if not number:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def repeat(source: Path, path: Path, seconds: float, times: int) -> Path:
    """The clip, which is `seconds` long, over and over, without encoding it again."""
    with av.open(str(path), "w") as output:
        for turn in range(times):
            with av.open(str(source)) as clip:
                if not turn:
                    stream = output.add_stream_from_template(clip.streams.video[0])
                for packet in clip.demux(video=0):
                    if packet.dts is not None:
                        shift = round(turn * seconds / packet.time_base)
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + shift,
                            packet.dts + shift,
                            stream,
                        )
                        output.mux(packet)
    return path
