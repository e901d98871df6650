"""Verification in folds of people, measured as CFP's authors ask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from sideface.core.arrays import Matrix
from sideface.core.defaults import SEED
from sideface.core.errors import DataError
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.research.evaluation.metrics import Resampler, equal_error
from sideface.research.evaluation.splits import Split
from sideface.research.learning.observations import Observation, as_enrolled


@dataclass(frozen=True)
class Compared:
    fold: str
    frontal: Observation
    profile: Observation
    score: float

    @property
    def same(self) -> bool:
        return self.frontal.person == self.profile.person


def drawn_pairs(split: Split, probes: Sequence[Observation]) -> list[Compared]:
    """For a set with no pairs of its own: each probe with its own frontal, and with that of one
    other person of its fold."""
    tested = {one.person for one in split.probes}
    fronts = [one for one in split.gallery if one.person in tested]
    if len(fronts) < 2:
        raise DataError("verification needs two people in each of two folds; lower --folds")
    places, rng = {one.person: i for i, one in enumerate(fronts)}, np.random.default_rng(SEED)
    return [
        Compared(split.name, fronts[(places[probe.person] + step) % len(fronts)], probe, 0)
        for probe in probes
        for step in (0, int(rng.integers(1, len(fronts))))
    ]


def pair_score(engine: Engine, first: Observation, second: Observation) -> float:
    if not (first.face and second.face):
        return -np.inf
    frontal, turned = sorted((first, second), key=lambda one: abs(one.found.face.yaw))
    probe, enrolled = as_enrolled(engine, [turned], PROBE_VARIANTS), as_enrolled(engine, [frontal])
    return float(engine.scorer.scores(probe, enrolled).item())


def right_answers(pairs: Sequence[Compared]) -> Matrix:
    """Whether each pair is told rightly, at the threshold that is best on the other folds."""
    folds, same, scores = (
        np.array([getattr(p, name) for p in pairs]) for name in ("fold", "same", "score")
    )
    if len(set(folds)) < 2:
        raise DataError("verification needs profiles in two folds of people; change --folds")
    right = np.zeros(len(pairs))
    for fold in np.unique(folds):
        rest = folds != fold
        order = np.argsort(scores[rest])
        gain = np.cumsum(np.where(same[rest][order], -1, 1))
        threshold = scores[rest][order][np.argmax(gain)]
        right[~rest] = (scores[~rest] > threshold) == same[~rest]
    return right


def measures(pairs: Sequence[Compared]) -> dict[str, Any]:
    people, right = [pair.profile.person for pair in pairs], right_answers(pairs)
    folds, same = np.array([pair.fold for pair in pairs]), np.array([pair.same for pair in pairs])
    by_fold = {str(fold): float(right[folds == fold].mean()) for fold in np.unique(folds)}
    return {
        "pairs": len(pairs),
        "accuracy": Resampler(people).rate(right),
        "accuracy_by_fold": by_fold,
        "accuracy_sd": float(np.std(list(by_fold.values()), ddof=1)),
        "eer": equal_error(
            people,
            [[p.score] if p.same else [] for p in pairs],
            [[] if p.same else [p.score] for p in pairs],
        ),
        "auc": float(roc_auc_score(same, [max(pair.score, -1e30) for pair in pairs])),
    }
