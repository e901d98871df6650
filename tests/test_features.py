import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import map_coordinates
from skimage.feature import local_binary_pattern

from sideface import locate_faces
from sideface.core.geometry import NAMES, Similarity, average_face
from sideface.core.pictures import Picture
from sideface.paper import normalise
from sideface.paper.descriptor import AS_PUBLISHED
from sideface.paper.lbp import histogram, lbp
from sideface.recognition.paper_describer import Paper
from tests.helpers import drawing, true_landmarks

NOISE = np.random.default_rng(0).random((14, 17))


@given(arrays(np.uint8, (5, 6), elements=st.integers(0, 3)))
def test_lbp_is_equations_1_and_2_even_at_ties(image):
    for y, x in np.ndindex(3, 4):
        centre = image[y + 1, x + 1]
        around = [image[y + 1, x + 2], image[y, x + 1], image[y + 1, x], image[y + 2, x + 1]]
        assert lbp(image, 4, 1)[y + 1, x + 1] == sum(
            2 ** (i - 1) * int(centre < n) for i, n in enumerate(around, 1)
        )


def test_lbp_samples_a_circle():
    codes = lbp(NOISE, 6, 2)
    for y, x in np.ndindex(NOISE.shape):
        angles = np.arange(6) * math.pi / 3
        around = map_coordinates(
            NOISE, [y - 2 * np.sin(angles), x + 2 * np.cos(angles)], order=1, mode="nearest"
        )
        assert codes[y, x] == sum(2**i for i, n in enumerate(around) if NOISE[y, x] < n - 1e-9)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize(("neighbours", "radius"), [(8, 1), (6, 2), (6, 1.5)])
def test_lbp_agrees_with_scikit_image_away_from_ties_and_edges(neighbours, radius):
    inner = np.s_[2:-2, 2:-2]
    expected = local_binary_pattern(NOISE, neighbours, radius)
    np.testing.assert_array_equal(lbp(NOISE, neighbours, radius)[inner], expected[inner])


def test_eight_neighbours_fit_64_bins():
    shares = histogram(np.array([0, 3, 4, 255]), 8, 64)
    assert (len(shares), shares[0], shares[1], shares[63]) == (64, 0.5, 0.25, 0.25)


@given(st.floats(-1, 1), st.floats(10, 400), st.sampled_from([18, 20, 22]))
def test_both_normalisations(roll, scale, alpha):
    placed = Similarity(scale * np.exp(1j * roll), 5 + 7j)
    front, side = placed(average_face(0)), placed(average_face(-90))
    assert np.diff(normalise.frontal(front)(front[:2]))[0] == pytest.approx(normalise.EYE_DISTANCE)
    at = dict(zip(NAMES, normalise.profile(side, alpha, 0.9)(side), strict=True))
    tangent = at["chin"] - at["nose"]
    assert math.degrees(math.atan2(tangent.real, tangent.imag)) == pytest.approx(alpha)
    assert abs(at["chin"] - at["right_eye"]) == pytest.approx(0.9)


@pytest.mark.parametrize("yaw", [0, -90])
def test_896_values_and_a_mirror_swaps_the_halves(yaw):
    pixels, placed = drawing(2, yaw).pixels, true_landmarks(2, yaw)
    flipped = {name: (255 - x, y) for name, (x, y) in placed.items()}
    plain, mirrored = (
        Paper(AS_PUBLISHED).describe(
            Picture.from_pixels(p), locate_faces(p, own, engine="paper")[0]
        )[0]
        for p, own in ((pixels, placed), (pixels[:, ::-1].copy(), flipped))
    )
    np.testing.assert_allclose(plain[0].reshape(14, 64).sum(axis=1), 1, atol=1e-5)
    assert np.isnan(plain[1]).all() == bool(yaw)
    assert np.abs(plain[0] - mirrored[1]).sum() < 0.3
