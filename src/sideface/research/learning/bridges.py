"""Learn a bridge from frontal and profile photos of the same people."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.spatial.distance import pdist

from sideface.core.arrays import Matrix
from sideface.core.errors import DataError
from sideface.kcca.cca import group_means
from sideface.kcca.estimator import KernelCCA
from sideface.kcca.kernels import Projection
from sideface.recognition.bridge import Part
from sideface.recognition.describer import Describer
from sideface.research.datasets.dataset import FRONTAL, PROFILE
from sideface.research.learning.observations import Observation

LEAST_PEOPLE = 4

_ANCHORS = 384
_MOST_ROWS = 24_000
_DISCRIMINANTS, _WITHIN_RIDGE = 64, 0.5


@dataclass(frozen=True)
class Choice:
    """The settings of a bridge's kernel CCA.

    `sigma` is a multiple of the median distance between descriptions. With `separate`, each region
    gets a kernel CCA of its own, of `dimensions` each. `weight` is beside the embedding's 1.
    """

    regions: tuple[int, ...]
    kernel: str = "linear"
    sigma: float = 1.0
    dimensions: int = 64
    ridge: float = 1.5
    weighting: float = 0.12
    separate: bool = False
    weight: float = 1.0


@dataclass(frozen=True)
class Views:
    """Frontal and profile descriptions, and whose each row is."""

    frontal: Matrix
    profile: Matrix
    frontal_people: NDArray[np.str_]
    profile_people: NDArray[np.str_]

    @classmethod
    def of(cls, observed: Sequence[Observation], *, every_variant: bool = False) -> Views:
        """With `every_variant`, each variant is a row of its own if that does not make too many."""
        sides = [[s for s in observed if s.face and s.pose == pose] for pose in (FRONTAL, PROFILE)]
        both = set.intersection(*({s.person for s in side} for side in sides))
        if len(both) < LEAST_PEOPLE:
            raise DataError(
                f"a bridge needs a frontal and a profile face of at least {LEAST_PEOPLE} people in "
                f"each training fold, and one has {len(both)}; add people"
            )
        rows, people = [], []
        for side in sides:
            each = [np.asarray(one.found.descriptors, np.float32) for one in side]
            if not (every_variant and sum(map(len, each)) <= _MOST_ROWS):
                each = [variants.mean(axis=0) for variants in each]
            each = [block.reshape(-1, block.shape[-1]) for block in each]
            each = [block[~np.isnan(block[:, 0])] for block in each]
            rows.append(np.vstack(each))
            people.append(np.repeat([s.person for s in side], [len(block) for block in each]))
        return cls(rows[0], rows[1], people[0], people[1])

    def shuffled(self, seed: int = 0) -> Views:
        """The control: everyone's profiles paired with somebody else's frontals."""
        people, places = np.unique(self.profile_people, return_inverse=True)
        return dataclasses.replace(
            self, profile_people=people[derangement(len(people), seed)][places]
        )


def derangement(count: int, seed: int = 0) -> NDArray[np.intp]:
    """A random permutation that leaves nothing in its place."""
    order = np.random.default_rng(seed).permutation(count)
    moved = np.empty(count, np.intp)
    moved[order] = np.roll(order, 1)
    return moved


def kcca_parts(describer: Describer, views: Views, choice: Choice) -> tuple[Part, ...]:
    groups = [(region,) for region in choice.regions] if choice.separate else [choice.regions]
    weight = choice.weight / len(groups) ** 0.5
    return tuple(_kcca_part(describer.columns(group), views, choice, weight) for group in groups)


def _kcca_part(columns: NDArray[np.intp], views: Views, choice: Choice, weight: float) -> Part:
    frontal, profile = views.frontal[:, columns], views.profile[:, columns]
    sigma = [choice.sigma * _median_distance(rows) for rows in (frontal, profile)]
    people = len(np.intersect1d(views.frontal_people, views.profile_people))
    kcca = KernelCCA(
        choice.kernel,
        sigma=(sigma[0], sigma[1]),
        n_components=min(choice.dimensions, max(people // 2, 2)),
        n_kpca=len(columns),
        ridge=choice.ridge,
        weighting=choice.weighting,
        n_anchors=len(columns) if choice.kernel == "linear" else _ANCHORS,
    )
    try:
        kcca.fit(frontal, profile, groups=(views.frontal_people, views.profile_people))
    except ValueError as error:
        raise DataError(f"no bridge can be learned from these photos: {error}") from error
    return Part(columns, _single(kcca.x_projection_), _single(kcca.y_projection_), weight)


def centred_part(columns: NDArray[np.intp], views: Views) -> Part:
    """These columns as they are, less the mean of their view."""
    same = np.eye(len(columns), dtype=np.float32)
    means = [rows[:, columns].mean(axis=0) for rows in (views.frontal, views.profile)]
    return Part(columns, Projection(same, -means[0]), Projection(same, -means[1]))


def discriminant_part(columns: NDArray[np.intp], views: Views) -> Part:
    """Fisher's axes, along which people differ most and one person's photos least. Each pose is
    centred on its own mean, and counts for half."""
    sides = [rows[:, columns] for rows in (views.frontal, views.profile)]
    means = [rows.mean(axis=0) for rows in sides]
    sides = [rows - mean for rows, mean in zip(sides, means, strict=True)]
    labels = (views.frontal_people, views.profile_people)
    people = np.intersect1d(*labels)
    centres = sum(group_means(*side, people) for side in zip(sides, labels, strict=True)) / 2
    within = np.zeros((len(columns),) * 2)
    for rows, own in zip(sides, labels, strict=True):
        paired = np.isin(own, people)
        off = rows[paired] - centres[np.searchsorted(people, own[paired])]  # type: ignore[index]
        within += off.T @ off / len(off)
    within += _WITHIN_RIDGE * within.diagonal().mean() * np.eye(len(columns))
    count = min(_DISCRIMINANTS, max(len(people) // 2, 2), len(columns))
    kept = (len(columns) - count, len(columns) - 1)
    axes = eigh(np.cov(centres, rowvar=False), within, subset_by_index=kept)[1].astype(np.float32)
    return Part(columns, *(Projection(axes, -mean @ axes) for mean in means))  # type: ignore[arg-type]


def _median_distance(rows: Matrix) -> float:
    return float(np.median(pdist(rows[:: len(rows) // 200 + 1]))) or 1.0


def _single(projection: Projection) -> Projection:
    """The map in float32, as a model file holds it."""
    arrays = {name: getattr(projection, name) for name in ("weights", "offset", "anchors")}
    return dataclasses.replace(
        projection, **{k: v.astype(np.float32) for k, v in arrays.items() if v is not None}
    )
