"""How well a set's photos are grouped, by the BCubed measures of Bagga and Baldwin (1998)."""

from __future__ import annotations

import collections
import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import SEED
from sideface.core.progress import Progress
from sideface.library.gallery import Gallery
from sideface.recognition.engine import Engine
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset, Sample
from sideface.research.evaluation import metrics, outside
from sideface.research.evaluation.methods import Method
from sideface.research.learning.observations import Observation, observe

Groups = list[str | None]
"""Each photo's group, or None where it stands alone."""


def run(
    dataset: Dataset, methods: Sequence[Method], progress: Progress
) -> tuple[list[Observation], dict[str, Groups]]:
    """The photos with their poses, and each method's groups."""
    found: dict[str, Groups] = {}
    for method in sorted(methods, key=lambda method: method.engine is not None):
        if method.engine:
            found[method.name] = scanned(method.engine, dataset.samples, progress)
        else:
            given = outside.read_groups(Path(method.source), dataset)
            found[method.name] = [given.get(sample.path) for sample in dataset.samples]
    assert methods[0].engine is not None
    observed = observe(methods[0].engine, dataset.samples, variants=1, progress=progress)
    return observed, {method.name: found[method.name] for method in methods}


def scanned(engine: Engine, samples: Sequence[Sample], progress: Progress) -> Groups:
    """The group of each photo's largest face, after a real `scan` that sees no label. The photos
    come in a shuffled order, since a set's own order gives its people away."""
    order = np.random.default_rng(SEED).permutation(len(samples))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / "photos"
        folder.mkdir()
        paths = [folder / f"{n:08}.jpg" for n in order]
        for path, sample in zip(paths, samples, strict=True):
            with contextlib.suppress(OSError):  # A photo that cannot be read is reported later.
                shutil.copyfile(sample.path, path)
        with Gallery(f"{scratch}/gallery.db", engine) as gallery:
            gallery.scan(folder, progress=progress)
            faces = sorted(gallery.faces(), key=lambda face: face.box[2] * face.box[3])
    groups = {
        path: str(face.group or f"face {face.id}")
        for face in faces
        for path in (face.path, *face.copies)
    }
    return [groups.get(str(path)) for path in paths]


def summarise(observed: Sequence[Observation], found: dict[str, Groups]) -> dict[str, Any]:
    people = [one.person for one in observed]
    events = {
        name: events_of(people, [o.pose for o in observed], own) for name, own in found.items()
    }
    members = collections.defaultdict(list)
    for number, one in enumerate(observed):
        for group in one.sample.groups.items():
            members[": ".join(group)].append(number)

    def means(
        values: dict[str, Matrix], among: Sequence[int], are_shares: bool = True
    ) -> dict[str, Any]:
        result: dict[str, Any] = {"people": len({people[i] for i in among}), "probes": len(among)}
        for key, own in values.items():
            if kept := [i for i in among if not np.isnan(own[i])]:
                resampler = metrics.Resampler([people[i] for i in kept])
                result[key] = (resampler.rate if are_shares else resampler.mean)(own[kept])
        return result

    everyone = range(len(people))
    methods = {
        name: {
            "measures": means(own, everyone),
            "by_group": {group: means(own, members[group]) for group in sorted(members)},
        }
        for name, own in events.items()
    }
    differences = [
        {"first": a, "second": b}
        | means({key: events[a][key] - events[b][key] for key in events[a]}, everyone, False)
        for a, b in itertools.combinations(events, 2)
    ]
    first = next(iter(methods.values()))
    sizes = {"photos": len(people), "people": len(set(people))}
    return {**sizes, **first, "methods": methods, "differences": differences}


def events_of(
    people: Sequence[str], poses: Sequence[str], groups: Sequence[Hashable | None]
) -> dict[str, Matrix]:
    """Each measure for each photo, or NaN where it does not apply. Precision and recall leave out
    people with one photo, who would flatter both; they count by whether they are grouped."""
    photos, sizes = collections.Counter(people), collections.Counter(groups)
    several = np.array([photos[person] > 1 for person in people])
    placed = list(zip(people, poses, groups, strict=True))
    fronts = {(person, group) for person, pose, group in placed if pose == FRONTAL}
    has_front = {person for person, _ in fronts}
    precision, recall = bcubed(people, groups)
    return {
        "precision": np.where(several, precision, np.nan),
        "recall": np.where(several, recall, np.nan),
        "profiles_with_a_frontal": np.where(
            [pose == PROFILE and person in has_front for person, pose, _ in placed],
            [group is not None and (person, group) in fronts for person, _, group in placed],
            np.nan,
        ),
        "lone_people_grouped": np.where(
            several, np.nan, [group is not None and sizes[group] > 1 for group in groups]
        ),
    }


def bcubed(people: Sequence[Hashable], groups: Sequence[Hashable | None]) -> tuple[Matrix, Matrix]:
    """Each face's precision, the share of its group that is its person, and its recall, the share
    of its person that is in its group. A face whose group is None stands alone."""
    own = [(number,) if group is None else group for number, group in enumerate(groups)]
    pairs = list(zip(people, own, strict=True))
    both, sizes = collections.Counter(pairs), collections.Counter(own)
    photos = collections.Counter(people)
    shared = np.array([both[pair] for pair in pairs], float)
    return shared / [sizes[g] for g in own], shared / [photos[p] for p in people]
