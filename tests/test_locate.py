import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sideface import UsageError, locate_faces
from sideface.core.geometry import Similarity, average_face, estimate_yaw, head_frame, mirror
from sideface.research.datasets import cfp
from tests.helpers import blank, drawing, encode, head, true_landmarks


def distance(a, b):
    return float(np.hypot(a[0] - b[0], a[1] - b[1]))


@given(st.integers(-25, 25), st.floats(-3, 3), st.floats(5, 500))
def test_the_average_head_gives_back_its_pose(half_yaw, roll, scale):
    yaw, frame = 2 * half_yaw, Similarity(scale * np.exp(1j * roll), 40 + 9j)
    points = frame(average_face(yaw))
    assert (estimate_yaw(points), estimate_yaw(mirror(points))) == (yaw, -yaw)
    assert head_frame(points, yaw).turn == pytest.approx(frame.turn)


@pytest.mark.parametrize(
    ("yaw", "view"), [(0, "frontal"), (-45, "left"), (-90, "left"), (70, "right"), (90, "right")]
)
def test_a_portrait_needs_no_detector(yaw, view):
    (face,) = locate_faces(head(5, yaw), engine="paper")
    assert face.view == view and abs(face.yaw - yaw) < 15 and face.confidence > 0.99
    for name in ("nose", "mouth", "chin"):
        assert distance(face.landmarks[name], drawing(5, yaw).landmarks[name]) < 5


@pytest.mark.parametrize("engine", ["paper", "sface"])
def test_nobody_at_all(request, engine):
    if engine == "sface":
        request.getfixturevalue("shared")
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    for photo in (
        blank(),
        blank((1, 1)),
        blank((3000, 4)),
        noise,
        skimage.data.moon(),
        skimage.data.page(),
    ):
        assert locate_faces(photo, engine=engine) == []


@pytest.mark.parametrize(("yaw", "view"), [(0, "frontal"), (-90, "left"), (90, "right")])
def test_given_landmarks_override_even_where_there_is_no_face(yaw, view):
    placed = true_landmarks(5, yaw)
    (face,) = locate_faces(blank((256, 256)), placed, engine="paper")
    assert face.hand_placed and face.view == view
    assert all(distance(face.landmarks[name], xy) < 0.01 for name, xy in placed.items())


def test_missing_landmarks_are_filled_in_and_swapped_eyes_are_understood():
    true = true_landmarks(5)
    (face,) = locate_faces(
        head(5), {"left_eye": true["right_eye"], "right_eye": true["left_eye"]}, engine="paper"
    )
    assert distance(face.landmarks["left_eye"], true["left_eye"]) < 0.01
    assert distance(face.landmarks["chin"], true["chin"]) < 5


@pytest.mark.parametrize(
    "landmarks",
    [
        {"ear": (1, 2)},
        {"nose": (9000, 2)},
        {"nose": (np.nan, 2)},
        {"nose": "x"},
        {"nose": (0.5, 0.5), "chin": (0.5, 0.9)},
    ],
)
def test_senseless_landmarks_are_refused(landmarks):
    with pytest.raises(UsageError, match="landmark"):
        locate_faces(head(5), landmarks, engine="paper")


@pytest.mark.parametrize(("yaw", "view"), [(0, "frontal"), (-90, "left")])
def test_one_eye_with_a_side_may_be_either_view(yaw, view):
    placed = {name: drawing(5, yaw).landmarks[name] for name in ("right_eye", "nose", "mouth")}
    placed["left_eye"] = placed.pop("right_eye")
    (face,) = locate_faces(head(5, yaw), placed, engine="paper")
    assert face.view == view
    assert distance(face.landmarks["eye" if yaw else "right_eye"], placed["left_eye"]) < 0.01


def test_tight_crops(shared):
    for path in sorted(shared.glob("data/cfp/Data/Images/00[1-4]/*/0[12].jpg")):
        face = locate_faces(path)[0]
        assert (face.view == "frontal") == (path.parent.name == "frontal")
        assert distance(face.landmarks["nose"], cfp.landmarks(path)["nose"]) < 0.1 * face.box[3]


@pytest.mark.parametrize("view", ["neutral_front", "neutral_left_profile"])
@pytest.mark.parametrize(
    ("canvas", "scale", "corner"),
    [
        ((6000, 8000), 18, (-2400, -2500)),
        ((4000, 3000), 0.5, (2900, 700)),
        ((1300, 900), 0.14, (1100, 70)),
    ],
    ids=["fills 48 MP", "150 px in 12 MP", "40 px"],
)
def test_faces_of_any_size(london, view, canvas, scale, corner):
    nose = np.array(locate_faces(london("002", view))[0].landmarks["nose"])
    portrait, photo = Image.open(london("002", view)), Image.new("RGB", canvas, (200, 205, 200))
    photo.paste(portrait.resize((round(675 * scale),) * 2, Image.Resampling.BILINEAR), corner)
    (face,) = locate_faces(encode(photo, "JPEG"))
    assert distance(face.landmarks["nose"], nose * scale + corner) < 0.06 * face.box[3]


@pytest.mark.parametrize("view", ["neutral_front", "neutral_right_profile"])
@pytest.mark.parametrize("degrees", [25, -25, 90, 180, 270])
def test_tilted_heads_and_scans_on_their_side(london, view, degrees):
    upright = locate_faces(london("004", view))[0]
    (face,) = locate_faces(Image.open(london("004", view)).rotate(degrees, fillcolor="white"))
    turned = (complex(*upright.landmarks["nose"]) - 337 - 337j) * np.exp(-1j * np.radians(degrees))
    assert face.view == upright.view
    assert distance(face.landmarks["nose"], (turned.real + 337, turned.imag + 337)) < 12


def test_a_crowd_of_small_faces_in_a_large_photo(london, london_people):
    photo = Image.new("RGB", (5200, 3500), (200, 205, 200))
    for i, person in enumerate(london_people[:48]):
        photo.paste(
            Image.open(london(person)).resize((220, 220)), (90 + i % 12 * 430, 150 + i // 12 * 830)
        )
    assert len(locate_faces(encode(photo, "JPEG"))) == 48


def test_several_people_come_largest_first(london):
    photo = Image.new("RGB", (2400, 900), "white")
    for x, person, view, size in (
        (0, "001", "neutral_left_profile", 400),
        (500, "002", "neutral_front", 900),
        (1500, "004", "smiling_right_profile", 650),
    ):
        photo.paste(Image.open(london(person, view)).resize((size, size)), (x, 0))
    assert [face.view for face in locate_faces(photo)] == ["frontal", "right", "left"]
