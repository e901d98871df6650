"""Score pairs of clusters."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.clustering.clusters import Cluster
from sideface.clustering.policy import POLICY
from sideface.core.arrays import Matrix
from sideface.recognition.calibration import Calibration
from sideface.recognition.scorer import Scorer

Threshold = Callable[[Matrix, Matrix], Matrix]
"""Gives the score to pass, from the turns of the probes and those of what they are compared to."""


class ClusterVectors:
    """Some clusters' vectors, as probes and as enrolled faces, with a row for each."""

    def __init__(self, scorer: Scorer, clusters: Sequence[Cluster]) -> None:
        faces = [cluster.face for cluster in clusters]
        self.probes = scorer.probe_vectors(faces)
        self.enrolled = scorer.enrolled_vectors(faces)
        self.turns = np.array([cluster.turn for cluster in clusters])
        self._calibration = scorer.calibration

    def mutual_scores(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> Matrix:
        """Return, for each pair of rows, the mean of its scores both ways."""
        return (self._scores(first, second) + self._scores(second, first)) / 2

    def _scores(self, probes: NDArray[np.intp], enrolled: NDArray[np.intp]) -> Matrix:
        products = np.einsum("ij,ij->i", self.probes[probes], self.enrolled[enrolled])
        return self._calibration.standardise(products, self.turns[probes])


def mutual_scores(scorer: Scorer, pairs: Sequence[tuple[Cluster, Cluster]]) -> Matrix:
    """Return, for each pair, the mean of its scores both ways."""
    vectors = ClusterVectors(scorer, [cluster for pair in pairs for cluster in pair])
    firsts = 2 * np.arange(len(pairs))
    return vectors.mutual_scores(firsts, firsts + 1)


def least_product(calibration: Calibration, threshold: Threshold) -> float:
    """Return the inner product below which no pair passes this threshold, at any poses."""
    probe_turns = np.array([0.0, 0, 1, 1])
    other_turns = np.array([0.0, 1, 0, 1])
    scores = threshold(probe_turns, other_turns) - POLICY.shortlist_slack
    products = np.repeat(calibration.mean, 2) + np.repeat(calibration.spread, 2) * scores
    return float(products.min())
