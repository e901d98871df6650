import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import sideface
from sideface import FaceError, KernelCCA, PaperFeatures, UsageError
from tests.helpers import blank, head, true_landmarks


def test_it_works_in_a_pipeline():
    model = clone(make_pipeline(PaperFeatures(tuned=True), KNeighborsClassifier(1)))
    model.set_params(paperfeatures__regions=(2, 3, 5, 6, 7, 8, 9, 10, 11, 12))
    model.fit([head(n) for n in range(8)], range(8))
    assert model.score([head(n, 0, 1) for n in range(8)], range(8)) == 1


def test_a_whole_set_goes_through_kernel_cca(pairs):
    samples = sideface.read_dataset(pairs).samples
    fronts, sides = (
        PaperFeatures(on_missing="nan").transform([s for s in samples if s.pose == pose])
        for pose in ("frontal", "profile")
    )
    assert fronts.shape == sides.shape == (100, 896)
    found = ~np.isnan(fronts + sides).any(axis=1)
    fronts, sides = fronts[found], sides[found]
    gallery, probes = (
        KernelCCA(n_kpca=15).fit(fronts[20:], sides[20:]).transform(fronts[:20], sides[:20])
    )
    nearest = np.linalg.norm(probes[:, None] - gallery, axis=2).argmin(axis=1)
    assert np.mean(nearest == np.arange(20)) > 0.25


def test_the_crops_and_regions_are_those_that_are_described():
    features, photo = PaperFeatures(), (head(3), true_landmarks(3))
    halves = features.halves(photo)
    assert set(halves) == {"left", "right"} and set(features.halves(head(3, -90))) == {"left"}
    assert halves["left"].pixels.shape == (141, 122, 3) and len(halves["left"].regions) == 14
    left, right, mean = (
        PaperFeatures(half=h).transform([photo])[0] for h in ("left", "right", "mean")
    )
    assert np.allclose(mean, (left + right) / 2) and np.allclose(
        mean.reshape(14, 64).sum(axis=1), 1
    )
    assert np.array_equal(PaperFeatures([14]).transform([photo])[0], mean[-64:])


def test_slips_are_explained():
    with pytest.raises(FaceError):
        PaperFeatures().transform([blank()])
    assert np.isnan(PaperFeatures(on_missing="nan").transform([blank()])).all()
    with pytest.raises(UsageError, match="list"):
        PaperFeatures().transform("ada.jpg")
    with pytest.raises(UsageError, match="1 to 14"):
        PaperFeatures([0]).fit([])
