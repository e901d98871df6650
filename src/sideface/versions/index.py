"""Find the stored pictures that share keypoints with a new one, without going through them all.

This is locality-sensitive hashing. A keypoint's code is filed under a few keys, each made of some
of its bits. Codes that differ in a few bits then usually share a key, and unrelated ones seldom do.
"""

from __future__ import annotations

import collections
import random
from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.versions.policy import POLICY
from sideface.versions.signature import CODE_BITS, Keypoints, mirrored

Numbers = NDArray[np.uint64]

_BITS_OF_KEYS = [
    random.Random(n).sample(range(CODE_BITS), POLICY.key_bits) for n in range(POLICY.keys)
]
_KEY_MASKS = np.array([sum(1 << bit for bit in bits) for bits in _BITS_OF_KEYS], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Knuth's, which spreads any bits over the upper half
_UPPER_HALF = np.uint64(0xFFFFFFFF00000000)
_MIN_RECENT = 2000  # pictures that may wait in the dictionary before they are sorted in
_SORTED_PER_RECENT = 32  # For each so many sorted pictures, one more may wait. Chosen.


class KeypointIndex:
    """Most keypoints lie in a sorted array, which is compact, and the latest in a dictionary.

    An entry of the array holds a key in its upper half, and in its lower half the keypoint's row in
    the arrays of codes and owners. An owner is the id of a picture.
    """

    def __init__(self) -> None:
        self.last_owner = 0
        self._entries: Numbers = np.zeros(0, np.uint64)
        self._codes: Numbers = np.zeros(0, np.uint64)
        self._owners: NDArray[np.int64] = np.zeros(0, np.int64)
        self._recent_by_key: dict[int, list[tuple[int, int]]] = {}
        self._recent: list[tuple[int, Keypoints]] = []

    def add(self, owner: int, keypoints: Keypoints) -> None:
        self.add_many([(owner, keypoints)])

    def add_many(self, pictures: Sequence[tuple[int, Keypoints]]) -> None:
        """Add the keypoints of pictures, each with its id."""
        self.last_owner = max([self.last_owner, *(owner for owner, _ in pictures)])
        self._recent += pictures
        # Sorting takes longer as the index grows, so it is done ever more seldom.
        if (
            len(self._recent)
            > _MIN_RECENT + len(self._codes) // POLICY.keypoints // _SORTED_PER_RECENT
        ):
            self._sort_in()
            return
        for owner, keypoints in pictures:
            codes = keypoints["code"]
            for code, keys in zip(codes.tolist(), _keys_of(codes).tolist(), strict=True):
                entry = (owner, code)
                for key in keys:
                    self._recent_by_key.setdefault(key, []).append(entry)

    def candidates(self, keypoints: Keypoints, excluded: Container[int] = ()) -> list[int]:
        """Return the ids of the pictures whose keypoints are most like these, best first."""
        codes = np.concatenate([keypoints["code"], mirrored(keypoints)["code"]])
        keys = _keys_of(codes)
        hits = self._sorted_hits(codes, keys)
        for code, its_keys in zip(codes.tolist(), keys.tolist(), strict=True):
            for bucket in filter(None, map(self._recent_by_key.get, its_keys)):
                hits.update((owner, code, stored) for owner, stored in bucket[-POLICY.max_bucket :])
        votes: collections.Counter[int] = collections.Counter()
        for owner, code, stored in hits:
            likeness = POLICY.max_code_distance - (code ^ stored).bit_count()
            if likeness > 0 and owner not in excluded:
                votes[owner] += likeness
        best = votes.most_common(POLICY.max_candidates)
        return [owner for owner, count in best if count >= POLICY.min_votes]

    def _sort_in(self) -> None:
        codes = np.concatenate([keypoints["code"] for _, keypoints in self._recent])
        counts = [len(keypoints) for _, keypoints in self._recent]
        owners = np.repeat([owner for owner, _ in self._recent], counts)
        entries = _keys_of(codes)
        entries |= np.arange(len(self._codes), len(self._codes) + len(codes), dtype=np.uint64)[
            :, None
        ]
        self._entries = np.append(self._entries, entries) if len(self._entries) else entries.ravel()
        self._entries.sort()
        self._codes = np.concatenate([self._codes, codes])
        self._owners = np.concatenate([self._owners, owners])
        self._recent_by_key = {}
        self._recent = []

    def _sorted_hits(self, codes: Numbers, keys: Numbers) -> set[tuple[int, int, int]]:
        """Return an owner, an asked code and a stored code for each like pair that shares a key."""
        if not len(self._entries):
            return set()
        positions = np.searchsorted(self._entries, keys)[..., None] + np.arange(POLICY.max_bucket)
        entries = self._entries.take(positions, mode="clip")
        shares_key = entries & _UPPER_HALF == keys[..., None]
        rows = (entries[shares_key] & ~_UPPER_HALF).astype(np.intp)
        asked = codes[shares_key.nonzero()[0]]
        is_alike = np.bitwise_count(self._codes[rows] ^ asked) < POLICY.max_code_distance
        columns = (self._owners[rows[is_alike]], asked[is_alike], self._codes[rows[is_alike]])
        return set(zip(*(column.tolist() for column in columns), strict=True))


def _keys_of(codes: Numbers) -> Numbers:
    """Return an array of shape (codes, keys), with each key in the upper half of its number."""
    keys = codes[:, None] & _KEY_MASKS
    keys *= _MIXER
    keys &= _UPPER_HALF
    return keys
