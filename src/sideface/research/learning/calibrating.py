"""`calibrate`: measure an engine's thresholds on a user's photos, labelled or not."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sideface.core.errors import DataError
from sideface.core.progress import Progress, silent
from sideface.media.folders import PathLike
from sideface.recognition.calibration import Tail
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.research.datasets.dataset import Dataset, Sample
from sideface.research.datasets.own import FOLDERS, UNLABELLED
from sideface.research.datasets.reading import read_dataset
from sideface.research.learning.fitting import Fitted, skipped_of
from sideface.research.learning.observations import Observation, as_enrolled, by_person, observe
from sideface.research.learning.populations import with_population
from sideface.research.learning.thresholds import cross_fitted, measure

LEAST_PEOPLE = 10
MOST_PHOTOS = 5_000
"""Of a plain folder; more are sampled evenly."""

_MOST_FACES = 8  # of one photo
_FALSE_LINKS = 0.1  # for each face, when those of one person are joined
_SAME_PERSON, _MOSTLY = 0.01, 0.5
_BLOCK = 1000
# Everyday photos are more mixed than a gallery of one family or one kind of people. On FairFace,
# strangers within a group pass up to this many decades more often than strangers at large.
_LESS_MIXED = 0.8


def calibrate(
    dataset: PathLike | Dataset,
    engine: EngineLike | None = None,
    *,
    landmarks: bool = False,
    progress: Progress = silent,
) -> Fitted:
    """Templates made with `engine` stay valid. One that knows no population learns the photos'."""
    dataset, engine = read_dataset(dataset, lone_photos=True), load_engine(engine)
    judge = None
    if dataset.layout in (FOLDERS, UNLABELLED) and engine.describer.capabilities.uses_detector:
        judge = engine if engine.tells_people_apart else load_engine(None, engine.weights)
    if dataset.layout != UNLABELLED and not (judge and _are_not_people(judge, dataset.samples)):
        placed = landmarks or dataset.placed
        observed = observe(engine, dataset.samples, landmarks=placed, progress=progress)
        return _calibrated(engine, observed, labelled=True)
    paths = sorted(sample.path for sample in dataset.samples)
    samples = [Sample(path, path) for path in paths[:: (len(paths) - 1) // MOST_PHOTOS + 1]]
    observed = observe(
        engine, samples, variants=PROBE_VARIANTS, faces=_MOST_FACES, progress=progress
    )
    if judge:
        judged = observed
        if judge is not engine:
            judged = observe(judge, samples, variants=1, faces=_MOST_FACES, progress=progress)
        observed = _one_of_each_person(observed, judge, judged)
    return _calibrated(engine, observed, labelled=False)


def _calibrated(engine: Engine, observed: Sequence[Observation], labelled: bool) -> Fitted:
    found = [one for one in observed if one.described and not one.described.flaw]
    people = len(by_person(found))
    if people < LEAST_PEOPLE:
        raise DataError(
            f"calibrate needs faces of at least {LEAST_PEOPLE} people, and found {people}"
        )
    if engine.model.population is not None:
        calibration = measure([(engine, found)])
    else:
        bare, centre = engine, len(engine.model.bridge.parts) == 1
        engine = with_population(bare, found, centre=centre)
        # People in a population are marked down by it, so each is measured against the others'.
        folds = 3 if people >= 30 else 2
        trials = cross_fitted(found, lambda some: with_population(bare, some, centre=centre), folds)
        calibration = measure(trials)
    if calibration.typical_match is None:
        known = engine.model.calibration.typical_match
        calibration = dataclasses.replace(calibration, typical_match=known)
    if not labelled:
        tails = [list(map(_less_mixed, row)) for row in calibration.tails or ()]
        calibration = dataclasses.replace(calibration, tails=tails)
    note = "" if engine.tells_people_apart else engine.model.note
    calibrated = engine.adapted(calibration=calibration, note=note)
    return Fitted(calibrated, people, skipped_of(observed), labelled=labelled)


def _less_mixed(tail: Tail) -> Tail:
    return Tail(tail.decades, [tail.score_at(10 ** -(d + _LESS_MIXED)) for d in tail.decades])


def _are_not_people(judge: Engine, samples: Sequence[Sample]) -> bool:
    """Whether folders stand for years or events. That is so if there are few of them, or if two
    photos of one folder mostly show different people."""
    folders: dict[str, list[Sample]] = {}
    for sample in samples:
        folders.setdefault(sample.person, []).append(sample)
    if len(folders) < LEAST_PEOPLE:
        return True
    several = [own for own in folders.values() if len(own) > 1][:100]
    ends = observe(judge, [sample for own in several for sample in (own[0], own[-1])], variants=1)
    pairs = [
        (a.found, b.found) for a, b in zip(ends[::2], ends[1::2], strict=True) if a.face and b.face
    ]
    same = [judge.scorer.margins([a], [b], _SAME_PERSON).item() >= 0 for a, b in pairs]
    return not same or bool(np.mean(same) < _MOSTLY)


def _one_of_each_person(
    observed: Sequence[Observation], judge: Engine, judged: Sequence[Observation]
) -> list[Observation]:
    """Everyday photos show some people many times. The judge, who has found the same faces, tells
    which; the best face of each stands for them."""
    usable = [i for i, one in enumerate(judged) if one.described and not one.described.flaw]
    faces = as_enrolled(judge, [judged[i] for i in usable])
    if not faces:
        return list(observed)
    rate = min(_FALSE_LINKS / len(faces), 1e-3)
    links = [
        np.argwhere(judge.scorer.margins(faces[at : at + _BLOCK], faces, rate) >= 0)
        + np.array([at, 0])
        for at in range(0, len(faces), _BLOCK)
    ]
    ends = np.concatenate(links).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(faces),) * 2)
    people = connected_components(graph, directed=False)[1]
    best = {people[i]: usable[i] for i in np.argsort([face.quality for face in faces])}
    chosen = [
        dataclasses.replace(observed[i], sample=Sample(str(person), observed[i].sample.path))
        for person, i in sorted(best.items())
    ]
    return chosen + [one for one in observed if one.unreadable]
