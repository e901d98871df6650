"""Measure methods on a data set under one protocol, beside a shuffled-pairs control."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.errors import UsageError
from sideface.core.progress import Progress, silent
from sideface.media.folders import PathLike
from sideface.recognition.calibration import check_fpir
from sideface.recognition.engine import Engine
from sideface.recognition.loading import load_engine
from sideface.recognition.model_file import person_digest
from sideface.research.datasets.dataset import Dataset
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import grouping, outside
from sideface.research.evaluation.methods import Engines, Files, Method, read_methods
from sideface.research.evaluation.record import data_digest, record
from sideface.research.evaluation.runs import (
    AS_IT_IS,
    AS_PUBLISHED,
    Plan,
    Run,
    run_engine,
    run_outside,
)
from sideface.research.evaluation.splits import Split, Subjects, first_of_each_pose, usual_pairs
from sideface.research.evaluation.summaries import summarise
from sideface.research.learning.observations import Observation, observe

# Each protocol, and the options that make no sense with it.
PROTOCOLS = {
    "closed": ("groups",),
    "open": ("groups",),
    "loolp": ("groups", "folds"),
    "verification": ("groups", "pairs"),
    "grouping": ("pairs", "folds", "refit", "set-landmarks", "embeddings", "scores", "distances"),
}


@dataclass(frozen=True)
class Evaluation:
    """`summary` is what `--json` prints. `unreadable` photos were counted as misses.

    By method, `runs` holds every comparison; or for the grouping protocol, `groups` holds each
    photo's group.
    """

    summary: dict[str, Any]
    dataset: Dataset
    unreadable: dict[str, str]
    splits: list[Split] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)
    groups: dict[str, grouping.Groups] = field(default_factory=dict)


def evaluate(
    dataset: PathLike | Dataset,
    engine: Engines = None,
    protocol: str = "closed",
    *,
    pairs: int | None = None,
    folds: int | None = None,
    refit: bool | None = None,
    fpir: float = DEFAULT_FPIR,
    landmarks: bool = False,
    embeddings: Files = None,
    scores: Files = None,
    distances: Files = None,
    groups: Files = None,
    progress: Progress = silent,
) -> Evaluation:
    """`engine` and each kind of file take one method, a list, or a mapping from names.

    With `refit`, the bridge is learned anew on each training fold: the default only for the
    built-in paper engine. The first engine's control always learns one, on shuffled pairs.
    """
    check_fpir(fpir)
    if protocol not in PROTOCOLS:
        raise UsageError(f"there is no protocol {protocol!r}; use one of {', '.join(PROTOCOLS)}")
    files = {"embeddings": embeddings, "scores": scores, "distances": distances, "groups": groups}
    options = {
        **{"protocol": protocol, "pairs": pairs, "folds": folds, "refit": refit},
        **{"as-is": refit is False, "fpir": fpir, "set-landmarks": landmarks},
    }
    if unfit := next((name for name in PROTOCOLS[protocol] if (files | options)[name]), None):
        raise UsageError(f"--{unfit} has no meaning for the {protocol} protocol; leave it out")
    dataset, methods = read_dataset(dataset), read_methods(engine, **files)
    own_pairs = dataset.pairs() if protocol == "verification" else []
    own_pairs = own_pairs if len({pair.fold for pair in own_pairs}) > 1 else []
    if own_pairs and folds:
        raise UsageError("this set has verification folds of its own; leave out --folds")
    landmarks = landmarks or (dataset.placed and protocol != "grouping")

    if protocol == "grouping":
        observed, found = grouping.run(dataset, methods, progress)
        result = Evaluation(grouping.summarise(observed, found), dataset, {}, groups=found)
    else:
        scorers = {m.name: outside.read_scorer(m, dataset) for m in methods if not m.engine}
        one_pair_each = protocol == "loolp" or pairs is not None
        samples = first_of_each_pose(dataset.samples) if one_pair_each else dataset.samples
        observed = observe(_engine(methods), samples, landmarks=landmarks, progress=progress)
        tested = pairs or (usual_pairs(observed) if one_pair_each else None)
        subjects = Subjects.of(observed, tested, one_pair_each=one_pair_each)
        plan = Plan(protocol, subjects, folds, own_pairs, fpir)
        runs = _runs(plan, methods, scorers, refit, landmarks, progress)
        control = run_engine(plan, _engine(methods), refit, progress, shuffled=True)
        result = Evaluation(summarise(plan, runs, control), dataset, {}, plan.splits, runs)

    summary: dict[str, Any] = {
        "dataset": dataset.layout,
        "engine": _engine(methods).name,
        "protocol": protocol,
    }
    summary |= result.summary | _cautions(result, methods, observed)
    summary["record"] = record(
        "evaluate",
        dataset,
        [*(m.option for m in methods), *((f"--{name}", value) for name, value in options.items())],
        data_digest(dataset, observed, landmarks, own_pairs),
        {method.name: method.digest for method in methods},
    )
    return dataclasses.replace(result, summary=summary, unreadable=unreadable_of(observed))


def was_fitted_on(engine: Engine, dataset: Dataset, observed: Sequence[Observation]) -> bool:
    """The shipped paper engine was fitted on the same people as the landmarker, which all use."""
    digests = {one.digest for one in observed if one.digest}
    digests |= {person_digest(dataset.layout, one.person) for one in observed}
    models = (engine.model, load_engine("paper", engine.weights).model)
    return any(model.has_seen(digests) for model in models)


def unreadable_of(observed: Sequence[Observation]) -> dict[str, str]:
    return {one.sample.path: one.error or "" for one in observed if one.unreadable}


def _engine(methods: Sequence[Method]) -> Engine:
    """The first, whose landmarker gives the poses that the set does not."""
    assert methods[0].engine is not None
    return methods[0].engine


def _runs(
    plan: Plan,
    methods: Sequence[Method],
    scorers: dict[str, outside.Scorer],
    refit: bool | None,
    landmarks: bool,
    progress: Progress,
) -> dict[str, Run]:
    first = run_engine(plan, _engine(methods), refit, progress)
    runs = {methods[0].name: first}
    # The user's files come next, so that a fault in one shows before more long work.
    for method in sorted(methods[1:], key=lambda method: method.engine is not None):
        if method.engine:
            seen = observe(
                method.engine, plan.subjects.samples(), landmarks=landmarks, progress=progress
            )
            own = dataclasses.replace(plan, subjects=plan.subjects.seen_as(seen))
            runs[method.name] = run_engine(own, method.engine, refit, progress)
        else:
            runs[method.name] = run_outside(plan, scorers[method.name], first)
            outside.check_direction(method, runs[method.name].outcomes)
    return {method.name: runs[method.name] for method in methods}


def _cautions(
    result: Evaluation, methods: Sequence[Method], observed: Sequence[Observation]
) -> dict[str, Any]:
    notes, has_met = [], False
    for method in methods:
        bridge = result.runs[method.name].bridge if result.runs else AS_IT_IS
        if method.engine and was_fitted_on(method.engine, result.dataset, observed):
            has_met, parts = True, "landmarker or bridge" if bridge == AS_IT_IS else "landmarker"
            notes.append(
                f"This set holds people whom the {parts} of {method.name} was fitted on, so its "
                "figures are better than unseen people would get."
            )
        if bridge == AS_PUBLISHED:
            notes.append(
                f"Here {method.name} has the paper's own setting: no ridge, σ 0.41 and 0.39, no "
                "regions 1 and 4. The closed protocol measures the regularised bridge that the "
                "paper engine ships with."
            )
    return {"fitted_on_these_people": has_met, "notes": notes}
