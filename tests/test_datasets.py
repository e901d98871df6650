"""FERET, SCface and FEI are read from small trees built here; the real sets were not at hand."""

import bz2

import pytest
from PIL import Image

from sideface import DataError, load_engine
from sideface.research.datasets.reading import read_dataset
from sideface.research.learning.observations import observe
from tests.helpers import drawing, encode, true_landmarks


def read(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    dataset = read_dataset(root)
    return dataset.layout, [(s.person, s.pose, s.path.rsplit("/", 1)[1]) for s in dataset.samples]


def test_color_feret(tmp_path):
    images = "dvd1/data/images/00002/00002_930831"
    assert read(
        tmp_path,
        *(
            f"{images}_{end}"
            for end in ("pl.ppm.bz2", "fb.ppm", "fa_a.ppm", "fa_a.ppm.bz2", "hr.ppm", "rb.ppm")
        ),
        "dvd1/data/smaller/00003/00003_930831_fa.ppm",
    ) == (
        "color-feret",
        [
            ("00002", pose, f"00002_930831_{end}")
            for pose, end in (
                ("frontal", "fa_a.ppm"),
                ("frontal", "fb.ppm"),
                ("67.5°", "hr.ppm"),
                ("profile", "pl.ppm.bz2"),
            )
        ],
    )


def test_feret_landmarks_are_used_on_request_and_the_chin_is_filled_in(tmp_path):
    photo, truth = (
        tmp_path / "dvd2/data/images/00005/00005_940128_fa.ppm.bz2",
        tmp_path / "dvd2/data/ground_truths/name_value/00005/00005_940128_fa.txt",
    )
    for path in (photo, truth):
        path.parent.mkdir(parents=True)
    photo.write_bytes(bz2.compress(encode(Image.fromarray(drawing(5).pixels), "PPM")))
    true = {name: (round(x), round(y)) for name, (x, y) in true_landmarks(5).items()}
    # FERET's left eye is the person's, on the picture's right.
    named = {"left_eye": true["right_eye"], "right_eye": true["left_eye"], "nose": true["nose"]}
    truth.write_text(
        "pose=fa\n" + "".join(f"{name}_coordinates={x} {y}\n" for name, (x, y) in named.items())
    )
    (automatic,), (placed,) = (
        observe(load_engine("paper"), read_dataset(tmp_path).samples, landmarks=on)
        for on in (False, True)
    )
    assert not automatic.face.hand_placed and placed.face.landmarks["left_eye"] == true["left_eye"]
    assert placed.face.landmarks["chin"] == pytest.approx(true["chin"], abs=4)


def test_grey_feret(tmp_path):
    assert read(tmp_path, "a/00001pr010_930831.tif.bz2", "a/00001fa010a_930831.tif.bz2") == (
        "grey-feret",
        [
            ("00001", "frontal", "00001fa010a_930831.tif.bz2"),
            ("00001", "profile", "00001pr010_930831.tif.bz2"),
        ],
    )


def test_scface(tmp_path):
    (tmp_path / "all.txt").write_text("001_cam1_2 10 11 20 11 15 16 15 22\n")
    layout, samples = read(
        tmp_path,
        "mugshot_frontal_cropped_all/001_frontal.JPG",
        "mugshot_frontal_original_all/001_frontal.JPG",
        *(f"mugshot_rotation_all/001_{pose}.jpg" for pose in ("F", "L2", "R4")),
        "surveillance_cameras_distance_2/cam_1/001_cam1_2.jpg",
    )
    assert (layout, [pose for _, pose, _ in samples]) == (
        "scface",
        ["frontal", "frontal", "45°", "profile", "distance 2"],
    )
    assert read_dataset(tmp_path).samples[-1].landmarks()["mouth"] == [15, 22]


def test_scfaces_infrared_cameras_are_kept_apart(tmp_path):
    names = (f"surveillance_cameras_distance_1/cam_{n}/001_cam{n}_1.jpg" for n in (5, 6, 7))
    poses = [pose for _, pose, _ in read(tmp_path, *names)[1]]
    assert poses == ["distance 1", "infrared, distance 1", "infrared, distance 1"]


def test_fei(tmp_path):
    assert read(tmp_path, "10-11.jpg", "2-01.jpg", "2-05.jpg", "2-11.jpg") == (
        "fei",
        [
            ("2", "profile", "2-01.jpg"),
            ("2", "shot 05", "2-05.jpg"),
            ("2", "frontal", "2-11.jpg"),
            ("10", "frontal", "10-11.jpg"),
        ],
    )


def test_folders_by_person_or_by_pose(tmp_path):
    assert read(tmp_path / "a", "ada/Front.jpg", "ada/x.jpg", "bo/profile/1.jpg")[1] == [
        ("ada", "frontal", "Front.jpg"),
        ("ada", "", "x.jpg"),
        ("bo", "profile", "1.jpg"),
    ]
    assert read(tmp_path / "b", "fronts/ada.jpg", "sides/ada.jpg")[1] == [
        ("ada", "frontal", "ada.jpg"),
        ("ada", "profile", "ada.jpg"),
    ]


def test_a_csv_with_poses_and_groups(tmp_path):
    (tmp_path / "set.csv").write_text("Person;Photo;Pose;Group\nada;a.jpg;Left;A\n")
    (sample,) = read_dataset(tmp_path / "set.csv").samples
    assert (sample.pose, sample.groups) == ("profile", {"group": "a"})


def test_an_unknown_layout_lists_the_known_ones(tmp_path):
    with pytest.raises(DataError, match=r"(?s)CFP.*London.*FERET.*SCface.*FEI.*folder.*CSV"):
        read(tmp_path, "holiday.jpg")


def test_the_real_sets(shared):
    cfp, london = (read_dataset(shared / "data" / name) for name in ("cfp", "london"))
    assert (cfp.layout, len(cfp.samples), len(cfp.pairs())) == ("cfp", 4200, 6 * 700)
    assert set(cfp.samples[0].landmarks()) >= {"left_eye", "nose", "mouth", "chin"}
    assert (london.layout, len(london.samples), london.samples[0].pose) == (
        "london",
        680,
        "frontal",
    )
    assert set(london.samples[0].groups) == {"age", "gender", "ethnicity"}
