"""Learn what people at large look like, from faces with no label of age, sex or race."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, unit
from sideface.recognition.engine import Engine
from sideface.recognition.population import Population
from sideface.research.learning.observations import Observation, as_enrolled

# Chosen on folds 1 and 2 of CFP and FairFace. A discount of 1 would make every face equally likely
# to match somebody at large. It takes more to make that so among the faces most like it.
_DISCOUNT = 1.7
_SHARPNESS = 4.0  # over the standard deviation of strangers' cosines
_FLOOR = 0.1  # the share of the population whose level counts as higher than it is
_RANGE = 0.25  # from the floor to the ceiling
_POWER = 0.2
_MOST_CENTRES, _PEOPLE_PER_CENTRE = 384, 20
_LEAST_PEOPLE = 8  # in a centre, so that none is anybody's template
_ROUNDS = 15


def with_population(
    engine: Engine,
    observed: Sequence[Observation],
    weights: Sequence[float] | None = None,
    *,
    centre: bool = False,
) -> Engine:
    """Each person counts once at each pose, times their photo's weight. `centre` is for templates
    that no bridge has centred."""
    usable = [i for i, one in enumerate(observed) if one.described and not one.described.flaw]
    observed = [observed[i] for i in usable]
    faces = as_enrolled(engine, observed)
    rows = unit(np.array([face.template.sum(axis=0) for face in faces]))
    mean = rows.mean(axis=0) * centre
    rows = unit(rows - mean)
    keys = [(one.person, one.pose) for one in observed]
    photos = collections.Counter(keys)
    mass = np.array([1 / photos[key] for key in keys], np.float32)
    mass *= 1 if weights is None else np.array(weights, np.float32)[usable]
    people = np.unique([one.person for one in observed], return_inverse=True)[1]

    centres, shares = _clusters(rows, mass, people)
    some = rows[:: len(rows) // 1000 + 1]
    spread = float(np.std((some @ some.T)[np.triu_indices(len(some), 1)]))
    turned = rows[[face.face.turn > 0.5 for face in faces]]
    # With few rows the moments are mostly noise, so they lean towards those of a round cloud.
    moments = (turned.T @ turned + np.eye(rows.shape[1], dtype=np.float32)).astype(np.float32)
    moments /= np.median(((some @ moments) * some).sum(axis=1))
    population = Population(
        mean, centres, shares, _SHARPNESS / spread, 0.0, 0.0, _DISCOUNT, moments, _POWER
    )
    floor = float(np.quantile(population.levels(rows), _FLOOR, weights=mass, method="inverted_cdf"))
    bounded = dataclasses.replace(population, floor=floor, ceiling=floor + _RANGE)
    return engine.adapted(population=bounded)


def _clusters(rows: Matrix, mass: Matrix, people: NDArray[np.intp]) -> tuple[Matrix, Matrix]:
    """The means and shares of the clusters that k-means on the sphere finds."""
    count = min(max((people.max() + 1) // _PEOPLE_PER_CENTRE, 1), _MOST_CENTRES)
    sums = rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]
    for _ in range(_ROUNDS):
        members = np.equal.outer(np.arange(count), (rows @ unit(sums).T).argmax(axis=1))
        sums = (members * mass) @ rows
    large = [len(np.unique(people[inside])) >= _LEAST_PEOPLE for inside in members]
    weights = (members[large] if any(large) else np.ones((1, len(rows)), bool)) * mass
    totals = weights.sum(axis=1)
    return weights @ rows / totals[:, None], totals / totals.sum()
