"""Who is trained on, who is enrolled and who is asked about, under each protocol."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.errors import DataError
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Pair, Sample
from sideface.research.learning.observations import Observation, by_person


@dataclass(frozen=True)
class Split:
    """One gallery, of one frontal a person, and the probes asked of it. No training person is
    in it."""

    name: str
    training: Sequence[Observation]
    gallery: Sequence[Observation]
    probes: Sequence[Observation]


@dataclass(frozen=True)
class Subjects:
    """`tested` holds people's photos, the one to enrol first. `others` only fill galleries."""

    tested: dict[str, list[Observation]]
    others: list[Observation]

    @classmethod
    def of(
        cls, observed: Sequence[Observation], pairs: int | None, *, one_pair_each: bool
    ) -> Subjects:
        """With `pairs`, only so many are tested. Everyone else's first frontal is enrolled."""
        tested: dict[str, list[Observation]] = {}
        others = []
        for person, own in by_person(observed).items():
            # An unlabelled photo with no face may be the missing frontal, and then the person
            # is a miss.
            unknown = (s for s in own if s.face is None and not s.sample.pose)
            frontal = next((s for s in own if s.pose == FRONTAL), None) or next(unknown, None)
            rest = [s for s in own if s is not frontal]
            if one_pair_each:
                rest = [s for s in rest if s.pose == PROFILE][:1]
            if frontal and rest and len(tested) != pairs:
                tested[person] = [frontal, *rest]
            elif frontal:
                others.append(frontal)
        if len(tested) < (pairs or 1):
            wanted = "a profile" if one_pair_each else "another photo"
            advice = "lower --pairs" if tested else "check the layout and the poses"
            raise DataError(f"only {len(tested)} people have both a frontal and {wanted}; {advice}")
        return cls(tested, others)

    def samples(self) -> list[Sample]:
        """With the poses that they were given here."""
        photos = (*(one for own in self.tested.values() for one in own), *self.others)
        return [dataclasses.replace(one.sample, pose=one.pose) for one in photos]

    def seen_as(self, observed: Sequence[Observation]) -> Subjects:
        """The same photos in the same roles, as another engine has observed `samples`."""
        seen = iter(observed)
        tested = {person: [next(seen) for _ in own] for person, own in self.tested.items()}
        return Subjects(tested, list(seen))

    def split(self, name: str, held_out: Collection[str]) -> Split:
        inside = [own for person, own in self.tested.items() if person in held_out]
        return Split(
            name,
            [one for person, own in self.tested.items() if person not in held_out for one in own],
            [*(own[0] for own in inside), *self.others],
            [one for own in inside for one in own[1:]],
        )

    def by_folds(self, count: int) -> list[Split]:
        if count > len(self.tested):
            raise DataError(f"{len(self.tested)} people cannot make {count} folds; lower --folds")
        folds = np.array_split(np.array(list(self.tested), object), count)
        return [self.split(str(number), set(fold)) for number, fold in enumerate(folds, 1)]

    def leave_one_out(self) -> list[Split]:
        """The paper's LOOLP."""
        if not self.others:
            raise DataError(
                f"loolp needs other people for its gallery, and all {len(self.tested)} are pairs; "
                "lower --pairs"
            )
        return [self.split(person, {person}) for person in self.tested]

    def by_own_folds(self, pairs: Sequence[Pair]) -> list[Split]:
        person_of = {one.sample.path: one.person for own in self.tested.values() for one in own}
        folds: dict[str, set[str]] = {}
        for pair in pairs:
            folds.setdefault(pair.fold, set()).update(
                person_of[p] for p in (pair.first, pair.second)
            )
        return [self.split(name, people) for name, people in folds.items()]


def first_of_each_pose(samples: Sequence[Sample]) -> list[Sample]:
    """All that a protocol on pairs can use: first frontals and profiles, and unlabelled photos."""
    firsts = {(s.person, s.pose): s for s in reversed(samples) if s.pose in (FRONTAL, PROFILE)}
    return [s for s in samples if not s.pose or firsts.get((s.person, s.pose)) is s]


def usual_pairs(observed: Sequence[Observation]) -> int:
    """The paper's 200, or fewer so as to leave a quarter of the people for the gallery."""
    people = by_person(observed)
    paired = sum({FRONTAL, PROFILE} <= {one.pose for one in own} for own in people.values())
    return max(min(200, paired, len(people) * 10 // 13), 1)
