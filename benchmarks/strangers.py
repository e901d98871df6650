"""The share of unseen strangers who get a name, by group: python -m benchmarks.strangers

Every trial goes through the matcher of `identify`, with a fold's models and its held-out people.
"""

from __future__ import annotations

import argparse
import collections
import csv
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import fold_weights, on_each_fold, print_table, unseen
from sideface import calibrate, load_engine
from sideface.core.arrays import unit
from sideface.core.described import DescribedFace
from sideface.library.ingest import guards
from sideface.networks.downloads import SFACE
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher
from sideface.research.datasets.dataset import Sample
from sideface.research.evaluation.metrics import Resampler
from sideface.research.learning.observations import (
    Observation,
    as_enrolled,
    as_probes,
    by_person,
    observe,
    roster_of,
)
from training.engines import samples_of
from training.people import FAIRFACE, FOLDS, SHARED, fairface, held_out

Trials = dict[tuple[object, ...], list[tuple[str, bool]]]
"""By table, row and column: each trial's person, and whether it happened."""

POSES = ("frontal", "turned")
GALLERIES = {"1": (1, 0), "10": (3, 7), "100": (100, 0)}  # so many of the group, and of the rest
RATES = (0.01, 0.001)

_LEAST_TRIALS = 500  # in each fold, for each cell
_REPEAT = 0.17
_FOLDER = 2000


def repeats(observed: Sequence[Observation]) -> np.ndarray:
    """Which pairs show one person twice (model-labelled): those whose published SFace cosine stands
    far above that of either photo's 6th to 30th nearest. No score of ours takes part."""
    rows = unit(np.array([one.found.descriptors[0, 0, :128] for one in observed], np.float32))
    cosines = rows @ rows.T
    usual = np.sort(cosines, axis=1)[:, -31:-6].mean(axis=1)
    return cosines - np.maximum.outer(usual, usual) > _REPEAT


def by_group(engine: Engine, observed: list[Observation], same: np.ndarray, trials: Trials) -> None:
    with (FAIRFACE / "labels.csv").open() as file:
        labels = {f"fairface-{Path(row['photo']).stem}": row for row in csv.DictReader(file)}
    groups, rng = collections.defaultdict(list), np.random.default_rng(0)
    for i, row in enumerate(labels[one.person] for one in observed):
        groups[f"Age {row['age']}"].append(i)
        groups[f"{row['race'].replace('_', ' or ')}, {row['gender'].lower()}"].append(i)
    everybody, probes = roster_of(engine, observed), as_probes(engine, observed)
    places = {one.person: i for i, one in enumerate(observed)}
    turned = np.array([one.found.face.turn > 0.5 for one in observed])
    may_enrol = np.flatnonzero(~turned & [not one.found.flaw for one in observed])
    for group, members in groups.items():
        alike, rest = np.intersect1d(may_enrol, members), np.setdiff1d(may_enrol, members)
        for pose, asked in zip(
            POSES, ([i for i in members if turned[i] == t] for t in (0, 1)), strict=True
        ):
            for size, (inside, outside) in GALLERIES.items():
                for draw, i in np.ndindex(
                    math.ceil(_LEAST_TRIALS / max(len(asked), 1)), len(asked)
                ):
                    one = asked[i]
                    chosen = [
                        *rng.permutation(alike[alike != one])[:inside],
                        *rng.choice(rest, outside, False),
                    ]
                    roster, name = everybody.only(chosen), "somebody"
                    for rate in RATES:
                        name = (
                            name
                            and Matcher(roster, engine.scorer, rate, 1).judge(probes[one]).match
                        )
                        rows = [group, "All"] if draw == 0 else [group]
                        for row in rows if not (name and same[one, places[name]]) else ():
                            trials[rate, row, f"{size}, {pose}"].append(
                                (observed[one].person, bool(name))
                            )
                        if draw == 0:
                            key = (
                                rate,
                                "All, with repeated people counted as strangers",
                                f"{size}, {pose}",
                            )
                            trials[key].append((observed[one].person, bool(name)))


def posed_sets(engine: Engine, fold: str, distractors: list[Observation], trials: Trials) -> None:
    rng = np.random.default_rng(0)
    for source in ("cfp", "london"):
        shots = [s for each in unseen(fold, source) for s in each if s.pose != "quarter"]
        observed = [one for one in observe(engine, samples_of(shots)) if one.face]
        name = "CFP" if source == "cfp" else "London, no studio seen" if fold == "3" else "London"
        probes = list(zip(observed, as_probes(engine, observed), strict=True))
        for row, pose, photos, size in (
            ("1 person, as in `verify`", "frontal", 1, 1),
            ("10 people", "frontal", 1, 10),
            ("All others", "frontal", 1, None),
            ("… with up to 5 frontals each", "frontal", 5, None),
            ("… with one profile each", "profile", 1, None),
        ):
            own = by_person(one for one in observed if one.pose == pose).values()
            roster = roster_of(engine, (one for each in own for one in each[:photos]))
            for one, probe in probes:
                others = [i for i, person in enumerate(roster.people) if person != one.person]
                for _ in range((20 if source == "london" else 4) if size else 1):
                    matcher = Matcher(roster.only(rng.permutation(others)[:size]), engine.scorer)
                    trials["sets", row, f"{name}, {one.pose}"].append(
                        (one.person, bool(matcher.judge(probe).match))
                    )
        if source == "cfp":
            fronts = [own[0] for own in by_person(observed).values()]
            among_distractors(engine, fronts, probes, distractors, trials)
            guard_errors(engine, observed, trials)


