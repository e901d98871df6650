"""Every tuned number of grouping and guessing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Rates(NamedTuple):
    """The share of strangers who may pass a threshold, at each pose."""

    frontal: float
    profile: float


@dataclass(frozen=True)
class ClusteringPolicy:
    """The numbers marked "measured" were set with `python -m benchmarks.groups`, on folds 1 and 2
    of CFP among FairFace's passers-by. The others were chosen.

    Scores are in standard deviations of strangers' scores.
    """

    link_rates: Rates = Rates(0.01, 0.03)  # noqa: RUF009
    """Strangers who may be linked to anybody in the library. Measured."""

    join_rates: Rates = Rates(0.01, 0.2)  # noqa: RUF009
    """Strangers who may join any core group. Most profiles belong to somebody. Measured."""

    min_library_faces: int = 1000
    """A smaller library gets the link threshold of one with so many faces."""

    min_library_groups: int = 100
    """A library with fewer core groups gets the join threshold of one with so many."""

    max_size_per_core: int = 62
    """Groups and single faces for each core group. A library with more is mostly strangers, each of
    whom might join by chance, so it gets the join threshold of one with more cores. Measured."""

    min_core_faces: int = 3
    """Good faces that make a group a core, which others may join. DBSCAN's usual number."""

    min_quality: float = 0.12
    """Of a good face, as `detection.quality` gives it. A sharp face 30 pixels tall has this."""

    sure_product: float = 0.75
    """An inner product that always links. A weak engine's threshold may lie past 1."""

    seen_together_penalty: float = 3.0
    """Score that two groups lose for each photo that shows both."""

    large_groups_penalty: float = 0.5
    """Extra score that two large groups need to merge, since their means have little noise."""

    shortlist_slack: float = 0.3
    """Score by which a search one way may fall short of the mean of both ways."""

    neighbours: int = 4
    """How many of its nearest groups each group is compared with in a round."""

    max_joining: int = 200
    """How many single faces and pairs a core group is compared with in a round."""

    cohort_size: int = 256
    """How many groups stand for the whole library."""

    same_person_score: float = 6.0
    """A score that no stranger reaches, not even one from the same studio."""

    single_guess_rate: float = 0.005
    """Strangers seen once who may be guessed as somebody. Measured."""

    group_guess_rate: float = 0.002
    """Strangers' groups that may be. A wrong guess of a group shows more. Measured."""

    max_false_guesses: float = 0.3
    """Wrong groups to expect for each person, however large the library."""

    near_miss_rate: float = 0.8
    """Strangers whose best score may be as high as a near miss's."""

    min_compared: int = 30
    """Near misses and alike groups are judged as if among at least so many people or groups."""

    max_near_misses: int = 100
    """How many groups are looked at for one person."""

    false_offers: float = 0.3
    """For each group, the chance that a stranger's is offered as maybe the same person."""

    max_offered_groups: int = 2000
    """How many of the largest groups are compared for such offers."""


POLICY = ClusteringPolicy()
