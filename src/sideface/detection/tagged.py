"""Look for a face where a tag or the user says that one is."""

from __future__ import annotations

import itertools

from sideface.core.faces import Face, face_at
from sideface.core.geometry import average_face
from sideface.core.pictures import Picture
from sideface.detection.landmarker import frame_of_box
from sideface.detection.locator import Locator, same_head

_SMALLEST = 6  # pixels
_SEEN, _SURE = 0.3, 0.9


def face_in(locator: Locator, picture: Picture, box: tuple[int, int, int, int]) -> Face | None:
    """If the landmarker finds no hold either, the average head with no confidence, which is never
    judged. None for a box too small to hold a face."""
    x, y, width, height = box
    if min(width, height) < _SMALLEST:
        return None
    middle, best = complex(x + width / 2, y + height / 2), None
    for roll, share in itertools.product((0, 90, 270, 180), (1.0, 0.7, 1.35)):
        frame = frame_of_box(middle, share * max(width, height), roll)
        found = locator.landmarker.settle(picture, frame)
        least = max(_SURE if roll else _SEEN, best.confidence if best else 0)
        if found.confidence > least and same_head(frame, found.frame):
            best = found
            if best.confidence >= _SURE:
                break
    if best:
        return locator.faces(picture, [best])[0]
    points = frame_of_box(middle, max(width, height))(average_face(0))
    return face_at(points, 0, (picture.width, picture.height), confidence=0)
