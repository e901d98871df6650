"""Every experiment of the paper, under its LOOLP. Finished steps are kept, so a run can resume."""

from __future__ import annotations

import functools
import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from sideface.core.arrays import Matrix
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.core.version import VERSION
from sideface.kcca.kernels import Kernel
from sideface.media.folders import PathLike
from sideface.media.outputs import write_bytes
from sideface.paper.descriptor import AS_PUBLISHED
from sideface.paper.regions import ALL
from sideface.recognition.loading import load_engine
from sideface.research.datasets.dataset import Dataset
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import loolp, metrics, published
from sideface.research.evaluation.evaluate import unreadable_of, was_fitted_on
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.paper_pairs import PaperPairs
from sideface.research.evaluation.published import ALPHAS, GAUSSIAN, TABLE_1, TABLE_2
from sideface.research.evaluation.record import data_digest, engine_digest, record
from sideface.research.evaluation.report import check_folder
from sideface.research.evaluation.splits import Subjects, first_of_each_pose, usual_pairs
from sideface.research.learning.observations import observe

_CURVE_POINTS = 25

Ranks = NDArray[np.intp]


@dataclass(frozen=True)
class Study:
    summary: dict[str, Any]
    outcomes: list[Outcome]
    unreadable: dict[str, str]


@dataclass(frozen=True)
class Chosen:
    """A row of Table 2 and a σ for each view. `grid` holds the hits of every pair of σ."""

    row: str
    kernels: tuple[Kernel, Kernel]
    grid: Matrix

    def __str__(self) -> str:
        return f"{self.row}, σ = {self.kernels[0].sigma:g} and {self.kernels[1].sigma:g}"


class Experiments:
    """The ranks of the usable pairs under any setting. Each is worked out once, and kept in a
    folder whose name changes with the descriptions."""

    def __init__(self, described: PaperPairs, out: Path, grid: int, progress: Progress) -> None:
        self._described, self._progress = described, progress
        self.sigmas = (np.arange(1, grid + 1) / grid).tolist()
        digest = hashlib.sha256(VERSION.encode())
        for array in vars(described.pairs()).values():
            digest.update(np.ascontiguousarray(array).data)
        self._folder = out / "steps" / digest.hexdigest()[:12]
        self._folder.mkdir(parents=True, exist_ok=True)

    def ranks(
        self,
        regions: Sequence[int],
        kernels: tuple[Kernel, Kernel] = (GAUSSIAN, GAUSSIAN),
        alpha: float = AS_PUBLISHED.alpha,
        **options: Any,
    ) -> Ranks:
        pairs = self._described.pairs(regions, alpha)
        return self._kept(
            (regions, kernels, alpha, options),
            lambda: loolp.ranks(loolp.distances(pairs, kernels, **options)),
        )

    def choose(self, people: Sequence[int]) -> Chosen:
        """In the paper's order, on these people's ranks alone: the best regions at σ = 0.5, and
        then the best σ on those regions."""
        row = max(TABLE_2, key=lambda row: np.sum(self.ranks(TABLE_2[row][0])[people] == 1))
        regions = TABLE_2[row][0]
        search = loolp.SigmaGrid(self._described.pairs(regions), self.sigmas)

        def fold(person: int) -> Ranks:
            step = (regions, len(self.sigmas), person)
            return self._kept(step, functools.partial(search.ranks, person))

        folds = self._progress(ordered_map(fold, people), len(people), "σ grid")
        hits = np.sum([ranks == 1 for ranks in folds], axis=0)
        frontal, profile = (self.sigmas[i] for i in np.argwhere(hits == hits.max())[0])
        return Chosen(row, (Kernel("rbf", frontal), Kernel("rbf", profile)), hits)

    def ranks_of(self, chosen: Chosen, **options: Any) -> Ranks:
        return self.ranks(TABLE_2[chosen.row][0], chosen.kernels, **options)

    def _kept(self, step: object, work: Callable[[], Ranks]) -> Ranks:
        """The checksum of a ZIP file tells a damaged step, which is worked out again."""
        path = self._folder / f"{hashlib.sha256(repr(step).encode()).hexdigest()[:16]}.npz"
        try:
            with np.load(path) as file:
                return file["ranks"]
        except Exception:  # Missing, or damaged in any of many ways.
            path.unlink(missing_ok=True)
        ranks, packed = work(), io.BytesIO()
        np.savez(packed, ranks=ranks.astype(np.int32))
        write_bytes(path, packed.getvalue())
        return ranks


