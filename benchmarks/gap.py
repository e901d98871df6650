"""What moves the paper's method, as far as our data can show: python -m benchmarks.gap --out DIR

Each row changes one thing in the paper's LOOLP, with all 14 regions and σ = 0.5. Landmarks come
from fold models that have not seen the person. The pairs are the same in every row, so the change
from the first row has a paired interval.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import fold_weights, print_table
from sideface import load_engine, read_dataset
from sideface.core.geometry import NAMES
from sideface.core.parallel import ordered_map
from sideface.kcca.estimator import KernelCCA
from sideface.paper.descriptor import AS_PUBLISHED, TUNED, Settings
from sideface.research.datasets.dataset import FRONTAL
from sideface.research.evaluation import loolp, metrics, plots
from sideface.research.evaluation.paper_pairs import PaperPairs
from sideface.research.evaluation.published import GAUSSIAN
from sideface.research.evaluation.report import percent, points
from sideface.research.evaluation.splits import Subjects, first_of_each_pose, usual_pairs
from sideface.research.learning.observations import Observation, observe
from training.people import CFP, FOLDS, LONDON, held_out

Hits = np.ndarray
"""For each tested person, the share of trials in which they came first."""

RIDGE = {"ridge": 5.0, "weighting": 0.25, "n_kpca": 1000}
GALLERY = 17
"""London's; CFP's rank-1 is averaged over all galleries of this size, to stand beside it."""


def subjects_of(root: Path, *, landmarks: bool = False, front: str = "") -> Subjects:
    """With `front`, frontals come from the folders with that word."""
    dataset = read_dataset(root)
    wanted = [s for s in dataset.samples if s.pose != FRONTAL or front in Path(s.path).parent.name]
    samples, seen = first_of_each_pose(wanted), {}
    for fold in FOLDS:
        people = held_out(fold)
        own = [s for s in samples if f"{dataset.layout}-{s.person}" in people and s not in seen]
        observed = observe(load_engine("paper", fold_weights(fold)), own, landmarks=landmarks)
        seen |= dict(zip(own, observed, strict=True))
    observed = [seen[sample] for sample in samples]
    return Subjects.of(observed, usual_pairs(observed), one_pair_each=True)


def shaken(subjects: Subjects, error: float) -> Subjects:
    """With each landmark moved at random, by `error` of the eye-to-chin height on average."""
    rng = np.random.default_rng(0)

    def moved(one: Observation) -> Observation:
        if one.face is None:
            return one
        spread = error * one.face.frame.scale / np.sqrt(np.pi / 2)
        noise = dict(zip((*NAMES, "eye"), rng.normal(0, spread, (len(NAMES) + 1, 2)), strict=True))
        marks = {n: tuple(xy + noise.get(n, noise["eye"])) for n, xy in one.face.landmarks.items()}
        face = dataclasses.replace(one.face, landmarks=marks)
        return dataclasses.replace(one, described=dataclasses.replace(one.found, face=face))

    tested = {person: [moved(one) for one in own] for person, own in subjects.tested.items()}
    return Subjects(tested, [moved(one) for one in subjects.others])


def resized(scale: float = 1.0, down: float = 0.0) -> Settings:
    """The regions scaled about their landmarks, or moved down by a share of the face's height."""

    def blocks(own: dict[str, Sequence[float]]) -> dict[str, Sequence[float]]:
        return {part: scale * np.array(box) + [0, down, 0, down] for part, box in own.items()}

    return Settings(frontal=blocks(AS_PUBLISHED.frontal), profile=blocks(AS_PUBLISHED.profile))


def in_gallery(described: PaperPairs, ranks: np.ndarray) -> Hits:
    return metrics.first_in_smaller(
        described.with_misses(ranks), len(described.subjects.others) + 1, GALLERY
    )


def as_published(subjects: Subjects, settings: Settings = AS_PUBLISHED, **options: bool) -> Hits:
    described = PaperPairs(subjects, settings=settings)
    squared = loolp.distances(described.pairs(), (GAUSSIAN, GAUSSIAN), **options)
    return in_gallery(described, loolp.ranks(squared))


