"""An evaluation as tables, plots and exported splits and scores."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sideface.media.outputs import csv_bytes, write_bytes
from sideface.research.evaluation import illustrations, plots
from sideface.research.evaluation.evaluate import Evaluation
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.record import record_section
from sideface.research.evaluation.report import Section, percent, points, write_report
from sideface.research.evaluation.runs import Run

_NAMES = {
    "rank1": "rank-1",
    "rank5": "rank-5",
    "rank10": "rank-10",
    "eer": "EER",
    "failure_to_acquire": "failure to acquire",
    "fnir_at_fpir": "FNIR at the FPIR",
    "own_threshold_fnir": "FNIR, own threshold",
    "own_threshold_fpir": "FPIR, own threshold",
    "accuracy": "verification accuracy",
    "precision": "BCubed precision",
    "recall": "BCubed recall",
    "profiles_with_a_frontal": "profiles with a frontal",
    "lone_people_grouped": "one-photo people grouped",
}
_BY_SUBSET = {key: name for key, name in _NAMES.items() if key not in ("rank5", "rank10")}
_WITHIN = {
    "fmr_within": "FMR within the group",
    "own_threshold_fpir_within": "strangers named within it, own threshold",
}
_INTERVALS = "Brackets hold 95% intervals from resampling people."


def sections_of(result: Evaluation) -> list[Section]:
    summary = result.summary
    sections = _of_grouping(summary) if result.groups else _of_comparisons(result)
    return [*sections, record_section(summary["record"])]


def _of_grouping(summary: dict[str, Any]) -> list[Section]:
    return [
        _by_method(
            "grouping",
            f"Grouping: {summary['photos']} photos of {summary['people']} people",
            "Each photo counts by its largest face, and stands alone if none is found. Precision "
            f"and recall are over the people with several photos. {_INTERVALS}",
            {name: method["measures"] for name, method in summary["methods"].items()},
        ),
        _differences(summary["differences"], ""),
        *_subsets(summary, "group", _BY_SUBSET),
    ]


def _of_comparisons(result: Evaluation) -> list[Section]:
    summary, methods = result.summary, result.summary["methods"]
    first, overall = next(iter(methods)), summary["measures"]
    control = {key: summary.get(f"shuffled_{key}") for key in ("cmc", "verification")}
    shown = {**methods, plots.CONTROL: {"measures": summary["shuffled"], **control}}
    measures = {name: method["measures"] for name, method in shown.items()}
    det = {n: (m["det"]["fpir"], m["det"]["fnir"]) for n, m in measures.items() if "det" in m}
    at_fpir = f" FNIR is at an FPIR of {100 * summary['fpir']:g}%." if summary["fpir"] else ""
    blind = {"first": first, "second": plots.CONTROL, "rank1": summary["rank1_over_shuffled"]}
    run, pose = result.runs[first], summary["headline_pose"]
    main = [outcome for outcome in run.outcomes if pose in ("all", outcome.probe.pose)]
    return [
        _by_method(
            "identification",
            f"Identification: {overall['probes']} {pose} probes, "
            f"galleries of {summary['gallery_size']}",
            f"{overall['people']} people in {summary['splits']} splits, one frontal enrolled each. "
            f"Chance is {percent(summary['chance'])}, and {first} fails to enrol "
            f"{percent(summary['failure_to_enrol'])}. {_INTERVALS}{at_fpir}",
            measures,
        ),
        _differences(
            [*summary["differences"], blind],
            f"The control is {first} with a bridge learned on pairs of different people. The paper "
            "engine must then land at chance; a pretrained network keeps what it knows.",
        ),
        Section(
            "verification",
            "Verification",
            "Each fold is judged at the threshold that is best on the others.",
            ("method", "pairs", "accuracy", "SD over folds", "EER", "AUC"),
            [
                (
                    name,
                    v["pairs"],
                    *(percent(v[k]) for k in ("accuracy", "accuracy_sd", "eer", "auc")),
                )
                for name, method in shown.items()
                if (v := method.get("verification"))
            ],
        ),
        *_subsets(summary, "pose", _BY_SUBSET, least=2),
        *_subsets(summary, "group", _BY_SUBSET),
        *_subsets(
            summary,
            "group",
            _WITHIN,
            "Strangers within their own group",
            "As NIST reports them. The FMR is at the threshold that "
            f"{100 * summary['pair_rate']:g}% of all pairs of different people pass. A stranger is "
            "named, or not, in a gallery of the others of their group.",
        ),
        cmc_section(
            "cmc", "Cumulative match characteristic", {n: m["cmc"] for n, m in shown.items()}
        ),
        Section(
            "det",
            "Detection error trade-off",
            picture=lambda: plots.curves(det, "FPIR", "FNIR", log_x="share") if det else None,
        ),
        *([regions_section(main)] if run.uses_regions else []),
        mistakes_section(main, f"The worst mistakes of {first}"),
    ]


def cmc_section(name: str, title: str, curves: Mapping[str, list[float]]) -> Section:
    lines = {label: (np.arange(1, len(curve) + 1), curve) for label, curve in curves.items()}
    return Section(
        name,
        title,
        picture=lambda: plots.curves(lines, "rank", "found within this rank", log_x="count"),
    )


def regions_section(outcomes: Sequence[Outcome]) -> Section:
    return Section(
        "regions",
        "The paper's regions on a normalised pair",
        "The profile is turned to face left, and the frontal shows the same half.",
        picture=lambda: illustrations.regions_on_pair(outcomes),
    )


def mistakes_section(outcomes: Sequence[Outcome], title: str = "The worst mistakes") -> Section:
    return Section("mistakes", title, picture=lambda: illustrations.worst_mistakes(outcomes))


def _by_method(name: str, title: str, text: str, methods: dict[str, Any]) -> Section:
    rows = [
        (label, *(percent(measures.get(key)) for measures in methods.values()))
        for key, label in _NAMES.items()
        if any(key in measures for measures in methods.values())
    ]
    return Section(name, title, text, ("measure", *methods), rows)


def _differences(differences: list[dict[str, Any]], text: str) -> Section:
    labelled = [((f"{each['first']} − {each['second']}",), each) for each in differences]
    return Section(
        "differences",
        "Differences, in points",
        f"The intervals are paired: each resampling of people serves both methods. {text}".strip(),
        *_table(("on the same photos",), labelled, _NAMES, points),
    )


def _subsets(
    summary: dict[str, Any],
    kind: str,
    columns: Mapping[str, str],
    title: str = "",
    text: str = "",
    least: int = 1,
) -> Iterator[Section]:
    """One table for each method."""
    for number, (name, method) in enumerate(summary["methods"].items(), 1):
        subsets = method[f"by_{kind}"] if len(method[f"by_{kind}"]) >= least else {}
        labelled = [((label, m["people"], m["probes"]), m) for label, m in subsets.items()]
        yield Section(
            f"{'within' if title else 'by'}-{kind}-{number}",
            f"{title or f'By {kind}'}: {name}",
            text if number == 1 else "",
            *_table((kind, "people", "photos"), labelled, columns, percent),
        )


def _table(
    header: Sequence[str],
    labelled: Sequence[tuple[Sequence[object], dict[str, Any]]],
    columns: Mapping[str, str],
    shown: Callable[[Any], str],
) -> tuple[Sequence[str], list[Sequence[object]]]:
    """With those of the columns that any row has."""
    keys = [key for key in columns if any(key in measures for _, measures in labelled)]
    rows = [(*label, *(shown(m.get(key)) for key in keys)) for label, m in labelled if keys]
    return (*header, *(columns[key] for key in keys)), list(rows)


def write_evaluation(folder: Path, result: Evaluation) -> Path:
    summary = result.summary
    title = (
        f"{', '.join(summary['methods'])} on {summary['dataset']}, {summary['protocol']} protocol"
    )
    report = write_report(folder, title, summary["notes"], sections_of(result), summary)
    for name, (header, rows) in _exports(result).items():
        write_bytes(folder / name, csv_bytes(header, rows))
    return report


def _exports(result: Evaluation) -> dict[str, tuple[Sequence[str], Any]]:
    names = {sample.path: result.dataset.name_of(sample.path) for sample in result.dataset.samples}
    if result.groups:
        first = zip(result.dataset.samples, next(iter(result.groups.values())), strict=True)
        groups = ((names[sample.path], sample.person, group) for sample, group in first)
        return {"groups.csv": (("photo", "person", "group"), groups)}
    roles = (
        (split.name, role, one.person, one.pose, names[one.sample.path])
        for split in result.splits
        for role, photos in zip(
            ("training", "gallery", "probe"),
            (split.training, split.gallery, split.probes),
            strict=True,
        )
        for one in photos
    )
    probes = (
        (
            *(o.split, names[o.probe.sample.path], o.probe.person, o.probe.pose),
            *map(_finite, (o.rank, o.own_score, o.other_scores.max(initial=-np.inf))),
            method,
        )
        for method, run in result.runs.items()
        for o in run.outcomes
    )
    header = ("split", "probe", "person", "pose", "rank", "own_score", "best_other_score", "method")
    scores = _comparisons(next(iter(result.runs.values())), names)
    return {
        "splits.csv": (("split", "role", "person", "pose", "photo"), roles),
        "probes.csv": (header, probes),
        "scores.csv": (("split", "probe", "gallery", "score"), scores),
    }


def _comparisons(run: Run, names: dict[str, str]) -> Iterator[tuple[str, str, str, float | None]]:
    each = (
        (o.split, o.probe, enrolled, score)
        for o in run.outcomes
        for enrolled, score in zip(o.gallery, o.scores, strict=True)
    )
    pairs = ((pair.fold, pair.profile, pair.frontal, pair.score) for pair in run.pairs)
    for split, probe, enrolled, score in itertools.chain(each, pairs):
        yield split, names[probe.sample.path], names[enrolled.sample.path], _finite(score)


def _finite(value: float) -> float | None:
    return float(f"{value:.7g}") if np.isfinite(value) else None
