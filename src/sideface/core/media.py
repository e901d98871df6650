"""What makes a photo the same photo, and a face in it the same face."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sideface.core.faces import Face

# How far two boxes of one face may differ: their middles as a share of the larger one's side, and
# their sides as a factor. Chosen so that another release or precision finds the same face.
_MAX_SHIFT = 0.35
_MAX_ZOOM = 2.5
_MIN_SHARED_SECONDS = 0.1  # for two tracks to show at once; that is one of the frames looked at


class MediaKind(enum.StrEnum):
    STILL = "still"
    PAGES = "pages"
    """A TIFF of several pages."""
    CLIP = "clip"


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
        """Tell whether both are places of one face."""
        return bool(pair_places([Appearance(self)], [Appearance(other)]))


class Span(NamedTuple):
    """When a face shows in a clip, in seconds, and the `moment` at which it shows best."""

    start: float
    end: float
    moment: float

    def is_same(self, other: Span) -> bool:
        """Tell whether the two share at least half of the longer one."""
        shared = min(self.end, other.end) - max(self.start, other.start)
        return 2 * shared >= max(self.end - self.start, other.end - other.start)


class Appearance(NamedTuple):
    """Where a face shows in one version of its photo. An erased face has only its `place`."""

    place: Place
    span: Span | None = None
    face: Face | None = None

    @classmethod
    def of(cls, face: Face, span: Span | None = None) -> Appearance:
        return cls(Place.of(face), span, face)

    @property
    def box(self) -> tuple[int, int, int, int]:
        if self.face:
            return self.face.box
        x, y, size = self.place.x, self.place.y, self.place.size
        return round(x - size / 2), round(y - size / 2), round(size), round(size)


class Showing(NamedTuple):
    """On which page of which photo a face shows; in a clip, from when to when."""

    photo: int
    page: int = 1
    start: float | None = None
    end: float | None = None

    def is_with(self, other: Showing) -> bool:
        """Tell whether both faces show at once, and so are most likely two people."""
        if (self.photo, self.page) != (other.photo, other.page):
            return False
        if self.start is None or self.end is None or other.start is None or other.end is None:
            return True
        return min(self.end, other.end) - max(self.start, other.start) > _MIN_SHARED_SECONDS


def pair_places(found: Sequence[Appearance], stored: Sequence[Appearance]) -> dict[int, int]:
    """Pair the appearances that are of one face, nearest first, each at most once.

    Returns a position in `stored` for each position in `found` that has a partner.
    """
    if not (found and stored):
        return {}
    pages = np.array([each.place.page for each in stored])
    middles = np.array([complex(each.place.x, each.place.y) for each in stored])
    sizes = np.array([each.place.size for each in stored])
    candidates = []
    for i, (place, span, _) in enumerate(found):
        distances = np.abs(middles - complex(place.x, place.y))
        smaller, larger = np.minimum(sizes, place.size), np.maximum(sizes, place.size)
        is_near = (pages == place.page) & (distances <= _MAX_SHIFT * larger)
        is_alike = (smaller == 0) | (larger <= _MAX_ZOOM * smaller)
        for j in np.flatnonzero(is_near & is_alike).tolist():
            stored_span = stored[j].span
            if span is None or stored_span is None or span.is_same(stored_span):
                candidates.append((distances[j], i, j))
    return one_to_one([(i, j) for _, i, j in sorted(candidates)])


def one_to_one(pairs: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Keep each pair of which no earlier pair has taken either half."""
    kept: dict[int, int] = {}
    taken = set()
    for first, second in pairs:
        if first not in kept and second not in taken:
            kept[first] = second
            taken.add(second)
    return kept


@dataclass(frozen=True)
class Media:
    """A photo or clip. `sha256` is of its file, and `content` of its picture without any metadata.

    Of a JPEG, `orientation` is its EXIF tag, and `width` and `height` are before that is applied.
    Other formats are hashed upright. What is not known is "" or 0.
    """

    path: str
    sha256: str
    content: str = ""
    orientation: int = 0
    width: int = 0
    height: int = 0

    def is_same(self, other: Media) -> bool:
        """Tell whether both have the same pixels, however those are tagged as turned."""
        return self.sha256 == other.sha256 or self.content == other.content != ""

    def is_same_picture(self, other: Media) -> bool:
        """Tell whether both look the same, so that a place in one is that place in the other."""
        is_turned_alike = self.sha256 == other.sha256 or self.orientation == other.orientation
        return self.is_same(other) and is_turned_alike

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
