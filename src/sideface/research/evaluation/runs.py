"""One method's answers under one protocol."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sideface.core.defaults import SEED
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.recognition.engine import Engine
from sideface.research.datasets.dataset import PROFILE, Pair
from sideface.research.evaluation import verification
from sideface.research.evaluation.outcomes import Outcome, ask
from sideface.research.evaluation.outside import Scorer
from sideface.research.evaluation.paper_pairs import PaperPairs
from sideface.research.evaluation.splits import Split, Subjects
from sideface.research.evaluation.verification import Compared
from sideface.research.learning.bridges import Views
from sideface.research.learning.observations import Observation
from sideface.research.learning.populations import with_population
from sideface.research.learning.recipes import learn_bridge
from sideface.research.learning.thresholds import cross_fitted, measure

AS_PUBLISHED, REFITTED, AS_IT_IS = "as published", "refitted", "as it is"


@dataclass(frozen=True)
class Run:
    """`bridge` says how an engine was used, and is None for the user's own results.
    `uses_regions` is whether it describes faces by the paper's."""

    outcomes: list[Outcome]
    pairs: list[Compared] = field(default_factory=list)
    bridge: str | None = None
    uses_regions: bool = False


@dataclass(frozen=True)
class Plan:
    """Who is compared with whom. It is the same for every method of an evaluation."""

    protocol: str
    subjects: Subjects
    folds: int | None
    own_pairs: Sequence[Pair]
    fpir: float

    @functools.cached_property
    def splits(self) -> list[Split]:
        if self.protocol == "loolp":
            return self.subjects.leave_one_out()
        if self.own_pairs:
            return self.subjects.by_own_folds(self.own_pairs)
        people = len(self.subjects.tested)
        if self.protocol == "verification":
            return self.subjects.by_folds(self.folds or max(min(10, people // 10), 2))
        return self.subjects.by_folds(self.folds or (3 if people >= 150 else 2))

    @functools.cached_property
    def pose(self) -> str:
        """The headline figures are for profiles, so that easy frontal probes cannot lift them."""
        probes = (one for own in self.subjects.tested.values() for one in own[1:])
        return PROFILE if any(one.pose == PROFILE for one in probes) else "all"

    def pairs(self, split: Split) -> list[Compared]:
        """Those to verify, without their scores."""
        if self.protocol != "verification":
            return []
        if not self.own_pairs:
            probes = [one for one in split.probes if self.pose in ("all", one.pose)]
            return verification.drawn_pairs(split, probes)
        by_path = {one.sample.path: one for one in (*split.gallery, *split.probes)}
        own = (pair for pair in self.own_pairs if pair.fold == split.name)
        return [Compared(p.fold, by_path[p.first], by_path[p.second], 0) for p in own]

    def headline(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [outcome for outcome in outcomes if self.pose in ("all", outcome.probe.pose)]


def run_engine(
    plan: Plan, engine: Engine, refit: bool | None, progress: Progress, *, shuffled: bool = False
) -> Run:
    """With `shuffled`, the control: a bridge learned on pairs of different people."""
    refit = engine.name == "paper" if refit is None else refit
    if plan.protocol == "loolp" and refit and engine.name == "paper":
        return Run(PaperPairs(plan.subjects).outcomes(shuffled=shuffled), [], AS_PUBLISHED, True)
    is_open = plan.protocol == "open" and not shuffled

    def one(split: Split) -> Run:
        own = _refitted(engine, split.training, shuffled, is_open) if refit or shuffled else engine
        pairs = _scored(plan.pairs(split), functools.partial(verification.pair_score, own))
        return Run(ask(own, split, plan.fpir, as_strangers=is_open), pairs)

    what = "Shuffled control" if shuffled else "Testing"
    runs = list(progress(ordered_map(one, plan.splits), len(plan.splits), what))
    return Run(
        [outcome for run in runs for outcome in run.outcomes],
        [pair for run in runs for pair in run.pairs],
        REFITTED if refit else AS_IT_IS,
        not engine.describer.capabilities.has_embedding,
    )


def run_outside(plan: Plan, score: Scorer, first: Run) -> Run:
    """On the headline probes of the `first` method's run."""
    return Run(
        [
            Outcome(o.split, o.probe, o.gallery, score(o.probe, o.gallery))
            for o in plan.headline(first.outcomes)
        ],
        _scored(first.pairs, lambda frontal, profile: float(score(profile, [frontal])[0])),
    )


def _scored(
    pairs: Sequence[Compared], score: Callable[[Observation, Observation], float]
) -> list[Compared]:
    return [dataclasses.replace(p, score=score(p.frontal, p.profile)) for p in pairs]


def _refitted(
    engine: Engine,
    training: Sequence[Observation],
    shuffled: bool = False,
    calibrated: bool = False,
) -> Engine:
    views = Views.of(training)
    bridge = learn_bridge(engine.describer, views.shuffled(SEED) if shuffled else views)
    refitted = with_population(engine.adapted(bridge=bridge), training)
    if calibrated:
        trials = cross_fitted(training, functools.partial(_refitted, engine))
        return refitted.adapted(calibration=measure(trials))
    return refitted
