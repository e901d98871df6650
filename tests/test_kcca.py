import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from sideface import KernelCCA
from sideface.kcca.kernels import Kernel
from sideface.kcca.pca import kernel_pca

KERNELS = [
    (Kernel("linear"), {"kernel": "linear"}),
    (Kernel("poly", degree=3), {"kernel": "poly", "degree": 3, "gamma": 1, "coef0": 0}),
    (Kernel("rbf", 2.0), {"kernel": "rbf", "gamma": 1 / 8}),
]


def planted(count, correlations=(0.9, 0.6), seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, count, 6))
    for column, rho in enumerate(correlations):
        y[:, column] = rho * x[:, column] + np.sqrt(1 - rho**2) * y[:, column]
    return x @ rng.normal(size=(6, 6)) / 3 + 1, y @ rng.normal(size=(6, 6)) / 3 - 1


@pytest.mark.parametrize(("kernel", "theirs"), KERNELS)
@pytest.mark.parametrize("width", [6, 80])
def test_kernel_pca_agrees_with_scikit_learn(kernel, theirs, width):
    rows, new = np.split(np.random.default_rng(1).normal(1, 2 / width**0.5, (50, width)), [40])
    ours, expected = (
        kernel_pca(rows, kernel, 5)(new),
        KernelPCA(5, **theirs).fit(rows).transform(new),
    )
    np.testing.assert_allclose(
        ours * np.sign(ours[0] * expected[0]), expected, rtol=1e-6, atol=1e-8
    )


@pytest.mark.parametrize(("kernel", "theirs"), KERNELS)
def test_it_solves_the_generalised_eigenproblem(kernel, theirs):
    x, y = planted(60)
    a, b = (KernelPCA(5, **theirs).fit_transform(view) for view in (x, y))
    zero = np.zeros((5, 5))
    values, vectors = scipy.linalg.eigh(
        np.block([[zero, a.T @ b], [b.T @ a, zero]]), scipy.linalg.block_diag(a.T @ a, b.T @ b)
    )
    model = KernelCCA(kernel.name, sigma=kernel.sigma, degree=kernel.degree, n_kpca=5).fit(x, y)
    np.testing.assert_allclose(model.correlations_, values[::-1][:5], atol=1e-8)
    expected = (a @ vectors[:5, -1], b @ vectors[5:, -1])
    for ours, direct in zip(model.transform(x, y), expected, strict=True):
        assert abs(np.corrcoef(ours[:, 0], direct)[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize(
    "options", [{"kernel": "linear"}, {"sigma": 20, "n_anchors": 60, "n_kpca": 30}]
)
def test_it_finds_planted_correlations(options):
    model = KernelCCA(**options).fit(*planted(4000))
    assert model.correlations_[0] == pytest.approx(0.9, abs=0.02)
    # A kernel also finds the squares and products of what was planted.
    assert np.abs(model.correlations_[1:] - 0.6).min() < 0.03


def test_a_kernel_finds_what_a_line_cannot():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    scores = [
        KernelCCA(k, n_kpca=4, n_components=1)
        .fit(x[:200], x[:200] ** 2)
        .score(x[200:], x[200:] ** 2)
        for k in ("linear", "rbf")
    ]
    assert abs(scores[0]) < 0.3 and scores[1] > 0.95


@given(st.sampled_from(["linear", "poly", "rbf"]), st.sampled_from([None, 12]), st.integers(0, 99))
def test_one_row_projects_as_in_a_batch(kernel, anchors, seed):
    x, y = planted(40, seed=seed)
    model = KernelCCA(kernel, sigma=(2, 3), ridge=0.1, n_anchors=anchors).fit(x[:30], y[:30])
    for alone, batch in zip(
        model.transform(x[33:34], y[33:34]), model.transform(x[30:], y[30:]), strict=True
    ):
        np.testing.assert_allclose(alone[0], batch[3], atol=1e-6)


def test_groups_pair_every_row_with_every_other():
    x, y = planted(60)
    labels = np.repeat(np.arange(30), 2)
    grouped = KernelCCA("linear", n_kpca=6).fit(x, y, groups=(labels, labels))
    crossed = np.arange(60) ^ 1
    expanded = KernelCCA("linear", n_kpca=6).fit(np.vstack([x, x]), np.vstack([y, y[crossed]]))
    np.testing.assert_allclose(grouped.correlations_, expanded.correlations_)


def test_clone_and_grid_search():
    model = KernelCCA(sigma=(0.41, 0.39), n_components=2, n_kpca=6)
    assert clone(model).get_params() == model.get_params()
    search = GridSearchCV(model, {"sigma": [(0.05, 0.05), (8, 8)]}, cv=3).fit(*planted(150))
    assert search.best_params_ == {"sigma": (8, 8)}
    assert search.transform(planted(5)[0]).shape == (5, 2)


def test_the_default_keeps_p_plus_q_below_n():
    x, y = np.random.default_rng(0).normal(size=(2, 199, 300))
    assert len(KernelCCA(sigma=20).fit(x, y).correlations_) == 99


@pytest.mark.parametrize(
    "options", [{"kernel": "cubic"}, {"sigma": 0}, {"sigma": (1, 2, 3)}, {"ridge": -1}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=r"kernel|sigma|pair|ridge"):
        KernelCCA(**options).fit(*planted(20))
    with pytest.raises(NotFittedError):
        KernelCCA().transform(planted(3)[0])


@pytest.mark.parametrize("offset", [10, 1000, 100_000])
def test_unrelated_views_far_from_the_origin_stay_unrelated(offset):
    x, y = np.random.default_rng(0).normal(size=(2, 200, 3)) + offset
    assert KernelCCA("poly").fit(x, y).correlations_[0] < 0.5


def test_scikit_learns_own_checks_pass():
    """The one that is skipped runs only where SciPy has been started for the array API."""
    results = check_estimator(KernelCCA(), on_skip=None)
    assert len(results) > 40
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"
    }