def run_study(
    dataset: PathLike | Dataset,
    out: Path,
    *,
    pairs: int | None = None,
    grid: int = 100,
    landmarks: bool = False,
    progress: Progress = silent,
) -> Study:
    dataset, engine = read_dataset(dataset), load_engine("paper")
    check_folder(out, [dataset.root])
    placed = landmarks or dataset.placed
    observed = observe(
        engine, first_of_each_pose(dataset.samples), landmarks=placed, progress=progress
    )
    subjects = Subjects.of(observed, pairs or usual_pairs(observed), one_pair_each=True)
    size = len(subjects.leave_one_out()[0].gallery)
    described = PaperPairs(subjects, ALPHAS)
    experiments = Experiments(described, out, grid, progress)
    best = described.pairs(published.BEST_REGIONS)
    dimensions = np.unique(
        np.linspace(1, best.components, _CURVE_POINTS).round().astype(int)
    ).tolist()

    run = functools.partial(functools.partial, experiments.ranks)
    theirs = functools.partial(run, published.BEST_REGIONS, published.BEST_KERNELS)
    jobs: dict[str, Callable[[], Ranks]] = {
        **{name: run(ALL, (kernel, kernel)) for name, (kernel, _) in TABLE_1.items()},
        **{name: run(regions) for name, (regions, _) in TABLE_2.items()},
        **{f"α {alpha:g}": run(ALL, alpha=alpha) for alpha in ALPHAS},
        "published": theirs(),
        "shuffled": theirs(shuffled=True),
        "published by dimension": theirs(dimensions=dimensions),
        "trap": theirs(training_in_gallery=True),
        "shuffled_trap": theirs(training_in_gallery=True, shuffled=True),
    }
    ranks = {name: job() for name, job in progress(jobs.items(), len(jobs), "Tables")}

    # The paper reports the best of its own test scores. For an honest figure, each half of the
    # people chooses for the other half.
    everyone = list(range(len(best.sides)))
    chosen, *halves = (
        experiments.choose(each) for each in (everyone, everyone[::2], everyone[1::2])
    )
    ranks["best"] = experiments.ranks_of(chosen)
    ranks["best by dimension"] = experiments.ranks_of(chosen, dimensions=dimensions)
    for_odd, for_even = (experiments.ranks_of(half) for half in halves)
    ranks["best_chosen_on_others"] = np.where(np.array(everyone) % 2, for_odd, for_even)

    with_misses = {name: described.with_misses(own) for name, own in ranks.items()}
    summary = {
        "dataset": dataset.layout,
        "pairs": len(subjects.tested),
        "gallery_size": size,
        "components": best.components,
        "median_distance": [
            float(np.median(pdist(rows))) for rows in (best.frontals, best.profiles)
        ],
        "fitted_on_these_people": was_fitted_on(engine, dataset, observed),
        **_tables(with_misses, metrics.Resampler(list(subjects.tested)), chosen),
        "chosen_by_halves": [str(half) for half in halves],
        **_figures(with_misses, size, dimensions),
        "grid": {
            "regions": chosen.row,
            "sigmas": experiments.sigmas,
            "rank1": (chosen.grid / len(subjects.tested)).tolist(),
        },
        "record": record(
            "study",
            dataset,
            [("--pairs", pairs), ("--grid", grid), ("--set-landmarks", landmarks)],
            data_digest(dataset, observed, placed),
            {"paper": engine_digest(engine)},
        ),
    }
    return Study(summary, described.outcomes(shuffled=False), unreadable_of(observed))


def _tables(ranks: dict[str, Matrix], people: metrics.Resampler, chosen: Chosen) -> dict[str, Any]:
    def rank1(name: str) -> metrics.Estimate:
        return people.rate(ranks[name] == 1)

    def beside_the_paper(table: dict[str, Any]) -> dict[str, Any]:
        return {
            name: {"rank1": rank1(name), "paper": score / published.PAIRS}
            for name, (_, score) in table.items()
        }

    singles = ("published", "shuffled", "trap", "shuffled_trap", "best_chosen_on_others")
    return {
        "table1": beside_the_paper(TABLE_1),
        "table2": beside_the_paper(TABLE_2),
        "alpha": {f"{alpha:g}": rank1(f"α {alpha:g}") for alpha in ALPHAS},
        **{name: rank1(name) for name in singles},
        "best": {
            "setting": str(chosen),
            "rank1": rank1("best"),
            "rank5": people.rate(ranks["best"] <= 5),
            "paper": published.BEST,
        },
    }


def _figures(ranks: dict[str, Matrix], size: int, dimensions: list[int]) -> dict[str, Any]:
    sizes = np.unique(np.geomspace(2, size, _CURVE_POINTS).round().astype(int)).tolist()
    sizes = sorted({*sizes, *(n for n in published.BY_GALLERY_SIZE if n <= size)})
    smaller = min(size, 200)
    return {
        "figure11": {name: metrics.cmc(ranks[name], size) for name in (*TABLE_1, "shuffled")},
        "figure12": {
            "gallery_size": smaller,
            "dimensions": dimensions,
            **{
                key: [_in_smaller(each, size, smaller) for each in ranks[f"{name} by dimension"].T]
                for key, name in (("rank1", "published"), ("best", "best"))
            },
        },
        "figure13": {
            "gallery_sizes": sizes,
            **{
                name: [_in_smaller(ranks[name], size, n) for n in sizes]
                for name in ("published", "best", "shuffled")
            },
        },
    }


def _in_smaller(ranks: Matrix, size: int, smaller: int) -> float:
    return float(metrics.first_in_smaller(ranks, size, smaller).mean())