def refitted(described: PaperPairs, size: int, draws: int = 1, **options: object) -> Hits:
    """LOOLP with the plain estimator, trained on `size` of the other pairs."""
    pairs = described.pairs()

    def rank(trial: tuple[int, int]) -> int:
        person, rng = trial[1], np.random.default_rng(trial)
        rest = rng.permutation(np.delete(np.arange(len(pairs.sides)), person))[:size]
        model = KernelCCA(**options).fit(pairs.frontals[rest], pairs.profiles[rest])
        fronts = np.vstack([pairs.frontals[person], pairs.others[:, pairs.sides[person]]])
        gallery, probe = model.transform(fronts, pairs.probes[[person]])
        if options.get("ridge"):
            gallery, probe = (
                each / np.linalg.norm(each, axis=1)[:, None] for each in (gallery, probe)
            )
        return int(loolp.ranks(np.sum((gallery - probe) ** 2, axis=1)))

    ranks = np.reshape(list(ordered_map(rank, np.ndindex(draws, len(pairs.sides)))), (draws, -1))
    return in_gallery(described, ranks.T).mean(axis=1)


def changes(root: Path, subjects: Subjects) -> Iterator[tuple[str, Callable[[], Hits] | None]]:
    run, described = functools.partial, PaperPairs(subjects)
    count = len(described.pairs().sides) - 1
    yield "As published", run(as_published, subjects)
    yield "Shuffled pairs", run(as_published, subjects, shuffled=True)
    yield "The set's own landmarks", lambda: as_published(subjects_of(root, landmarks=True))
    for error in (0.02, 0.04, 0.08):
        yield f"Landmarks moved by {error:.0%}", run(as_published, shaken(subjects, error))
    for scale in (0.7, 1.4):
        yield f"Regions × {scale}", run(as_published, subjects, resized(scale))
    for down, way in ((-0.08, "higher"), (0.08, "lower")):
        yield f"Regions 8% {way}", run(as_published, subjects, resized(down=down))
    for radius in (1.0, 4.0):
        yield (
            f"LBP radius {radius:g}, not 2",
            run(as_published, subjects, Settings(scales=((radius, 0.4),))),
        )
    smiling = run(subjects_of, root, front="smiling")
    yield "A smiling frontal", (lambda: as_published(smiling())) if root == LONDON else None
    yield "A fifth of the components", run(refitted, described, count, n_kpca=count // 10)
    yield "A ridge, and cosines", run(refitted, described, count, **RIDGE)
    tuned = PaperPairs(subjects, settings=dataclasses.replace(TUNED, symmetric=False))
    yield "… and three LBP radii", run(refitted, tuned, count, **RIDGE, sigma=4.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for the learning curves' picture")
    args = parser.parse_args()
    columns, curves = [], {}
    for name, root, sizes in (
        ("London", LONDON, (12, 25, 51)),
        ("CFP", CFP, (12, 25, 51, 100, 199)),
    ):
        subjects = subjects_of(root)
        people = metrics.Resampler(list(subjects.tested))
        hits = {row: work and work() for row, work in changes(root, subjects)}
        base = hits["As published"]
        columns.append(
            {
                row: ("", "")
                if own is None
                else (percent(people.mean(own)), points(people.mean(own - base)))
                for row, own in hits.items()
            }
        )
        described = PaperPairs(subjects)
        for label, options in (("as published", {}), ("with a ridge", RIDGE)):
            draws = (max(200 // size, 1) for size in sizes)
            shares = [
                refitted(described, *each, **options).mean()
                for each in zip(sizes, draws, strict=True)
            ]
            curves[f"{name}, {label}"] = (sizes, shares)
    header = (f"Rank-1 among {GALLERY}", "London", "Change", "CFP", "Change")
    print_table(header, ((row, *columns[0][row], *columns[1][row]) for row in columns[0]))
    print_table(
        ("Training pairs", *map(str, sizes)),
        ((name, *map(percent, shares)) for name, (_, shares) in curves.items()),
    )
    if args.out:
        figure = plots.curves(curves, "training pairs", f"rank-1 among {GALLERY}", log_x="count")
        (args.out / "learning-curves.png").write_bytes(plots.saved(figure, "png"))


if __name__ == "__main__":
    main()
