"""The share of unseen strangers who get a name, by gallery size: python -m benchmarks.strangers"""

from __future__ import annotations

import collections

import numpy as np

from benchmarks.accuracy import fold_weights, unseen
from benchmarks.common import print_table
from sideface import load_engine
from sideface.recognition.matcher import Matcher
from sideface.research.datasets.dataset import Sample
from sideface.research.learning.observe import by_person, observe, roster_of
from training.people import FOLDS

# The pose of the enrolled photos, how many of them a person has, and how many people there are.
GALLERIES = [
    ("frontal", 1, 1),
    ("frontal", 1, 10),
    ("frontal", 1, None),
    ("frontal", 5, None),
    ("profile", 1, None),
]
PROBES = [
    (source, pose) for source in ("cfp", "london", "new studio") for pose in ("frontal", "profile")
]


def main() -> None:
    named, rng = collections.defaultdict(list), np.random.default_rng(0)
    for fold in FOLDS:
        engine = load_engine("sface", fold_weights(fold))
        for source in ("cfp", "london"):
            shots = [s for each in unseen(fold, source) for s in each if s.pose != "quarter"]
            seen = observe(engine, [Sample(s.person, str(s.path), s.pose) for s in shots])
            column = "new studio" if (source, fold) == ("london", "3") else source
            probes = [(one, one.probe(engine)) for one in seen if one.face]
            for pose, photos, size in GALLERIES:
                own = by_person(one for one in seen if one.pose == pose).values()
                roster = roster_of(engine, (one for each in own for one in each[:photos]))
                for one, probe in probes:
                    others = [i for i, name in enumerate(roster.people) if name != one.person]
                    for _ in range(3 if size else 1):
                        matcher = Matcher(
                            roster.only(rng.permutation(others)[:size]), engine.model.calibration
                        )
                        result = matcher.judge(probe)
                        named[pose, photos, size, column, one.pose].append(bool(result.match))
    print_table(
        ("Enrolled", *(f"{source}, {pose} probes" for source, pose in PROBES)),
        (
            (
                f"{size or 'all other'} people, up to {photos} {pose} each",
                *(f"{np.mean(named[pose, photos, size, *probe]):.1%}" for probe in PROBES),
            )
            for pose, photos, size in GALLERIES
        ),
    )


if __name__ == "__main__":
    main()
