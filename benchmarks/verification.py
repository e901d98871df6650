"""CFP's frontal-profile verification folds, on unseen people: python -m benchmarks.verification"""

from __future__ import annotations

from benchmarks.common import fold_weights, print_table
from sideface import load_engine
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation.report import percent
from sideface.research.evaluation.verification import Compared, measures, pair_score
from sideface.research.learning.observations import observe
from training.people import CFP, FOLDS, held_out


def main() -> None:
    dataset, compared = read_dataset(CFP), []
    pairs = dataset.pairs()
    for fold in FOLDS:
        engine, people = load_engine("sface", fold_weights(fold)), held_out(fold)
        samples = [sample for sample in dataset.samples if f"cfp-{sample.person}" in people]
        seen = {one.sample.path: one for one in observe(engine, samples)}
        for pair in pairs:
            if pair.first in seen:
                photos = seen[pair.first], seen[pair.second]
                compared.append(Compared(pair.fold, *photos, pair_score(engine, *photos)))
    found = measures(compared)
    shares = [percent(found[name]) for name in ("accuracy", "accuracy_sd", "eer", "auc")]
    print_table(("Pairs", "Accuracy", "SD over folds", "EER", "AUC"), [(found["pairs"], *shares)])


if __name__ == "__main__":
    main()
