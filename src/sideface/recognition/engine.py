"""An engine: from a photo to the vectors that the matcher compares."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.faces import Face, Landmarks
from sideface.core.pictures import Picture
from sideface.detection.locator import Locator
from sideface.detection.quality import flaw_of
from sideface.media.photos import Photo
from sideface.recognition.describer import Describer
from sideface.recognition.matcher import Probe
from sideface.recognition.model_file import Model
from sideface.recognition.network_describer import DeepDescriber
from sideface.recognition.paper_describer import PaperDescriber

_ADAPTED = " (adapted)"
_STUDY_LOOKS = 2
# The mean of many photos is a cleaner face, and so fits look-alikes a little better as well.
_POOL_DAMPING = 0.06


def weights_folder() -> Path:
    """Where our own weights are. SIDEFACE_WEIGHTS puts retrained ones in their place."""
    return Path(os.environ.get("SIDEFACE_WEIGHTS") or Path(__file__).parent.parent / "weights")


@functools.cache
def _locator(folder: Path, detect: bool) -> Locator:
    return Locator(folder / "landmarker.onnx", detect=detect)


class Engine:
    """A model at work. `name` is "sface", "paper" or the file that the model came from."""

    def __init__(self, name: str, model: Model, weights: Path | None = None) -> None:
        self.name, self.model = name, model
        self.weights = weights or weights_folder()
        is_paper = model.recipe["kind"] == "paper"
        self.describer: Describer = (
            PaperDescriber(model.recipe) if is_paper else DeepDescriber(model.recipe, self.weights)
        )
        self.locator = _locator(self.weights, detect=not is_paper)

    def with_model(self, model: Model) -> Engine:
        """An engine that describes as this one does, with other bridges or another calibration."""
        engine = Engine(f"{self.name.removesuffix(_ADAPTED)}{_ADAPTED}", model, self.weights)
        engine.describer = self.describer
        return engine

    @property
    def tells_people_apart(self) -> bool:
        """Whether two photos of one person usually score well above strangers."""
        return self.model.calibration.typical_match >= 3.5

    def prepare(self) -> None:
        """Fetch and check the weights now, so that their absence stops a batch before it starts."""
        if isinstance(self.describer, DeepDescriber):
            _ = self.locator.detector
            self.describer.load_ahead()

    def located(
        self, photo: Photo, landmarks: Landmarks | None = None
    ) -> Iterator[tuple[Picture, list[Face]]]:
        """Every page with its faces, or the first page with the face that has these landmarks."""
        for page, picture in enumerate(photo.pages(), 1):
            faces = self.locator.find(picture, landmarks)
            yield (
                picture,
                faces if page == 1 else [dataclasses.replace(f, page=page) for f in faces],
            )
            if landmarks:
                return

    def probes(self, photo: Photo, landmarks: Landmarks | None = None) -> list[Probe]:
        earlier: list[Probe] = []
        latest: list[Probe] = []
        for picture, faces in self.located(photo, landmarks):
            # A probe holds on to its picture until it is studied, and a TIFF may have many.
            earlier += map(_studied, latest)
            latest = [self.probe(picture, face) for face in faces]
        return earlier + latest

    def probe(self, picture: Picture, face: Face) -> Probe:
        first = self.describer.describe(picture, face, 0)

        def study() -> Matrix:
            more = range(1, min(_STUDY_LOOKS, self.describer.looks))
            looks = [first, *(self.describer.describe(picture, face, look) for look in more)]
            return self.probe_vector(np.mean(looks, axis=0), face)

        glance = self.probe_vector(first, face)
        return Probe(face, flaw_of(picture, face), glance, functools.cache(study))

    def probe_of(self, looks: Matrix, face: Face, flaw: str | None) -> Probe:
        """The probe for a face whose `looks` are all at hand."""
        studied = self.probe_vector(looks[:_STUDY_LOOKS].mean(axis=0), face)
        return Probe(face, flaw, self.probe_vector(looks[0], face), lambda: studied)

    def looks(self, picture: Picture, face: Face) -> Matrix:
        """The description of each of the face's crops, shape (looks, rows, columns)."""
        describe = self.describer.describe
        return np.array([describe(picture, face, look) for look in range(self.describer.looks)])

    def templates(self, looks: Matrix, face: Face, *, probe: bool = False) -> Matrix:
        """What is stored of an enrolled face. A profile's one half stands for both."""
        rows = looks.mean(axis=0)
        shown = ~np.isnan(rows[:, 0])
        rows[~shown] = rows[shown][0]
        turn = self.describer.turn(face)
        projected = [bridge.project(rows, turn, probe) for bridge in self.model.bridges]
        return np.hstack(projected).astype(np.float32)

    def pool(self, templates: Sequence[Matrix]) -> Matrix:
        """One person's vector, from the templates of all their faces."""
        return self._pooled(templates, probe=False)

    def pooled_probe(self, templates: Sequence[Matrix]) -> Matrix:
        """A probe's vector from templates: of a track's faces, or of an enrolled face."""
        return self._pooled(templates, probe=True) / len(templates[0])

    def _pooled(self, templates: Sequence[Matrix], probe: bool) -> Matrix:
        bridges, damping = self.model.bridges, 1 - _POOL_DAMPING * (1 - 1 / len(templates))
        pieces = np.split(
            np.mean(templates, axis=0), np.cumsum([bridge.size for bridge in bridges])[:-1], axis=1
        )
        finished = [
            bridge.finish(piece, probe) for bridge, piece in zip(bridges, pieces, strict=True)
        ]
        return (damping * np.hstack(finished)).astype(np.float32).ravel()

    def probe_vector(self, rows: Matrix, face: Face) -> Matrix:
        """A half that is out of sight is zero, so the enrolled face's other half is not
        compared."""
        shown = ~np.isnan(rows[:, 0])
        turn = self.describer.turn(face)
        finished = np.hstack(
            [b.finish(b.project(rows[shown], turn, True), True) for b in self.model.bridges]
        )
        vector = np.zeros((len(rows), finished.shape[1]), np.float32)
        vector[shown] = finished / len(finished)
        return vector.ravel()


def _studied(probe: Probe) -> Probe:
    vector = probe.study()
    return dataclasses.replace(probe, study=lambda: vector)
