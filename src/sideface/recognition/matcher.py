"""Rank the enrolled people for each face, and give a name only where it is safe to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.described import DescribedFace
from sideface.core.errors import UsageError
from sideface.core.faces import Candidate, Decision, Identification
from sideface.recognition.calibration import check_fpir
from sideface.recognition.roster import Roster
from sideface.recognition.scorer import Scorer
from sideface.recognition.second_faces import BEYOND_DOUBT, Claim, outranked

BELOW_THRESHOLD = "no enrolled person is alike enough"
AMBIGUOUS = "two enrolled people fit about equally"
TAKEN = "another face in the photo fits this name better"
REJECTED = "this match was rejected"
EMPTY = "nobody is enrolled"
UNCALIBRATED = "this network has no threshold yet; run `sideface calibrate`"

# All in standard deviations of strangers' scores.
_TIE = 0.2
_DOUBT = 0.6
_OUTLIER = 3.0
_COHORT_PRIOR = 3  # The gallery's own level counts half once this many people show it.

_UNDECIDED = Decision()


def cohort_level(cohort_scores: Matrix) -> Matrix:
    """How much better than strangers at large the gallery as a whole fits a probe, if at all.

    People of one studio, family or village resemble each other in ways that no population knows.
    The best and worst scores (last axis) are left out, so that the probe's own person does not
    count against them.
    """
    if cohort_scores.shape[-1] < 3:
        return np.zeros(cohort_scores.shape[:-1])
    scores = np.clip(cohort_scores, -_OUTLIER, _OUTLIER)
    middle = scores.sum(axis=-1) - scores.max(axis=-1) - scores.min(axis=-1)
    return np.maximum(middle / (scores.shape[-1] - 2 + _COHORT_PRIOR), 0)


@dataclass(frozen=True)
class Matcher:
    """`fpir` is the share of strangers who may get a name."""

    roster: Roster
    scorer: Scorer
    fpir: float = DEFAULT_FPIR
    top: int = DEFAULT_TOP

    def __post_init__(self) -> None:
        check_fpir(self.fpir)
        if self.top < 1:
            raise UsageError(f"top must be at least 1; got {self.top}")

    def identify(
        self, probes: Sequence[DescribedFace], decisions: Sequence[Decision] = ()
    ) -> list[Identification]:
        """Name the faces of one photo."""
        decisions = decisions or [_UNDECIDED] * len(probes)
        results = list(map(self.judge, probes, decisions))
        claims = {
            i: Claim(
                person=result.match,
                score=math.inf if decisions[i].person else result.score,
                beyond_doubt=self._threshold(result.turn, 0, BEYOND_DOUBT),
            )
            for i, result in enumerate(results)
            if result.match
        }
        for i in outranked(claims, lambda i, j: results[i].page == results[j].page):
            results[i] = results[i].unnamed(TAKEN)
        return results

    def judge(self, probe: DescribedFace, decision: Decision = _UNDECIDED) -> Identification:
        """Name one face, refining its template only if the first leaves doubt."""
        ranked, left, threshold = self.rank(probe, decision.rejected)
        doubtful = left and min(abs(left[0].score - threshold), _lead(left)) < _DOUBT
        if doubtful and probe.refine and not probe.flaw:
            ranked, left, threshold = self.rank(probe.refined(), decision.rejected)

        if decision.person:
            reason = ""
        elif not ranked:
            reason = EMPTY
        elif probe.flaw:
            reason = probe.flaw
        elif threshold == math.inf:
            reason = UNCALIBRATED
        elif not left or left[0].score < threshold:
            reason = REJECTED if ranked[0].person in decision.rejected else BELOW_THRESHOLD
        else:
            reason = AMBIGUOUS if _lead(left) < _TIE else ""
        return Identification(
            **probe.face.fields,
            match=None if reason else decision.person or left[0].person,
            reason=reason or None,
            threshold=None if threshold == math.inf else threshold,
            candidates=ranked[: self.top],
        )

    def rank(
        self, probe: DescribedFace, rejected: frozenset[str] = frozenset()
    ) -> tuple[list[Candidate], list[Candidate], float]:
        """The best candidates; those of them not `rejected`, at least two if there are; and the
        threshold for the first of these."""
        (vector,), turn = self.scorer.probe_vectors([probe]), probe.face.turn
        hits = self.roster.nearest(vector, max(self.top, 2 + len(rejected)))
        if not hits.people:
            return [], [], self._threshold(turn, 0.0)
        standardise = self.scorer.calibration.standardise
        level = cohort_level(standardise(self.roster.cohort @ vector, turn))
        scores = standardise(hits.products.astype(float), turn) - level
        ranked = list(map(Candidate, hits.people, scores.round(4).tolist()))
        places = [i for i, person in enumerate(hits.people) if person not in rejected]
        enrolled_turn = hits.turns[places[0] if places else 0]
        return ranked, [ranked[i] for i in places], self._threshold(turn, enrolled_turn)

    def _threshold(self, turn: float, enrolled_turn: float, share: float = 1.0) -> float:
        threshold = self.scorer.calibration.threshold
        return round(float(threshold(share * self.fpir, self.roster.size, turn, enrolled_turn)), 4)


def _lead(candidates: Sequence[Candidate]) -> float:
    return candidates[0].score - candidates[1].score if len(candidates) > 1 else np.inf
