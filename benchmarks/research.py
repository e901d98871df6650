"""The speed of LOOLP, the σ grid and `fit`: python -m benchmarks.research [--grid DIR]"""

from __future__ import annotations

import argparse
import dataclasses
import resource
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import KernelPCA

from benchmarks.common import SIDEFACE, print_table, run, timed
from sideface import load_engine
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import loolp
from sideface.research.evaluation.paper_pairs import PaperPairs
from sideface.research.evaluation.published import BEST_KERNELS
from sideface.research.evaluation.splits import Subjects, first_of_each_pose
from sideface.research.learning.fitting import fit_observed
from sideface.research.learning.observations import observe
from training.people import CFP


def one_fold_in_scikit_learn(pairs: loolp.Pairs) -> None:
    views = zip((pairs.frontals[1:], pairs.profiles[1:]), BEST_KERNELS, strict=True)
    scores = [
        KernelPCA(99, kernel="rbf", gamma=0.5 / k.sigma**2).fit_transform(v) for v, k in views
    ]
    with warnings.catch_warnings(action="ignore"):
        CCA(99).fit(*scores)


def rows(grid: str | None) -> Iterator[tuple[str, str]]:
    engine = load_engine("paper")
    seen = observe(engine, first_of_each_pose(read_dataset(CFP).samples))
    pairs = PaperPairs(Subjects.of(seen, 200, one_pair_each=True)).pairs()
    ours, _ = timed(loolp.distances, pairs, BEST_KERNELS)
    yield "One 200-fold LOOLP", f"{ours:.2f} s"
    theirs = 200 * np.median([timed(one_fold_in_scikit_learn, pairs)[0] for _ in range(3)])
    yield "scikit-learn's KernelPCA + CCA, 200 × one fold", f"{theirs:.0f} s ({theirs / ours:.0f}×)"

    # Each made-up pair is a blend of two real ones.
    rng, many = np.random.default_rng(0), []
    for person in range(10_100):  # A few will lack a face.
        first, second = 2 * rng.choice(len(seen) // 2, 2, replace=False)
        for a, b in zip(seen[first : first + 2], seen[second : second + 2], strict=True):
            if a.face and b.face:
                blend = (a.found.descriptors + b.found.descriptors) / 2
                blend += rng.normal(0, 0.01, blend.shape).astype(np.float16)
                sample = dataclasses.replace(a.sample, person=str(person))
                described = dataclasses.replace(a.found, descriptors=blend)
                many.append(dataclasses.replace(a, sample=sample, described=described))
    seconds, fitted = timed(fit_observed, engine, many)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    yield (
        f"`fit` on {fitted.people:,} described pairs, paper engine",
        f"{seconds:.0f} s, {peak:.1f} GB",
    )
    if grid:
        ran = run(*SIDEFACE, "study", CFP, "--out", grid)
        yield "`study` with the 100 × 100 σ grid, 200 pairs", f"{ran.seconds / 60:.1f} min"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", metavar="DIR", help="also the whole study, into this new folder")
    print_table(("Job", "Measured"), rows(parser.parse_args().grid))


if __name__ == "__main__":
    main()
