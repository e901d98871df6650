"""YuNet, which proposes the places where a face may be."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from sideface.core.geometry import Points, Similarity
from sideface.core.pictures import Picture, Pixels
from sideface.networks.downloads import YUNET
from sideface.networks.runtime import Network

_STRIDES = (8, 16, 32)
_MARGIN = 16  # Tight crops need room around the face.
_LEAST_SCORE = 0.3
_MOST_PROPOSALS = 500
_SMALL_FACE = 32  # pixels of canvas
_SMALL_PASS, _LARGEST_CANVAS, _OVERLAP = 128, 640, 48
# The canvas for pictures up to each long side. YuNet sees faces from about 14 pixels of canvas.
_PASSES = ((360, _SMALL_PASS), (1400, 320), (math.inf, _LARGEST_CANVAS))
_ALWAYS_TWICE = 4200  # pixels on the long side


@dataclass(frozen=True)
class Proposal:
    """A box with YuNet's score and five points: eyes, nose tip and corners of the mouth."""

    centre: complex
    height: float
    score: float
    points: Points


class Detector:
    def __init__(self) -> None:
        self.network = Network(YUNET.path(), YUNET.sha256, bgr=True)

    def scan(self, picture: Picture, quarter_turns: int = 0) -> list[Proposal]:
        """Proposals from passes whose sizes suit the picture's."""
        size = next(size for longest, size in _PASSES if picture.long_side <= longest)
        proposals = self.propose(picture, size, quarter_turns)
        if size > 320 or (size > _SMALL_PASS and not _believed(proposals)):
            # YuNet is blind to a face that fills a large canvas.
            proposals += self.propose(picture, _SMALL_PASS, quarter_turns)
        # Where a face is small or none is seen, there may be some too small for that pass.
        smallest = min(_believed(proposals), default=0) * size / picture.long_side
        closer = smallest < _SMALL_FACE or picture.long_side > _ALWAYS_TWICE
        if closer and picture.long_side > size and not quarter_turns:
            proposals += self.propose(picture, 2 * size)
        return _best_of_each(proposals)

    def propose(self, picture: Picture, size: int, quarter_turns: int = 0) -> list[Proposal]:
        """Look at the picture scaled to `size` pixels on its long side; best proposals first.

        `quarter_turns` is how far clockwise the faces are turned.
        """
        margin = _MARGIN if size <= 2 * _SMALL_PASS else 0
        shrink = picture.long_side / size
        width = max(round(picture.width / shrink), 1)
        height = max(round(picture.height / shrink), 1)
        small = cv2.resize(picture.level(picture.level_for(shrink)), (width, height))
        small = np.rot90(small, quarter_turns)
        middle = complex(width - 1, height - 1) / 2
        height, width = small.shape[:2]
        turn = 1j**quarter_turns * shrink
        centred = complex(width - 1, height - 1) / 2 + margin * (1 + 1j)
        to_picture = Similarity(turn, middle * shrink - turn * centred)
        # Each shape of canvas is a network to load and hold, so there are few: small ones are
        # square, and a pass past the largest goes tile by tile.
        tile = min(size, _LARGEST_CANVAS)
        least = tile if tile <= 320 else 0.76 * tile
        rows, columns = (
            32 * math.ceil(((tile if side > least else least) + 2 * margin) / 32)
            for side in (height, width)
        )
        proposals: list[Proposal] = []
        for top, left in itertools.product(_starts(height, tile), _starts(width, tile)):
            part = small[top : top + tile, left : left + tile]
            canvas = np.zeros((rows, columns, 3), np.uint8)
            canvas[margin : margin + part.shape[0], margin : margin + part.shape[1]] = part
            proposals += self._on_canvas(canvas, to_picture @ Similarity(1, complex(left, top)))
        return _best_of_each(proposals)

    def _on_canvas(self, canvas: Pixels, to_picture: Similarity) -> Iterator[Proposal]:
        outputs = self.network(canvas)
        for level, stride in enumerate(_STRIDES):
            is_face, is_object, boxes, points = outputs[level::3]
            scores = (is_face * is_object)[:, 0]
            for i in np.flatnonzero(scores > _LEAST_SCORE**2).tolist():
                row, column = divmod(i, canvas.shape[1] // stride)
                cell = to_picture @ Similarity(stride, complex(column, row) * stride)
                x, y, _, log_height = boxes[i].tolist()
                centre, tall = cell.turn * complex(x, y) + cell.shift, math.exp(log_height)
                five = cell(points[i].view(np.complex64))
                yield Proposal(centre, tall * cell.scale, math.sqrt(scores[i]), five)


def _starts(length: int, tile: int) -> list[int]:
    """Where overlapping tiles begin. A face too large for the overlap is seen by a smaller pass."""
    count = max(math.ceil((length - _OVERLAP) / (tile - _OVERLAP)), 1)
    return [(length - tile) * i // (count - 1) for i in range(count)] if count > 1 else [0]


def _believed(proposals: list[Proposal]) -> list[float]:
    """The heights of those that are more likely faces than not."""
    return [proposal.height for proposal in proposals if proposal.score > 0.6]


def _best_of_each(proposals: list[Proposal]) -> list[Proposal]:
    """Drop each proposal whose centre lies close to that of a better one."""
    kept: list[Proposal] = []
    for new in sorted(proposals, key=lambda proposal: -proposal.score):
        if all(abs(new.centre - old.centre) > 0.35 * min(new.height, old.height) for old in kept):
            kept.append(new)
            if len(kept) == _MOST_PROPOSALS:
                break
    return kept
