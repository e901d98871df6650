"""An evaluation's numbers: each method's, and the differences between methods."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sideface.research.datasets.dataset import FRONTAL, PROFILE
from sideface.research.evaluation import metrics, verification
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.runs import Plan, Run


def summarise(plan: Plan, runs: Mapping[str, Run], control: Run) -> dict[str, Any]:
    """The first method's figures stand at the top too, beside its control's."""
    methods = {name: _of_method(plan, run) for name, run in runs.items()}
    main, shuffled = (plan.headline(run.outcomes) for run in (next(iter(runs.values())), control))
    first, blind = next(iter(methods.values())), metrics.closed_set(shuffled)
    summary = {
        "rank1": first["measures"]["rank1"]["value"],
        "shuffled_rank1": blind["rank1"]["value"],
        "gallery_size": min(len(split.gallery) for split in plan.splits),
        "chance": float(np.mean([1 / len(outcome.gallery) for outcome in main])),
        "splits": len(plan.splits),
        "headline_pose": plan.pose,
        "fpir": plan.fpir if plan.protocol == "open" else None,
        "pair_rate": plan.fpir,
        **first,
        "shuffled": blind,
        "rank1_over_shuffled": metrics.rank1_difference(main, shuffled),
        "shuffled_cmc": _cmc(shuffled),
        "methods": methods,
        "differences": [
            {"first": a, "second": b, **_differences(plan, runs[a], runs[b])}
            for a, b in itertools.combinations(runs, 2)
        ],
    }
    if control.pairs:
        summary["shuffled_verification"] = verification.measures(control.pairs)
    return summary


def _of_method(plan: Plan, run: Run) -> dict[str, Any]:
    is_open = plan.protocol == "open"

    def measures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
        result = metrics.closed_set(outcomes)
        if is_open:
            result |= metrics.open_set(outcomes, plan.fpir)
        return result | (metrics.at_own_threshold(outcomes) if is_open and run.bridge else {})

    main = plan.headline(run.outcomes)
    poses = sorted(
        {o.probe.pose for o in run.outcomes},
        key=lambda pose: (pose != FRONTAL, pose == PROFILE, pose),
    )
    by_pose = {pose: measures([o for o in run.outcomes if o.probe.pose == pose]) for pose in poses}
    groups: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in main:
        for group in outcome.probe.sample.groups.items():
            groups.setdefault(group, []).append(outcome)
    threshold = metrics.pair_threshold(main, plan.fpir)
    enrolled = {id(one): one for outcome in main for one in outcome.gallery}.values()
    result: dict[str, Any] = {
        "bridge": run.bridge,
        "measures": by_pose.get(plan.pose) or measures(main),
        "cmc": _cmc(main),
        "by_pose": by_pose,
        "by_group": {
            ": ".join(group): measures(own) | metrics.within_group(own, *group, threshold)
            for group, own in sorted(groups.items())
        },
    }
    if run.bridge:
        result["failure_to_enrol"] = float(np.mean([one.face is None for one in enrolled]))
    if run.pairs:
        result["verification"] = verification.measures(run.pairs)
    return result


def _differences(plan: Plan, first: Run, second: Run) -> dict[str, metrics.Estimate]:
    """First less second. Each resampling of people serves both, so the intervals are paired."""
    a, b = (plan.headline(run.outcomes) for run in (first, second))
    result = {"rank1": metrics.rank1_difference(a, b)}
    if plan.protocol == "open":
        misses = [metrics.fnirs_at(each, plan.fpir) for each in (a, b)]
        result["fnir_at_fpir"] = metrics.estimate(misses[0] - misses[1])
    if first.pairs:
        gains = verification.right_answers(first.pairs) - verification.right_answers(second.pairs)
        result["accuracy"] = metrics.Resampler([p.profile.person for p in first.pairs]).mean(gains)
    return result


def _cmc(outcomes: Sequence[Outcome]) -> list[float]:
    return metrics.cmc([o.rank for o in outcomes], max(len(o.gallery) for o in outcomes))
