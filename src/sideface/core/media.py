"""What makes a photo the same photo, and a face in it the same face."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sideface.core.faces import Face

_NEAR, _MOST_ZOOM = 0.35, 2.5


@dataclass(frozen=True)
class Place:
    """The middle of a face's box and its longer side, in the upright page. `size` may be 0."""

    page: int
    x: float
    y: float
    size: float

    @classmethod
    def of_box(cls, page: int, box: tuple[int, int, int, int]) -> Place:
        x, y, width, height = box
        return cls(page, x + width / 2, y + height / 2, max(width, height))

    @classmethod
    def of(cls, face: Face) -> Place:
        return cls.of_box(face.page, face.box)

    def holds(self, other: Place) -> bool:
        """Whether both are of one face, which another release or precision may have moved."""
        small, large = sorted((self.size, other.size))
        is_near = abs(complex(self.x - other.x, self.y - other.y)) <= _NEAR * large
        return self.page == other.page and is_near and not 0 < small * _MOST_ZOOM < large


class Span(NamedTuple):
    """When a face shows in a clip, in seconds, and the `moment` at which it shows best."""

    start: float
    end: float
    moment: float

    def is_same(self, other: Span) -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared >= max(self.end - self.start, other.end - other.start)


@dataclass(frozen=True)
class Media:
    """A photo or clip. `sha256` is of its file, and `content` of its picture without any metadata.

    `orientation` is its EXIF tag, and `width` and `height` are before that is applied. Of a photo
    that release 0.1 stored, only the first two fields are known until it is seen again.
    """

    path: str
    sha256: str
    content: str = ""
    orientation: int = 0
    width: int = 0
    height: int = 0

    def is_same(self, other: Media) -> bool:
        return self.sha256 == other.sha256 or self.content == other.content != ""

    def place_in(self, other: Media, place: Place) -> Place:
        """Where `place` lies in a copy of this photo that may be tagged as turned another way."""
        if other.orientation in (0, self.orientation):
            return place
        stored = to_stored(self.orientation, place.x / self.upright[0], place.y / self.upright[1])
        x, y = to_upright(other.orientation, *stored)
        return Place(place.page, x * other.upright[0], y * other.upright[1], place.size)

    @property
    def upright(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)


def to_stored(orientation: int, x: float, y: float) -> tuple[float, float]:
    """From shares of the upright photo's sides to shares of its stored pixels'."""
    return _flipped(orientation, *((y, x) if orientation > 4 else (x, y)))


def to_upright(orientation: int, x: float, y: float) -> tuple[float, float]:
    x, y = _flipped(orientation, x, y)
    return (y, x) if orientation > 4 else (x, y)


def _flipped(orientation: int, x: float, y: float) -> tuple[float, float]:
    return 1 - x if orientation in (2, 3, 7, 8) else x, 1 - y if orientation in (3, 4, 6, 7) else y
