"""Every experiment of the paper, under its LOOLP. Finished steps are kept, so a run can resume."""

from __future__ import annotations

import functools
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.stats import hypergeom

from sideface.core.arrays import Matrix
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.kcca.kernels import Kernel
from sideface.media.folders import PathLike
from sideface.media.outputs import write_bytes
from sideface.paper.descriptor import AS_PUBLISHED
from sideface.paper.regions import ALL, PARTS
from sideface.recognition.loading import load_engine
from sideface.research.datasets.dataset import Dataset
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import loolp, metrics
from sideface.research.evaluation.evaluate import unreadable_of, was_fitted_on
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.paper_pairs import BEST_KERNELS, BEST_REGIONS, PaperPairs
from sideface.research.evaluation.report import check_folder
from sideface.research.evaluation.splits import Subjects, first_of_each_pose, usual_pairs
from sideface.research.learning.observations import observe

# Each row of the paper's Tables 1 and 2, with its score out of 200 on FERET.
GAUSSIAN = Kernel("rbf", 0.5)
TABLE_1 = {
    "linear": (Kernel("linear"), 109),
    **{
        f"polynomial {d}": (Kernel("poly", degree=d), n)
        for d, n in ((2, 120), (3, 120), (4, 118), (5, 116))
    },
    "Gaussian, σ = 0.5": (GAUSSIAN, 140),
}
TABLE_2 = {
    "all 14": ((), 140),
    **{
        f"without the {part}": (PARTS[part], n)
        for part, n in (("chin", 90), ("mouth", 111), ("nose", 84), ("eye", 54))
    },
    "without 1 and 4": ((1, 4), 150),
    "without 8 and 10": ((8, 10), 112),
    "without 7 and 9": ((7, 9), 115),
    **{
        f"without {region}": ((region,), n)
        for region, n in ((12, 125), (11, 127), (14, 119), (13, 126))
    },
}
PAPER_BEST = 153
ALPHAS = (18.0, 19.0, 20.0, 21.0, 22.0)

_CURVE_POINTS = 25


@dataclass(frozen=True)
class Study:
    summary: dict[str, Any]
    outcomes: list[Outcome]
    unreadable: dict[str, str]


class _Steps:
    """Keeps each step's ranks in a folder, under a name that changes with the descriptions."""

    def __init__(self, folder: Path, pairs: loolp.Pairs) -> None:
        digest = hashlib.sha256()
        for array in vars(pairs).values():
            digest.update(np.ascontiguousarray(array).data)
        self._folder = folder / "steps" / digest.hexdigest()[:12]
        self._folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, name: str, work: Callable[[], NDArray[np.intp]]) -> NDArray[np.intp]:
        path = self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.npy"
        if not path.exists():
            file = io.BytesIO()
            np.save(file, work().astype(np.int32))
            write_bytes(path, file.getvalue())
        return np.load(path)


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
    samples = first_of_each_pose(dataset.samples)
    observed = observe(engine, samples, landmarks=landmarks or dataset.placed, progress=progress)
    subjects = Subjects.of(observed, pairs or usual_pairs(observed), one_pair_each=True)
    size = len(subjects.leave_one_out()[0].gallery)
    described = PaperPairs(subjects, ALPHAS)
    best = described.pairs(BEST_REGIONS)
    steps = _Steps(out, described.pairs())

    dimensions = np.unique(
        np.linspace(1, best.components, _CURVE_POINTS).round().astype(int)
    ).tolist()
    run = functools.partial
    settings = {name: (ALL, kernel, AS_PUBLISHED.alpha) for name, (kernel, _) in TABLE_1.items()}
    for name, (dropped, _) in TABLE_2.items():
        kept = tuple(number for number in ALL if number not in dropped)
        settings[name] = (kept, GAUSSIAN, AS_PUBLISHED.alpha)
    settings |= {f"α {alpha:g}": (ALL, GAUSSIAN, alpha) for alpha in ALPHAS}

    @functools.cache  # One setting stands in all three tables.
    def of_setting(regions: tuple[int, ...], kernel: Kernel, alpha: float) -> Matrix:
        return loolp.distances(described.pairs(regions, alpha), (kernel, kernel))

    jobs: dict[str, Callable[[], Matrix]] = {
        name: run(of_setting, *setting) for name, setting in settings.items()
    }
    published = run(loolp.distances, best, BEST_KERNELS)
    jobs |= {
        "published": published,
        "shuffled": run(published, shuffled=True),
        "dimensions": run(published, dimensions=dimensions),
        "trap": run(published, training_in_gallery=True),
        "shuffled trap": run(published, training_in_gallery=True, shuffled=True),
    }
    ranks = {
        name: described.with_misses(steps(name, lambda job=job: loolp.ranks(job())))  # type: ignore[misc]
        for name, job in progress(jobs.items(), len(jobs), "Tables")
    }

    sigmas = (np.arange(1, grid + 1) / grid).tolist()
    search = loolp.SigmaGrid(best, sigmas)
    folds = ordered_map(
        lambda i: steps(f"grid {grid} {i}", run(search.ranks, i)), range(len(best.sides))
    )
    ranks["grid"] = described.with_misses(
        np.array(list(progress(folds, len(best.sides), "σ grid")))
    )

    summary = {
        "dataset": dataset.layout,
        "pairs": len(subjects.tested),
        "gallery_size": size,
        "components": best.components,
        "median_distance": [
            float(np.median(pdist(rows))) for rows in (best.frontals, best.profiles)
        ],
        "fitted_on_these_people": was_fitted_on(engine, dataset, observed),
        **_results(ranks, metrics.Resampler(list(subjects.tested)), size, dimensions, sigmas),
    }
    return Study(summary, described.outcomes(shuffled=False), unreadable_of(observed))


