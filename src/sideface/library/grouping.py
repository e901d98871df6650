"""Put the library's new faces into groups. Purity comes first.

A group is compared as one pooled face, so that more photos are more evidence. Faces are first
linked at a threshold for a search of the whole library. What is then left over may join a group of
several faces, at a threshold for a search of those groups alone.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.progress import Progress, silent
from sideface.library import clusters
from sideface.library.clusters import Cluster
from sideface.library.session import Session
from sideface.recognition.calibration import Calibration
from sideface.recognition.matcher import cohort_level
from sideface.recognition.scorer import Scorer
from sideface.storage.group_index import ANY

# The share of strangers who may be linked to anybody, and who may join any group: frontal and in
# profile. Chosen on folds 1 and 2 of CFP among FairFace's passers-by.
_LINK, _JOIN = (0.01, 0.03), (0.01, 0.2)
_FEWEST_FACES, _FEWEST_GROUPS = 1000, 100  # A smaller library is treated as one of this size.
_SEVERAL = 3  # good faces in a group that others may join
_SURE = 0.75  # An inner product that always links; a weak engine's threshold may lie past 1.
# In standard deviations of strangers' scores.
_SEEN_TOGETHER = 3.0  # for each photo that shows both
_BOTH_CLEAN = 0.5  # between two large groups, whose likeness no noise hides
_SLACK = 0.3  # between a score one way and the mean of both ways

_BATCH, _NEAREST, _MOST_JOINING, _COHORT = 4000, 4, 200, 256

Threshold = Callable[[Matrix, Matrix], Matrix]


def group_waiting(session: Session, expected: int = 0, progress: Progress = silent) -> None:
    """Link the faces that have no group yet. `expected` more are still to come."""
    groups = session.store.groups
    with session.reading():
        waiting = groups.waiting_count()
        faces = groups.count() + waiting + expected
    batches = math.ceil(waiting / _BATCH)
    for _ in progress(range(batches), batches, "Grouping"):
        with _batch(session, faces) as batch:
            new = {-each.id: [each] for each in groups.waiting(_BATCH)}
            batch.grow(clusters.clusters_of(session.store, new), join=False)


def finish(session: Session, progress: Progress = silent) -> None:
    """Let the faces that are left over join the groups. From then on, each group keeps its id."""
    groups = session.store.groups
    with session.reading():
        ids, faces = groups.ids("is_open"), groups.count()
    starts = range(0, len(ids), _BATCH)
    for start in progress(starts, len(starts), "Joining"):
        with _batch(session, faces) as batch:
            batch.grow(clusters.load(session.store, ids[start : start + _BATCH]), join=True)
    if ids:
        with session.writing():
            groups.set_flag("is_open", ids, False)
            groups.fix_all()


def least_product(calibration: Calibration, threshold: Threshold) -> float:
    """The inner product below which no pair passes this threshold, at any poses."""
    turns, others = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
    spreads, means = (np.repeat(each, 2) for each in (calibration.spread, calibration.mean))
    return float(np.min(means + spreads * (threshold(turns, others) - _SLACK)))


def mutual_scores(scorer: Scorer, pairs: list[tuple[Cluster, Cluster]]) -> Matrix:
    """Of each pair, the mean of its scores both ways."""
    vectors = _Vectors(scorer, [each for pair in pairs for each in pair])
    return vectors.mutual(*np.arange(2 * len(pairs)).reshape(-1, 2).T)


@contextlib.contextmanager
def _batch(session: Session, faces: int) -> Iterator[_Batch]:
    scorer = session.library_scorer()
    try:
        with session.writing() as state:
            session.group_index.catch_up(session.store.groups, state.erasures)
            batch = _Batch(session, scorer, faces)
            yield batch
            batch.save()
    except BaseException:
        session.group_index.clear()  # It holds changes that were not stored.
        raise


class _Vectors:
    def __init__(self, scorer: Scorer, own: list[Cluster]) -> None:
        faces, self._standardise = [each.face for each in own], scorer.calibration.standardise
        self.probes, self.enrolled = scorer.probe_vectors(faces), scorer.enrolled_vectors(faces)
        self.turns = np.array([each.turn for each in own])

    def mutual(self, a: np.ndarray, b: np.ndarray) -> Matrix:
        there, back = (
            self._standardise(
                np.einsum("ij,ij->i", self.probes[i], self.enrolled[j]), self.turns[i]
            )
            for i, j in ((a, b), (b, a))
        )
        return (there + back) / 2


class _Batch:
    """One transaction's merges, made in the index and then stored."""

    def __init__(self, session: Session, scorer: Scorer, faces: int) -> None:
        self._store, self._index, self._scorer = session.store, session.group_index, scorer
        self._loaded: dict[int, Cluster] = {}
        self._changed: set[int] = set()
        self._gone: list[int] = []
        self._link = self._threshold(_LINK, max(faces, _FEWEST_FACES))
        large = self._index.count(ANY[_SEVERAL:])
        self._join = self._threshold(_JOIN, max(large, _FEWEST_GROUPS))

    def grow(self, seeds: dict[int, Cluster], *, join: bool) -> None:
        """Merge these with whatever they match, best matches first, until nothing does."""
        self._loaded, self._opens = seeds, not join
        self._changed |= {key for key in seeds if key < 0}
        asking = list(seeds.values())
        while asking:
            asking = self._merged(self._ranked(self._shortlist(asking, join), join))

    def save(self) -> None:
        groups, changed = self._store.groups, [self._loaded[key] for key in self._changed]
        # The largest new group gets the lowest id.
        for each in sorted(changed, key=lambda each: (-len(each.members), -each.key)):
            if each.key < 0:
                each.key, before = groups.add(), each.key
                self._index.rename(before, each.key)
            groups.move([face.id for face in each.members if face.group != each.key], each.key)
        groups.delete(self._gone)
        clusters.save(self._store, self._scorer, changed)
        groups.set_flag("is_open", [each.key for each in changed] * self._opens)
        self._index.last_vector = self._store.database.last_row("group_vectors")

    def _threshold(self, rates: tuple[float, float], among: int) -> Threshold:
        def threshold(turns: Matrix, others: Matrix) -> Matrix:
            at = functools.partial(self._scorer.calibration.threshold, people=among)
            frontal, profile = (at(rate, turn=turns, enrolled_turn=others) for rate in rates)
            most = self._scorer.calibration.standardise(np.array(_SURE), turns)
            return np.minimum(frontal + turns * (profile - frontal), most)

        return threshold

    def _shortlist(self, asking: list[Cluster], join: bool) -> set[tuple[int, int]]:
        vectors, calibration = _Vectors(self._scorer, asking), self._scorer.calibration
        keys, evidence = np.array([(each.key, each.evidence) for each in asking]).T
        self._index.put(keys.tolist(), vectors.probes, vectors.turns.tolist(), evidence.tolist())
        is_changed = np.array([each.key in self._changed for each in asking])
        searches = [(is_changed & (evidence > 0), self._link, _NEAREST + 1, ANY)]
        if join:
            searches += [
                (evidence < _SEVERAL, self._join, _NEAREST, ANY[_SEVERAL - 1 :]),
                (evidence >= _SEVERAL - 1, self._join, _MOST_JOINING, ANY[:_SEVERAL]),
            ]
        pairs = set()
        for chosen, threshold, most, among in searches:
            floor = least_product(calibration, threshold)
            hits = self._index.search(vectors.enrolled[chosen], floor, most, among)
            needed = threshold(hits.turns, vectors.turns[chosen][hits.queries])
            needed = np.minimum(needed, threshold(vectors.turns[chosen][hits.queries], hits.turns))
            passes = calibration.standardise(hits.products, hits.turns) >= needed - _SLACK
            ends = np.sort([keys[chosen][hits.queries[passes]], hits.keys[passes]], axis=0)
            pairs |= {(a, b) for a, b in ends.T.tolist() if a != b}
        return pairs

    def _ranked(self, pairs: set[tuple[int, int]], join: bool) -> list[tuple[Cluster, Cluster]]:
        """The pairs that may merge, each with its smaller first, and the surest first."""
        missing = sorted({key for pair in pairs for key in pair}.difference(self._loaded))
        self._loaded |= clusters.load(self._store, missing)
        for key in set(missing).difference(self._loaded):
            self._index.drop(key)
        found = [
            (small, large)
            for a, b in sorted(pairs)
            if a in self._loaded and b in self._loaded
            for small, large in [sorted(map(self._loaded.__getitem__, (a, b)), key=_weight)]
            if not ((small.fixed and large.fixed) or small.is_somebody_else(large))
            and (small.evidence or large.evidence > 1)
        ]
        if not found:
            return []
        places = {each: i for i, each in enumerate(dict.fromkeys(c for p in found for c in p))}
        vectors = _Vectors(self._scorer, list(places))
        small, large = np.array([[places[each] for each in pair] for pair in found]).T
        evidence = np.array([each.evidence for each in places])
        turns = (vectors.turns[small], vectors.turns[large])
        may_join = (
            (evidence[small] > 0) & (evidence[small] < _SEVERAL) & (evidence[large] >= _SEVERAL)
        )
        needed = np.where(may_join & join, self._join(*turns), self._link(*turns))
        needed += _BOTH_CLEAN * (1 - 1 / np.maximum(evidence[small], 1)) * ~may_join
        levels = self._levels(vectors)
        margins = vectors.mutual(small, large) - (levels[small] + levels[large]) / 2 - needed
        for i in np.flatnonzero(margins > 0).tolist():
            margins[i] -= _SEEN_TOGETHER * found[i][0].times_seen_with(found[i][1])
        return [found[i] for i in np.argsort(-margins, kind="stable").tolist() if margins[i] > 0]

    def _levels(self, vectors: _Vectors) -> Matrix:
        """How much each resembles this library at large, as one family's or one studio's do."""
        sample, turns = self._index.sample(_COHORT)
        return cohort_level(
            self._scorer.calibration.standardise(vectors.enrolled @ sample.T, turns)
        )

    def _merged(self, ranked: list[tuple[Cluster, Cluster]]) -> list[Cluster]:
        """Returns those to ask again. A group at most doubles before it is compared anew."""
        room: dict[Cluster, int] = {}
        gone, waiting = set[Cluster](), dict[Cluster, None]()
        for small, large in ranked:
            if small in gone or large in gone or small in room or small in waiting:
                waiting |= {each: None for each in (small, large) if each not in room}
            elif large in waiting or room.get(large, 1) <= 0 or self._now_clash(small, large, room):
                waiting[small] = None
            else:
                room[large] = room.get(large, large.evidence) - small.evidence
                self._merge(small, large)
                gone.add(small)
        return [each for each in {**room, **waiting} if each not in gone] if gone else []

    @staticmethod
    def _now_clash(small: Cluster, large: Cluster, grown: dict[Cluster, int]) -> bool:
        return large in grown and bool(
            small.is_somebody_else(large)
            or small.times_seen_with(large)
            or (small.fixed and large.fixed)
        )

    def _merge(self, small: Cluster, large: Cluster) -> None:
        """The key that stays is a fixed one, or else a stored one, or else the larger group's."""
        kept, dropped = (
            each.key for each in sorted((large, small), key=lambda c: (not c.fixed, c.key < 0))
        )
        large.absorb(small)
        large.key, large.fixed = kept, small.fixed or large.fixed
        del self._loaded[dropped]
        self._loaded[kept] = large
        self._index.drop(dropped)
        self._changed.add(kept)
        self._changed.discard(dropped)
        self._gone += [dropped] * (dropped > 0)


def _weight(cluster: Cluster) -> tuple[int, float]:
    return cluster.evidence, -cluster.turn
