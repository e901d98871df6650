"""Keep the library's guesses in step with what is confirmed, and offer what falls just short."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sideface.core.faces import Candidate, Decision
from sideface.core.listed import AlikeGroups
from sideface.library import clusters
from sideface.library.clusters import Cluster, as_face
from sideface.library.grouping import least_product, mutual_scores
from sideface.library.session import Session
from sideface.recognition.matcher import Matcher
from sideface.recognition.roster import roughly_enrolled
from sideface.storage.group_index import GroupIndex
from sideface.storage.groups import Member

# The share of strangers who may get a name: of those seen once, and of groups, which show more.
_RATES = (0.005, 0.002)
_FALSE_GUESSES = 0.3  # at most, for each person, however large the library
_BEYOND_DOUBT = 1e-3  # of that rate, for a second face of a photo
# Against at least so many people, this share of strangers may be near misses; and how many groups.
_NEAR, _NEAR_AMONG, _MOST_NEAR = 0.8, 30, 100
_FALSE_OFFERS, _MOST_COMPARED = 0.3, 2000  # for each group; how many groups, largest first
_BATCH = 1000
_MATCHED = "matched"  # The attachment that holds the last person's vector whom groups have met.


def catch_up(session: Session) -> None:
    """Judge each group that has changed, or that a person who has changed may fit."""
    store = session.store
    while True:
        with session.reading():
            is_behind = store.database.last_row("vectors") > int(store.attachment(_MATCHED) or 0)
            if not (store.groups.ids("unmatched", 1) or (is_behind and store.groups.ids(most=1))):
                return
        guesser = _Guesser(session)
        with session.writing(guesser.engine):
            guesser.meet_changed_people()
            guesser.judge(store.groups.ids("unmatched", _BATCH))


def near_misses(session: Session, person: int) -> dict[int, float]:
    """The unnamed faces for which this person comes first, best first, with their scores."""
    guesser, store = _Guesser(session), session.store
    with session.reading(guesser.engine):
        name = store.name_of(person)
        floor = least_product(guesser.scorer.calibration, guesser.near_threshold)
        hits = guesser.index().search(store.vector_of(person), floor, 20 * _MOST_NEAR)
        keys = hits.keys[np.argsort(-hits.products)].tolist()
        free = {g.id for g in store.listing.groups(keys).values() if not (g.person or g.aside)}
        found = []
        for each in clusters.load(
            store, [key for key in keys if key in free][:_MOST_NEAR]
        ).values():
            if (nearest := guesser.nearest(each)) and nearest.person == name:
                found += [(face.id, nearest.score) for face in each.members]
    return dict(sorted(found, key=lambda pair: -pair[1]))


def suggestions(session: Session, groups: Sequence[int]) -> dict[int, str]:
    """For each of these groups that is a near miss, whose it is."""
    guesser = _Guesser(session)
    with session.reading(guesser.engine):
        found = {
            key: guesser.nearest(own) for key, own in clusters.load(session.store, groups).items()
        }
    return {key: nearest.person for key, nearest in found.items() if nearest}


def alike_groups(session: Session, group: int | None, most: int) -> list[AlikeGroups]:
    """Pairs that may be one person, likeliest first: with this group, or among the largest."""
    guesser, store = _Guesser(session), session.store
    with session.reading(guesser.engine):
        index, calibration = guesser.index(), guesser.scorer.calibration
        largest = store.listing.largest_groups(False, False, range(2, 2**31), 0, _MOST_COMPARED)[1]
        asked = [key for key in ([group] if group else [g.id for g in largest]) if key in index]
        if not asked:
            return []
        among = max(len(index) if group else len(largest), 1)
        threshold = functools.partial(guesser.threshold, _FALSE_OFFERS, max(among, 30))
        vectors = roughly_enrolled(index.vectors(asked))  # Their faces would take long to read.
        floor = least_product(calibration, threshold)
        hits = index.search(vectors, floor, most + 1, range(1 if group else 2, 2**31))
        order = np.argsort(-calibration.standardise(hits.products, hits.turns)).tolist()
        ends = ((asked[hits.queries[i]], int(hits.keys[i])) for i in order)
        keys = list({frozenset(pair): pair for pair in ends if pair[0] != pair[1]}.values())
        parted = store.groups.parted()
        keys = [pair for pair in keys if frozenset(pair) not in parted]
        about = store.listing.groups([key for pair in keys for key in pair])
        keys = [
            (a, b)
            for a, b in keys
            if {a, b} <= about.keys()
            and not (about[b].aside or (about[a].person and about[b].person))
        ][: 2 * most]
        loaded = clusters.load(store, sorted({key for pair in keys for key in pair}))
        about = {g.id: g for g in store.listing.with_samples([about[key] for key in loaded])}
    pairs = [
        (a, b)
        for a, b in ((loaded[a], loaded[b]) for a, b in keys)
        if not (a.is_somebody_else(b) or a.times_seen_with(b))
    ]
    scores = mutual_scores(guesser.scorer, pairs).tolist() if pairs else []
    found = [
        AlikeGroups(about[a.key], about[b.key], round(float(score), 2))
        for (a, b), score in zip(pairs, scores, strict=True)
        if score >= threshold(a.turn, b.turn)
    ]
    return sorted(found, key=lambda each: -each.score)[:most]


class _Guesser:
    def __init__(self, session: Session) -> None:
        self._session, self._store = session, session.store
        self.engine, self._roster = session.roster()
        self.scorer = self.engine.scorer

    def index(self) -> GroupIndex:
        self._session.group_index.catch_up(self._store.groups, self._store.state().erasures)
        return self._session.group_index

    def threshold(self, rate: float, among: int, turns: Any, others: Any) -> Any:
        return self.scorer.calibration.threshold(rate, among, turns, others)

    @functools.cached_property
    def _most_rate(self) -> float:
        return _FALSE_GUESSES * max(self._roster.size, 1) / max(self._store.groups.count(), 1)

    def matcher(self, cluster: Cluster) -> Matcher:
        rate = min(_RATES[cluster.evidence > 1], self._most_rate)
        return Matcher(self._roster, self.scorer, rate, 2)

    def near_threshold(self, turns: Any, others: Any) -> Any:
        return self.threshold(_NEAR, max(self._roster.size, _NEAR_AMONG), turns, others)

    def nearest(self, cluster: Cluster) -> Candidate | None:
        """Whom it comes nearest, of those that it was not rejected as, if it comes near at all."""
        _, left, _ = self.matcher(cluster).rank(cluster.face, self.rejected(cluster))
        return left[0] if left and left[0].score >= self.near_threshold(cluster.turn, 0) else None

    def rejected(self, cluster: Cluster) -> frozenset[str]:
        return frozenset(map(self._store.name_of, cluster.rejected))

    def meet_changed_people(self) -> None:
        store, last = self._store, int(self._store.attachment(_MATCHED) or 0)
        if store.groups.all_unmatched():
            last = store.database.last_row("vectors")
        ids, people, vectors = store.vectors_after(last, _BATCH)
        if people:
            last = int(ids[-1])
            rate = min(max(_RATES), self._most_rate)
            threshold = functools.partial(self.threshold, rate, self._roster.size)
            floor = least_product(self.scorer.calibration, threshold)
            hits = self.index().search(vectors, floor, 2**31)
            store.groups.reconsider([*set(hits.keys.tolist()), *store.groups.of_people(people)])
        store.attach(_MATCHED, str(last if people else store.database.last_row("vectors")).encode())

    def judge(self, groups: list[int]) -> None:
        store = self._store
        loaded = clusters.load(store, groups)
        whose = {key: self._whose(each) for key, each in loaded.items()}
        store.groups.set_people((whose.get(key), key) for key in groups)
        theirs, stale = collections.defaultdict(list), []
        for key, each in loaded.items():
            for face in each.members:
                if not face.person and face.guess != whose[key]:
                    stale += [(None, None, face.id)] * bool(face.guess)
                    if person := whose[key]:
                        theirs[person].append(face)
        store.groups.set_guesses(stale)
        for person, faces in theirs.items():
            self._guess(person, faces)

    def _whose(self, cluster: Cluster) -> int | None:
        if cluster.confirmed:
            return min(cluster.confirmed)
        is_judged = self._roster.size and not all(each.flawed for each in cluster.members)
        if not is_judged or any(each.aside for each in cluster.members):
            return None
        decision = Decision(None, self.rejected(cluster))
        name = self.matcher(cluster).judge(cluster.face, decision).match
        return self._store.find_person(name) if name else None

    def _guess(self, person: int, faces: Sequence[Member]) -> None:
        """A photo's second face gets a name only if it is beyond doubt, as in a collage."""
        groups = self._store.groups
        rejected = groups.rejected([face.id for face in faces])
        probes = self.scorer.probe_vectors([as_face(face.template, face.turn) for face in faces])
        turns = np.array([face.turn for face in faces])
        scores = self.scorer.calibration.standardise(
            probes @ self._store.vector_of(person)[0], turns
        )
        named: dict[int, dict[int, Member]] = collections.defaultdict(dict)
        for face in groups.named_in(sorted({face.media for face in faces}), person):
            named[face.media][face.id] = face
        for face, score in zip(faces, scores.tolist(), strict=True):
            if person not in rejected.get(face.id, ()):
                named[face.media][face.id] = face._replace(score=round(score, 2))
        sure = self.threshold(_BEYOND_DOUBT * _RATES[0], self._roster.size, 0, 0)
        guesses: list[tuple[int | None, float | None, int]] = []
        for own in named.values():
            kept: list[Member] = []
            for face in sorted(
                own.values(), key=lambda f: -(math.inf if f.person else f.score or 0)
            ):
                if (
                    face.person
                    or (face.score or 0) >= sure
                    or not any(map(face.is_seen_with, kept))
                ):
                    kept.append(face)
                    guesses += [(person, face.score, face.id)] * (not face.person)
                else:
                    guesses.append((None, None, face.id))
        groups.set_guesses(guesses)
