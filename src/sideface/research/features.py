"""The paper's normalised crops, regions and LBP features, as a scikit-learn transformer."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from sideface.core.arrays import Matrix
from sideface.core.errors import FaceError, UsageError
from sideface.core.faces import Landmarks
from sideface.core.parallel import ordered_map
from sideface.media.photos import PhotoLike
from sideface.paper.descriptor import (
    AS_PUBLISHED,
    TUNED,
    Half,
    Settings,
    describe_half,
    region_columns,
)
from sideface.paper.regions import ALL
from sideface.recognition.loading import load_engine
from sideface.recognition.paper_describer import Paper
from sideface.recognition.verification import main_face_of
from sideface.research.datasets.dataset import Sample

Source = PhotoLike | Sample | tuple[PhotoLike, Landmarks]

_HALVES = ("left", "right")


class PaperFeatures(TransformerMixin, BaseEstimator):
    """From photos to the paper's LBP histograms, one for each region. It learns nothing.

    A photo is a path, bytes, a Pillow image or an array; a `Sample` of a data set; or a pair of a
    photo and its landmarks.

    Parameters
    ----------
    regions : which of the regions 1 to 14 to keep.
    alpha : degrees between the vertical and a profile's line from nose tip to chin.
    half : of a frontal, the half that a "left" or a "right" profile shows, or the "mean" of both.
        A profile has only its own.
    tuned : use the three LBP radii and square roots of the shipped `paper` engine.
    set_landmarks : use a `Sample`'s own landmarks where it has them.
    on_missing : for a photo without one clear face, "raise" a `FaceError` or give a row of "nan".
    """

    def __init__(
        self,
        regions: Sequence[int] = ALL,
        *,
        alpha: float = AS_PUBLISHED.alpha,
        half: Literal["left", "right", "mean"] = "mean",
        tuned: bool = False,
        set_landmarks: bool = False,
        on_missing: Literal["raise", "nan"] = "raise",
    ) -> None:
        self.regions, self.alpha, self.half, self.tuned = regions, alpha, half, tuned
        self.set_landmarks, self.on_missing = set_landmarks, on_missing

    def fit(self, X: Iterable[Source], y: object = None) -> PaperFeatures:
        self._settings()
        return self

    def transform(self, X: Iterable[Source]) -> Matrix:
        """One row for each photo, of 64 numbers for each region; of 192 if `tuned`."""
        if isinstance(X, str | bytes) or not isinstance(X, Iterable):
            raise UsageError("transform takes a list of photos; put a single one in a list")
        size = len(self.get_feature_names_out())
        photos = X.iloc[:, 0] if hasattr(X, "columns") else X  # type: ignore[attr-defined]
        return np.array(list(ordered_map(self._row, photos)), np.float32).reshape(-1, size)

    def halves(self, photo: Source) -> dict[str, Half]:
        """The normalised crops, by the profile that shows them: two of a frontal, one of a profile.
        Each faces left, and has its RGB `pixels` and the boxes of its 14 `regions`."""
        if isinstance(photo, Sample):
            photo = (photo.path, photo.landmarks() if self.set_landmarks else None)  # type: ignore[assignment]
        source, landmarks = photo if isinstance(photo, tuple) else (photo, None)
        found = main_face_of(load_engine("paper"), source, landmarks)  # type: ignore[arg-type]
        return {_HALVES[row]: half for row, half in Paper(self._settings()).halves(*found).items()}

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        size = self._settings().region_size
        return np.array([f"region{r}_bin{i}" for r in self.regions for i in range(size)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _row(self, photo: Source) -> Matrix:
        settings = self._settings()
        columns = region_columns(self.regions, settings.region_size)
        try:
            halves = self.halves(photo)
        except FaceError:
            if self.on_missing == "raise":
                raise
            return np.full(len(columns), np.nan)
        used = [halves[self.half]] if self.half in halves else halves.values()
        return np.mean([describe_half(half, settings) for half in used], axis=0)[columns]

    def _settings(self) -> Settings:
        if not len(self.regions) or not set(self.regions) <= set(ALL):
            raise UsageError(f"regions are numbered 1 to 14, and {self.regions!r} were given")
        if self.half not in (*_HALVES, "mean") or self.on_missing not in ("raise", "nan"):
            raise UsageError('half is "left", "right" or "mean", and on_missing "raise" or "nan"')
        return dataclasses.replace(TUNED if self.tuned else AS_PUBLISHED, alpha=self.alpha)
