"""YuNet, which proposes the places where a face may be."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sideface.core.errors import PhotoError
from sideface.core.geometry import Points, Similarity
from sideface.core.pictures import Picture, Pixels
from sideface.networks.downloads import YUNET
from sideface.networks.runtime import Network

MOST_PROPOSALS = 10_000
SMALL_PASS = 128
LEAST_SCORE = 0.3

_STRIDES = (8, 16, 32)
_MARGIN = 16  # Tight crops need room around the face.
_OVERLAP = 48  # of tiles; a face too large for it is seen by a coarser pass
# Each shape of canvas is a network to load and hold, so there are few.
_CANVASES = ((160, 160), (320, 320), (384, 640), (640, 384), (448, 576), (576, 448))
_FLAT = 12  # levels between the darkest and the brightest pixel
_DARK, _LIFT = 45, (255 * (np.arange(256) / 255) ** 0.55).astype(np.uint8)
_CLOSE_UP, _CLOSE_UNIT = 96, 24


@dataclass(frozen=True)
class Proposal:
    """A box with YuNet's score and five points: eyes, nose tip and corners of the mouth.

    `roll` is how many degrees clockwise the face was looked for.
    """

    centre: complex
    height: float
    score: float
    points: Points
    roll: float


class Detector:
    def __init__(self) -> None:
        self.network = Network(YUNET.path(), YUNET.sha256, bgr=True)

    def propose(
        self, picture: Picture, size: int, quarter_turns: int = 0, least: float = LEAST_SCORE
    ) -> list[Proposal]:
        """Look at the picture scaled to `size` pixels on its long side; best proposals first.

        YuNet sees faces from about 14 to 250 of those pixels. `quarter_turns` is how far clockwise
        the faces are turned.
        """
        shrink = picture.long_side / size
        width, height = (max(round(side / shrink), 1) for side in (picture.width, picture.height))
        small = cv2.resize(picture.level(picture.level_for(shrink)), (width, height))
        if max(cv2.mean(small)) < _DARK:
            small = cv2.LUT(small, _LIFT)
        middle = complex(width - 1, height - 1) / 2
        for _ in range(quarter_turns):
            small = cv2.rotate(small, cv2.ROTATE_90_COUNTERCLOCKWISE)
        height, width = small.shape[:2]
        margin = _MARGIN if size <= 2 * SMALL_PASS else 0
        rows, columns = min(
            _CANVASES,
            key=lambda canvas: math.prod(
                (side + _OVERLAP / 4) * len(_starts(length + 2 * margin, side))
                for length, side in zip((height, width), canvas, strict=True)
            ),
        )
        turn = 1j**quarter_turns * shrink
        to_picture = Similarity(turn, middle * shrink - turn * complex(width - 1, height - 1) / 2)
        proposals: list[Proposal] = []
        for top, left in itertools.product(_starts(height, rows), _starts(width, columns)):
            part = small[top : top + rows - 2 * margin, left : left + columns - 2 * margin]
            if np.ptp(part[::2, ::2, 1]) > _FLAT:
                canvas = np.zeros((rows, columns, 3), np.uint8)
                canvas[margin : margin + part.shape[0], margin : margin + part.shape[1]] = part
                corner = Similarity(1, complex(left - margin, top - margin))
                proposals += self._on_canvas(canvas, to_picture @ corner, least)
        return best_of_each(proposals)

    def close_up(self, picture: Picture, centre: complex, shrink: float) -> Iterator[Proposal]:
        """Look at one small part of the picture, scaled down by `shrink`."""
        rows, columns = _CANVASES[0]
        to_picture = Similarity(shrink, centre - shrink * complex(columns, rows) / 2)
        return self._on_canvas(picture.warp(to_picture, columns, rows), to_picture, LEAST_SCORE)

    def second_opinion(self, picture: Picture, frame: Similarity) -> float:
        """The score of a face at this frame, seen upright, mirrored and at YuNet's best size."""
        to_face = Similarity(1 / _CLOSE_UNIT, 0.25j - _CLOSE_UP / 2 * (1 + 1j) / _CLOSE_UNIT)
        crop = cv2.flip(picture.warp(frame @ to_face, _CLOSE_UP, _CLOSE_UP), 1)
        crop = cv2.LUT(crop, _LIFT) if max(cv2.mean(crop[24:-24, 24:-24])) < _DARK else crop
        near = self._on_canvas(np.asarray(crop, np.uint8), to_face, LEAST_SCORE)
        return max((p.score for p in near if abs(p.centre - 0.25j) < 0.5), default=0.0)

    def _on_canvas(
        self, canvas: Pixels, to_picture: Similarity, least: float
    ) -> Iterator[Proposal]:
        outputs, roll = self.network(canvas), to_picture.degrees
        for level, stride in enumerate(_STRIDES):
            is_face, is_object, boxes, points = outputs[level::3]
            scores = (is_face * is_object)[:, 0]
            for i in np.flatnonzero(scores > least**2).tolist():
                row, column = divmod(i, canvas.shape[1] // stride)
                cell = to_picture @ Similarity(stride, complex(column, row) * stride)
                x, y, _, log_height = boxes[i].tolist()
                centre, tall = cell.turn * complex(x, y) + cell.shift, math.exp(log_height)
                five = cell(points[i].view(np.complex64))
                yield Proposal(centre, tall * cell.scale, math.sqrt(scores[i]), five, roll)


def _starts(length: int, tile: int) -> list[int]:
    """Where overlapping tiles begin."""
    count = max(math.ceil((length - _OVERLAP) / (tile - _OVERLAP)), 1)
    return [(length - tile) * i // (count - 1) for i in range(count)] if count > 1 else [0]


def best_of_each(proposals: list[Proposal]) -> list[Proposal]:
    """Drop each proposal that lies close to a better one of about its size."""
    proposals = sorted(proposals, key=lambda proposal: -proposal.score)
    centres, heights = (
        np.array([getattr(p, of) for p in proposals]) for of in ("centre", "height")
    )
    kept: list[Proposal] = []
    left = np.arange(len(proposals))
    while len(left):
        if len(kept) == MOST_PROPOSALS:
            raise PhotoError(f"it may hold over {MOST_PROPOSALS:,} faces; cut it into parts")
        kept.append(best := proposals[left[0]])
        small, large = (
            np.minimum(heights[left], best.height),
            np.maximum(heights[left], best.height),
        )
        left = left[(np.abs(centres[left] - best.centre) > 0.35 * small) | (large > 2.5 * small)]
    return kept
