"""At which sizes and turns the detector looks: a portrait needs one pass, and a crowd many."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator

import cv2
import numpy as np

from sideface.core.pictures import Picture, Pixels
from sideface.detection.detector import LEAST_SCORE, SMALL_PASS, Detector, Proposal, best_of_each

_FIRST_PASS, _TIGHT_CROP = 320, 360
_COARSEST = 4.4  # times smaller than the photo, so that any face of 60 pixels shows
_FINEST = 1280  # pixels of canvas, for a scene
_STEP = 3.4  # the most from one pass to the next, so that no face falls between them
_HINT, _BELIEVED = 0.15, 0.7
_SMALL_FACE = 32  # pixels of canvas
_PORTRAIT, _FILLS = 0.2, 0.6  # a face's height, as a share of the long side
_HEAD = 0.9  # of its face's height, within which an ear or a curl is no hint of another face
_EDGE, _LEAST_EDGES, _LEAST_THING = 30, 14, 6
_MOST_CLOSE_LOOKS = 6
_EDGES: weakref.WeakKeyDictionary[Picture, Pixels] = weakref.WeakKeyDictionary()


def upright_proposals(detector: Detector, picture: Picture, *, thorough: bool) -> list[Proposal]:
    """Best first. A clip's frames, of which there are many, are not searched `thorough`ly."""
    long_side, first = picture.long_side, _first_size(picture)
    if thorough and long_side / _COARSEST > 1.3 * first:
        picture.level(picture.level_for(_COARSEST))  # so that it is decoded only once
    sizes, found = [first], detector.propose(picture, first, least=_HINT)

    def look(size: float) -> None:
        while size > 1.3 * sizes[-1]:
            sizes.append(round(min(size, _STEP * sizes[-1])))
            found.extend(detector.propose(picture, sizes[-1], least=_HINT))

    def believed() -> list[Proposal]:
        return [p for p in found if p.score > _BELIEVED and not _is_part_of(p, large)]

    # YuNet is blind to a face that fills a large canvas, and may see a small one beside it.
    large = [p for p in found if p.score > _BELIEVED and p.height >= _PORTRAIT * long_side]
    if first > SMALL_PASS and not large:
        found += detector.propose(picture, SMALL_PASS)
    if thorough:
        look(long_side / _COARSEST)
    faces, shrink = believed(), long_side / sizes[-1]
    smallest = min((face.height for face in faces), default=0)
    # Where a face is small or none is seen, there may be some too small for those passes.
    is_scene = smallest < _SMALL_FACE * shrink or (
        smallest < _PORTRAIT * long_side and _has_room_beside(picture, faces)
    )
    may_hide_more = thorough and not is_scene and shrink > 1.3 and smallest < _FILLS * long_side
    places = _places_beside(picture, faces, found, shrink) if may_hide_more else []
    if is_scene:
        look(min(2 * first, long_side))
        if thorough:
            look(min(max(_FINEST, 1.4 * sizes[-1]), long_side))
    elif len(places) > _MOST_CLOSE_LOOKS:
        look(min(2 * sizes[-1], long_side))
    else:
        found += (p for at in places for p in detector.close_up(picture, at, max(shrink / 2, 1)))
    return best_of_each([proposal for proposal in found if proposal.score > LEAST_SCORE])


def turned_proposals(
    detector: Detector, picture: Picture, upright: list[Proposal], *, thorough: bool
) -> Iterator[Proposal]:
    """A scan has no tag that says which way is up, and a head may lie beside `upright` ones."""
    if not upright or (thorough and _has_room_beside(picture, upright)):
        sizes = {_first_size(picture)} | ({SMALL_PASS} if thorough else set())
        if upright and min(each.height for each in upright) > _PORTRAIT * picture.long_side:
            sizes = {SMALL_PASS}
        for turns in (1, 3, 2):
            yield from best_of_each([p for n in sizes for p in detector.propose(picture, n, turns)])


def _is_part_of(proposal: Proposal, heads: list[Proposal]) -> bool:
    """As an ear or a curl is."""
    return any(
        2 * proposal.height < head.height > abs(proposal.centre - head.centre) / _HEAD
        for head in heads
    )


def _first_size(picture: Picture) -> int:
    return SMALL_PASS if picture.long_side <= _TIGHT_CROP else _FIRST_PASS


def _places_beside(
    picture: Picture, faces: list[Proposal], found: list[Proposal], shrink: float
) -> list[complex]:
    """Where a closer look may find a face: at each faint and tiny proposal, and all over each thing
    that is not joined to these heads and the bodies below them."""
    edges = _edges(picture)
    scale = edges.shape[1] / picture.width
    parts = cv2.connectedComponentsWithStats(cv2.dilate(edges, np.ones((3, 3))))
    labels, boxes = (np.asarray(each, np.int32) for each in parts[1:3])
    is_theirs = np.zeros(len(boxes), bool)
    for face, zone in itertools.product(faces, ((0.6, -0.7), (1.7, 0.6))):
        is_theirs[labels[_below(face, scale, *zone)]] = True
    is_theirs[0] = False
    is_thing = ~is_theirs & (boxes[:, 2:4].min(axis=1) >= _LEAST_THING)
    is_thing[0] = False
    tiny = (p for p in found if p.height < _SMALL_FACE / 2 * shrink)
    places = [p.centre for p in tiny if not _is_part_of(p, faces)]
    for x, y, width, height in boxes[is_thing, :4]:
        row = is_theirs[labels[y + height // 2]]
        if row[:x].any() and row[x + width :].any():  # such as a curl within a head's outline
            continue
        x, y, width, height = np.array([x, y, width, height]) / scale
        across, down = (round(side / (50 * shrink)) + 1 for side in (width, height))
        places += (
            complex(x + width * (i + 0.5) / across, y + height * (j + 0.5) / down)
            for i, j in np.ndindex(across, down)
        )
    return places


def _has_room_beside(picture: Picture, faces: list[Proposal]) -> bool:
    """Whether anything shows out of these heads' reach."""
    if max(face.height for face in faces) > _FILLS * picture.long_side:
        return False
    edges = _edges(picture).copy()
    for face, zone in itertools.product(faces, ((1.5, -1.2), (2.2, 0.4))):
        edges[_below(face, edges.shape[1] / picture.width, *zone)] = 0
    return bool(np.count_nonzero(edges) > _LEAST_EDGES)


def _edges(picture: Picture) -> Pixels:
    """At half the size of the first pass."""
    if picture in _EDGES:
        return _EDGES[picture]
    pixels = picture.level(picture.level_for(max(picture.long_side / _first_size(picture), 1)))
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = min(_FIRST_PASS / max(grey.shape), 1)
    if scale < 0.8:
        grey = cv2.resize(grey, [max(round(scale * side), 1) for side in grey.shape[::-1]])
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((4, 4)))[::2, ::2]
    return _EDGES.setdefault(picture, (steps > _EDGE).view(np.uint8))


def _below(face: Proposal, scale: float, wide: float, top: float) -> tuple[slice, slice]:
    """All from `top` downwards and `wide` to each side of the face, both in heights of it."""
    corners = scale * (face.centre + face.height * np.array([-wide + 1j * top, wide]))
    upper, left, right = (max(round(at), 0) for at in (corners[0].imag, *corners.real))
    return slice(upper, None), slice(left, right)
