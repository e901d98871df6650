"""Lay one picture over another by their keypoints."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sideface.core.geometry import Similarity
from sideface.versions import transforms
from sideface.versions.policy import POLICY
from sideface.versions.signature import Keypoints, Signature, mirrored
from sideface.versions.transforms import Transform

_MAX_AXIS_ERROR = 0.3  # How far two matches' zoom and rotation may differ, as a share of them.
_ROUGH_ERROR = 3  # times the allowed error, for a transform that comes from one match alone


class Alignment(NamedTuple):
    """A map from a new picture to a stored one, how many keypoints it brings together, and in how
    many bits their codes differ on average."""

    transform: Transform
    matches: int = 0
    code_distance: float = math.inf


def align(new: Signature, stored: Signature) -> Alignment | None:
    """Return the best map from `new` to `stored`, if enough of their keypoints agree on one."""
    tolerance = POLICY.max_keypoint_error * math.sqrt(stored.width * stored.height)
    plain = _fit(new.keypoints, stored.keypoints, tolerance)
    reflected = _fit(mirrored(new.keypoints), stored.keypoints, tolerance)
    if reflected and (plain is None or reflected.matches > plain.matches):
        return reflected._replace(transform=reflected.transform @ transforms.scaling(-1, 1))
    return plain


def drift(new: Signature, stored: Signature, transform: Transform) -> float:
    """Return how far like keypoints lie apart under a map from `new` to `stored`: the median, as a
    share of the picture's side."""
    codes = (mirrored(new.keypoints) if transforms.is_mirroring(transform) else new.keypoints)[
        "code"
    ]
    distances = np.bitwise_count(codes[:, None] ^ stored.keypoints["code"])
    first, second = np.nonzero(distances <= POLICY.max_code_distance)
    starts = new.keypoints["position"][first].tolist()
    moved = np.array([complex(*transforms.apply(transform, z.real, z.imag)) for z in starts])
    apart = np.abs(moved - stored.keypoints["position"][second]) / math.sqrt(math.prod(stored.size))
    near = apart[apart < POLICY.max_keypoint_error]
    return float(np.median(near)) if len(near) else math.inf


def _fit(source: Keypoints, target: Keypoints, tolerance: float) -> Alignment | None:
    """Each pair of like keypoints proposes a similarity. Fit the one that most pairs support."""
    distances = np.bitwise_count(source["code"][:, None] ^ target["code"])
    first, second = np.nonzero(distances <= POLICY.max_code_distance)
    if len(first) < POLICY.min_keypoints:
        return None
    start, end = source["position"][first], target["position"][second]
    turns = (target["axis"][second] / source["axis"][first])[:, None]
    errors = np.abs(turns * (start - start[:, None]) - (end - end[:, None]))
    supports = errors < _ROUGH_ERROR * tolerance
    supports &= np.abs(turns.T / turns - 1) < _MAX_AXIS_ERROR
    chosen = supports[supports.sum(axis=1).argmax()]
    # SIFT gives some points twice, with two directions, and those say nothing new.
    if len(set(start[chosen].tolist())) < POLICY.min_keypoints:
        return None
    similarity = Similarity.fit(start[chosen], end[chosen])
    is_close = np.abs(similarity(start) - end) < tolerance
    matches = min(len(set(points[is_close].tolist())) for points in (start, end))
    if matches < POLICY.min_keypoints:
        return None
    code_distance = float(distances[first, second][is_close].mean())
    return Alignment(transforms.of_similarity(similarity), matches, code_distance)
