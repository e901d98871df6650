"""A group in memory: its faces pooled into one, and what is said of whose they are."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sideface.clustering.policy import POLICY
from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace, bare_face
from sideface.core.media import Showing


class Guess(NamedTuple):
    person: int
    score: float


@dataclass(frozen=True, eq=False, slots=True)
class Member:
    """As much of a face as grouping needs. People are given by their ids.

    `person` is confirmed, and `rejected` are those whom it is not. Faces that share a `must_link`
    are one person. Faces that have different `sides` under one key are two people.
    """

    id: int
    template: Matrix
    turn: float
    quality: float
    is_flawed: bool
    showing: Showing
    person: int | None = None
    guess: Guess | None = None
    rejected: Set[int] = frozenset()
    is_aside: bool = False
    must_link: int | None = None
    sides: Mapping[int, int] = field(default_factory=dict)

    @property
    def named_as(self) -> int | None:
        """The person whom it is confirmed or guessed as."""
        return self.person or (self.guess.person if self.guess else None)

    @property
    def is_good(self) -> bool:
        return not self.is_flawed and self.quality >= POLICY.min_quality


class Cluster:
    """Faces that are taken for one person.

    `key` is the group's id. `evidence` counts its good faces, which alone say what it looks like if
    there are any. Two clusters that are both pinned are never merged.
    """

    def __init__(self, key: int, members: Sequence[Member], *, is_pinned: bool = False) -> None:
        self.key = key
        self.is_pinned = is_pinned
        self.members: list[Member] = []
        self.confirmed: set[int] = set()
        self.rejected: set[int] = set()
        self._sides: dict[int, int] = {}
        self._showings: dict[int, list[Showing]] = {}
        self._add_members(members)
        # A single face's guess is too weak to keep it from a group.
        self._guessed = {m.guess.person for m in members if m.guess and len(members) > 1}

        good = [member for member in members if member.is_good]
        pooled = good or members
        self.evidence = len(good)
        self._pooled_count = len(pooled)
        self._template_sum = np.add.reduce([member.template for member in pooled])
        self._turn_sum = sum(member.turn for member in pooled)

    @property
    def turn(self) -> float:
        return self._turn_sum / self._pooled_count

    @property
    def face(self) -> DescribedFace:
        """The mean of its faces."""
        return bare_face(self._template_sum / self._pooled_count, self.turn, self._pooled_count)

    @property
    def cover(self) -> int:
        """The id of its best face. A frontal counts three times as much as a profile."""
        return max(self.members, key=lambda member: member.quality * (1.5 - member.turn)).id

    @property
    def is_aside(self) -> bool:
        return not self.confirmed and any(member.is_aside for member in self.members)

    def absorb(self, other: Cluster) -> None:
        self._add_members(other.members)
        self.is_pinned = self.is_pinned or other.is_pinned
        self._guessed |= other._guessed
        if other.evidence:
            self.evidence += other.evidence
            self._pooled_count = self.evidence
            self._template_sum = self._template_sum + other._template_sum
            self._turn_sum += other._turn_sum

    def cannot_link(self, other: Cluster) -> bool:
        """Tell whether the two are different people, by what was said or guessed of them."""
        mine = self.confirmed or self._guessed
        theirs = other.confirmed or other._guessed
        if len(mine | theirs) > 1 or mine & other.rejected or theirs & self.rejected:
            return True
        return any(other._sides.get(link, side) != side for link, side in self._sides.items())

    def times_seen_with(self, other: Cluster) -> int:
        """Count the smaller cluster's faces that show at once with a face of the larger."""
        smaller, larger = sorted((self, other), key=lambda cluster: len(cluster.members))
        return sum(
            any(map(member.showing.is_with, larger._showings.get(member.showing.photo, ())))
            for member in smaller.members
        )

    def _add_members(self, members: Iterable[Member]) -> None:
        for member in members:
            self.members.append(member)
            if member.person:
                self.confirmed.add(member.person)
            self.rejected.update(member.rejected)
            self._sides.update(member.sides)
            self._showings.setdefault(member.showing.photo, []).append(member.showing)


def intruders(members: Sequence[Member]) -> list[Member]:
    """Return faces that must leave a group together, because they are said to be somebody else.

    The group is that of the person who is guessed in it, or else of the one most often confirmed.
    """
    confirmed = collections.Counter(member.person for member in members if member.person)
    guessed = collections.Counter(member.guess.person for member in members if member.guess)
    owners = [person for person, _ in (guessed or confirmed).most_common(1)]
    for person in confirmed:
        if person not in owners:
            return [member for member in members if member.person == person]
    # A face that the user has merged into the group stays, whatever was rejected before.
    if rejected := [m for m in members if m.rejected & {*owners} and not m.must_link]:
        return rejected
    for link, side in minority_sides([member.sides for member in members]):
        return [member for member in members if member.sides.get(link) == side]
    return []


def minority_sides(sides: Iterable[Mapping[int, int]]) -> list[tuple[int, int]]:
    """Return each link that has faces on both sides here, with the side that has fewer."""
    counts = collections.Counter(pair for of_face in sides for pair in of_face.items())
    divided = [link for link, side in counts if side == 0 and (link, 1) in counts]
    return [(link, 0 if counts[link, 0] < counts[link, 1] else 1) for link in divided]
