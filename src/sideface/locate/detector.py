"""YuNet, which proposes the places where a face may be."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sideface.geometry import Points, Similarity
from sideface.networks.downloads import YUNET
from sideface.networks.runtime import Network
from sideface.pictures import Picture

_STRIDES = (8, 16, 32)
_MARGIN = 16  # Tight crops need room around the face.
_LEAST_SCORE = 0.3
_MOST_PROPOSALS = 500
_SMALL_FACE = 32  # pixels of canvas
_SMALL_PASS = 128
# The canvas for pictures up to each long side. YuNet sees faces from about 14 pixels of canvas.
_PASSES = ((360, _SMALL_PASS), (1400, 320), (4200, 640), (math.inf, 960))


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
        if smallest < _SMALL_FACE and picture.long_side > size and not quarter_turns:
            proposals += self.propose(picture, 2 * size)
        return _best_of_each(sorted(proposals, key=lambda proposal: -proposal.score))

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
        # Each shape of canvas is a network to load, so there are few, and small ones are square.
        least = size if size <= 320 else 0.76 * size
        rows, columns = (
            32 * math.ceil(((size if side > least else least) + 2 * margin) / 32)
            for side in (height, width)
        )
        canvas = np.zeros((rows, columns, 3), np.uint8)
        canvas[margin : margin + height, margin : margin + width] = small
        outputs = self.network(canvas)

        proposals = []
        for level, stride in enumerate(_STRIDES):
            is_face, is_object, boxes, points = outputs[level::3]
            scores = (is_face * is_object)[:, 0]
            for i in np.flatnonzero(scores > _LEAST_SCORE**2).tolist():
                row, column = divmod(i, columns // stride)
                cell = to_picture @ Similarity(stride, complex(column, row) * stride)
                x, y, _, log_height = boxes[i].tolist()
                centre, tall = cell.turn * complex(x, y) + cell.shift, math.exp(log_height)
                five = cell(points[i].view(np.complex64))
                proposals.append(Proposal(centre, tall * cell.scale, math.sqrt(scores[i]), five))
        return _best_of_each(sorted(proposals, key=lambda proposal: -proposal.score))


def _believed(proposals: list[Proposal]) -> list[float]:
    """The heights of those that are more likely faces than not."""
    return [proposal.height for proposal in proposals if proposal.score > 0.6]


def _best_of_each(proposals: list[Proposal]) -> list[Proposal]:
    """Drop each proposal whose centre lies close to that of a better one."""
    kept: list[Proposal] = []
    for new in proposals:
        if all(abs(new.centre - old.centre) > 0.35 * min(new.height, old.height) for old in kept):
            kept.append(new)
            if len(kept) == _MOST_PROPOSALS:
                break
    return kept
