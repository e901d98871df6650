"""Merge clusters that are one person. Purity comes first.

A cluster is compared as one pooled face, so that more photos are more evidence. New faces are first
*linked*, at a threshold for a search of the whole library. What is then left over may *join* a core
group, at the lower threshold for a search of the core groups alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sideface.clustering.clusters import Cluster
from sideface.clustering.index import ANY, GroupIndex
from sideface.clustering.policy import POLICY, Rates
from sideface.clustering.scores import ClusterVectors, Threshold, least_product
from sideface.core.arrays import Matrix
from sideface.recognition.matcher import cohort_level
from sideface.recognition.scorer import Scorer

Loader = Callable[[Sequence[int]], dict[int, Cluster]]
"""Gives the clusters with these keys, as far as they still exist."""

_CORE = POLICY.min_core_faces


class _Pair(NamedTuple):
    small: Cluster
    large: Cluster


class _Search(NamedTuple):
    """Which clusters ask, at which threshold, for how many hits, among groups of what evidence."""

    is_asking: NDArray[np.bool_]
    threshold: Threshold
    most: int
    among: range


class Linker:
    """One round of merges, made in memory and in the index.

    Afterwards `changed` holds the clusters that are new or have grown, by key, and `removed` the
    keys of earlier clusters that were merged into others.
    """

    def __init__(self, scorer: Scorer, index: GroupIndex, load: Loader, library_size: int) -> None:
        """`index` holds the earlier clusters. `library_size` counts those and all that are due."""
        self.changed: dict[int, Cluster] = {}
        self.removed: list[int] = []
        self._scorer = scorer
        self._index = index
        self._load = load
        self._clusters: dict[int, Cluster] = {}
        self._new_keys: set[int] = set()
        faces = max(library_size, POLICY.min_library_faces)
        least_groups = max(POLICY.min_library_groups, library_size // POLICY.max_size_per_core)
        core_groups = max(index.count(ANY[_CORE:]), least_groups)
        self._link_threshold = self._threshold(POLICY.link_rates, faces)
        self._join_threshold = self._threshold(POLICY.join_rates, core_groups)

    def link(self, new: Sequence[Cluster]) -> None:
        """Merge new clusters with each other and with earlier ones."""
        self._new_keys = {cluster.key for cluster in new}
        self.changed = {cluster.key: cluster for cluster in new}
        self._merge_until_stable(new, may_join=False)

    def join(self, earlier: Sequence[Cluster]) -> None:
        """Let small clusters join core groups, wherever one of the two is among these."""
        self._merge_until_stable(earlier, may_join=True)

    def _merge_until_stable(self, asking: Sequence[Cluster], *, may_join: bool) -> None:
        self._clusters.update((cluster.key, cluster) for cluster in asking)
        while asking:
            candidates = self._allowed_pairs(self._shortlist(asking, may_join))
            asking = self._merge_best_first(self._passing(candidates, may_join))

    def _threshold(self, rates: Rates, among: int) -> Threshold:
        calibration = self._scorer.calibration

        def threshold(turns: Matrix, other_turns: Matrix) -> Matrix:
            frontal = calibration.threshold(rates.frontal, among, turns, other_turns)
            profile = calibration.threshold(rates.profile, among, turns, other_turns)
            return np.minimum(frontal + turns * (profile - frontal), self._sure_score(turns))

        return threshold

    def _sure_score(self, turns: Matrix) -> Matrix:
        return self._scorer.calibration.standardise(np.array(POLICY.sure_product), turns)

    def _shortlist(self, asking: Sequence[Cluster], may_join: bool) -> set[tuple[int, int]]:
        """Search the index, and return the keys of the pairs that may pass a threshold."""
        vectors = ClusterVectors(self._scorer, asking)
        keys = np.array([cluster.key for cluster in asking])
        evidence = np.array([cluster.evidence for cluster in asking])
        self._index.put(keys.tolist(), vectors.probes, vectors.turns.tolist(), evidence.tolist())
        is_changed = np.array([cluster.key in self.changed for cluster in asking])
        # Each cluster also finds itself.
        most = POLICY.neighbours + 1
        searches = [_Search(is_changed & (evidence > 0), self._link_threshold, most, ANY)]
        if may_join:
            join = self._join_threshold
            searches.append(_Search(evidence < _CORE, join, POLICY.neighbours, ANY[_CORE - 1 :]))
            searches.append(_Search(evidence >= _CORE - 1, join, POLICY.max_joining, ANY[:_CORE]))

        calibration = self._scorer.calibration
        pairs: set[tuple[int, int]] = set()
        for is_asking, threshold, most, among in searches:
            floor = least_product(calibration, threshold)
            hits = self._index.search(vectors.enrolled[is_asking], floor, most, among)
            turns = vectors.turns[is_asking][hits.queries]
            needed = np.minimum(threshold(hits.turns, turns), threshold(turns, hits.turns))
            scores = calibration.standardise(hits.products, hits.turns)
            passes = scores >= needed - POLICY.shortlist_slack
            ends = np.sort([keys[is_asking][hits.queries[passes]], hits.keys[passes]], axis=0)
            pairs.update((low, high) for low, high in ends.T.tolist() if low != high)
        return pairs

    def _allowed_pairs(self, keys: set[tuple[int, int]]) -> list[_Pair]:
        """Load the pairs, and return those that nothing forbids to merge."""
        self._load_missing({key for pair in keys for key in pair})
        pairs = []
        for first, second in sorted(keys):
            if first not in self._clusters or second not in self._clusters:
                continue
            small, large = sorted((self._clusters[first], self._clusters[second]), key=_weight)
            # A poor face may join a group, but starts none.
            has_evidence = small.evidence > 0 or large.evidence > 1
            if has_evidence and not _is_forbidden(small, large):
                pairs.append(_Pair(small, large))
        return pairs

    def _load_missing(self, keys: Iterable[int]) -> None:
        missing = sorted(key for key in keys if key not in self._clusters)
        self._clusters.update(self._load(missing))
        for key in missing:
            if key not in self._clusters:
                self._index.drop(key)

    def _passing(self, pairs: Sequence[_Pair], may_join: bool) -> list[_Pair]:
        """Return the pairs that pass their thresholds, surest first."""
        if not pairs:
            return []
        clusters = list(dict.fromkeys(cluster for pair in pairs for cluster in pair))
        row_of = {cluster: row for row, cluster in enumerate(clusters)}
        small = np.array([row_of[pair.small] for pair in pairs])
        large = np.array([row_of[pair.large] for pair in pairs])
        vectors = ClusterVectors(self._scorer, clusters)
        evidence = np.array([cluster.evidence for cluster in clusters])

        turns = (vectors.turns[small], vectors.turns[large])
        meets_core = (evidence[small] > 0) & (evidence[small] < _CORE) & (evidence[large] >= _CORE)
        is_join = meets_core & may_join
        needed = np.where(is_join, self._join_threshold(*turns), self._link_threshold(*turns))
        cleanness = 1 - 1 / np.maximum(evidence[small], 1)
        needed += np.where(meets_core, 0, POLICY.large_groups_penalty * cleanness)
        levels = self._levels(vectors)
        needed += (levels[small] + levels[large]) / 2

        margins = vectors.mutual_scores(small, large) - needed
        for i in np.flatnonzero(margins > 0).tolist():
            times = pairs[i].small.times_seen_with(pairs[i].large)
            margins[i] -= POLICY.seen_together_penalty * times
        return [pairs[i] for i in np.argsort(-margins, kind="stable").tolist() if margins[i] > 0]

    def _levels(self, vectors: ClusterVectors) -> Matrix:
        """Return how much each resembles this library at large, as one family's or studio's do.

        Its own person's photos say nothing of that, so they count as a typical stranger's.
        """
        sample, turns = self._index.sample(POLICY.cohort_size)
        scores = self._scorer.calibration.standardise(vectors.enrolled @ sample.T, turns)
        return cohort_level(np.where(scores < POLICY.same_person_score, scores, 0))

    def _merge_best_first(self, pairs: Sequence[_Pair]) -> list[Cluster]:
        """Merge pairs as long as their scores still hold, and return the clusters to ask again.

        A cluster at most doubles before it is compared anew.
        """
        room_to_grow: dict[Cluster, int] = {}
        absorbed: set[Cluster] = set()
        deferred: dict[Cluster, None] = {}  # a set that keeps its order
        for small, large in pairs:
            is_outdated = small in absorbed or large in absorbed or small in room_to_grow
            if is_outdated or small in deferred:
                deferred.update((c, None) for c in (small, large) if c not in room_to_grow)
            elif large in deferred or not _can_still_take(large, small, room_to_grow):
                deferred[small] = None
            else:
                room_to_grow[large] = room_to_grow.get(large, large.evidence) - small.evidence
                self._merge(small, large)
                absorbed.add(small)
        if not absorbed:
            return []
        return [cluster for cluster in {**room_to_grow, **deferred} if cluster not in absorbed]

    def _merge(self, small: Cluster, large: Cluster) -> None:
        """The key that stays is a pinned one, or else an earlier one, or else the larger one's."""
        by_claim = sorted((large, small), key=lambda c: (not c.is_pinned, c.key in self._new_keys))
        kept, dropped = (cluster.key for cluster in by_claim)
        large.absorb(small)
        large.key = kept
        self._clusters[kept] = self.changed[kept] = large
        del self._clusters[dropped]
        self.changed.pop(dropped, None)
        self._index.drop(dropped)
        if dropped not in self._new_keys:
            self.removed.append(dropped)


def _weight(cluster: Cluster) -> tuple[int, float]:
    return cluster.evidence, -cluster.turn


def _is_forbidden(first: Cluster, second: Cluster) -> bool:
    return (first.is_pinned and second.is_pinned) or first.cannot_link(second)


def _can_still_take(large: Cluster, small: Cluster, room_to_grow: dict[Cluster, int]) -> bool:
    """Tell whether a pair's score still holds, though `large` may have grown since."""
    if large not in room_to_grow:
        return True
    has_room = room_to_grow[large] > 0
    return has_room and not _is_forbidden(small, large) and not small.times_seen_with(large)
