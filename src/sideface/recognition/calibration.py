"""What strangers score, and so the threshold at which a chosen share of them gets a name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import UsageError

_LEAST_EXCEEDING = 20  # comparisons above the last threshold that is measured, not extended
_KNOTS = 12
_MORE_SPREAD = 1.1
# Photos from one studio or one family album resemble each other. A large gallery shows that, and
# the matcher takes it off; a small one cannot, so it is assumed. This many standard deviations
# for a frontal probe and a profile hold London and FG-NET's old prints in line, on folds 1 and 2.
# About half of them are left at this many people, and none at nine times as many.
_ONE_SOURCE, _ONE_SOURCE_FADES = (0.75, 0.6), 7


@dataclass(frozen=True)
class Tail:
    """The score that strangers pass with each chance 10^-decade, for one comparison.

    Past the last measured decade it goes on as a Gaussian's tail would, with the spread that its
    last decade and a half show and a tenth more. Cut two decades short, the shipped engine's
    curves are extended to within 0.2 of what was measured.
    """

    decades: Sequence[float]
    scores: Sequence[float]

    @classmethod
    def measure(cls, scores: Matrix) -> Tail:
        decades = np.linspace(0.05, max(math.log10(scores.size / _LEAST_EXCEEDING), 1.0), _KNOTS)
        return cls(decades.tolist(), np.quantile(scores, 1 - 10**-decades).tolist())

    def score_at(self, chance: float) -> float:
        decade, last = -math.log10(chance), self.decades[-1]
        if decade <= last:
            return float(np.interp(decade, self.decades, self.scores))
        before = last - min(1.5, last / 2)
        rise = self.scores[-1] - self.score_at(10**-before)
        spread = _MORE_SPREAD * rise / (_deviations(last) - _deviations(before))
        return self.scores[-1] + spread * (_deviations(decade) - _deviations(last))


@dataclass(frozen=True)
class Calibration:
    """Pairs hold a value for a frontal and one for a profile; poses between are interpolated.

    `mean` and `spread` are of strangers' inner products, by the probe's pose. `tails` is by the
    probe's pose and then the enrolled person's, and is None for a network never calibrated.
    `typical_match` is the median score of two photos of one person, if any such were seen.
    Turns may be numbers or arrays.
    """

    mean: Sequence[float]
    spread: Sequence[float]
    tails: Sequence[Sequence[Tail]] | None = None
    typical_match: float | None = None

    def standardise(self, products: Matrix, turn: Any) -> Matrix:
        return (products - _between(self.mean, turn)) / _between(self.spread, turn)

    def threshold(self, fpir: float, people: int, turn: Any, enrolled_turn: Any) -> Any:
        """The score that a stranger's best of `people` comparisons passes with chance `fpir`.

        No score passes that of a network that was never calibrated.
        """
        if self.tails is None:
            return math.inf + turn + enrolled_turn
        people = max(people, 1)
        chance = -math.expm1(math.log1p(-fpir) / people)
        rows = [_between([t.score_at(chance) for t in row], enrolled_turn) for row in self.tails]
        left = max((_ONE_SOURCE_FADES - 1) / (_ONE_SOURCE_FADES - 2 + people) * 1.1 - 0.1, 0)
        caution = _between(_ONE_SOURCE, turn) * left
        return _between(rows, turn) + caution


def strictest(*tails: Tail) -> Tail:
    return max(tails, key=lambda tail: tail.score_at(1e-4))


def check_fpir(fpir: float) -> float:
    if not 1e-12 <= fpir < 1:
        raise UsageError(f"fpir is a share between 0 and 1, such as 0.01 for 1%; got {fpir}")
    return fpir


def _between(pair: Sequence[Any], turn: Any) -> Any:
    return pair[0] + turn * (pair[1] - pair[0])


def _deviations(decade: float) -> float:
    """How far out a Gaussian leaves a share of 10^-decade."""
    return -NormalDist().inv_cdf(10**-decade)
