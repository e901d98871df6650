"""A decoded video frame as an upright picture in ordinary colours."""

from __future__ import annotations

import functools

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type

from sideface.core.errors import PhotoError
from sideface.core.pictures import Picture, Pixels

# Code points of ITU-T H.273.
_PQ, _BT2020_PRIMARIES, _BT709, _YCGCO, _FULL_RANGE = 16, 9, 1, 8, 2
_PAPER_WHITE = 203  # cd/m², by ITU-R BT.2408
_KNEE = 0.6  # of paper white
_BT2020_TO_709 = np.array(
    [[1.66, -0.588, -0.073], [-0.125, 1.133, -0.008], [-0.018, -0.101, 1.119]]
)
_YCGCO_TO_RGB = np.array([[1.0, -1, 1], [1, 1, 0], [1, -1, -1]])


def picture_of(frame: av.VideoFrame, stretch: float) -> Picture:
    """`stretch` is the width of a pixel. The display matrix may turn and mirror the frame."""
    width, height = max(round(frame.width * stretch), 1), frame.height
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)
    across, down = (1 if each >= 0 else -1 for each in ((c, b) if transposed else (a, d)))

    def decode(level: int) -> tuple[int, Pixels]:
        try:
            pixels = _rgb(frame, width >> level, height >> level)
        except (av.FFmpegError, ValueError) as error:
            raise PhotoError("the video's colours cannot be read; convert it to BT.709") from error
        pixels = pixels.swapaxes(0, 1) if transposed else pixels
        return level, np.ascontiguousarray(pixels[::down, ::across])

    return Picture(*((height, width) if transposed else (width, height)), decode)


def _rgb(frame: av.VideoFrame, width: int, height: int) -> Pixels:
    scaled = functools.partial(frame.reformat, width, height, interpolation="AREA")
    if frame.colorspace == _YCGCO:  # FFmpeg's scaler lacks this matrix, so it only scales.
        planes = scaled("yuv444p", src_colorspace=_BT709, dst_colorspace=_BT709).to_ndarray()
        low, gains = (0, 255 / np.array([255] * 3))
        if frame.color_range != _FULL_RANGE:
            low, gains = 16, 255 / np.array([219, 224, 224])
        matrix = _YCGCO_TO_RGB * gains
        shifted = np.column_stack([matrix, -matrix @ [low, 128, 128]])
        return np.asarray(cv2.transform(np.dstack(list(planes)), shifted), np.uint8)
    if frame.color_trc != _PQ:
        return np.asarray(scaled("rgb24").to_ndarray(), np.uint8)
    light = _pq_light()[np.asarray(scaled("rgb48le").to_ndarray(), np.uint16)]
    if frame.color_primaries == _BT2020_PRIMARIES:
        light = np.maximum(cv2.transform(light, _BT2020_TO_709), 0)
    # Highlights are pressed together, so that a sunlit face keeps its shading.
    light = np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(
        np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    )
    return np.asarray(cv2.convertScaleAbs(cv2.pow(light, 1 / 2.2), alpha=255), np.uint8)


@functools.cache
def _pq_light() -> np.ndarray:
    """SMPTE ST 2084's curve for every 16-bit value, as a share of paper white."""
    root = np.linspace(0, 1, 2**16) ** (1 / 78.84375)
    share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
        1 / 0.1593017578125
    )
    return (10_000 / _PAPER_WHITE * share).astype(np.float32)
