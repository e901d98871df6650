"""A data set, whatever its layout on disk."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sideface.core.errors import DataError
from sideface.core.faces import Landmarks

FRONTAL, QUARTER, PROFILE = "frontal", "three-quarter", "profile"


@dataclass(frozen=True)
class Sample:
    """One photo. `pose` is the set's own label, or "" if the landmarker is to tell.

    `landmarks` reads the set's own points, if any. `groups` holds labels such as an age band.
    """

    person: str
    path: str
    pose: str = ""
    landmarks: Callable[[], Landmarks | None] = field(default=lambda: None, compare=False)
    groups: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Pair:
    """Two photos to be told the same or different, in one fold of a set's own protocol."""

    fold: str
    first: str
    second: str


@dataclass(frozen=True)
class Dataset:
    """`samples` are by person, each person's preferred photos first.

    With `placed`, the landmarks are the user's own and are used without being asked for. `table` is
    the CSV that lists the set, if one does.
    """

    layout: str
    root: Path
    samples: Sequence[Sample]
    pairs: Callable[[], list[Pair]] = list
    placed: bool = False
    table: Path | None = None

    def name_of(self, path: str) -> str:
        """A photo's path within the set, the same on every machine."""
        photo = Path(path)
        return (
            photo.relative_to(self.root) if photo.is_relative_to(self.root) else photo
        ).as_posix()


def natural(text: str) -> list[str | int]:
    """A sort key that puts "2" before "10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


def numbers_in(path: Path) -> list[float]:
    """All the numbers in a small text file of a data set."""
    return [float(n) for n in re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", text_of(path))]


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
