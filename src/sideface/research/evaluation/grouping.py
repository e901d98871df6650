"""How well faces are grouped: the BCubed measures of Bagga and Baldwin (1998)."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence

import numpy as np

from sideface.core.arrays import Matrix


def bcubed(people: Sequence[Hashable], groups: Sequence[Hashable | None]) -> tuple[Matrix, Matrix]:
    """Each face's precision, the share of its group that is its person, and its recall, the share
    of its person that is in its group. A face whose group is None stands alone."""
    own = [(number,) if group is None else group for number, group in enumerate(groups)]
    pairs = list(zip(people, own, strict=True))
    both, sizes = collections.Counter(pairs), collections.Counter(own)
    photos = collections.Counter(people)
    shared = np.array([both[pair] for pair in pairs], float)
    return shared / [sizes[g] for g in own], shared / [photos[p] for p in people]
