"""Ask a split's gallery about its probes, through the same matcher as `identify`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher
from sideface.research.evaluation.splits import Split
from sideface.research.learning.observations import Observation, as_probes, roster_of


@dataclass(frozen=True)
class Outcome:
    """A probe's score for each photo of its gallery; −∞ where either has no face.

    `named` is whether it got its own name, and `named_as_stranger` whether it got any once its
    person was taken out of the gallery. `named_within` says that for each kind of group, such as
    age, in a gallery of the probe's own group alone. All are at the engine's own threshold.
    """

    split: str
    probe: Observation
    gallery: Sequence[Observation]
    scores: Matrix
    named: bool = False
    named_as_stranger: bool = False
    named_within: Mapping[str, bool] = field(default_factory=dict)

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

    def rivals_in(self, kind: str, label: str) -> list[int]:
        """The places in the gallery of a group's other people."""
        alike = (i for i, one in enumerate(self.gallery) if one.sample.groups.get(kind) == label)
        return [i for i in alike if i != self.mate]


def ask(engine: Engine, split: Split, fpir: float, *, as_strangers: bool) -> list[Outcome]:
    roster = roster_of(engine, split.gallery)
    probes = iter(as_probes(engine, [one for one in split.probes if one.face]))
    matcher = Matcher(roster, engine.scorer, fpir, max(roster.size, 1))
    places = {one.person: i for i, one in enumerate(split.gallery)}
    rows = {places[name]: row for row, name in enumerate(roster.people)}

    def is_named_among(probe: DescribedFace | None, rivals: Iterable[int]) -> bool:
        rest = roster.only([rows[place] for place in rivals if place in rows])
        return bool(probe and rest.size and Matcher(rest, engine.scorer, fpir).judge(probe).match)

    outcomes = []
    for one in split.probes:
        probe = next(probes) if one.face else None
        outcome = Outcome(split.name, one, split.gallery, np.full(len(places), -np.inf, np.float32))
        if probe:
            result = matcher.judge(probe)
            for candidate in result.candidates:
                outcome.scores[places[candidate.person]] = candidate.score
            outcome = dataclasses.replace(outcome, named=result.match == one.person)
        if as_strangers:
            outcome = dataclasses.replace(
                outcome,
                named_as_stranger=is_named_among(
                    probe, (i for i in rows if i != places[one.person])
                ),
                named_within={
                    kind: is_named_among(probe, outcome.rivals_in(kind, label))
                    for kind, label in one.sample.groups.items()
                },
            )
        outcomes.append(outcome)
    return outcomes
