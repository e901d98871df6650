"""Learn a bridge from frontal and profile photos of the same people."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from sideface.core.arrays import Matrix
from sideface.core.errors import DataError
from sideface.kcca.estimator import KernelCCA
from sideface.kcca.kernels import Projection
from sideface.recognition.bridge import Bridge, Crowd, Part, unit
from sideface.recognition.describer import Describer
from sideface.research.datasets.dataset import FRONTAL, PROFILE
from sideface.research.learning.observe import Seen

LEAST_PEOPLE = 4

_ANCHORS = 384
_MOST_ROWS = 24_000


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
    def of(cls, seen: Sequence[Seen], *, every_look: bool = False) -> Views:
        """With `every_look`, each crop is a row of its own if that does not make too many."""
        sides = [[s for s in seen if s.face and s.pose == pose] for pose in (FRONTAL, PROFILE)]
        both = set.intersection(*({s.person for s in side} for side in sides))
        if len(both) < LEAST_PEOPLE:
            raise DataError(
                f"a bridge needs a frontal and a profile face of at least {LEAST_PEOPLE} people in "
                f"each training fold, and one has {len(both)}; add people"
            )
        rows, people = [], []
        for side in sides:
            apart = every_look and sum(len(s.described[0]) for s in side) <= _MOST_ROWS
            each = [looks if apart else looks.mean(0) for looks, _ in (s.described for s in side)]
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
    return Part(columns, _single(kcca.x_projection_), _single(kcca.y_projection_), weight, weight)


def centred_part(columns: NDArray[np.intp], views: Views) -> Part:
    """These columns as they are, less the mean of their view."""
    same = np.eye(len(columns), dtype=np.float32)
    means = [rows[:, columns].mean(axis=0) for rows in (views.frontal, views.profile)]
    return Part(columns, Projection(same, -means[0]), Projection(same, -means[1]))


def with_crowd(
    bridge: Bridge, views: Views, studio: Collection[str] = (), studio_penalty: float = 0.0
) -> Bridge:
    """The bridge, told what people at large look like. `studio` names those who posed in one."""
    sides = [
        (bridge.project(rows, turn, probe=False), np.isin(people, list(studio)))
        for rows, turn, people in (
            (views.frontal, 0.0, views.frontal_people),
            (views.profile, 1.0, views.profile_people),
        )
    ]
    scene = np.zeros((bridge.size, 0), np.float32)
    gauge = Projection(scene, np.zeros(0, np.float32))
    if all(inside.any() and not inside.all() for _, inside in sides):
        means = np.array([(rows[~inside].mean(0), rows[inside].mean(0)) for rows, inside in sides])
        scene = np.linalg.qr((means[:, 1] - means[:, 0]).T)[0]
        outside, within = means.mean(axis=0)
        # The gauge rises from 0 to 1 between 40% and 90% of the way from one mean to the other.
        axis = 2 * (within - outside) / np.sum((within - outside) ** 2)
        gauge = Projection(axis[:, None], -outside @ axis[:, None] - 0.8)
    profile = unit(sides[1][0] - sides[1][0] @ scene @ scene.T)
    # With few rows the moments are mostly noise, so they lean towards those of a round cloud.
    trust = len(profile) / (len(profile) + 2 * bridge.size)
    moments = bridge.size * profile.T @ profile / len(profile)
    spread = (trust * moments + (1 - trust) * np.eye(bridge.size)).astype(np.float32)
    return dataclasses.replace(bridge, crowd=Crowd(scene, gauge, studio_penalty, spread))


def _median_distance(rows: Matrix) -> float:
    return float(np.median(pdist(rows[:: len(rows) // 200 + 1]))) or 1.0


def _single(projection: Projection) -> Projection:
    """The map in float32, as a model file holds it."""
    arrays = {name: getattr(projection, name) for name in ("weights", "offset", "anchors")}
    return dataclasses.replace(
        projection, **{k: v.astype(np.float32) for k, v in arrays.items() if v is not None}
    )
