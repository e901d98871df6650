"""Rank the enrolled people for each face, and give a name only where it is safe to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import UsageError
from sideface.core.faces import Candidate, Face, Identification
from sideface.recognition.calibration import Calibration, check_fpir, turn_of
from sideface.recognition.roster import Roster

BELOW_THRESHOLD = "no enrolled person is alike enough"
AMBIGUOUS = "two enrolled people fit about equally"
TAKEN = "another face in the photo fits this name better"
EMPTY = "nobody is enrolled"
UNCALIBRATED = "this network has no threshold yet; run `sideface calibrate`"

# All in standard deviations of strangers' scores.
_TIE = 0.2
_DOUBT = 0.6
_OUTLIER = 3.0
_COHORT_PRIOR = 3  # The gallery's own level counts half once this many people show it.


@dataclass(frozen=True)
class Probe:
    """A face to be named. `glance` is its vector from one crop; `study()` gives a better one.

    `flaw` says why the face cannot be judged, if so.
    """

    face: Face
    flaw: str | None
    glance: Matrix
    study: Callable[[], Matrix]


def gallery_level(cohort_scores: Matrix) -> Matrix:
    """How much better than strangers at large the gallery as a whole fits a probe, if at all.

    People of one studio, family or village all resemble each other. The best and worst scores
    (last axis) are left out, so that the probe's own person does not count against them.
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
    calibration: Calibration
    fpir: float = DEFAULT_FPIR
    top: int = DEFAULT_TOP

    def __post_init__(self) -> None:
        check_fpir(self.fpir)
        if self.top < 1:
            raise UsageError(f"top must be at least 1; got {self.top}")

    def identify(self, probes: Sequence[Probe]) -> list[Identification]:
        """Name the faces of one photo. No name goes to two faces on one page."""
        results = [self.judge(probe) for probe in probes]
        given: set[tuple[int, str]] = set()
        named = [(i, r.match) for i, r in enumerate(results) if r.match is not None]
        for i, name in sorted(named, key=lambda each: -results[each[0]].candidates[0].score):
            if (results[i].page, name) in given:
                results[i] = results[i].unnamed(TAKEN)
            given.add((results[i].page, name))
        return results

    def judge(self, probe: Probe) -> Identification:
        """Name one face, spending more crops on it only if the first leaves doubt."""
        turn = turn_of(probe.face.yaw)
        candidates, threshold = self.rank(probe.glance, turn)
        if candidates and not probe.flaw:
            near_threshold = threshold is not None and abs(candidates[0].score - threshold) < _DOUBT
            if near_threshold or _lead(candidates) < _DOUBT:
                candidates, threshold = self.rank(probe.study(), turn)

        if not candidates:
            reason = EMPTY
        elif probe.flaw:
            reason = probe.flaw
        elif threshold is None:
            reason = UNCALIBRATED
        elif candidates[0].score < threshold:
            reason = BELOW_THRESHOLD
        else:
            reason = AMBIGUOUS if _lead(candidates) < _TIE else ""
        return Identification(
            **probe.face.fields,
            match=None if reason else candidates[0].person,
            reason=reason or None,
            threshold=threshold,
            candidates=candidates[: self.top],
        )

    def rank(self, vector: Matrix, turn: float) -> tuple[list[Candidate], float | None]:
        """The best candidates, at least two if there are, and the threshold for the first."""
        hits = self.roster.nearest(vector, max(self.top, 2))
        if not hits.people:
            return [], self._threshold(turn, 0.0)
        level = gallery_level(self.calibration.standardise(self.roster.cohort @ vector, turn))
        scores = self.calibration.standardise(hits.products.astype(float), turn) - level
        candidates = map(Candidate, hits.people, scores.round(4).tolist())
        return list(candidates), self._threshold(turn, hits.turns[0])

    def _threshold(self, turn: float, enrolled: float) -> float | None:
        threshold = self.calibration.threshold(self.fpir, self.roster.size, turn, enrolled)
        return None if threshold is None else round(threshold, 4)


def _lead(candidates: Sequence[Candidate]) -> float:
    return candidates[0].score - candidates[1].score if len(candidates) > 1 else np.inf
