"""The paper's leave-one-out-like protocol on arrays, without repeating what the folds share.

The kernel is computed once for all folds. With no ridge, CCA between whitened kernel principal
components is one small singular value decomposition.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.defaults import SEED
from sideface.core.parallel import ordered_map
from sideface.kcca.kernels import Kernel, squared_distances
from sideface.kcca.pca import centred_gram, leading_axes
from sideface.research.evaluation.polar import turned
from sideface.research.learning.bridges import derangement

_TIE = 1e-9  # Distances that differ by less than this share differ only by rounding.


@dataclass(frozen=True)
class Pairs:
    """The descriptions of m pairs, and of g other people's frontals.

    frontals: (m, d), the half that each person's profile shows; `sides` (m,) says which.
    profiles: (m, d), scaled by the person's own frontal, for training.
    probes: (m, d), the same photos scaled by the training mean, which cannot leak the answer.
    others: (g, 2, d), both halves.
    """

    frontals: Matrix
    profiles: Matrix
    probes: Matrix
    sides: NDArray[np.intp]
    others: Matrix

    def only(self, columns: NDArray[np.intp]) -> Pairs:
        frontals, profiles, probes, others = (
            rows[..., columns] for rows in (self.frontals, self.profiles, self.probes, self.others)
        )
        return Pairs(frontals, profiles, probes, self.sides, others)

    @property
    def components(self) -> int:
        """The paper's p = q, the most that keeps p + q below the number of training pairs."""
        return (len(self.frontals) - 2) // 2


@dataclass(frozen=True)
class _Whitened:
    """A view's whitened components, of the training rows (orthonormal columns) and of new rows."""

    training: Matrix
    new: Matrix


def _whiten(gram: Matrix, new: Matrix, count: int) -> _Whitened:
    values, vectors = leading_axes(centred_gram(gram), count)
    return _Whitened(
        vectors, (new - gram.mean(axis=0)) @ ((vectors - vectors.mean(axis=0)) / values)
    )


class _Folds:
    """Kernel values between all rows; with no kernel, squared distances."""

    def __init__(self, pairs: Pairs, frontal: Kernel | None, profile: Kernel | None) -> None:
        def between(kernel: Kernel | None, rows: Matrix, columns: Matrix) -> Matrix:
            return (kernel or squared_distances)(rows.astype(float), columns.astype(float))

        self.sides = pairs.sides
        self.frontals = between(frontal, pairs.frontals, pairs.frontals)
        self.others = [between(frontal, pairs.others[:, side], pairs.frontals) for side in (0, 1)]
        self.profiles = between(profile, pairs.profiles, pairs.profiles)
        self.probes = between(profile, pairs.probes, pairs.profiles)

    def without(self, person: int) -> tuple[tuple[Matrix, Matrix], tuple[Matrix, Matrix]]:
        """For each view, the training block and the new rows. The gallery starts with `person`."""
        rest = np.delete(np.arange(len(self.sides)), person)
        gallery = np.vstack([self.frontals[person], self.others[self.sides[person]]])
        return (
            (self.frontals[np.ix_(rest, rest)], gallery[:, rest]),
            (self.profiles[np.ix_(rest, rest)], self.probes[person, rest][None]),
        )


def distances(
    pairs: Pairs,
    kernels: tuple[Kernel, Kernel],
    *,
    shuffled: bool = False,
    dimensions: Sequence[int] | None = None,
    training_in_gallery: bool = False,
) -> Matrix:
    """Squared distances from each probe to its gallery, whose first entry is its own frontal.

    The shape is (m, 1 + g); with `dimensions`, (m, len(dimensions), 1 + g), for the first so many
    canonical dimensions. `training_in_gallery` puts the training people in place of the others,
    which makes a score meaningless, and is here to show that.
    """
    folds = _Folds(pairs, *kernels)
    partners = derangement(len(pairs.sides) - 1, SEED) if shuffled else slice(None)

    def fold(person: int) -> Matrix:
        frontal, profile = (_whiten(*view, pairs.components) for view in folds.without(person))
        gallery = (
            np.vstack([frontal.new[:1], frontal.training]) if training_in_gallery else frontal.new
        )
        gaps = _canonical_gaps(
            gallery, frontal.training.T @ profile.training[partners], profile.new
        )
        if dimensions is None:
            return gaps.sum(axis=1)
        return np.array([gaps[:, :count].sum(axis=1) for count in dimensions])

    return np.array(list(ordered_map(fold, range(len(pairs.sides)))))


def _canonical_gaps(gallery: Matrix, cross: Matrix, probe: Matrix) -> Matrix:
    left, _, right = np.linalg.svd(cross, full_matrices=False)
    return (gallery @ left - probe @ right.T) ** 2


def ranks(squared: Matrix) -> NDArray[np.intp]:
    """The rank of the first entry along the last axis. Ties count against it."""
    return np.sum(squared <= squared[..., :1] * (1 + _TIE) + 1e-24, axis=-1)


class SigmaGrid:
    """The Gaussian kernel at every pair of σ for the two views."""

    def __init__(self, pairs: Pairs, sigmas: Sequence[float]) -> None:
        self._folds, self._sigmas, self._count = _Folds(pairs, None, None), sigmas, pairs.components

    def ranks(self, person: int) -> NDArray[np.intp]:
        """One fold's rank for each (frontal σ, profile σ).

        On all canonical dimensions, CCA only turns one whitened view onto the other, and only the
        probe needs turning. That is a quarter of the work of a full decomposition.
        """
        factors = [-0.5 / sigma**2 for sigma in self._sigmas]
        frontals, profiles = (
            [_whiten(np.exp(f * training), np.exp(f * new), self._count) for f in factors]
            for training, new in self._folds.without(person)
        )
        found = np.empty((len(frontals), len(profiles)), np.intp)
        # At a very small or large σ a view has fewer components, and takes the slow way.
        full = [j for j, each in enumerate(profiles) if each.training.shape[1] == self._count]
        stacked = np.array([profiles[j].training.T for j in full])
        probes = np.array([profiles[j].new[0] for j in full])
        for row, frontal in zip(found, frontals, strict=True):
            quick = full if frontal.training.shape[1] == self._count else []
            if quick:
                crosses = stacked.reshape(-1, stacked.shape[-1]) @ frontal.training
                crosses = crosses.reshape(len(full), self._count, -1).swapaxes(1, 2)
                moved = turned(crosses, probes)
                lengths = np.sum(frontal.new**2, axis=1) + np.sum(moved**2, axis=1)[:, None]
                row[full] = ranks(np.abs(lengths - 2 * moved @ frontal.new.T))
            for j in set(range(len(profiles))).difference(quick):
                cross = frontal.training.T @ profiles[j].training
                row[j] = ranks(_canonical_gaps(frontal.new, cross, profiles[j].new).sum(axis=1))
        return found
