"""A photo's face tags, embedded or in a sidecar, and which of its faces each one means."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sideface.core.errors import DataError, UsageError
from sideface.core.media import to_stored, to_upright
from sideface.core.names import clean_name
from sideface.media.photos import Metadata, metadata_of

if TYPE_CHECKING:
    from sideface.media.xmp import Area, Packet, Region

Box = tuple[int, int, int, int]

MAX_SIDECAR = 2**24

# Tools draw a face's box from the brows to the lips, or around the whole head.
_LEAST_OVERLAP = 0.12
_PLACEHOLDERS = ("unknown", "unconfirmed", "ignored")  # digiKam's, for a face with no name
_log = logging.getLogger("sideface")


@dataclass(frozen=True)
class Tag:
    """A name, its box in the upright photo, and the place of the found face that it means."""

    name: str
    box: Box
    face: int | None


def sidecars(path: str) -> list[str]:
    """Those that are there: digiKam's `photo.jpg.xmp`, then Lightroom's `photo.xmp`."""
    stems = (path, os.path.splitext(path)[0])  # noqa: PTH122
    spelt = ([f"{stem}.xmp", f"{stem}.XMP"] for stem in dict.fromkeys(stems) if stem)
    return [found for names in spelt for found in list(filter(os.path.isfile, names))[:1]]


def read_sidecar(path: str) -> Packet:
    from sideface.media.xmp import Packet

    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_SIDECAR + 1)
        if len(data) > MAX_SIDECAR:
            raise DataError(f"it is larger than {MAX_SIDECAR >> 20} MB")
        return Packet(data)
    except (OSError, DataError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"the sidecar {path} cannot be read: {cause}") from None


def digest_of(regions: list[list[Region]]) -> str:
    """Return a hash of regions' places, which is the same wherever their file is copied to."""
    areas = [[region.area for region in source] for source in regions]
    return hashlib.sha256(repr(areas).encode()).hexdigest()


def named_regions(path: str, metadata: Metadata) -> list[list[Region]]:
    """For each place that holds any, in falling order of authority. Our own guesses are no tags."""
    packets = list(map(read_sidecar, sidecars(path)))
    if b"Region" in metadata.xmp:
        from sideface.media.xmp import Packet

        try:
            packets.append(Packet(metadata.xmp))
        except DataError as error:
            _log.warning("The tags inside %s are passed over: %s.", path or "the photo", error)
    found: list[list[Region]] = []
    for packet in packets:
        named = [each for each in packet.regions() if name_of(each) and not each.is_guess]
        # The second schema is a copy, which a tool that turned the photo may have left behind.
        first = [each for each in named if not each.is_microsoft]
        second = [e for e in named if e.is_microsoft and e.name not in {r.name for r in first}]
        found += filter(None, (first, second))
    return found


def tagged_names(path: str) -> list[str]:
    """Empty if its tags cannot be read."""
    with contextlib.suppress(DataError):
        regions = named_regions(path, metadata_of(path))
        return list(dict.fromkeys(name_of(region) for own in regions for region in own))
    return []


def fits(person: str, tag: str) -> bool:
    """Whether a name, such as a file's "ada" or "ada_lovelace", has only words of the tag."""
    words, theirs = (set(re.findall(r"[^\W_]+", each.casefold())) for each in (person, tag))
    return person == tag or (bool(words) and words <= theirs)


def name_of(region: Region) -> str:
    with contextlib.suppress(UsageError):
        name = clean_name(region.name, visible=True)
        return "" if name.lower() in _PLACEHOLDERS else name
    return ""


def tags_of(
    regions: list[list[Region]], metadata: Metadata, size: tuple[int, int], faces: Sequence[Box]
) -> list[Tag]:
    """A face has one tag: the first that overlaps it."""
    tags: list[Tag] = []
    for own in regions:
        earlier = list(tags)
        for region, (box, face) in zip(own, aligned(own, metadata, size, faces), strict=True):
            is_second = any(
                face == tag.face if face is not None else _overlap(box, tag.box) > 0.3
                for tag in earlier
            )
            tags += [] if is_second else [Tag(name_of(region), box, face)]
    return tags


def aligned(
    regions: Sequence[Region], metadata: Metadata, size: tuple[int, int], faces: Sequence[Box]
) -> list[tuple[Box, int | None]]:
    """Each region's box in the upright photo of this size, and the face that it overlaps.

    The guidelines put regions in the stored pixels, but some tools put them in the upright photo.
    Where the two differ, the faces decide.
    """
    readings = []
    for orientation in dict.fromkeys((metadata.orientation, 1)):
        boxes = [_box(region.area, orientation, size) for region in regions]
        pairs = sorted(
            (
                (_overlap(box, face), i, j)
                for i, box in enumerate(boxes)
                for j, face in enumerate(faces)
            ),
            reverse=True,
        )
        meant: dict[int, int] = {}
        total = 0.0
        for overlap, i, j in pairs:
            if overlap >= _LEAST_OVERLAP and i not in meant and j not in meant.values():
                meant[i], total = j, total + overlap
        readings.append((total, [(box, meant.get(i)) for i, box in enumerate(boxes)]))
    return readings[-1][1] if readings[-1][0] > 1.5 * readings[0][0] else readings[0][1]


def area_of(box: Box, orientation: int, size: tuple[int, int]) -> Area:
    """From a box in the upright photo of this size to a region of the stored pixels."""
    x, y, width, height = (value / size[i % 2] for i, value in enumerate(box))
    middle = to_stored(orientation, x + width / 2, y + height / 2)
    return (*middle, *((height, width) if orientation > 4 else (width, height)))


def _box(area: Area, orientation: int, size: tuple[int, int]) -> Box:
    x, y, width, height = (min(max(value, -1), 2) for value in area)
    x, y = to_upright(orientation, x, y)
    width, height = (height, width) if orientation > 4 else (width, height)
    left, right = (round(min(max(x + side * width / 2, 0), 1) * size[0]) for side in (-1, 1))
    top, bottom = (round(min(max(y + side * height / 2, 0), 1) * size[1]) for side in (-1, 1))
    return left, top, right - left, bottom - top


def _overlap(a: Box, b: Box) -> float:
    """Their shared area as a share of their union; nothing unless one holds the other's middle."""
    sides = [min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1)]
    apart = [abs(a[i] + a[i + 2] / 2 - b[i] - b[i + 2] / 2) for i in (0, 1)]
    if min(sides) <= 0 or any(apart[i] > max(a[i + 2], b[i + 2]) / 2 for i in (0, 1)):
        return 0.0
    return sides[0] * sides[1] / (a[2] * a[3] + b[2] * b[3] - sides[0] * sides[1])
