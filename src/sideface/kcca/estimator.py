"""Kernel CCA as a scikit-learn estimator."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from sideface.core.arrays import Matrix
from sideface.kcca.cca import canonical_axes, correlation_weights, group_means
from sideface.kcca.kernels import KERNELS, Kernel, Projection
from sideface.kcca.pca import kernel_pca, nystroem_pca

_ALIASES = {"polynomial": "poly", "gaussian": "rbf"}


class KernelCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Kernel PCA on each of two views, then CCA between them (Nadil et al. 2016).

    It finds the wx and wy that maximise wxᵀ Cxy wy / √(wxᵀ Cxx wx · wyᵀ Cyy wy).

    Parameters
    ----------
    kernel : "linear", "poly" for (xᵀy)^degree, or "rbf" for exp(−‖x − y‖² / 2σ²).
    sigma : σ, or a pair with one for each view.
    degree : of the polynomial kernel.
    n_components : canonical dimensions to keep; by default min(p, q).
    n_kpca : principal components p and q, as one number or a pair. By default (n − 1) // 2 each
        for n pairs, the most that keeps p + q < n.
    ridge : the share of the components' mean variance that is added to each variance.
    weighting : scale each canonical axis by its signal-to-noise ratio to this power. With 0, as in
        the paper, all axes count alike.
    n_anchors : approximate the kernel on this many made-up points. Fitting is then linear in n,
        and the fitted model holds no training row.
    random_state : seeds the anchors.

    Attributes
    ----------
    correlations_ : the canonical correlations, largest first; a ridge shrinks them.
    x_projection_, y_projection_ : the fitted map of each view, in plain NumPy.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        sigma: float | tuple[float, float] = 0.5,
        degree: int = 2,
        n_components: int | None = None,
        n_kpca: int | tuple[int, int] | None = None,
        ridge: float = 0.0,
        weighting: float = 0.0,
        n_anchors: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.degree = degree
        self.n_components = n_components
        self.n_kpca = n_kpca
        self.ridge = ridge
        self.weighting = weighting
        self.n_anchors = n_anchors
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: tuple[ArrayLike, ArrayLike] | None = None
    ) -> Self:
        """Learn from X, shape (n, d₁), and y, shape (n, d₂), whose rows are paired.

        With `groups`, a label for each row of X and one for each row of y, every row is instead
        paired with all rows of the other view that have its label.
        """
        views = (
            validate_data(self, X, dtype=np.float64, ensure_min_samples=3, copy=True),
            self._second_view(y).copy(),
        )
        if groups is None:
            check_consistent_length(*views)
            groups = (np.arange(len(views[0])),) * 2
        labels = [np.asarray(each) for each in groups]
        for view, each in zip(views, labels, strict=True):
            check_consistent_length(view, each)
        paired = np.intersect1d(labels[0], labels[1])
        if len(paired) < 3:
            raise ValueError(f"KernelCCA needs at least 3 pairs, got {len(paired)}.")

        maps = self._principal_maps(views, len(paired))
        scores = [project(view) for project, view in zip(maps, views, strict=True)]
        if not all(score.shape[1] for score in scores):
            raise ValueError("A view has no variance under this kernel: are its rows all alike?")
        x_means, y_means = (group_means(s, g, paired) for s, g in zip(scores, labels, strict=True))
        x_axes, y_axes, correlations = canonical_axes(
            scores[0].var(axis=0),
            scores[1].var(axis=0),
            x_means.T @ y_means / len(paired),
            self.ridge,
        )
        kept = slice(self.n_components)
        self.correlations_ = np.minimum(correlations[kept], 1)
        x_scores = scores[0] @ x_axes[:, kept]
        signs = np.sign(x_scores[np.abs(x_scores).argmax(axis=0), range(x_scores.shape[1])])
        scale = signs * correlation_weights(self.correlations_, self.weighting)
        self.x_projection_ = maps[0].then(x_axes[:, kept] * scale)
        self.y_projection_ = maps[1].then(y_axes[:, kept] * scale)
        self._y_features = views[1].shape[1]
        self._n_features_out = len(self.correlations_)
        return self

    def transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Any:
        """The canonical coordinates of X, or the pair for X and y if y is given."""
        check_is_fitted(self)
        x_scores = self.x_projection_(validate_data(self, X, dtype=np.float64, reset=False))
        return x_scores if y is None else (x_scores, self.transform_y(y))

    def transform_y(self, y: ArrayLike) -> Matrix:
        """The canonical coordinates of rows of the second view."""
        check_is_fitted(self)
        rows = self._second_view(y)
        if rows.shape[1] != self._y_features:
            raise ValueError(f"y has {rows.shape[1]} features, but {self._y_features} were fitted.")
        return self.y_projection_(rows)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean correlation between the two views' canonical coordinates."""
        a, b = (scores - scores.mean(axis=0) for scores in self.transform(X, y))
        lengths = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
        return float(np.mean((a * b).sum(axis=0) / np.maximum(lengths, np.finfo(float).tiny)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _principal_maps(self, views: tuple[Matrix, Matrix], pairs: int) -> list[Projection]:
        name = _ALIASES.get(self.kernel, self.kernel)
        if name not in KERNELS:
            raise ValueError(f"kernel must be one of {KERNELS}, got {self.kernel!r}.")
        check_scalar(self.degree, "degree", Integral, min_val=1)
        check_scalar(self.ridge, "ridge", Real, min_val=0)
        check_scalar(self.weighting, "weighting", Real, min_val=0)
        for parameter in ("n_components", "n_anchors"):
            if getattr(self, parameter) is not None:
                check_scalar(getattr(self, parameter), parameter, Integral, min_val=1)
        rng = np.random.default_rng(self.random_state)
        counts = (pairs - 1) // 2 if self.n_kpca is None else self.n_kpca
        maps = []
        for view, sigma, count in zip(views, _both(self.sigma), _both(counts), strict=True):
            check_scalar(sigma, "sigma", Real, min_val=0, include_boundaries="neither")
            check_scalar(count, "n_kpca", Integral, min_val=1)
            kernel = Kernel(name, float(sigma), int(self.degree))
            if self.n_anchors is None:
                maps.append(kernel_pca(view, kernel, count))
            else:
                maps.append(nystroem_pca(view, kernel, count, self.n_anchors, rng))
        return maps

    @staticmethod
    def _second_view(y: ArrayLike) -> Matrix:
        if y is None:
            raise ValueError("KernelCCA requires y to be passed, but the target y is None.")
        rows = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        return rows.reshape(len(rows), -1)


def _both(value: Any) -> tuple[Any, Any]:
    """One setting for each view."""
    if np.ndim(value) == 0:
        return value, value
    if len(value) != 2:
        raise ValueError(f"Give one value, or a pair with one for each view; got {value!r}.")
    return value[0], value[1]
