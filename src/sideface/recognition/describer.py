"""What an engine needs of the part that turns a face into numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.faces import Face
from sideface.core.pictures import Picture


class Describer(Protocol):
    @property
    def recipe(self) -> dict[str, Any]:
        """All that decides the numbers, as JSON. A model file makes the describer again from it."""

    @property
    def looks(self) -> int:
        """How many different crops of a face there are."""

    @property
    def regions(self) -> Sequence[int]:
        """The numbers of the regions that a bridge may choose among."""

    def columns(self, regions: Sequence[int]) -> NDArray[np.intp]:
        """Where these regions' numbers lie in a description."""

    def turn(self, face: Face) -> float:
        """How much a bridge should treat the face as a profile, from 0 to 1."""

    def describe(self, picture: Picture, face: Face, look: int) -> Matrix:
        """One row for the whole face, or one for each half, with NaN for a half out of sight."""
