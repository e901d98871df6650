"""What every describer offers: the part of an engine that turns a face into numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.faces import Face
from sideface.core.pictures import Picture


@dataclass(frozen=True)
class Capabilities:
    """
    uses_detector: it is worth the download of a detector, and so finds any number of faces.
    has_embedding: region 0 tells people apart as it is, and a bridge only adds to it.
    """

    uses_detector: bool
    has_embedding: bool


class Describer(msgspec.Struct, frozen=True, eq=False, dict=True, tag_field="kind"):
    """A record of all that decides a face's numbers. A model file holds its fields and its tag."""

    capabilities: ClassVar[Capabilities]

    @property
    def variants(self) -> int:
        """How many differently aligned variants of a face it describes."""
        return 1

    @property
    def regions(self) -> tuple[int, ...]:
        """The numbers of the regions that a bridge may choose among."""
        raise NotImplementedError

    @property
    def region_groups(self) -> Sequence[Sequence[int]]:
        """The regions that are worth leaving out together."""
        return [(region,) for region in self.regions]

    def columns(self, regions: Sequence[int]) -> NDArray[np.intp]:
        """Where these regions' numbers lie in a descriptor."""
        raise NotImplementedError

    def turn(self, face: Face) -> float:
        """How much a bridge should treat the face as a profile, from 0 to 1."""
        return face.turn

    def prepare(self, variants: int = 1) -> None:
        """Fetch and check whatever it needs to describe so many variants at a time."""

    def describe(self, picture: Picture, face: Face, variants: Sequence[int] = (0,)) -> Matrix:
        """For each variant, one row for the whole face; or one for each half, with NaN for a half
        out of sight."""
        raise NotImplementedError
