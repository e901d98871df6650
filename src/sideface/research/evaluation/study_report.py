"""The paper's study as tables and figures, with the paper's own numbers beside ours."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sideface.research.evaluation import plots
from sideface.research.evaluation.evaluation_report import cmc_section, face_sections
from sideface.research.evaluation.report import Section, percent, write_report
from sideface.research.evaluation.study import Study

_PAPER = "paper (FERET, 200 pairs, gallery of 601)"


def sections_of(study: Study) -> list[Section]:
    s = study.summary
    here = f"here ({s['pairs']} pairs, gallery of {s['gallery_size']})"

    def table(kind: str, rows: dict[str, Any]) -> dict[str, Any]:
        cells = [(name, percent(row["rank1"]), percent(row["paper"])) for name, row in rows.items()]
        return {"header": (kind, here, _PAPER), "rows": cells}

    by_dimension, by_size, grid = s["figure12"], s["figure13"], s["grid"]
    sizes = by_size["gallery_sizes"]
    return [
        Section(
            "Rank-1",
            f"{s['components']} kernel principal components in each view, no ridge. Brackets "
            "hold 95% "
            "intervals from resampling people. On SCface (100 pairs, 30 others) the paper reports "
            "52% at rank 1 and 73% at rank 5.",
            ("setting", here, _PAPER),
            [
                (
                    "the paper's best: without 1 and 4, σ = 0.41 and 0.39",
                    percent(s["published"]),
                    percent(s["best"]["paper"]),
                ),
                ("the same on shuffled pairs (the control)", percent(s["shuffled"]), "–"),
                (
                    f"the best here, chosen the paper's way: {s['best']['setting']}",
                    percent(s["best"]["rank1"]),
                    "–",
                ),
                (
                    "the best, each half of the people choosing for the other",
                    percent(s["best_chosen_on_others"]),
                    "–",
                ),
                ("chance", percent(1 / s["gallery_size"]), percent(1 / 601)),
            ],
        ),
        Section("Table 1: kernels", **table("kernel", s["table1"])),
        Section("Table 2: regions", "Gaussian kernel, σ = 0.5.", **table("regions", s["table2"])),
        Section(
            "The profile's angle α",
            "All regions, σ = 0.5. The paper chose 20° and gives no scores.",
            ("α", here),
            [(f"{alpha}°", percent(rank1)) for alpha, rank1 in s["alpha"].items()],
        ),
        Section(
            "Why training people stay out of the gallery",
            "With the training people as the gallery, the one unseen frontal stands out even "
            "when the "
            "pairs are shuffled, so such a score says nothing. The paper reports 100% in a "
            "gallery of 200.",
            ("gallery of the training people", "rank-1"),
            [("true pairs", percent(s["trap"])), ("shuffled pairs", percent(s["shuffled_trap"]))],
        ),
        cmc_section(
            "Figure 11: cumulative match by kernel",
            {
                plots.CONTROL if name == "shuffled" else name: curve
                for name, curve in s["figure11"].items()
            },
        ),
        Section(
            f"Figure 12: rank-1 by canonical dimension, gallery of {by_dimension['gallery_size']}",
            picture=lambda: plots.curves(
                {"the paper's best setting": (by_dimension["dimensions"], by_dimension["rank1"])},
                "canonical dimensions",
                "rank-1",
            ),
        ),
        Section(
            "Figure 13: rank-1 by gallery size",
            "The mean over all galleries of each size that can be drawn from the whole one.",
            picture=lambda: plots.curves(
                {
                    "the paper's best setting": (sizes, by_size["published"]),
                    plots.CONTROL: (sizes, by_size["shuffled"]),
                },
                "gallery size",
                "rank-1",
                log_x="count",
            ),
        ),
        Section(
            "The σ grid",
            "Without regions 1 and 4; the cross is the paper's best. The median distance between "
            "descriptions here is {:.2f} for frontals and {:.2f} for profiles.".format(
                *s["median_distance"]
            ),
            picture=lambda: plots.heat_map(
                grid["rank1"], grid["sigmas"], "σ, profile", "σ, frontal", (0.39, 0.41)
            ),
        ),
        *face_sections(study.outcomes),
    ]


def write_study(folder: Path, study: Study) -> Path:
    notes = ["The paper's column is its own claim, on FERET with hand-placed landmarks."]
    if study.summary["fitted_on_these_people"]:
        notes.append("This set holds people whom the landmarker was fitted on.")
    title = f"The study of Nadil et al. 2016 on {study.summary['dataset']}"
    return write_report(folder, title, notes, sections_of(study), study.summary)
