"""`fit`: learn a bridge from a user's own frontal and profile photos."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from sideface.core.errors import DataError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.media.folders import PathLike
from sideface.media.outputs import write_bytes
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.model_file import photo_marks
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset
from sideface.research.datasets.reading import read_dataset
from sideface.research.learning.bridges import Choice, Views, kcca_parts
from sideface.research.learning.observations import (
    Observation,
    as_probes,
    by_person,
    observe,
    roster_of,
)
from sideface.research.learning.populations import with_population
from sideface.research.learning.recipes import default_choice, learn_bridge
from sideface.research.learning.thresholds import cross_fitted, folds_of, measure

LEAST_PAIRS = 18

_SEARCH_PEOPLE = 240
_SEARCH_PHOTOS = 2
_THRESHOLD_PEOPLE = 1200
_WORTH_A_CHANGE = 0.99  # of the loss so far


@dataclass(frozen=True)
class Fitted:
    """An engine made for the user's photos. `skipped` are the photos without a face.

    `rank1` is cross-validated in galleries of `gallery_size`, on the people who chose the settings.
    Unless the photos were `labelled`, `people` is an estimate.
    """

    engine: Engine
    people: int
    skipped: list[Observation]
    choice: Choice | None = None
    rank1: float | None = None
    gallery_size: int | None = None
    labelled: bool = True

    def save(self, path: PathLike) -> None:
        write_bytes(Path(path), self.engine.model.to_bytes())


def fit(
    dataset: PathLike | Dataset,
    engine: EngineLike | None = None,
    *,
    landmarks: bool = False,
    progress: Progress = silent,
) -> Fitted:
    """Learn a bridge and its thresholds from frontal and profile photos of the same people."""
    dataset, engine = read_dataset(dataset), load_engine(engine)
    useful = [sample for sample in dataset.samples if sample.pose in (FRONTAL, PROFILE, "")]
    placed = landmarks or dataset.placed
    return fit_observed(
        engine, observe(engine, useful, landmarks=placed, progress=progress), progress
    )


def fit_observed(
    engine: Engine,
    observed: Sequence[Observation],
    progress: Progress = silent,
    choice: Choice | None = None,
) -> Fitted:
    """Without a `choice`, the best is searched for."""
    poses = {FRONTAL, PROFILE}
    paired = [
        own
        for own in by_person(s for s in observed if s.face).values()
        if poses <= {s.pose for s in own}
    ]
    if len(paired) < LEAST_PAIRS:
        raise DataError(
            f"fit needs a frontal and a profile face of at least {LEAST_PAIRS} people, and found "
            f"{len(paired)}; add people, or use the engine as it is"
        )
    usable = [one for own in paired for one in own]
    few = [
        one
        for own in paired[:: (len(paired) - 1) // _SEARCH_PEOPLE + 1]
        for pose in (FRONTAL, PROFILE)
        for one in [s for s in own if s.pose == pose][:_SEARCH_PHOTOS]
    ]
    chosen, rank1 = (choice, None) if choice else _search(engine, few, progress)

    def learn(training: Sequence[Observation]) -> Engine:
        return _bridged(engine, training, Views.of(training), chosen)

    some = [one for own in paired[:: (len(paired) - 1) // _THRESHOLD_PEOPLE + 1] for one in own]
    trials = progress(cross_fitted(some, learn), 3, "Measuring thresholds")
    fitted = learn(usable).adapted(
        calibration=measure(trials),
        fitted_on=np.union1d(engine.model.fitted_on, photo_marks(s.digest for s in usable)),
        note="",
    )
    size = len(by_person(few)) // 3
    return Fitted(fitted, len(paired), skipped_of(observed), chosen, rank1, size)


def skipped_of(observed: Sequence[Observation]) -> list[Observation]:
    return [one for one in observed if one.face is None]


def _bridged(
    engine: Engine, training: Sequence[Observation], views: Views, choice: Choice
) -> Engine:
    """An embedding keeps its bridge and its population, and gets the user's bridge beside them."""
    describer, bridge = engine.describer, engine.model.bridge
    if not describer.capabilities.has_embedding:
        return with_population(
            engine.adapted(bridge=learn_bridge(describer, views, choice)), training
        )
    parts = kcca_parts(describer, views, choice) if choice.weight else ()
    if engine.model.population is None:
        engine = with_population(engine.adapted(bridge=bridge.beside(())), training, centre=True)
    return engine.adapted(bridge=bridge.beside(parts))


def _search(
    engine: Engine, observed: Sequence[Observation], progress: Progress
) -> tuple[Choice, float]:
    """Vary one setting at a time, and keep a change if it helps on held-out people."""
    folds = [(training, Views.of(training), test) for training, test in folds_of(observed)]

    def tried(choice: Choice) -> tuple[float, float, Choice]:
        results = [
            _loss(_bridged(engine, some, views, choice), test) for some, views, test in folds
        ]
        loss, rank1 = np.mean(results, axis=0)
        return float(loss), float(rank1), choice

    loss, rank1, choice = tried(default_choice(engine.describer))
    rounds = list(_rounds(engine))
    for variants in progress(rounds, len(rounds), "Choosing settings"):
        others = [variant for variant in variants(choice) if variant != choice and variant.regions]
        for result in ordered_map(tried, others):
            if result[0] < _WORTH_A_CHANGE * loss:
                loss, rank1, choice = result
    return choice, rank1


def _rounds(engine: Engine) -> Iterator[Callable[[Choice], list[Choice]]]:
    change = dataclasses.replace
    yield lambda c: [
        *(change(c, kernel=kernel) for kernel in ("linear", "poly")),
        *(change(c, kernel="rbf", sigma=sigma) for sigma in (0.6, 1.0, 2.0)),
    ]
    yield lambda c: [change(c, ridge=c.ridge * factor) for factor in (0.2, 5)]
    yield lambda c: [change(c, dimensions=count) for count in (8, 16, 32, 96)]
    yield lambda c: [change(c, weighting=power) for power in (0.0, 0.5)]
    droppable = engine.describer.region_groups
    yield lambda c: [change(c, regions=tuple(sorted(set(c.regions) - set(d)))) for d in droppable]
    if engine.describer.capabilities.has_embedding:
        yield lambda c: [change(c, weight=weight) for weight in (0.0, 0.2, 0.35, 0.8)]


def _loss(engine: Engine, test: Sequence[Observation]) -> tuple[float, float]:
    """A smooth stand-in for the share of misses, and rank-1 itself."""
    firsts = {one.person: one for one in reversed(test) if one.pose == FRONTAL}
    roster = roster_of(engine, firsts.values())
    probes = [one for one in test if one.pose == PROFILE]
    scores = (
        engine.scorer.probe_vectors([p.refined() for p in as_probes(engine, probes)])
        @ roster.vectors.T
    )
    is_own = np.array([one.person for one in probes])[:, None] == np.array(roster.people)
    scores = 2 * scores / (scores[~is_own].std() or 1)
    own = scores[is_own]
    return float(np.mean(logsumexp(scores, axis=1) - own)), float(
        np.mean(own >= scores.max(axis=1))
    )
