"""Accuracy on unseen people, beside the tuned stock pipeline: python -m benchmarks.accuracy

Both run as commands, at their default settings.
"""

from __future__ import annotations

import argparse
import collections
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import SIDEFACE, STOCK, fold_weights, on_each_fold, print_table, run, unseen
from sideface.core.pictures import Pixels
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation.metrics import Resampler
from sideface.research.evaluation.report import percent
from training import spoil
from training.landmark_labels import cfp_points
from training.people import FOLDS, LONDON, Shot

STOCK_THRESHOLD = 0.363

Spoiler = Callable[[Pixels, Shot], Pixels]


def _forty_pixels(pixels: Pixels, shot: Shot) -> Pixels:
    """A face is 1.6 times as tall as the way from the bridge of its nose to its chin."""
    chin, bridge = cfp_points(shot.path)[[4, 5]]
    return spoil.shrunk(pixels, min(40 / (1.6 * abs(chin - bridge)), 1))


SPOILERS: dict[str, Spoiler] = {
    "grey": lambda pixels, _: spoil.grey(pixels),
    "sepia": lambda pixels, _: spoil.sepia(pixels),
    "grainy (σ 15 of 255)": lambda pixels, _: spoil.grainy(pixels, 15, np.random.default_rng(0)),
    "face 40 px tall": _forty_pixels,
}


@dataclass(frozen=True)
class Answer:
    """Scores are counted from the pipeline's own threshold.

    Without its own person in the gallery, a probe is a stranger, named if `best_other` passes 0.
    """

    fold: str
    person: str
    first: bool
    named: bool
    own_score: float
    best_other: float


def answers(
    fold: str, fronts: list[Shot], probes: list[Shot], pipeline: str, spoiler: Spoiler | None = None
) -> list[Answer]:
    with tempfile.TemporaryDirectory() as scratch:
        gallery, folder = Path(scratch, "fronts"), Path(scratch, "probes")
        gallery.mkdir()
        folder.mkdir()
        for shot in fronts:
            (gallery / f"{shot.person}.jpg").symlink_to(shot.path)
        for i, shot in enumerate(probes):
            if spoiler:
                pixels = spoiler(cv2.imread(str(shot.path), cv2.IMREAD_COLOR_RGB), shot)
                cv2.imwrite(str(folder / f"{i:05}.jpg"), pixels[..., ::-1])
            else:
                (folder / f"{i:05}.jpg").symlink_to(shot.path)
        if pipeline == "stock":
            lines = run(*STOCK, gallery, folder).lines
        else:
            env, database = (
                {"SIDEFACE_WEIGHTS": str(fold_weights(fold))},
                Path(scratch, "people.db"),
            )
            run(*SIDEFACE, "enroll", database, gallery, "--engine", pipeline, env=env)
            lines = run(*SIDEFACE, "identify", database, folder, "--json", env=env).lines
    return [_answer(fold, shot, line) for shot, line in zip(probes, lines, strict=True)]


def _answer(fold: str, shot: Shot, line: dict[str, Any]) -> Answer:
    face = line["faces"][0] if line["faces"] else {"match": None, "candidates": []}
    threshold = face.get("threshold", STOCK_THRESHOLD)
    scores = {each["person"]: each["score"] - threshold for each in face["candidates"]}
    own = scores.pop(shot.person, -np.inf)
    other = max(scores.values(), default=-np.inf)
    return Answer(fold, shot.person, own > other, face["match"] == shot.person, own, other)


def share(found: list[Answer], test: Callable[[Answer], bool]) -> str:
    return percent(Resampler([answer.person for answer in found]).rate([test(a) for a in found]))


def first(found: list[Answer]) -> str:
    return share(found, lambda answer: answer.first)


def named(found: list[Answer]) -> str:
    return share(found, lambda answer: answer.named)


def strangers(found: list[Answer]) -> str:
    return share(found, lambda answer: answer.best_other >= 0)


