"""The paper's study as tables and figures, with the paper's own numbers beside ours."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sideface.research.evaluation import plots, published
from sideface.research.evaluation.evaluation_report import (
    cmc_section,
    mistakes_section,
    regions_section,
)
from sideface.research.evaluation.record import record_section
from sideface.research.evaluation.report import Section, percent, write_report
from sideface.research.evaluation.study import Study

_PAPER = "paper (FERET, 200 pairs, gallery of 601)"
_THEIRS, _OURS = "the paper's setting", "the best setting here"


def sections_of(study: Study) -> list[Section]:
    return [
        *_tables(study.summary),
        *_figures(study.summary),
        regions_section(study.outcomes),
        mistakes_section(study.outcomes),
        record_section(study.summary["record"]),
    ]


def write_study(folder: Path, study: Study) -> Path:
    notes = ["The paper's column is its own claim, on FERET with hand-placed landmarks."]
    if study.summary["fitted_on_these_people"]:
        notes.append("This set holds people whom the landmarker was fitted on.")
    title = f"The study of Nadil et al. 2016 on {study.summary['dataset']}"
    return write_report(folder, title, notes, sections_of(study), study.summary)


def _tables(s: dict[str, Any]) -> list[Section]:
    here, best = f"here ({s['pairs']} pairs, gallery of {s['gallery_size']})", s["best"]

    def table(number: int, kind: str, text: str) -> Section:
        rows = s[f"table{number}"].items()
        cells = [(name, percent(row["rank1"]), percent(row["paper"])) for name, row in rows]
        return Section(
            f"table-{number}", f"Table {number}: {kind}", text, (kind, here, _PAPER), cells
        )

    main = [
        (f"{_THEIRS}: without 1 and 4, σ = 0.41 and 0.39", s["published"], best["paper"]),
        ("the same on shuffled pairs (the control)", s["shuffled"], None),
        (f"the best here, chosen the paper's way: {best['setting']}", best["rank1"], None),
        (
            "the same, each half of the people choosing for the other",
            s["best_chosen_on_others"],
            None,
        ),
        ("chance", 1 / s["gallery_size"], 1 / 601),
    ]
    ours = [
        (f"Here, {name}", s["dataset"], s["gallery_size"], rank1)
        for name, rank1 in (
            ("chosen the paper's way", best["rank1"]),
            ("chosen on others", s["best_chosen_on_others"]),
        )
    ]
    return [
        Section(
            "rank-1",
            "Rank-1",
            f"{s['components']} kernel principal components in each view, no ridge. Brackets hold "
            "95% intervals from resampling people. The paper's way is to choose the best row of "
            "Table 2 and then the best σ for it, on the scores that it reports. The halves chose: "
            f"{'; and '.join(s['chosen_by_halves'])}.",
            ("setting", here, _PAPER),
            [(name, percent(ours), percent(theirs)) for name, ours, theirs in main],
        ),
        table(1, "kernels", "All 14 regions."),
        table(2, "regions", "Gaussian kernel, σ = 0.5."),
        Section(
            "table-3",
            "Table 3: studies of identification from a profile",
            "The other rows are as the paper lists them. Sets, galleries and protocols differ, so "
            "the rows do not rank the methods.",
            ("study", "data set", "gallery", "rank-1"),
            [(*about, percent(rank1)) for *about, rank1 in (*published.TABLE_3, *ours)],
        ),
        Section(
            "second-set",
            "Beside the paper's second data set",
            "Each with its own best Gaussian kernel.",
            ("measure", here, "paper (SCface, 100 pairs, gallery of 31)"),
            [
                (f"rank-{key[4:]}", percent(best[key]), percent(v))
                for key, v in published.SCFACE.items()
            ],
        ),
        Section(
            "alpha",
            "The profile's angle α",
            "All regions, σ = 0.5. The paper chose 20° and gives no scores.",
            ("α", here),
            [(f"{alpha}°", percent(rank1)) for alpha, rank1 in s["alpha"].items()],
        ),
        Section(
            "trap",
            "Why training people stay out of the gallery",
            "With the training people as the gallery, the one unseen frontal stands out even when "
            "the pairs are shuffled, so such a score says nothing. The paper reports 100% in a "
            "gallery of 200.",
            ("gallery of the training people", "rank-1"),
            [("true pairs", percent(s["trap"])), ("shuffled pairs", percent(s["shuffled_trap"]))],
        ),
    ]


def _figures(s: dict[str, Any]) -> list[Section]:
    by_dimension, by_size, grid = s["figure12"], s["figure13"], s["grid"]
    dimensions, sizes, stated = (
        by_dimension["dimensions"],
        by_size["gallery_sizes"],
        published.BY_GALLERY_SIZE,
    )
    kernels = {plots.CONTROL if k == "shuffled" else k: curve for k, curve in s["figure11"].items()}
    return [
        cmc_section("figure-11", "Figure 11: cumulative match by kernel", kernels),
        Section(
            "figure-12",
            f"Figure 12: rank-1 by canonical dimension, gallery of {by_dimension['gallery_size']}",
            "The paper's text gives one point of its curve, which is drawn at all 99 dimensions.",
            picture=lambda: plots.curves(
                {
                    _THEIRS: (dimensions, by_dimension["rank1"]),
                    _OURS: (dimensions, by_dimension["best"]),
                },
                "canonical dimensions",
                "rank-1",
                points={"paper (FERET, gallery of 200)": ([99], [stated[200]])},
            ),
        ),
        Section(
            "figure-13",
            "Figure 13: rank-1 by gallery size",
            "The mean over all galleries of each size that can be drawn from the whole one.",
            picture=lambda: plots.curves(
                {
                    _THEIRS: (sizes, by_size["published"]),
                    _OURS: (sizes, by_size["best"]),
                    plots.CONTROL: (sizes, by_size["shuffled"]),
                },
                "gallery size",
                "rank-1",
                log_x="count",
                points={"paper (FERET)": (list(stated), list(stated.values()))},
            ),
        ),
        Section(
            "sigma-grid",
            f"The σ grid, on the best regions: {grid['regions']}",
            "The cross is the paper's best. The median distance between descriptions here is "
            "{:.2f} for frontals and {:.2f} for profiles.".format(*s["median_distance"]),
            picture=lambda: plots.heat_map(
                grid["rank1"], grid["sigmas"], "σ, profile", "σ, frontal", (0.39, 0.41)
            ),
        ),
    ]
