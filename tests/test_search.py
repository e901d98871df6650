"""No ordinary face is lost, and nothing else is found."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

import sideface
from sideface import FaceError, locate_faces
from sideface.core.parallel import ordered_map
from sideface.detection import detector
from tests.helpers import encode, lines, run

GREY = (215, 218, 215)
VIEWS = ["neutral_front", "smiling_left_profile"]


@pytest.fixture
def photo(london):
    """photo((width, height), (person, view, size, corner), ...) is a JPEG with those portraits."""

    def photo(size, *parts, change=lambda number, image: image):
        canvas = Image.new("RGB", size, GREY)
        for number, (person, view, side, corner) in enumerate(parts):
            canvas.paste(
                change(number, Image.open(london(person, view)).resize((side, side))), corner
            )
        return encode(canvas, "JPEG", quality=92)

    return photo


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("roll", [75, 110, 140, 180, -100])
def test_a_rolled_head_beside_an_upright_one(photo, view, roll):
    parts = (("002", "neutral_front", 675, (0, 0)), ("004", view, 675, (675, 0)))
    faces = locate_faces(
        photo((1350, 675), *parts, change=lambda n, image: image.rotate(n * roll, fillcolor=GREY))
    )
    upright, rolled = sorted(faces, key=lambda face: face.box)
    assert (
        abs(upright.frame.degrees) < 15 > abs((rolled.frame.degrees + roll + 180) % 360 - 180) - 10
    )


@pytest.mark.parametrize("view", VIEWS)
def test_seven_stops_under_is_as_the_brightened_copy(london_gallery, london, london_people, view):
    def dark(person):
        light = (np.asarray(Image.open(london(person, view))) / 255) ** 2.2 / 2**7
        return encode(Image.fromarray(np.rint(255 * light ** (1 / 2.2)).astype(np.uint8)), "PNG")

    people = london_people[:8]
    with sideface.Gallery(london_gallery) as gallery:
        assert [r.faces[0].match for r in gallery.identify_many(map(dark, people))] == people


@pytest.mark.parametrize("view", VIEWS)
def test_a_face_of_80_pixels_in_a_panorama(photo, view):
    (face,) = locate_faces(photo((16_000, 3_000), ("002", view, 200, (12_345, 1_234))))
    assert abs(face.box[0] - 12_400) < 30


@pytest.mark.parametrize("corner", [(-300, 0), (0, -280), (300, 0), (0, 260)])
def test_a_face_cut_by_the_frame(photo, corner):
    assert len(locate_faces(photo((675, 675), ("002", "neutral_front", 675, corner)))) == 1


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("large", "small"), [(1350, 110), (4000, 160)])
def test_a_small_face_beside_a_large_one(photo, view, large, small):
    parts = (("002", "neutral_front", large, (0, 0)), ("004", view, small, (70, large // 4)))
    assert len(locate_faces(photo((large, large), *parts))) == 2


def test_720_faces_are_all_found_or_refused(london, london_people, monkeypatch):
    fronts = [
        np.asarray(Image.open(london(p)).crop((150, 120, 525, 570)).resize((60, 72)))
        for p in london_people
    ]
    crowd = np.vstack(
        [np.hstack([fronts[(row + 7 * n) % 68] for n in range(36)]) for row in range(20)]
    )
    assert len(locate_faces(crowd)) == 720
    monkeypatch.setattr(detector, "MOST_PROPOSALS", 500)
    with pytest.raises(sideface.PhotoError, match="over 500 faces"):
        locate_faces(crowd)


def test_the_main_face_is_judged_by_size_place_and_quality(photo, tmp_path):
    main, beside = ("001", "neutral_front", 600, (450, 0)), ("004", "neutral_front", 540)
    at_the_edge = photo((1500, 600), main, (*beside, (-130, 30)))
    blurred = photo(
        (1150, 600),
        (*beside, (50, 0)),
        main,
        change=lambda n, image: image if n else image.filter(ImageFilter.GaussianBlur(7)),
    )
    with sideface.Gallery(tmp_path / "g.db") as gallery:
        for each in (at_the_edge, blurred):
            assert len(locate_faces(each)) == 2
            gallery.enroll("ada", each)
        assert all(600 < each.face.box[0] < 700 for each in gallery.photos("ada"))


def test_one_of_two_equals_is_picked_by_its_number(photo, tmp_path):
    couple = tmp_path / "couple.jpg"
    couple.write_bytes(
        photo(
            (1350, 675), *((p, "neutral_front", 675, (x, 0)) for p, x in (("001", 0), ("004", 675)))
        )
    )
    assert (
        "by its number" in run("enroll", tmp_path / "g.db", couple, "--name", "b", status=1).stderr
    )
    run("enroll", tmp_path / "g.db", couple, "--name", "b", "--face", 2)
    with sideface.Gallery(tmp_path / "g.db") as gallery:
        assert (
            list(gallery.photos("b")[0].face.box)
            == lines(run("locate", couple, "--json"))[0]["faces"][1]["box"]
        )
        assert gallery.enroll("a", couple, face=1).status == "enrolled"
        with pytest.raises(FaceError, match="has 2 faces"):
            gallery.enroll("c", couple, face=3)


def test_a_collage_of_one_person_is_all_named(london_gallery, photo):
    views = ("smiling_front", "neutral_left_3quarter", "smiling_right_3quarter")
    collage = photo(
        (1500, 500), *(("002", view, 500, (500 * n, 0)) for n, view in enumerate(views))
    )
    with sideface.Gallery(london_gallery) as gallery:
        assert [face.match for face in gallery.identify(collage)] == ["002"] * 3


@pytest.mark.parametrize("engine", ["sface", "paper"])
def test_things_are_not_faces(shared, engine):
    paths = sorted((shared / "data/faceless").glob("*.jpg"))[:100]
    assert sum(ordered_map(lambda path: bool(locate_faces(path, engine=engine)), paths)) <= 1
