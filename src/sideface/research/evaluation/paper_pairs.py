"""A data set's pairs, described exactly as the paper does, for its LOOLP."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import DataError
from sideface.core.faces import Face
from sideface.core.geometry import NAMES, average_face, mirror
from sideface.core.parallel import ordered_map
from sideface.media.photos import Photo
from sideface.paper import normalise
from sideface.paper.descriptor import AS_PUBLISHED, Settings, describe_half, region_columns
from sideface.paper.regions import ALL
from sideface.recognition.paper_describer import Paper
from sideface.research.evaluation import loolp
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.published import BEST_KERNELS, BEST_REGIONS
from sideface.research.evaluation.splits import Subjects
from sideface.research.learning.observations import Observation

_LEAST_PAIRS = 4
_MOST_PAIRS = 1200  # FERET has fewer people, and the work grows with the fourth power of this.


class PaperPairs:
    """Pairs without both faces take no part in training, and are misses."""

    def __init__(
        self,
        subjects: Subjects,
        alphas: Sequence[float] = (AS_PUBLISHED.alpha,),
        settings: Settings = AS_PUBLISHED,
    ) -> None:
        self.subjects, self._region_size = subjects, settings.region_size
        self._usable = [own for own in subjects.tested.values() if own[0].face and own[1].face]
        if not _LEAST_PAIRS <= len(self._usable) <= _MOST_PAIRS:
            raise DataError(
                f"loolp needs {_LEAST_PAIRS} to {_MOST_PAIRS} pairs with both faces found, and "
                f"there are {len(self._usable)}; change --pairs"
            )
        self._describers = [Paper(dataclasses.replace(settings, alpha=alpha)) for alpha in alphas]
        sides = np.array([int(own[1].found.face.yaw > 0) for own in self._usable])
        fronts = [_posed(own[0], 0.0) for own in self._usable]
        lengths = np.array(
            [
                normalise.eye_to_chin(mirror(f.points) if s else f.points)
                for f, s in zip(fronts, sides, strict=True)
            ]
        )
        means = (lengths.sum() - lengths) / (len(lengths) - 1)
        enrolled = [own[0] for own in self._usable] + [one for one in subjects.others if one.face]
        frontals = np.array(list(ordered_map(self._frontal, enrolled)))
        jobs = zip((own[1] for own in self._usable), sides, lengths, means, strict=True)
        profiles = np.array(list(ordered_map(lambda job: self._profiles(*job), jobs)))
        own_halves, others = frontals[np.arange(len(sides)), sides], frontals[len(sides) :]
        self._by_alpha = {
            alpha: loolp.Pairs(own_halves, profiles[:, i, 0], profiles[:, i, 1], sides, others)
            for i, alpha in enumerate(alphas)
        }

    def pairs(self, regions: Sequence[int] = ALL, alpha: float = AS_PUBLISHED.alpha) -> loolp.Pairs:
        return self._by_alpha[alpha].only(region_columns(regions, self._region_size))

    def with_misses(self, ranks: NDArray[np.intp]) -> Matrix:
        """The usable pairs' ranks (first axis), among infinite ones for the other tested people."""
        usable = {own[0].person for own in self._usable}
        every = np.full((len(self.subjects.tested), *ranks.shape[1:]), np.inf)
        every[[person in usable for person in self.subjects.tested]] = ranks
        return every

    def outcomes(self, *, shuffled: bool) -> list[Outcome]:
        """With the settings that did best in the paper."""
        squared = loolp.distances(self.pairs(BEST_REGIONS), BEST_KERNELS, shuffled=shuffled)
        rows = {own[0].person: row for own, row in zip(self._usable, squared, strict=True)}
        has_face = [True, *(one.face is not None for one in self.subjects.others)]
        outcomes = []
        for person, (frontal, profile) in self.subjects.tested.items():
            scores = np.full(len(has_face), -np.inf)
            if person in rows:
                scores[has_face] = -np.sqrt(rows[person])
            outcomes.append(Outcome(person, profile, [frontal, *self.subjects.others], scores))
        return outcomes

    def _frontal(self, one: Observation) -> Matrix:
        return self._describers[0].describe(Photo(one.sample.path).picture(), _posed(one, 0.0))[0]

    def _profiles(
        self, one: Observation, side: int, own_length: float, mean_length: float
    ) -> Matrix:
        picture, face = Photo(one.sample.path).picture(), _posed(one, 90.0 if side else -90.0)
        return np.array(
            [
                [
                    describe_half(d.halves(picture, face, length)[side], d.settings)
                    for length in (own_length, mean_length)
                ]
                for d in self._describers
            ]
        )


def _posed(one: Observation, yaw: float) -> Face:
    """The face in the view that the set gives it, whatever the landmarker made of it."""
    face = one.found.face
    view = "frontal" if not yaw else "right" if yaw > 0 else "left"
    points = np.where(np.isnan(face.points), face.frame(average_face(face.yaw)), face.points)
    landmarks = {name: (p.real, p.imag) for name, p in zip(NAMES, points.tolist(), strict=True)}
    return dataclasses.replace(face, view=view, landmarks=landmarks)