def among_distractors(
    engine: Engine,
    fronts: list[Observation],
    probes: list[tuple[Observation, DescribedFace]],
    distractors: list[Observation],
    trials: Trials,
) -> None:
    for count in (0, 1000, 3900, 10_000):
        roster = roster_of(engine, [*fronts, *distractors[:count]])
        matcher = Matcher(roster, engine.scorer)
        for one, probe in probes:
            if one.pose == "profile":
                result = matcher.judge(probe)
                stranger = matcher.rank(probe.refined(), frozenset([one.person]))
                for column, event in (
                    ("Rank-1 misses", result.candidates[0].person != one.person),
                    ("Named", result.match == one.person),
                    ("Strangers named", stranger[1][0].score >= stranger[2]),
                ):
                    trials["distractors", f"100 and {count:,} others", column].append(
                        (one.person, event)
                    )


def guard_errors(engine: Engine, observed: list[Observation], trials: Trials) -> None:
    """One photo is added to a name that has one frontal."""
    people = list(by_person(observed).values())
    for own, other in zip(people, people[1:] + people[:1], strict=True):
        known = as_enrolled(engine, own[:1])
        for column, photos in (("Their own is refused", own[1:]), ("Another's is refused", other)):
            for one, face in zip(photos, as_enrolled(engine, photos), strict=True):
                trials["guard", one.pose, column].append(
                    (one.person, *guards.unlike(engine.scorer, known, [face]))
                )


def children(engine: Engine, trials: Trials) -> None:
    """Every pair, with the more frontal photo enrolled, as `verify` has it."""
    paths = [
        p for p in sorted((SHARED / "data/fgnet").glob("*.jpg")) if 3 <= int(p.name[4:6]) <= 12
    ]
    observed = observe(engine, [Sample(path.name[:3], str(path)) for path in paths])
    usable = [i for i, one in enumerate(observed) if one.face and not one.found.flaw]
    found = [observed[i] for i in usable]
    probes = [probe.refined() for probe in as_probes(engine, found)]
    passes = engine.scorer.margins(probes, as_enrolled(engine, found), 0.01) >= 0
    yaws = np.abs([one.found.face.yaw for one in found])
    same = np.zeros((len(paths),) * 2, bool)
    same[np.ix_(usable, usable)] = np.where(yaws[:, None] > yaws, passes, passes.T)
    for a, b in zip(*np.triu_indices(len(paths), 1), strict=True):
        first, second = paths[a].name, paths[b].name
        if first[:3] != second[:3]:
            for name in (first, second):
                trials["children", "3 to 12", "Two children pass"].append((name[:3], same[a, b]))
        elif abs(int(first[4:6]) - int(second[4:6])) <= 2:
            trials["children", "3 to 12", "One child within two years passes"].append(
                (first[:3], same[a, b])
            )


def own_network(fold: str) -> Engine:
    """SFace posing as an unknown network, calibrated on a plain folder of the fold's FairFace."""
    with tempfile.TemporaryDirectory() as folder:
        for shot in [shot for shot in fairface() if shot.person not in held_out(fold)][:_FOLDER]:
            shutil.copy(shot.path, folder)
        return calibrate(folder, load_engine(SFACE.path(), fold_weights(fold))).engine


def of_fold(fold: str, name: str) -> Trials:
    engine = own_network(fold) if name == "own" else load_engine(name, fold_weights(fold))
    trials: Trials = collections.defaultdict(list)
    new, known = (
        [s for s in fairface() if (s.person in held_out(fold)) == out] for out in (True, False)
    )
    observed = [one for one in observe(engine, samples_of(new)) if one.face]
    if name == "paper":
        sface = load_engine("sface", fold_weights(fold))
        judged = observe(sface, [one.sample for one in observed], variants=1)
        observed, judged = zip(
            *((a, b) for a, b in zip(observed, judged, strict=True) if b.face), strict=True
        )
    by_group(engine, list(observed), repeats(judged if name == "paper" else observed), trials)
    more = (
        observe(engine, samples_of(known[: 10_100 - len(observed)]), variants=2)
        if name == "sface"
        else []
    )
    posed_sets(engine, fold, [one for one in (*observed, *more) if one.face], trials)
    children(engine, trials)
    return trials


def rows_of(trials: Trials, table: object, columns: Sequence[str]) -> Iterator[list[str]]:
    def cell(own: list[tuple[str, bool]]) -> str:
        if not own:
            return ""
        rate = Resampler([person for person, _ in own]).rate([event for _, event in own])
        digits = 2 if table == RATES[1] else 1
        return "{:.{d}f} ({:.{d}f}–{:.{d}f})".format(
            *100 * np.array([rate["value"], *rate["interval"]]), d=digits
        )

    rows = list(dict.fromkeys(key[1] for key in trials if key[0] == table))
    for row in sorted(rows, key=_order) if table in RATES else rows:
        yield [row, *(cell(trials.get((table, row, column), [])) for column in columns)]


def _order(group: str) -> tuple[object, ...]:
    years = "".join(filter(str.isdigit, group.split("-")[0]))
    return group.startswith("All"), not years, int(years or 0), group


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=("sface", "paper", "own"), default="sface")
    parser.add_argument("--folds", nargs="+", choices=FOLDS, default=list(FOLDS))
    args = parser.parse_args()
    trials: Trials = collections.defaultdict(list)
    for own in on_each_fold(of_fold, args.folds, args.engine):
        for key, events in own.items():
            trials[key] += events
    titles = {rate: f"% named at {rate:g}; enrolled, probe" for rate in RATES}
    titles |= {
        "sets": "% named; enrolled",
        "children": "FG-NET, %",
        "distractors": "CFP profiles, %",
    }
    for table, title in {**titles, "guard": "Added photo, %"}.items():
        columns = sorted(dict.fromkeys(key[2] for key in trials if key[0] == table))
        print_table((title, *columns), rows_of(trials, table, columns))


if __name__ == "__main__":
    main()
