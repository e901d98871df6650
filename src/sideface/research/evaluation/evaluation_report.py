"""An evaluation as tables, plots and exported splits and scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sideface.media.outputs import csv_bytes, write_bytes
from sideface.research.evaluation import illustrations, plots
from sideface.research.evaluation.evaluate import Evaluation, headline
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.report import Section, percent, write_report

_NAMES = {
    "rank1": "rank-1",
    "rank5": "rank-5",
    "rank10": "rank-10",
    "eer": "EER",
    "failure_to_acquire": "failure to acquire",
    "fnir_at_fpir": "FNIR at the FPIR",
    "own_threshold_fnir": "FNIR, own threshold",
    "own_threshold_fpir": "FPIR, own threshold",
}
_BY_SUBSET = (
    "rank1",
    "eer",
    "failure_to_acquire",
    "fnir_at_fpir",
    "own_threshold_fnir",
    "own_threshold_fpir",
)


def sections_of(result: Evaluation) -> list[Section]:
    summary = result.summary
    methods = {"sideface": summary["measures"], plots.CONTROL: summary["shuffled"]}
    matches = {"sideface": summary["cmc"], plots.CONTROL: summary["shuffled_cmc"]}
    gains = [("sideface over shuffled pairs, rank-1", percent(summary["rank1_over_shuffled"]))]
    verified = {
        "sideface": summary.get("verification"),
        plots.CONTROL: summary.get("shuffled_verification"),
    }
    if yours := summary.get("yours"):
        methods["yours"], matches["yours"], verified["yours"] = (
            yours,
            yours["cmc"],
            yours.get("verification"),
        )
        gains.append(("yours over sideface, rank-1", percent(yours["rank1_over_sideface"])))
        if "accuracy_over_sideface" in yours:
            gains.append(
                ("yours over sideface, verification", percent(yours["accuracy_over_sideface"]))
            )
    det = {name: (m["det"]["fpir"], m["det"]["fnir"]) for name, m in methods.items() if "det" in m}
    overall = summary["measures"]
    at_fpir = f" FNIR is at an FPIR of {100 * summary['fpir']:g}%." if summary["fpir"] else ""
    return [
        Section(
            f"Identification: {overall['probes']} {summary['headline_pose']} probes, "
            f"galleries of {summary['gallery_size']}",
            f"{overall['people']} people in {summary['splits']} splits, one frontal enrolled "
            "each. Chance is "
            f"{percent(summary['chance'])} and failure to enrol "
            f"{percent(summary['failure_to_enrol'])}. "
            f"Brackets hold 95% intervals from resampling people.{at_fpir}",
            ("measure", *methods),
            [
                (name, *(percent(m.get(key)) for m in methods.values()))
                for key, name in _NAMES.items()
                if key in overall
            ],
        ),
        Section(
            "Differences",
            "The control learns its bridge on pairs of different people. The paper engine "
            "must then "
            "land at chance; a pretrained network keeps what it knows without a bridge.",
            ("on the same probes", "points"),
            gains,
        ),
        Section(
            "Verification",
            "Each fold is judged at the threshold that is best on the others.",
            ("method", "accuracy", "SD over folds", "EER", "AUC"),
            [
                (
                    name,
                    percent(v["accuracy"]),
                    percent(v["accuracy_sd"]),
                    percent(v["eer"]),
                    percent(v["auc"]),
                )
                for name, v in verified.items()
                if v
            ],
        ),
        _subsets("pose", summary["by_pose"] if len(summary["by_pose"]) > 1 else {}),
        _subsets("group", summary["by_group"]),
        cmc_section("Cumulative match characteristic", matches),
        Section(
            "Detection error trade-off",
            picture=lambda: plots.curves(det, "FPIR", "FNIR", log_x="share") if det else None,
        ),
        *face_sections(headline(result.run.outcomes, summary["headline_pose"])),
    ]


def cmc_section(title: str, curves: dict[str, list[float]]) -> Section:
    lines = {name: (np.arange(1, len(curve) + 1), curve) for name, curve in curves.items()}
    return Section(
        title, picture=lambda: plots.curves(lines, "rank", "found within this rank", log_x="count")
    )


def face_sections(outcomes: Sequence[Outcome]) -> list[Section]:
    return [
        Section(
            "The paper's regions on a normalised pair",
            "The profile is turned to face left, and the frontal shows the same half.",
            picture=lambda: illustrations.regions_on_pair(outcomes),
        ),
        Section("The worst mistakes", picture=lambda: illustrations.worst_mistakes(outcomes)),
    ]


def write_evaluation(folder: Path, result: Evaluation) -> Path:
    summary, name_of = result.summary, result.dataset.name_of
    title = (
        f"{Path(summary['engine']).name} on {summary['dataset']}, {summary['protocol']} protocol"
    )
    report = write_report(folder, title, summary["notes"], sections_of(result), summary)
    roles = (
        (split.name, role, one.person, one.pose, name_of(one.sample.path))
        for split in result.splits
        for role, photos in (
            ("training", split.training),
            ("gallery", split.gallery),
            ("probe", split.probes),
        )
        for one in photos
    )
    write_bytes(
        folder / "splits.csv", csv_bytes(("split", "role", "person", "pose", "photo"), roles)
    )
    probes = (
        (
            o.split,
            name_of(o.probe.sample.path),
            o.probe.person,
            o.probe.pose,
            *map(_finite, (o.rank, o.own_score, o.other_scores.max(initial=-np.inf))),
        )
        for o in result.run.outcomes
    )
    header = ("split", "probe", "person", "pose", "rank", "own_score", "best_other_score")
    write_bytes(folder / "probes.csv", csv_bytes(header, probes))
    write_bytes(
        folder / "scores.csv",
        csv_bytes(("split", "probe", "gallery", "score"), _comparisons(result)),
    )
    return report


def _comparisons(result: Evaluation) -> Iterator[tuple[str, str, str, float | None]]:
    names = {sample.path: result.dataset.name_of(sample.path) for sample in result.dataset.samples}
    for outcome in result.run.outcomes:
        for enrolled, score in zip(outcome.gallery, outcome.scores, strict=True):
            yield (
                outcome.split,
                names[outcome.probe.sample.path],
                names[enrolled.sample.path],
                _finite(score),
            )
    for pair in result.run.pairs:
        yield (
            pair.fold,
            names[pair.profile.sample.path],
            names[pair.frontal.sample.path],
            _finite(pair.score),
        )


def _finite(value: float) -> float | None:
    return float(f"{value:.7g}") if np.isfinite(value) else None


def _subsets(kind: str, subsets: dict[str, dict[str, Any]]) -> Section:
    keys = [key for key in _BY_SUBSET if any(key in measures for measures in subsets.values())]
    rows = [
        (name, m["people"], m["probes"], *(percent(m[key]) for key in keys))
        for name, m in subsets.items()
    ]
    return Section(
        f"By {kind}", "", (kind, "people", "probes", *(_NAMES[key] for key in keys)), rows
    )
