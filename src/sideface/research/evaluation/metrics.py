"""The measures of ISO/IEC 19795-1, with 95% intervals from resampling people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sideface.core.arrays import Matrix
from sideface.core.defaults import SEED
from sideface.research.evaluation.outcomes import Outcome

Estimate = dict[str, Any]
"""{"value": x, "interval": [low, high]}"""

_RESAMPLES = 1000
_THRESHOLDS = 1000


class Resampler:
    """Row 0 of `weights` counts each person once; each other row is one draw with replacement."""

    def __init__(self, people: Sequence[str]) -> None:
        names, self._owner = np.unique(people, return_inverse=True)
        count = len(names)
        draws = np.random.default_rng(SEED).multinomial(
            count, np.full(count, 1 / count), _RESAMPLES
        )
        self.weights = np.vstack([np.ones(count), draws])

    def totals(self, values: ArrayLike) -> Matrix:
        """The sum of `values` (one row for each probe) in each draw."""
        rows = np.asarray(values, float)
        by_person = np.zeros((self.weights.shape[1], *rows.shape[1:]))
        np.add.at(by_person, self._owner, rows)
        return self.weights @ by_person

    def mean(self, values: ArrayLike) -> Estimate:
        return estimate(self.totals(values) / self.totals(np.ones(len(self._owner))))

    def rate(self, events: ArrayLike) -> Estimate:
        return self.share(self.mean(events))

    def share(self, result: Estimate) -> Estimate:
        """If all people agree, resampling shows no doubt, so the rule of three does."""
        doubt = min(3 / self.weights.shape[1], 1.0)
        if result["value"] in (0, 1):
            result["interval"] = [0.0, doubt] if result["value"] == 0 else [1 - doubt, 1.0]
        return result

    def passing(self, scores: Sequence[ArrayLike], thresholds: Matrix) -> Matrix:
        """The share of all the probes' scores at or above each threshold, in each draw."""
        counts = np.zeros((self.weights.shape[1], len(thresholds) + 1))
        for owner, own in zip(self._owner, scores, strict=True):
            places = np.searchsorted(thresholds, np.atleast_1d(own), "right")
            counts[owner] += np.bincount(places, minlength=len(thresholds) + 1)
        from_top = np.cumsum((self.weights @ counts)[:, ::-1], axis=1)[:, ::-1]
        return from_top[:, 1:] / np.maximum(from_top[:, :1], 1)


def estimate(draws: Matrix) -> Estimate:
    return {"value": float(draws[0]), "interval": np.percentile(draws[1:], [2.5, 97.5]).tolist()}


