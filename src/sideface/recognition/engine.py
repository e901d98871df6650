"""An engine: from a photo to described faces."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.faces import Face, Landmarks
from sideface.core.pictures import Picture
from sideface.detection.locator import Locator
from sideface.detection.quality import assess
from sideface.media.photos import Photo
from sideface.recognition.model_file import Model
from sideface.recognition.scorer import Scorer

PROBE_VARIANTS = 2
"""How many variants a refined probe has. More gain little, and enrolment takes them all."""

_ADAPTED = " (adapted)"
_CLEAR_MATCH = 3.5


def weights_folder() -> Path:
    """Where our own weights are. SIDEFACE_WEIGHTS puts retrained ones in their place."""
    return Path(os.environ.get("SIDEFACE_WEIGHTS") or Path(__file__).parent.parent / "weights")


@functools.cache
def _locator(folder: Path, detect: bool) -> Locator:
    return Locator(folder / "landmarker.onnx", detect=detect)


class Engine:
    """A model at work. `name` is "sface", "paper" or the file that the model came from."""

    def __init__(self, name: str, model: Model, weights: Path | None = None) -> None:
        self.name, self.model, self.describer = name, model, model.describer
        self.weights = weights or weights_folder()
        self.locator = _locator(self.weights, self.describer.capabilities.uses_detector)
        self.scorer = Scorer(model.bridge, model.population, model.calibration)

    def adapted(self, **changes: Any) -> Engine:
        """An engine with these fields of its model replaced."""
        model = dataclasses.replace(self.model, **changes)
        return Engine(f"{self.name.removesuffix(_ADAPTED)}{_ADAPTED}", model, self.weights)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two engines exactly when their templates can be compared."""
        parts = f"{self.model.template_digest} {self.locator.digest}"
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    @property
    def tells_people_apart(self) -> bool:
        """Whether it has thresholds that two photos of one person usually pass with ease."""
        calibration = self.model.calibration
        if calibration.typical_match is None:
            return calibration.tails is not None and self.describer.capabilities.has_embedding
        return calibration.typical_match >= _CLEAR_MATCH

    def prepare(self, *, every_variant: bool = False) -> None:
        """Fetch and check the weights now, so that their absence stops a batch before it starts."""
        _ = self.locator.detector
        self.describer.prepare(self.describer.variants if every_variant else 1)

    def located(
        self, photo: Photo, landmarks: Landmarks | None = None
    ) -> Iterator[tuple[Picture, list[Face]]]:
        """Every page with its faces, or the first page with the face that has these landmarks."""
        for page, picture in enumerate(photo.pages(), 1):
            faces = self.locator.find(picture, landmarks)
            yield picture, [dataclasses.replace(f, page=page) if page > 1 else f for f in faces]
            if landmarks:
                return

    def describe(
        self, picture: Picture, face: Face, variants: Sequence[int] | None = None
    ) -> DescribedFace:
        """From the mean of these variants of the face; by default, of all."""
        variants = range(self.describer.variants) if variants is None else variants
        each = self.describer.describe(
            picture, face, [v for v in variants if v < self.describer.variants]
        )
        (template,) = self.templates([face], np.mean(each, axis=0)[None])
        return DescribedFace(face, template, *assess(picture, face), descriptors=each)

    def describe_crop(self, crop: Crop, face: Face) -> DescribedFace:
        """A face to be stored, so that its template can always be made again just as it is."""
        described = self.describe(*crop.showing(face))
        return DescribedFace(face, described.template, crop=crop)

    def probes(self, photo: Photo, landmarks: Landmarks | None = None) -> list[DescribedFace]:
        """Every face from its first variant, with the means to refine it."""
        earlier: list[DescribedFace] = []
        latest: list[DescribedFace] = []
        for picture, faces in self.located(photo, landmarks):
            # A probe holds on to its picture until it is refined, and a TIFF may have many.
            earlier += (probe.refined_by(probe.refined().template) for probe in latest)
            latest = [self._probe(picture, face) for face in faces]
        return earlier + latest

    def templates(self, faces: Sequence[Face], descriptors: Matrix) -> Matrix:
        """Through the bridge: from (faces, halves, columns) to (faces, halves, size)."""
        shown = ~np.isnan(descriptors[..., 0])
        turns = np.array([self.describer.turn(face) for face in faces], np.float32)
        templates = np.zeros((*shown.shape, self.model.bridge.size), np.float32)
        templates[shown] = self.model.bridge(descriptors[shown], turns[shown.nonzero()[0]])
        return templates

    def _probe(self, picture: Picture, face: Face) -> DescribedFace:
        first = self.describe(picture, face, [0])

        def refine() -> Matrix:
            assert first.descriptors is not None
            variants = range(1, min(PROBE_VARIANTS, self.describer.variants))
            each = [
                *first.descriptors,
                *(self.describer.describe(picture, face, variants) if variants else ()),
            ]
            return self.templates([face], np.mean(each, axis=0)[None])[0]

        return dataclasses.replace(first, refine=refine)
