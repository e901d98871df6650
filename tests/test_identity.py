"""A face is stored once, has at most one person, and keeps what the user said of it."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import sideface
from sideface import FaceError, Gallery
from sideface.core.media import Media, Place
from sideface.media.photos import Photo
from sideface.versions import transforms
from tests.helpers import encode, head, lines, run, side_by_side, tagged


@pytest.fixture
def gallery(location, london, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, person in (("ada", "001"), ("ben", "004")):
        (tmp_path / "fronts").mkdir(exist_ok=True)
        shutil.copy(london(person), tmp_path / f"fronts/{name}.jpg")
    (tmp_path / "archive").mkdir()
    with Gallery(location) as opened:
        opened.enroll_many(sideface.read_sources(["fronts"]))
        yield opened


def guesses(gallery):
    gallery.scan("archive")
    return gallery.faces(kind="match")


def counts(gallery):
    return {person.person: person.photos for person in gallery.people()}


def test_a_folder_enrolled_again_after_a_rename(gallery, location, london):
    gallery.rename("ada", "Ada L")
    assert "ada is now called Ada L" in run("enroll", location, "fronts").stderr
    assert counts(gallery) == {"Ada L": 1, "ben": 1}
    more = [*sideface.read_sources(["fronts"]), ("ada", london("001", "smiling_front"))]
    assert [r.status for r in gallery.enroll_many(more)] == ["unchanged", "enrolled", "unchanged"]
    assert gallery.forget("Ada L") == 2 and gallery.identify("fronts/ada.jpg")[0].match is None


def test_an_enrolled_photo_cannot_get_a_second_name(gallery, london):
    for photo in ("fronts/ada.jpg", tagged(london("001").read_bytes())):
        with pytest.raises(FaceError, match="already enrolled as 'ada'"):
            gallery.enroll("eve", photo)
    twice = [(name, london("144")) for name in ("one", "two")]
    assert [result.status for result in gallery.enroll_many(twice)] == ["enrolled", "refused"]


def test_an_overwritten_photo_replaces_another_person_but_not_the_same(gallery, location, london):
    shutil.copy(london("001", "smiling_front"), "fronts/ada.jpg")
    shutil.copy(london("144"), "fronts/ben.jpg")
    done = run("enroll", location, "fronts", "--json")
    assert [line["status"] for line in lines(done)] == ["enrolled", "replaced"]
    assert "another face before" in done.stderr and counts(gallery) == {"ada": 2, "ben": 1}
    assert [gallery.identify(london(p, "smiling_front"))[0].match for p in ("004", "144")] == [
        None,
        "ben",
    ]


def test_somebody_else_is_refused_one_call_at_a_time_as_in_a_batch(
    gallery, location, london, fairface
):
    other, own = fairface(age="0-2")[0], london("004", "smiling_left_profile")
    with pytest.raises(FaceError, match="looks like none of ben's"):
        gallery.enroll("ben", other)
    assert "--allow-mixed" in run("enroll", location, other, "--name", "ben", status=1).stderr
    assert [r.status for r in gallery.enroll_many([("ben", other), ("ben", own)])] == [
        "refused",
        "enrolled",
    ]
    new = [("eve", photo) for photo in (other, london("144"), london("144", "smiling_front"))]
    assert [r.status for r in gallery.enroll_many(new)] == ["refused", "enrolled", "enrolled"]
    assert gallery.enroll("ben", other, allow_mixed=True).status == "enrolled"


def test_a_csv_export_keeps_the_confirmed_face_of_a_group(gallery, location, london):
    side_by_side((london("144"), 675), (london("001", "smiling_front"), 300)).save("archive/a.jpg")
    (guess,) = guesses(gallery)
    gallery.name("ada", face=guess.id)
    gallery.enroll("ben", london("004", "smiling_front").read_bytes())
    assert "not enrolled from a file: 1 of 4" in run("export", location, "list.csv").stderr
    run("enroll", "copy.db", "list.csv")
    with Gallery("copy.db") as copy:
        assert [p.face.box for p in copy.photos("ada")] == [
            p.face.box for p in gallery.photos("ada")
        ]


def test_a_rejection_outlasts_new_tags_a_move_a_turn_and_another_precision(
    gallery, location, london, tmp_path
):
    photo = encode(
        side_by_side((london("001", "smiling_front"), 400), (london("144"), 675)), "JPEG"
    )
    (tmp_path / "archive/a.jpg").write_bytes(photo)
    gallery.reject(guesses(gallery)[0].id)
    (tmp_path / "archive/a.jpg").unlink()
    for orientation in (None, 2, 6):
        (tmp_path / f"archive/moved {orientation}.jpg").write_bytes(tagged(photo, orientation))
    for options in ((), ("--cache", "other cache")):
        found = lines(
            run(
                "identify",
                location,
                "archive",
                "--json",
                *options,
                env={"SIDEFACE_PRECISION": "f32"},
            )
        )
        assert ["rejected" in line["faces"][1]["reason"] for line in found] == [True] * 3
    assert guesses(gallery) == []


def test_rejecting_the_stronger_face_lets_the_other_be_judged_afresh(gallery, london):
    weaker = london("001", "smiling_left_profile")
    side_by_side((london("001", "smiling_front"), 675), (weaker, 500)).save("archive/a.jpg")
    _, face = gallery.identify("archive/a.jpg")
    # A rate at which the weaker face passes, but not beyond doubt.
    rates = [
        r
        for r in np.geomspace(1e-12, 0.1, 40)
        if gallery.identify("archive/a.jpg", fpir=r)[1].reason
    ]
    fpir = max(rates)
    assert "another face" in gallery.identify("archive/a.jpg", fpir=fpir)[1].reason
    gallery.reject(guesses(gallery)[0].id)
    assert [f.match for f in gallery.identify("archive/a.jpg", fpir=fpir)] == [None, "ada"]
    assert [guess.box for guess in gallery.faces(kind="match")] == [face.box]


def test_a_confirmed_face_keeps_its_name_until_the_last_word(gallery, london):
    shutil.copy(london("001", "smiling_left_profile"), "archive/a.jpg")
    (guess,) = guesses(gallery)
    gallery.name("ada", face=guess.id)
    gallery.enroll("twin", london("001", "neutral_left_profile"))
    assert gallery.identify("archive/a.jpg", fpir=1e-12)[0].match == "ada"
    gallery.forget("twin")
    gallery.reject(guess.id)
    assert counts(gallery)["ada"] == 1 and "rejected" in gallery.identify("archive/a.jpg")[0].reason
    gallery.name("ada", face=guess.id)
    assert counts(gallery)["ada"] == 2 and gallery.identify("archive/a.jpg")[0].match == "ada"


def test_chmod_changes_nothing(gallery, london, tmp_path):
    shutil.copy(london("001", "smiling_front"), "archive/a.jpg")
    before = guesses(gallery)
    (tmp_path / "archive/a.jpg").chmod(0o400)
    assert guesses(gallery) == before != []


@pytest.mark.parametrize("held", ["photo", "document", "model"])
def test_no_output_replaces_a_file_of_another_kind(tmp_path, monkeypatch, held):
    monkeypatch.chdir(tmp_path)
    data = {
        "photo": head(1),
        "document": b"PK\5\6" + bytes(18),
        "model": sideface.load_engine("paper").model.to_bytes(),
    }[held]
    with Gallery("g.db", "paper") as gallery:
        gallery.enroll("one", head(1))
    (tmp_path / "probe.jpg").write_bytes(head(2))
    for name, *command in (
        ("ada.jpg", "export", "g.db"),
        ("a.csv", "export", "g.db"),
        ("a.csv", "identify", "g.db", "probe.jpg", "--csv"),
        ("a.png", "identify", "g.db", "probe.jpg", "--sheet"),
    ):
        run(*command, name), run(*command, name)  # Its own kind may be replaced.
        (tmp_path / name).write_bytes(data)
        assert "choose another name" in run(*command, name, status=2).stderr
        assert (tmp_path / name).read_bytes() == data
        (tmp_path / name).unlink()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_is_known_by_its_picture_and_not_by_its_tags(kind):
    exif, image = Image.Exif(), Image.fromarray(Photo(head(1)).picture().level(0))
    exif[270] = "a caption"
    plain, captioned = (Photo(encode(image, kind, **tags)).media for tags in ({}, {"exif": exif}))
    assert plain.sha256 != captioned.sha256 and plain.is_same(captioned)
    assert not plain.is_same(Photo(encode(ImageOps.mirror(image), kind)).media)


@given(st.integers(1, 8), st.integers(1, 8), st.integers(0, 29), st.integers(0, 19))
def test_a_place_follows_any_change_of_orientation(before, after, x, y):
    def place_under(orientation):
        image = Image.new("L", (30, 20))
        image.putpixel((x, y), 255)
        image.getexif()[274] = orientation
        left, top, *_ = ImageOps.exif_transpose(image).getbbox()
        return Place(1, left + 0.5, top + 0.5, 9)

    first, second = (Media("", "", "same", each, 30, 20) for each in (before, after))
    moved = transforms.moved_place(
        place_under(before), transforms.between_orientations(first, second)
    )
    assert vars(moved) == pytest.approx(vars(place_under(after)))