def thresholds_among(scores: Matrix) -> Matrix:
    """Just above the scores: at every one of the highest, and evenly through the rest."""
    finite = np.sort(scores[np.isfinite(scores)]).astype(float)
    picked = np.concatenate(
        [finite[:: len(finite) // _THRESHOLDS + 1], finite[-_THRESHOLDS // 2 :]]
    )
    return np.unique(np.concatenate([[-1e30], np.nextafter(picked, np.inf), [1e30]]))


def equal_error(
    people: Sequence[str], same: Sequence[ArrayLike], different: Sequence[ArrayLike]
) -> Estimate:
    """The EER, from each probe's scores with its own person and with others."""
    resampler = Resampler(people)
    thresholds = thresholds_among(np.concatenate([np.atleast_1d(s) for s in (*same, *different)]))
    misses, false_matches = (
        1 - resampler.passing(same, thresholds),
        resampler.passing(different, thresholds),
    )
    return resampler.share(estimate(np.maximum(misses, false_matches).min(axis=1)))


def cmc(ranks: ArrayLike, size: int) -> list[float]:
    """The share of probes whose person is within the first k, for k from 1 to `size`."""
    ordered = np.sort(ranks)
    return (np.searchsorted(ordered, np.arange(1, size + 1), "right") / len(ordered)).tolist()


def first_in_smaller(ranks: Matrix, size: int, smaller: int) -> Matrix:
    """How often each probe comes first in the smaller galleries that can be drawn from its own:
    the chance that no better rival is drawn."""
    better = np.where(np.isfinite(ranks), ranks, size) - 1
    rivals = np.arange(smaller - 1)
    return np.prod(np.maximum(1 - better[..., None] / (size - 1 - rivals), 0), axis=-1)


def closed_set(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    people = [outcome.probe.person for outcome in outcomes]
    resampler, ranks = Resampler(people), np.array([outcome.rank for outcome in outcomes])
    return {
        "people": len(set(people)),
        "probes": len(outcomes),
        **{f"rank{k}": resampler.rate(ranks <= k) for k in (1, 5, 10)},
        "failure_to_acquire": resampler.rate([not np.isfinite(o.scores).any() for o in outcomes]),
        "eer": equal_error(
            people, [o.own_score for o in outcomes], [o.other_scores for o in outcomes]
        ),
    }


def open_set(outcomes: Sequence[Outcome], fpir: float) -> dict[str, Any]:
    resampler = Resampler([outcome.probe.person for outcome in outcomes])
    fpirs, fnirs = (each[0] for each in _trade_off(outcomes))
    shown = np.unique(np.searchsorted(-fpirs, -np.geomspace(1e-4, 1, 60)))
    return {
        "fnir_at_fpir": resampler.share(estimate(fnirs_at(outcomes, fpir))),
        "det": {"fpir": fpirs[shown].tolist(), "fnir": fnirs[shown].tolist()},
    }


def fnirs_at(outcomes: Sequence[Outcome], fpir: float) -> Matrix:
    """In each draw of people."""
    fpirs, fnirs = _trade_off(outcomes)
    return np.where(fpirs <= fpir, fnirs, 1).min(axis=1)


def _trade_off(outcomes: Sequence[Outcome]) -> tuple[Matrix, Matrix]:
    """FPIR and FNIR by draw and threshold. Each probe is also a stranger to its gallery without
    its own person."""
    resampler = Resampler([outcome.probe.person for outcome in outcomes])
    strangers = np.array([o.other_scores.max(initial=-np.inf) for o in outcomes])
    found = np.array([o.own_score if o.rank == 1 else -np.inf for o in outcomes])
    thresholds = thresholds_among(strangers)
    return (
        resampler.passing(list(strangers), thresholds),
        1 - resampler.passing(list(found), thresholds),
    )


def pair_threshold(outcomes: Sequence[Outcome], rate: float) -> float:
    """What at most a share `rate` of all pairs of different people score above."""
    scores = np.concatenate([[-np.inf], *(outcome.other_scores for outcome in outcomes)])
    return float(np.sort(scores)[-1 - int(rate * (len(scores) - 1))])


def within_group(
    outcomes: Sequence[Outcome], kind: str, label: str, threshold: float
) -> dict[str, Estimate]:
    """As in NISTIR 8280: a group's false matches among its own members, at one threshold for all.
    Look-alikes come from one's own group, so the rate against everybody would flatter."""
    alike = [(o, o.scores[o.rivals_in(kind, label)]) for o in outcomes]
    alike = [(o, scores) for o, scores in alike if len(scores)]
    if not alike:
        return {}
    resampler = Resampler([o.probe.person for o, _ in alike])
    passed = resampler.passing([s for _, s in alike], np.array([np.nextafter(threshold, np.inf)]))
    result = {"fmr_within": resampler.share(estimate(passed[:, 0]))}
    if all(kind in o.named_within for o, _ in alike):
        result["own_threshold_fpir_within"] = resampler.rate(
            [o.named_within[kind] for o, _ in alike]
        )
    return result


def at_own_threshold(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    resampler = Resampler([outcome.probe.person for outcome in outcomes])
    return {
        "own_threshold_fnir": resampler.rate([not o.named for o in outcomes]),
        "own_threshold_fpir": resampler.rate([o.named_as_stranger for o in outcomes]),
    }


def rank1_difference(first: Sequence[Outcome], second: Sequence[Outcome]) -> Estimate:
    """First less second, on the same probes."""
    gains = [int(a.rank == 1) - int(b.rank == 1) for a, b in zip(first, second, strict=True)]
    return Resampler([outcome.probe.person for outcome in first]).mean(gains)
