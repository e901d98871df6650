"""Measure an engine on a data set under one protocol, beside a shuffled-pairs control."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.errors import DataError, UsageError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.media.folders import PathLike
from sideface.recognition.calibration import check_fpir
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.model_file import person_digest
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import metrics, outside, verification
from sideface.research.evaluation.outcomes import Outcome, ask
from sideface.research.evaluation.paper_pairs import PaperPairs
from sideface.research.evaluation.splits import Split, Subjects, first_of_each_pose, usual_pairs
from sideface.research.evaluation.verification import Compared
from sideface.research.learning.bridges import Views
from sideface.research.learning.observations import Observation, observe
from sideface.research.learning.populations import with_population
from sideface.research.learning.recipes import learn_bridge
from sideface.research.learning.thresholds import cross_fitted, measure

PROTOCOLS = ("closed", "open", "loolp", "verification")


@dataclass(frozen=True)
class Run:
    """One method's answers on all splits."""

    outcomes: list[Outcome]
    pairs: list[Compared] = field(default_factory=list)


@dataclass(frozen=True)
class Evaluation:
    """`summary` is what `--json` prints. `unreadable` photos were counted as misses."""

    summary: dict[str, Any]
    dataset: Dataset
    splits: list[Split]
    run: Run
    unreadable: dict[str, str]


