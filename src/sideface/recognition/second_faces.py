"""The rule for two faces that show at once and fit one name."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

BEYOND_DOUBT = 1e-3
"""A score is beyond doubt if strangers reach it this many times as often as they get a name."""


class Claim(NamedTuple):
    """A face's claim to a person, and the score that would put it `beyond_doubt`. A confirmed face
    has an infinite score."""

    person: Hashable
    score: float
    beyond_doubt: float = math.inf


def outranked(claims: Mapping[int, Claim], show_at_once: Callable[[int, int], bool]) -> list[int]:
    """Return the keys of the claims that must give way.

    Of faces that show at once, the best keeps the name. Another keeps it too only if it is beyond
    doubt, as in a collage or a mirror.
    """
    kept: dict[Hashable, list[int]] = collections.defaultdict(list)
    losers = []
    for key, claim in sorted(claims.items(), key=lambda item: -item[1].score):
        is_sure = claim.score >= claim.beyond_doubt
        if is_sure or not any(show_at_once(key, better) for better in kept[claim.person]):
            kept[claim.person].append(key)
        else:
            losers.append(key)
    return losers
