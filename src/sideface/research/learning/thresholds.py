"""Measure what strangers score, on people whom the bridge has not observed."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import DataError
from sideface.recognition.calibration import Calibration, Tail, strictest
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.recognition.matcher import cohort_level
from sideface.research.learning.observations import Observation, as_enrolled, by_person

Trial = tuple[Engine, Sequence[Observation]]
"""An engine, and photos of people who took no part in its fitting."""

FOLDS = 3

_MOST_PEOPLE = 1000  # in one gallery
_MOST_PHOTOS = 10  # of one person in one pose
_LEAST_COMPARISONS, _LEAST_PAIRS = 40, 5


def folds_of(
    observed: Sequence[Observation], count: int = FOLDS
) -> Iterator[tuple[list[Observation], list[Observation]]]:
    """Training and test photos, with no person on both sides."""
    fold_of = {person: i % count for i, person in enumerate(by_person(observed))}
    for fold in range(count):
        yield (
            [one for one in observed if fold_of[one.person] != fold],
            [one for one in observed if fold_of[one.person] == fold],
        )


def cross_fitted(
    observed: Sequence[Observation],
    learn: Callable[[list[Observation]], Engine],
    count: int = FOLDS,
) -> Iterator[Trial]:
    for training, test in folds_of(observed, count):
        yield learn(training), test


def measure(trials: Iterable[Trial]) -> Calibration:
    """Compare every photo with galleries of all the other people, for each pair of poses.

    A pair of poses that the photos do not cover borrows the strictest curve of those they do.
    """
    blocks = [block for trial in trials for block in _comparisons(*trial)]
    strangers = [[s.ravel() for pose, _, s, _ in blocks if pose == p] for p in (0, 1)]
    if not any(strangers):
        raise _too_few()
    pooled = [np.concatenate(own or strangers[0] + strangers[1]) for own in strangers]
    mean, spread = [float(s.mean()) for s in pooled], [float(s.std()) or 1.0 for s in pooled]
    plain = Calibration(mean, spread)

    scores: dict[tuple[int, int], list[Matrix]] = {}
    matches = []
    for probe_pose, enrolled_pose, others, own in blocks:
        standard = plain.standardise(others, probe_pose)
        level = cohort_level(standard)
        scores.setdefault((probe_pose, enrolled_pose), []).append(
            (standard - level[:, None]).ravel()
        )
        matches.append(plain.standardise(own, probe_pose) - level)
    joined = {poses: np.concatenate(parts) for poses, parts in scores.items()}
    tails = {p: Tail.measure(s) for p, s in joined.items() if s.size >= _LEAST_COMPARISONS}
    if not tails:
        raise _too_few()
    borrowed = strictest(*tails.values())
    table = [[tails.get((probe, enrolled), borrowed) for enrolled in (0, 1)] for probe in (0, 1)]
    true_pairs = np.concatenate(matches)
    true_pairs = true_pairs[np.isfinite(true_pairs)]
    typical = float(np.median(true_pairs)) if true_pairs.size >= _LEAST_PAIRS else None
    return dataclasses.replace(plain, tails=table, typical_match=typical)


def _comparisons(
    engine: Engine, observed: Sequence[Observation]
) -> Iterator[tuple[int, int, Matrix, Matrix]]:
    """The probes' pose, the gallery's pose, the products with others, and those with oneself."""
    people = list(by_person(s for s in observed if s.described and not s.described.flaw).values())
    people = people[:: len(people) // _MOST_PEOPLE + 1]
    chosen = [
        (person, pose, nth, one)
        for person, own in enumerate(people)
        for pose in (0, 1)
        for nth, one in enumerate(
            [s for s in own if round(s.found.face.turn) == pose][:_MOST_PHOTOS]
        )
    ]
    if not chosen:
        return
    who, poses, nths = np.array([each[:3] for each in chosen]).T
    photos = [each[3] for each in chosen]
    probes = engine.scorer.probe_vectors(as_enrolled(engine, photos, PROBE_VARIANTS))
    enrolled = engine.scorer.enrolled_vectors(as_enrolled(engine, photos))
    for probe_pose, enrolled_pose, nth in itertools.product((0, 1), (0, 1), range(_MOST_PHOTOS)):
        gallery = np.flatnonzero((poses == enrolled_pose) & (nths == nth))
        asked = np.flatnonzero(poses == probe_pose)
        is_own = who[asked, None] == who[gallery]
        if len(gallery) > 1 and len(asked):
            products = probes[asked] @ enrolled[gallery].T
            mates = np.where(is_own & (asked[:, None] != gallery), products, -np.inf).max(axis=1)
            # Each probe loses one person, its own if it has one, so that the rows are of a length.
            is_own[~is_own.any(axis=1), 0] = True
            others = products[~is_own].reshape(len(asked), -1)
            yield probe_pose, enrolled_pose, others, mates


def _too_few() -> DataError:
    return DataError("too few people with a usable face to measure a threshold; add people")
