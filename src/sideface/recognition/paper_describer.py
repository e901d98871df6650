"""Describe a face as the paper does."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.faces import Face
from sideface.core.pictures import Picture
from sideface.paper import regions
from sideface.paper.descriptor import (
    Half,
    Settings,
    describe_half,
    normalised_half,
    region_columns,
)
from sideface.paper.normalise import MEAN_EYE_TO_CHIN
from sideface.recognition.describer import Capabilities, Describer


class Paper(Describer, frozen=True, tag="paper"):
    """Row 0 is the half that a left profile shows, and row 1 the other half, mirrored."""

    capabilities = Capabilities(uses_detector=False, has_embedding=False)

    settings: Settings

    @property
    def regions(self) -> tuple[int, ...]:
        return tuple(regions.ALL)

    @property
    def region_groups(self) -> Sequence[Sequence[int]]:
        return [(1, 4), *regions.PARTS.values()]

    def columns(self, regions: Sequence[int]) -> NDArray[np.intp]:
        return region_columns(regions, self.settings.region_size)

    def turn(self, face: Face) -> float:
        """The paper knows two views only. A three-quarter view is nearer the profile."""
        return float(face.view != "frontal")

    def describe(self, picture: Picture, face: Face, variants: Sequence[int] = (0,)) -> Matrix:
        rows = np.full((2, len(self.regions) * self.settings.region_size), np.nan, np.float32)
        for row, half in self.halves(picture, face).items():
            rows[row] = describe_half(half, self.settings)
        return (np.nanmean(rows, axis=0, keepdims=True) if self.settings.symmetric else rows)[None]

    def halves(
        self, picture: Picture, face: Face, eye_to_chin: float = MEAN_EYE_TO_CHIN
    ) -> dict[int, Half]:
        """The normalised halves that the face shows, by row."""
        return {
            row: normalised_half(
                picture,
                face.points,
                self.settings,
                profile=face.view != "frontal",
                mirrored=bool(row),
                eye_to_chin=eye_to_chin,
            )
            for row, hidden_in in enumerate(("right", "left"))
            if face.view != hidden_in
        }