def evaluate(
    dataset: PathLike | Dataset,
    engine: EngineLike | None = None,
    protocol: str = "closed",
    *,
    pairs: int | None = None,
    folds: int | None = None,
    refit: bool | None = None,
    fpir: float = DEFAULT_FPIR,
    landmarks: bool = False,
    embeddings: PathLike | None = None,
    scores: PathLike | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """With `refit`, the bridge is learned anew on each training fold: the default only for the
    built-in paper engine. The control always learns one, on shuffled pairs."""
    check_fpir(fpir)
    if protocol not in PROTOCOLS:
        raise UsageError(f"there is no protocol {protocol!r}; use one of {', '.join(PROTOCOLS)}")
    if embeddings and scores:
        raise UsageError("give --embeddings or --scores, not both")
    if (pairs and protocol == "verification") or (folds and protocol in ("loolp", "verification")):
        raise UsageError(
            f"{protocol} makes its own folds; leave out --{'folds' if folds else 'pairs'}"
        )
    dataset, engine = read_dataset(dataset), load_engine(engine)
    own_pairs = dataset.pairs() if protocol == "verification" else []
    if protocol == "verification" and len({pair.fold for pair in own_pairs}) < 2:
        raise DataError("verification needs CFP with its Protocol folder; use closed or open")
    theirs = outside.read_embeddings(Path(embeddings), dataset) if embeddings else None
    theirs = outside.read_scores(Path(scores), dataset) if scores else theirs
    refit = engine.name == "paper" if refit is None else refit

    one_pair_each = protocol == "loolp" or pairs is not None
    samples = first_of_each_pose(dataset.samples) if one_pair_each else dataset.samples
    observed = observe(engine, samples, landmarks=landmarks or dataset.placed, progress=progress)
    subjects = Subjects.of(
        observed,
        pairs or (usual_pairs(observed) if one_pair_each else None),
        one_pair_each=one_pair_each,
    )
    listed = []
    if protocol == "loolp":
        splits = subjects.leave_one_out()
    elif protocol == "verification":
        by_path = {one.sample.path: one for one in observed}
        listed = [Compared(p.fold, by_path[p.first], by_path[p.second], 0) for p in own_pairs]
        splits = subjects.by_own_folds(own_pairs)
    else:
        splits = subjects.by_folds(folds or (3 if len(subjects.tested) >= 150 else 2))

    as_published = protocol == "loolp" and refit and engine.name == "paper"
    if as_published:
        described = PaperPairs(subjects)
        ours, control = (Run(described.outcomes(shuffled=each)) for each in (False, True))
    else:
        is_open = protocol == "open"
        tested = (
            functools.partial(_refitted, engine, calibrated=is_open) if refit else lambda _: engine
        )
        shuffled = functools.partial(_refitted, engine, shuffled=True)
        ours = _run(tested, splits, listed, fpir, is_open, progress, "Testing")
        control = _run(shuffled, splits, listed, fpir, False, progress, "Shuffled control")

    summary = {
        "dataset": dataset.layout,
        "engine": engine.name,
        "protocol": protocol,
        "bridge": "as published" if as_published else "refitted" if refit else "as it is",
        **_summary(ours, control, splits, fpir if protocol == "open" else None),
        "fitted_on_these_people": was_fitted_on(engine, dataset, observed),
    }
    if theirs:
        summary["yours"] = _comparison(theirs, ours, summary["headline_pose"], fpir)
    summary["notes"] = _notes(summary, refit)
    return Evaluation(summary, dataset, splits, ours, unreadable_of(observed))


def was_fitted_on(engine: Engine, dataset: Dataset, observed: Sequence[Observation]) -> bool:
    """The shipped paper engine was fitted on the same people as the landmarker, which all use."""
    digests = {one.digest for one in observed if one.digest}
    digests |= {person_digest(dataset.layout, one.person) for one in observed}
    models = (engine.model, load_engine("paper", engine.weights).model)
    return any(model.has_seen(digests) for model in models)


def unreadable_of(observed: Sequence[Observation]) -> dict[str, str]:
    return {one.sample.path: one.error or "" for one in observed if one.unreadable}


def _refitted(
    engine: Engine,
    training: Sequence[Observation],
    *,
    shuffled: bool = False,
    calibrated: bool = False,
) -> Engine:
    views = Views.of(training)
    bridge = learn_bridge(engine.describer, views.shuffled() if shuffled else views)
    refitted = with_population(engine.adapted(bridge=bridge), training)
    if calibrated:
        trials = cross_fitted(training, functools.partial(_refitted, engine))
        return refitted.adapted(calibration=measure(trials))
    return refitted


def _run(
    engine_for: Callable[[Sequence[Observation]], Engine],
    splits: list[Split],
    listed: list[Compared],
    fpir: float,
    as_strangers: bool,
    progress: Progress,
    what: str,
) -> Run:
    def one(split: Split) -> Run:
        engine = engine_for(split.training)
        pairs = [
            dataclasses.replace(p, score=verification.pair_score(engine, p.frontal, p.profile))
            for p in listed
            if p.fold == split.name
        ]
        return Run(ask(engine, split, fpir, as_strangers=as_strangers), pairs)

    runs = list(progress(ordered_map(one, splits), len(splits), what))
    return Run([o for run in runs for o in run.outcomes], [p for run in runs for p in run.pairs])


def headline(outcomes: Sequence[Outcome], pose: str) -> list[Outcome]:
    return [outcome for outcome in outcomes if pose in ("all", outcome.probe.pose)]


def _summary(ours: Run, control: Run, splits: list[Split], fpir: float | None) -> dict[str, Any]:
    """The headline figures are for profiles, so that easy frontal probes cannot lift them."""

    def measures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
        result = metrics.closed_set(outcomes)
        if fpir is not None:
            result |= metrics.open_set(outcomes, fpir) | metrics.at_own_threshold(outcomes)
        return result

    poses = sorted(
        {o.probe.pose for o in ours.outcomes},
        key=lambda pose: (pose != FRONTAL, pose == PROFILE, pose),
    )
    pose = PROFILE if PROFILE in poses else "all"
    main, shuffled = headline(ours.outcomes, pose), headline(control.outcomes, pose)
    groups: dict[str, list[Outcome]] = {}
    for outcome in main:
        for kind, label in outcome.probe.sample.groups.items():
            groups.setdefault(f"{kind}: {label}", []).append(outcome)
    sizes = [len(split.gallery) for split in splits]
    enrolled = {id(one): one for split in splits for one in split.gallery}.values()
    by_pose = {each: measures(headline(ours.outcomes, each)) for each in poses}
    overall, blind = by_pose.get(pose) or measures(main), metrics.closed_set(shuffled)
    summary = {
        "rank1": overall["rank1"]["value"],
        "shuffled_rank1": blind["rank1"]["value"],
        "gallery_size": min(sizes),
        "chance": float(np.mean([1 / len(outcome.gallery) for outcome in main])),
        "splits": len(splits),
        "headline_pose": pose,
        "fpir": fpir,
        "failure_to_enrol": float(np.mean([one.face is None for one in enrolled])),
        "measures": overall,
        "shuffled": blind,
        "rank1_over_shuffled": metrics.rank1_difference(main, shuffled),
        "cmc": metrics.cmc([outcome.rank for outcome in main], max(sizes)),
        "shuffled_cmc": metrics.cmc([outcome.rank for outcome in shuffled], max(sizes)),
        "by_pose": by_pose,
        "by_group": {name: measures(groups[name]) for name in sorted(groups)},
    }
    if ours.pairs:
        summary["verification"] = verification.measures(ours.pairs)
        summary["shuffled_verification"] = verification.measures(control.pairs)
    return summary


def _comparison(score: outside.Scorer, ours: Run, pose: str, fpir: float) -> dict[str, Any]:
    main = headline(ours.outcomes, pose)
    theirs = [dataclasses.replace(o, scores=score(o.probe, o.gallery)) for o in main]
    failed = [not np.isfinite(outcome.scores).any() for outcome in theirs]
    result = {
        **metrics.closed_set(theirs),
        **metrics.open_set(theirs, fpir),
        "failure_to_acquire": metrics.Resampler([o.probe.person for o in theirs]).rate(failed),
        "cmc": metrics.cmc([o.rank for o in theirs], max(len(o.gallery) for o in theirs)),
        "rank1_over_sideface": metrics.rank1_difference(theirs, main),
    }
    if ours.pairs:
        pairs = [
            dataclasses.replace(p, score=float(score(p.profile, [p.frontal])[0]))
            for p in ours.pairs
        ]
        gains = verification.right_answers(pairs) - verification.right_answers(ours.pairs)
        result["verification"] = verification.measures(pairs)
        result["accuracy_over_sideface"] = metrics.Resampler(
            [p.profile.person for p in pairs]
        ).mean(gains)
    return result


def _notes(summary: dict[str, Any], refit: bool) -> list[str]:
    notes = []
    if summary["fitted_on_these_people"]:
        parts = "landmarker was" if refit else "landmarker or bridge was"
        notes.append(
            f"This set holds people whom the engine's {parts} fitted on, so these figures are "
            "better than unseen people would get."
        )
    if summary["bridge"] == "as published":
        notes.append(
            "This is the paper's own setting: no ridge, σ 0.41 and 0.39, no regions 1 and 4. "
            "`--protocol closed` measures the regularised bridge that the paper engine ships with."
        )
    return notes