def _results(
    ranks: dict[str, Matrix],
    people: metrics.Resampler,
    size: int,
    dimensions: list[int],
    sigmas: list[float],
) -> dict[str, Any]:
    def rank1(name: str) -> metrics.Estimate:
        return people.rate(ranks[name] == 1)

    # The paper reports the best of its own test scores. The honest figure lets each half of the
    # people choose for the other half.
    hits = (
        np.hstack(
            [
                np.array([ranks[name] for name in TABLE_2]).T,
                ranks["grid"].reshape(len(ranks["grid"]), -1),
            ]
        )
        == 1
    )
    settings = [f"{name}, σ = 0.5" for name in TABLE_2]
    settings += [f"without 1 and 4, σ = {a:g} and {b:g}" for a in sigmas for b in sigmas]
    chosen = int(hits.sum(axis=0).argmax())
    honest = np.zeros(len(hits), bool)
    for half in (0, 1):
        honest[half::2] = hits[half::2, hits[1 - half :: 2].sum(axis=0).argmax()]
    sizes = np.unique(np.geomspace(2, size, _CURVE_POINTS).round().astype(int)).tolist()
    return {
        "table1": {
            name: {"rank1": rank1(name), "paper": n / 200} for name, (_, n) in TABLE_1.items()
        },
        "table2": {
            name: {"rank1": rank1(name), "paper": n / 200} for name, (_, n) in TABLE_2.items()
        },
        "alpha": {f"{alpha:g}": rank1(f"α {alpha:g}") for alpha in ALPHAS},
        **{
            name.replace(" ", "_"): rank1(name)
            for name in ("published", "shuffled", "trap", "shuffled trap")
        },
        "best": {
            "setting": settings[chosen],
            "rank1": people.rate(hits[:, chosen]),
            "paper": PAPER_BEST / 200,
        },
        "best_chosen_on_others": people.rate(honest),
        "figure11": {name: metrics.cmc(ranks[name], size) for name in (*TABLE_1, "shuffled")},
        "figure12": {
            "gallery_size": min(size, 200),
            "dimensions": dimensions,
            "rank1": [
                _in_smaller(column, size, min(size, 200)) for column in ranks["dimensions"].T
            ],
        },
        "figure13": {
            "gallery_sizes": sizes,
            **{
                name: [_in_smaller(ranks[name], size, n) for n in sizes]
                for name in ("published", "shuffled")
            },
        },
        "grid": {"sigmas": sigmas, "rank1": (ranks["grid"] == 1).mean(axis=0).tolist()},
    }


def _in_smaller(ranks: Matrix, size: int, smaller: int) -> float:
    """Rank-1 averaged over all smaller galleries: the chance that no better rival is drawn."""
    finite = ranks[np.isfinite(ranks)].astype(int)
    return float(hypergeom.pmf(0, size - 1, finite - 1, smaller - 1).sum() / len(ranks))
