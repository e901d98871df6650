"""The upright frames of a local video file, with their times."""

from __future__ import annotations

import collections
import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from sideface.core.errors import PhotoError
from sideface.core.media import Media
from sideface.core.pictures import Picture
from sideface.media.containers import ends_early
from sideface.media.folders import PathLike
from sideface.media.frames import picture_of
from sideface.media.photos import MAX_PIXELS

# Containers that hold their own frames. Playlists, which could point anywhere, are not among them.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,dv,gif,nut,h264,hevc,m4v,yuv4mpegpipe"
_MISSING_SECONDS, _SEEK_SECONDS = 0.5, 2.0
# Before 19, PyAV refuses a file whose title is not UTF-8 unless told otherwise.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@dataclass(frozen=True)
class Frame:
    """`time` is in seconds from the first frame."""

    time: float
    picture: Picture


def media_of(path: str) -> Media:
    with Video(path) as video:
        digest = video.digest()
    return Media(path, digest, digest, 1)


class Video:
    """Once the frames are read, `error` says if the file ended early or was damaged."""

    def __init__(self, path: PathLike) -> None:
        self.error: str | None = None
        self.end = 0.0
        self._name = str(path)
        with contextlib.ExitStack() as stack:
            if not Path(path).is_file():
                raise PhotoError(f"{path} is not a file on this machine; check the path")
            try:
                # FFmpeg gets the open file and never its name, which it might take for a URL.
                file = stack.enter_context(Path(path).open("rb"))
                self._path = Path(path)
                options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
                self._container = stack.enter_context(
                    av.open(file, "r", container_options=options, **_LENIENT)
                )
            except (av.FFmpegError, OSError) as error:
                raise PhotoError(
                    f"{path} is not a video, or is cut off before its index. Playlists are not "
                    "read; give the video file itself"
                ) from error
            stream = self._container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise PhotoError(f"{path} holds no video that can be decoded")
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise PhotoError(f"the frames of {path} are too large; scale the video down")
            stream.codec_context.thread_type = "AUTO"
            self._stream, self._stack = stream, stack.pop_all()
        self.seconds = (self._container.duration or 0) / av.time_base
        self.rate = float(stream.average_rate or stream.guessed_rate or 25)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def frames(self) -> Iterator[Frame]:
        stretch = float(self._stream.sample_aspect_ratio or 1)
        origin, time = None, -1 / self.rate
        for frame in self._decoded():
            if frame.time is not None and origin is None:
                origin = frame.time
            stamped = -np.inf if frame.time is None or origin is None else frame.time - origin
            time = stamped if stamped > time else time + 1 / self.rate
            self.end = time + 1 / self.rate
            yield Frame(time, picture_of(frame, stretch))
        if origin is None and not self.end:
            self.error = f"{self._name} holds no frame that can be decoded; copy it again"

    def frame_at(self, time: float) -> Picture:
        """The frame that `frames` gives this time, or the last one."""
        frames, stretch = self._decoded(), float(self._stream.sample_aspect_ratio or 1)
        frame = next(frames, None)
        if frame is None:
            raise PhotoError(f"{self._name} holds no frame that can be decoded; copy it again")
        wanted = (frame.time or 0) + time - 1e-3
        if time > _SEEK_SECONDS and self._stream.time_base:
            # Some containers land after the key frame that was asked for.
            with contextlib.suppress(av.FFmpegError):
                start = int((wanted - _SEEK_SECONDS) / self._stream.time_base)
                self._container.seek(start, stream=self._stream)
                frames = self._decoded()
        while (frame.time or 0) < wanted and (later := next(frames, None)):
            frame = later
        return picture_of(frame, stretch)

    def digest(self) -> str:
        """Of its video stream's packets, which no change of its tags touches."""
        digest = hashlib.sha256()
        with contextlib.suppress(av.FFmpegError, IndexError):
            for packet in self._container.demux(self._stream):
                digest.update(packet)
        return digest.hexdigest()

    def _decoded(self) -> Iterator[av.VideoFrame]:
        reached, packets, damaged = 0.0, 0, False
        # A recording may well begin with broken frames, but only a cut makes it end with one.
        latest: collections.deque[bool] = collections.deque(maxlen=4)
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    reached = max(
                        reached, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream.index == self._stream.index:
                    packets += packet.size > 0
                    damaged |= packet.is_corrupt
                    try:
                        for frame in self._stream.decode(packet):
                            latest.append(frame.is_corrupt)
                            yield frame
                    except av.FFmpegError:
                        damaged = True
        except (av.FFmpegError, IndexError):
            damaged = True
        with self._path.open("rb") as file:
            damaged |= any(latest) or ends_early(file, self._container.format.name)
        if damaged or (
            self.seconds - reached > _MISSING_SECONDS and reached and packets != self._stream.frames
        ):
            self.error = (
                f"{self._name} is cut off or damaged; the tracks are from what could be read, up "
                f"to {self.end:.1f} s"
            )
