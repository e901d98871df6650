"""Ask a split's gallery about its probes, through the same matcher as `identify`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher
from sideface.research.evaluation.splits import Split
from sideface.research.learning.observations import Observation, as_probes, roster_of


@dataclass(frozen=True)
class Outcome:
    """A probe's score for each photo of its gallery; −∞ where either has no face.

    `named` is whether it got its own name, and `named_as_stranger` whether it got any once its
    person was taken out of the gallery. Both are at the engine's own threshold.
    """

    split: str
    probe: Observation
    gallery: Sequence[Observation]
    scores: Matrix
    named: bool = False
    named_as_stranger: bool = False

    @functools.cached_property
    def mate(self) -> int:
        return next(i for i, one in enumerate(self.gallery) if one.person == self.probe.person)

    @property
    def own_score(self) -> float:
        return float(self.scores[self.mate])

    @property
    def other_scores(self) -> Matrix:
        return np.delete(self.scores, self.mate)

    @property
    def rank(self) -> float:
        """Ties count against the probe, and a failure has no finite rank."""
        own = self.own_score
        return float(np.sum(self.scores >= own)) if np.isfinite(own) else np.inf


def ask(engine: Engine, split: Split, fpir: float, *, as_strangers: bool) -> list[Outcome]:
    roster = roster_of(engine, split.gallery)
    probes = iter(as_probes(engine, [one for one in split.probes if one.face]))
    matcher = Matcher(roster, engine.scorer, fpir, max(roster.size, 1))
    places = {one.person: i for i, one in enumerate(split.gallery)}
    outcomes = []
    for one in split.probes:
        scores = np.full(len(split.gallery), -np.inf, np.float32)
        named = strayed = False
        if one.face:
            probe = next(probes)
            result = matcher.judge(probe)
            scores[[places[c.person] for c in result.candidates]] = [
                c.score for c in result.candidates
            ]
            named = result.match == one.person
            if as_strangers:
                rest = roster.only(
                    [i for i, name in enumerate(roster.people) if name != one.person]
                )
                strayed = Matcher(rest, engine.scorer, fpir).judge(probe).match is not None
        outcomes.append(Outcome(split.name, one, split.gallery, scores, named, strayed))
    return outcomes