def named_at_one_percent(found: list[Answer]) -> str:
    """At the threshold, found afterwards, that 1% of the probes pass without their own person."""
    threshold = np.quantile([max(answer.best_other, -99) for answer in found], 0.99)
    return share(found, lambda answer: answer.first and answer.own_score > threshold)


def of_fold(fold: str) -> dict[tuple[str, str, str], list[Answer]]:
    found = collections.defaultdict(list)
    for source in ("cfp", "london"):
        fronts, probes = unseen(fold, source)
        for pipeline in ("sface", "stock", "paper"):
            asked = [s for s in probes if pipeline != "paper" or s.pose == "profile"]
            for shot, answer in zip(asked, answers(fold, fronts, asked, pipeline), strict=True):
                found[source, shot.pose, pipeline].append(answer)
    return found


def main_rows(folds: list[str]) -> Iterator[list[str]]:
    found: dict[tuple[str, str, str], list[Answer]] = collections.defaultdict(list)
    for own in on_each_fold(of_fold, folds):
        for key, each in own.items():
            found[key] += each

    def row(
        label: str, source: str, pose: str, measure: Callable[[list[Answer]], str], within: str
    ) -> Iterator[list[str]]:
        chosen = [
            [a for a in found[source, pose, p] if a.fold in within]
            for p in ("sface", "stock", "paper")
        ]
        if chosen[0]:
            yield [label, str(len(chosen[0])), *(measure(each) if each else "" for each in chosen)]

    for pose in ("profile", "frontal"):
        yield from row(f"CFP {pose}, rank-1 of 100", "cfp", pose, first, "123")
        if pose == "profile":
            yield from row("… fold 3 alone, kept out of all choices", "cfp", pose, first, "3")
        for what, measure in (
            ("named", named),
            ("strangers named", strangers),
            ("named at exactly 1% of strangers", named_at_one_percent),
        ):
            yield from row(f"CFP {pose}, {what}", "cfp", pose, measure, "123")
    for size, within in (("34", "12"), ("68, models that saw no studio", "3")):
        yield from row(f"London profile, rank-1 of {size}", "london", "profile", first, within)
        yield from row("… three-quarter, rank-1", "london", "quarter", first, within)
        yield from row("… profile, named", "london", "profile", named, within)
        yield from row("… profile, strangers named", "london", "profile", strangers, within)

    labels = {f"london-{sample.person}": sample.groups for sample in read_dataset(LONDON).samples}
    profiles = [answer for answer in found["london", "profile", "sface"] if answer.fold in "12"]
    for group in sorted({item for groups in labels.values() for item in groups.items()}):
        if own := [answer for answer in profiles if group in labels[answer.person].items()]:
            people = len({answer.person for answer in own})
            rates = (
                share(own, lambda a: not a.first),
                share(own, lambda a: not a.named),
                strangers(own),
            )
            yield [
                f"London {group[0]}: {group[1]} ({people} people); misses, unnamed, strangers "
                "named",
                str(len(own)),
                "; ".join(rates),
                "",
                "",
            ]


def spoilt_rows(folds: list[str]) -> Iterator[list[str]]:
    for label, spoiler in SPOILERS.items():
        found: dict[str, list[Answer]] = {"sface": [], "stock": []}
        for fold in folds:
            fronts, probes = unseen(fold, "cfp")
            profiles = [shot for shot in probes if shot.pose == "profile"]
            for pipeline, own in found.items():
                own += answers(fold, fronts, profiles, pipeline, spoiler)
        ours = found["sface"]
        yield [label, *map(first, found.values()), named(ours), strangers(ours)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", nargs="+", choices=FOLDS, default=list(FOLDS))
    parser.add_argument(
        "--spoilt", action="store_true", help="grey, sepia, grainy and small probes"
    )
    args = parser.parse_args()
    if args.spoilt:
        header = ("CFP profiles", "rank-1", "stock rank-1", "named", "strangers named")
        print_table(header, spoilt_rows(args.folds))
    else:
        print_table(("Measure", "Probes", "sface", "Tuned stock", "paper"), main_rows(args.folds))


if __name__ == "__main__":
    main()
