"""Measure what strangers score, on people whom the bridge has not seen."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import DataError
from sideface.recognition.calibration import Calibration, Tail, turn_of
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import gallery_level
from sideface.research.learning.observe import Seen, by_person, roster_of

Trial = tuple[Engine, Sequence[Seen]]
"""An engine, and photos of people who took no part in its fitting."""

FOLDS = 3

_MOST_PEOPLE = 400  # in one gallery
_MOST_PHOTOS = 10  # of one person in one pose
_LEAST_COMPARISONS = 80


def folds_of(seen: Sequence[Seen], count: int = FOLDS) -> Iterator[tuple[list[Seen], list[Seen]]]:
    """Training and test photos, with no person on both sides."""
    fold_of = {person: i % count for i, person in enumerate(by_person(seen))}
    for fold in range(count):
        yield (
            [one for one in seen if fold_of[one.person] != fold],
            [one for one in seen if fold_of[one.person] == fold],
        )


def cross_fitted(seen: Sequence[Seen], learn: Callable[[list[Seen]], Engine]) -> Iterator[Trial]:
    for training, test in folds_of(seen):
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
        level = gallery_level(standard)
        scores.setdefault((probe_pose, enrolled_pose), []).append(
            (standard - level[:, None]).ravel()
        )
        matches.append(plain.standardise(own, probe_pose) - level)
    joined = {poses: np.concatenate(parts) for poses, parts in scores.items()}
    tails = {p: Tail.measure(s) for p, s in joined.items() if s.size >= _LEAST_COMPARISONS}
    if not tails:
        raise _too_few()
    strictest = max(tails.values(), key=lambda tail: tail.score_at(1e-4))
    table = [[tails.get((probe, enrolled), strictest) for enrolled in (0, 1)] for probe in (0, 1)]
    true_pairs = np.concatenate(matches)
    true_pairs = true_pairs[~np.isnan(true_pairs)]
    typical = float(np.median(true_pairs)) if true_pairs.size else 0.0
    return dataclasses.replace(plain, tails=table, typical_match=typical)


def _comparisons(engine: Engine, seen: Sequence[Seen]) -> Iterator[tuple[int, int, Matrix, Matrix]]:
    """The probes' pose, the gallery's pose, the products with others, and those with oneself."""
    people = list(by_person(s for s in seen if s.face and not s.flaw).values())
    people = people[:: len(people) // _MOST_PEOPLE + 1]
    posed = [
        [
            [s for s in own if round(turn_of(s.described[1].yaw)) == pose][:_MOST_PHOTOS]
            for own in people
        ]
        for pose in (0, 1)
    ]
    probes = [list(itertools.chain(*photos)) for photos in posed]
    vectors = [np.array([one.probe(engine).study() for one in each]) for each in probes]
    for enrolled_pose, photos in enumerate(posed):
        for nth in itertools.zip_longest(*photos):
            enrolled = {one.person: one for one in nth if one}
            roster = roster_of(engine, enrolled.values())
            for probe_pose in (0, 1) if roster.size > 1 else ():
                kept = [i for i, one in enumerate(probes[probe_pose]) if one.person in enrolled]
                if kept:
                    asked = [probes[probe_pose][i] for i in kept]
                    products = vectors[probe_pose][kept] @ roster.vectors.T
                    is_own = np.array([s.person for s in asked])[:, None] == np.array(roster.people)
                    same_photo = [enrolled[one.person] is one for one in asked]
                    own = np.where(same_photo, np.nan, products[is_own])
                    yield probe_pose, enrolled_pose, products[~is_own].reshape(len(kept), -1), own


def _too_few() -> DataError:
    return DataError("too few people with a usable face to measure a threshold; add people")
