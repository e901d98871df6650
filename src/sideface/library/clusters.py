"""A group in memory: its faces as one face, and what is known of whose they are."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace
from sideface.core.faces import Face, yaw_of
from sideface.recognition.scorer import Scorer
from sideface.storage.groups import Member, Summary
from sideface.storage.store import Store

_POOR = 0.12  # quality; a sharp face 30 pixels tall has about this
_PAGE = 2000


class Cluster:
    """`key` is the group's id, or negative until it is stored. `evidence` counts its good faces,
    which alone say what it looks like if there are any."""

    def __init__(self, key: int, members: list[Member], rejected: Iterable[int] = ()) -> None:
        self.key, self.members, self.rejected, self.fixed = key, members, set(rejected), False
        good = [each for each in members if not each.flawed and each.quality >= _POOR]
        self.evidence, self._count = len(good), len(good or members)
        self._total = np.add.reduce([each.template for each in good or members])
        self._turns = sum(each.turn for each in good or members)
        self.confirmed = {each.person for each in members if each.person}
        self._guessed = {each.guess for each in members if each.guess and len(members) > 1}
        self._by_media: dict[int, list[Member]] = {}
        for each in members:
            self._by_media.setdefault(each.media, []).append(each)

    @property
    def turn(self) -> float:
        return self._turns / self._count

    @property
    def face(self) -> DescribedFace:
        return as_face(self._total / self._count, self.turn, self._count)

    def absorb(self, other: Cluster) -> None:
        self.members += other.members
        self.rejected |= other.rejected
        self.confirmed |= other.confirmed
        for each in other.members:
            self._by_media.setdefault(each.media, []).append(each)
        if other.evidence:
            self.evidence = self._count = self.evidence + other.evidence
            self._total, self._turns = self._total + other._total, self._turns + other._turns

    def is_somebody_else(self, other: Cluster) -> bool:
        """By what the user or a tag has said."""
        mine, theirs = (each.confirmed or each._guessed for each in (self, other))
        return bool(len(mine | theirs) > 1 or mine & other.rejected or theirs & self.rejected)

    def times_seen_with(self, other: Cluster) -> int:
        few, many = sorted((self, other), key=lambda each: len(each.members))
        return sum(
            any(map(each.is_seen_with, many._by_media.get(each.media, ()))) for each in few.members
        )

    def summary(self, vector: Matrix) -> Summary:
        cover = max(self.members, key=lambda each: each.quality * (1.5 - each.turn))
        aside = not self.confirmed and any(each.aside for each in self.members)
        about = (len(self.members), cover.id, aside, self.turn, self.evidence)
        return Summary(self.key, *about, vector)


def as_face(template: Matrix, turn: float, count: int = 1) -> DescribedFace:
    """As much of a face as the scorer looks at."""
    face = Face((0, 0, 0, 0), "", yaw_of(turn), {}, 1.0, 0.0, False, 1)
    return DescribedFace(face, template, count=count)


def clusters_of(store: Store, members: dict[int, list[Member]]) -> dict[int, Cluster]:
    rejected = store.groups.rejected([each.id for own in members.values() for each in own])
    clusters = {
        key: Cluster(key, own, (who for each in own for who in rejected.get(each.id, ())))
        for key, own in members.items()
    }
    for key in store.groups.fixed([key for key in members if key > 0]):
        clusters[key].fixed = True
    return clusters


def load(store: Store, groups: Sequence[int]) -> dict[int, Cluster]:
    return clusters_of(store, store.groups.members(groups))


def save(store: Store, scorer: Scorer, clusters: Sequence[Cluster]) -> None:
    if clusters:
        vectors = scorer.probe_vectors([each.face for each in clusters])
        store.groups.summarise(list(map(Cluster.summary, clusters, vectors)))


def refresh(store: Store, scorer: Scorer, groups: Iterable[int | None]) -> None:
    """Make anew what follows from these groups' faces. No group is left with two people."""
    ids = sorted({group for group in groups if group})
    for start in range(0, len(ids), _PAGE):
        some = ids[start : start + _PAGE]
        members = store.groups.members(some)
        store.groups.delete([group for group in some if group not in members])
        for group, own in list(members.items()):
            for other in _intruders(own):
                theirs = [each for each in own if each.person == other]
                members[split_off(store, [each.id for each in theirs])] = theirs
                members[group] = [each for each in members[group] if each.person != other]
        save(store, scorer, [Cluster(key, own) for key, own in members.items()])


def split_off(store: Store, faces: Sequence[int]) -> int:
    """A new group of these faces, which stays apart."""
    group = store.groups.add()
    store.groups.move(faces, group)
    store.groups.set_flag("fixed", [group])
    return group


def _intruders(members: list[Member]) -> set[int]:
    """The people confirmed in a group that is somebody else's."""
    confirmed = collections.Counter(each.person for each in members if each.person)
    guessed = collections.Counter(each.guess for each in members if each.guess)
    return set(confirmed).difference(person for person, _ in (guessed or confirmed).most_common(1))
