"""What the user said outlives the files: moves, edits, copies, and folders that come and go."""

import random
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from benchmarks import clips
from benchmarks.copies import EDITS, copy_of
from benchmarks.video import views
from sideface import Gallery
from sideface.media.xmp import Packet
from tests.helpers import by_name, dng, lines, run, save_head, side_by_side

IN_PLACE = {
    "re-saved": lambda image: image,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.25),
    "trimmed": lambda image: image.crop((150, 40, 660, 640)),
    "cut to the head": lambda image: image.crop((190, 150, 490, 540)),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "captioned": lambda image: with_caption(image),
}


def with_caption(image):
    ImageDraw.Draw(image).text((20, 560), "Summer 1985", "red", font_size=70)
    return image


def edit(path, how):
    IN_PLACE[how](Image.open(path).convert("RGB")).save(path, quality=80)


@pytest.fixture
def gallery(tmp_path):
    with Gallery(tmp_path / "g.db") as opened:
        yield opened


def test_a_moved_archive_needs_one_scan(library, location, archive, tmp_path):
    library.name("Ada", face=by_name(library)["001-0"].id)
    run("faces", location, "--into", tmp_path / "people")
    before = library.faces()
    moved = archive.rename(tmp_path / "new disk")
    assert (
        "scan` the new folder" in run("faces", location, "--into", tmp_path / "x", status=1).stderr
    )

    done = library.scan(moved)
    assert (done.read, done.known, done.away) == (0, 16, [])
    assert library.folders() == [str(moved)]
    after = library.faces()
    assert [(f.id, f.group, f.person) for f in after] == [(f.id, f.group, f.person) for f in before]
    assert all(Path(face.path).is_relative_to(moved) and not face.missing for face in after)
    assert "Added 4 files" in run("faces", location, "--into", tmp_path / "people").stderr
    assert [link.exists() for link in (tmp_path / "people/Ada").iterdir()] == [True] * 4
    assert [sidecar.status for sidecar in library.write_tags()] == ["written"]


@pytest.mark.parametrize("how", IN_PLACE)
def test_a_photo_edited_in_place_keeps_its_face_and_its_name(gallery, archive, how):
    gallery.scan(archive)
    face = by_name(gallery)["001-0"]
    gallery.name("Ada", face=face.id)
    gallery.write_tags()
    edit(face.path, how)
    assert gallery.scan().faces == 16
    now = by_name(gallery)["001-0"]
    assert (now.id, now.group, now.source, now.missing) == (face.id, face.group, "user", False)
    assert now.box == pytest.approx(gallery.identify(face.path)[0].box, abs=2)

    assert {sidecar.status for sidecar in gallery.write_tags()} <= {"written", "unchanged"}
    regions = Packet(Path(f"{face.path}.xmp").read_bytes()).regions()
    (region,) = (region for region in regions if not region.is_microsoft)
    middle = (now.box[0] + now.box[2] / 2) / Image.open(face.path).width
    assert region.area[0] == pytest.approx(middle, abs=0.01)


def test_a_rejection_outlasts_a_new_save(library, archive):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    library.reject(faces["001-1"].id)
    edit(faces["001-1"].path, "re-saved")
    library.scan()
    assert by_name(library)["001-1"].person is None
    assert library.identify(faces["001-1"].path)[0].match is None


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_new_orientation_tag_leaves_the_same_face(gallery, london, tmp_path, suffix):
    path = tmp_path / f"a/ada.{suffix}"
    path.parent.mkdir()
    exif = Image.Exif()
    ids = []
    for exif[274] in (1, 6, 2):
        Image.open(london("001")).save(path, exif=exif)
        gallery.scan(path.parent)
        ids += [face.id for face in gallery.faces()]
    assert ids == [1, 1, 1]


@pytest.mark.parametrize("other", [("144", "neutral_front"), ("001", "smiling_front")])
def test_another_shot_saved_over_a_named_photo_is_another_photo(gallery, london, tmp_path, other):
    path = tmp_path / "a/1.jpg"
    path.parent.mkdir()
    shutil.copy(london("001"), path)
    gallery.scan(path.parent)
    gallery.name("Ada", face=1)
    shutil.copy(london(*other), path)
    gallery.scan()
    old, new = gallery.faces()
    assert (old.source, old.missing) == ("user", True)
    assert new.source != "user"


def test_a_head_that_is_pasted_over_takes_no_name(gallery, london, tmp_path):
    path = tmp_path / "a/three.jpg"
    path.parent.mkdir()

    def save(third):
        side_by_side(*((london(person), 500) for person in ("001", "002", third))).save(path)
        gallery.scan(path.parent)

    save("004")
    for name, face in zip("ABC", sorted(gallery.faces(), key=lambda f: f.box), strict=True):
        gallery.name(name, face=face.id)
    save("144")
    shown = sorted((face for face in gallery.faces() if not face.missing), key=lambda f: f.box)
    assert [face.person for face in shown] == ["A", "B", None]


def test_a_subfolder_that_was_empty_for_a_scan_comes_back_as_it_was(library, archive, tmp_path):
    sidecar = Packet()
    sidecar.add_region("Ben", (0.5, 0.52, 0.35, 0.45), (675, 675), False)
    (archive / "002/002-0.jpg.xmp").write_bytes(sidecar.to_bytes())
    library.scan()
    faces = by_name(library)
    library.rename("Ben", "Benedict")
    library.reject(faces["002-1"].id)
    library.split([faces["001-0"].id, faces["001-1"].id])
    library.merge_groups([faces["004-0"].group], faces["001-2"].id)
    before = library.faces()
    for person in ("001", "002"):
        (archive / person).rename(tmp_path / person)
        (archive / person).mkdir()
    assert library.scan().faces == 8
    for person in ("001", "002"):
        (tmp_path / person).replace(archive / person)
    library.scan()
    assert [replace(face, score=0) for face in library.faces()] == [
        replace(f, score=0) for f in before
    ]


@pytest.mark.parametrize("order", ["drop, forget", "forget, drop"])
def test_an_erasure_outlasts_a_dropped_folder(library, archive, order):
    library.name("Ada", face=by_name(library)["001-0"].id)
    library.write_tags()
    steps = {"drop": lambda: library.drop_folder(archive), "forget": lambda: library.forget("Ada")}
    for step in order.split(", "):
        steps[step]()
    library.scan(archive)
    assert [photo for photo in by_name(library) if photo.startswith("001")] == []
    assert library.people() == []


@pytest.mark.parametrize("how", ["re-saved", "halved", "mirrored", "grey"])
def test_an_erased_face_stays_erased_in_a_copy_but_a_new_shot_is_stored(
    gallery, london, tmp_path, how
):
    folder = tmp_path / "a"
    folder.mkdir()
    original = Path(shutil.copy(london("001"), folder))
    gallery.scan(folder)
    gallery.name("Ada", face=1)
    gallery.forget("Ada")
    (folder / "copy.jpg").write_bytes(copy_of(Image.open(original), how, random.Random(0)))
    original.unlink()
    assert gallery.scan().faces == 0
    with sqlite3.connect(gallery.label) as connection:
        assert connection.execute("SELECT count(*) FROM thumbnails").fetchone() == (0,)
    shutil.copy(london("001", "smiling_front"), folder)
    assert gallery.scan().faces == 1


def test_scenes_with_copies_make_no_groups_of_strangers(gallery, shared, tmp_path):
    rng = random.Random(0)
    folder = tmp_path / "a"
    folder.mkdir()
    for number, scene in enumerate(sorted(shared.glob("data/wider/**/*.jpg"))[3::24][:8]):
        shutil.copy(scene, folder / f"{number}-original.jpg")
        for how in ("filtered", "halved"):
            (folder / f"{number}-{how}.jpg").write_bytes(copy_of(Image.open(scene), how, rng))
    gallery.scan(folder)
    assert gallery.groups() == []
    assert len({face.photo for face in gallery.faces()}) == 8
    assert all(face.path.endswith(("original.jpg", "filtered.jpg")) for face in gallery.faces())


@pytest.mark.parametrize("how", EDITS)
def test_a_copy_has_the_face_and_gets_its_own_tags(gallery, archive, how):
    gallery.scan(archive)
    face = by_name(gallery)["002-1"]
    gallery.name("Ben", face=face.id)
    copy = archive / "copy.jpg"
    copy.write_bytes(copy_of(Image.open(face.path), how, random.Random(1)))
    assert gallery.scan().new_faces == 0
    assert gallery.face(face.id).copies == (str(copy),)
    assert gallery.identify(copy, fpir=1e-12)[0].match == "Ben"
    assert len(gallery.write_tags()) == 2
    Path(face.path).unlink()
    gallery.scan()
    assert (gallery.face(face.id).path, gallery.face(face.id).person) == (str(copy), "Ben")


def test_an_enrolled_copy_and_its_scanned_photo_are_one_face(gallery, archive, tmp_path):
    gallery.scan(archive)
    portrait = tmp_path / "ada.jpg"
    portrait.write_bytes(
        copy_of(Image.open(archive / "001/001-0.jpg"), "cropped", random.Random(2))
    )
    gallery.enroll("Ada", portrait)
    gallery.scan()
    (face,) = gallery.faces("Ada", kind="user")
    assert (face.path, face.copies) == (str(archive / "001/001-0.jpg"), (str(portrait),))
    assert len(gallery.faces()) == 16


def test_frames_of_a_burst_are_told_apart_by_their_times(gallery, london, tmp_path):
    (tmp_path / "a").mkdir()
    for name, fraction, quality in (("1", "100", 90), ("2", "200", 91), ("copy of 1", "100", 70)):
        exif = Image.Exif()
        exif.get_ifd(0x8769).update({0x9003: "2020:01:01 12:00:00", 0x9291: fraction})
        Image.open(london("001")).save(tmp_path / f"a/{name}.jpg", exif=exif, quality=quality)
    gallery.scan(tmp_path / "a")
    assert [[Path(path).stem for path in face.copies] for face in gallery.faces()] == [
        ["copy of 1"],
        [],
    ]


@pytest.mark.parametrize("person", ["001", "002", "144"])
def test_a_hundred_near_identical_shots_are_one_group(gallery, london, tmp_path, person):
    (tmp_path / "a").mkdir()
    rng = np.random.default_rng(0)
    pixels = np.asarray(Image.open(london(person)).resize((400, 400)))
    for number in range(100):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2020:01:01 12:{number // 60:02}:{number % 60:02}"
        shot = np.roll(pixels, rng.integers(-4, 5, 2), (0, 1)) + rng.normal(0, 2, pixels.shape)
        Image.fromarray(shot.clip(0, 255).astype(np.uint8)).save(
            tmp_path / f"a/{number}.jpg", exif=exif
        )
    gallery.scan(tmp_path / "a")
    assert [group.size for group in gallery.groups(least=1)] == [100]


@pytest.mark.parametrize("names", [("a.dng", "a.jpg"), ("a.DNG", "a.JPG")])
def test_a_raw_file_is_a_version_of_the_jpeg_beside_it(gallery, london, tmp_path, names):
    (tmp_path / "a").mkdir()
    raw, jpeg = (tmp_path / "a" / name for name in names)
    shot = Image.open(london("001"))
    raw.write_bytes(dng(shot.resize((600, 600))))
    ImageEnhance.Contrast(shot).enhance(1.3).save(jpeg)
    assert not gallery.scan(tmp_path / "a").errors
    (face,) = gallery.faces()
    assert {face.path, *face.copies} == {str(raw), str(jpeg)}


def test_every_page_of_an_edited_tiff_keeps_its_name(gallery, london, tmp_path):
    (tmp_path / "a").mkdir()
    pages = [Image.open(london(person)).resize((600, 600)) for person in ("001", "002")]
    pages[0].save(tmp_path / "a/album.tif", save_all=True, append_images=pages[1:])
    gallery.scan(tmp_path / "a")
    for face in gallery.faces():
        gallery.name(f"Page {face.page}", face=face.id)
    before = [(face.id, face.page, face.person) for face in gallery.faces()]
    assert len(before) == 2

    pages = [ImageEnhance.Brightness(page).enhance(0.8).resize((500, 500)) for page in pages]
    pages[0].save(tmp_path / "a/album.tif", save_all=True, append_images=pages[1:])
    gallery.scan()
    assert [(face.id, face.page, face.person) for face in gallery.faces()] == before
    assert not any(face.missing for face in gallery.faces())


def test_a_live_photos_clip_is_a_version_of_its_still(gallery, london, tmp_path):
    (tmp_path / "a").mkdir()
    pixels = np.asarray(Image.open(london("001")).crop((0, 0, 672, 672)))
    Image.fromarray(pixels).save(tmp_path / "a/IMG_1.jpg")
    clips.write(tmp_path / "a/IMG_1.mov", [(n / 10, np.roll(pixels, n - 10, 1)) for n in range(20)])
    gallery.scan(tmp_path / "a")
    (face,) = gallery.faces()
    assert (Path(face.path).name, face.start) == ("IMG_1.jpg", None)
    assert face.copies == (str(tmp_path / "a/IMG_1.mov"),)


def test_a_clip_that_is_trimmed_in_place_keeps_its_names(gallery, shared, tmp_path):
    (tmp_path / "a").mkdir()
    actors = [clips.Actor(views(p), n, n + 1, 0.3, 0.6, 400) for n, p in enumerate(("001", "002"))]
    frames = list(clips.scene(actors, [n / 20 for n in range(40)], (640, 400)))
    clips.write(tmp_path / "a/clip.mp4", frames)
    gallery.scan(tmp_path / "a")
    gallery.name("Ben", face=2)
    clips.write(tmp_path / "a/clip.mp4", [(time - 1, frame) for time, frame in frames[20:]])
    gallery.scan()
    (face,) = gallery.faces()
    assert (face.id, face.source, face.missing) == (2, "user", False)
    assert face.start < 0.2


def test_a_split_outlasts_an_export(library, archive, london, tmp_path):
    faces = by_name(library)
    library.split(faces["001-1"].id)
    library.export(tmp_path / "all.zip")
    shutil.copy(london("001", "smiling_left_3quarter"), archive / "new.jpg")
    for name, first in (("imported first", "import"), ("scanned first", "scan")):
        with Gallery(tmp_path / f"{name}.db") as copy:
            if first == "scan":
                copy.scan(archive)
            copy.import_from(tmp_path / "all.zip")
            copy.scan(archive)
            copy.rebuild(regroup=True)
            now = by_name(copy)
            assert now["001-1"].group != now["001-0"].group == now["001-2"].group


def test_filling_folders_again_removes_no_link_that_holds(library, location, tmp_path):
    faces = by_name(library)
    library.name("Ada", group=faces["001-0"].group)
    library.split([faces["001-0"].id, faces["001-1"].id])
    run("faces", location, "--into", tmp_path / "out")
    run("faces", location, "--into", tmp_path / "out", "--group", faces["001-2"].group)
    assert len(list((tmp_path / "out/Ada").iterdir())) == 4


def test_a_gallery_stays_where_it_was_opened(tmp_path, monkeypatch):
    for folder in ("first", "second"):
        monkeypatch.chdir(save_head(tmp_path / folder / "ada.jpg", 1).parent)
        run("enroll", "p.db", "ada.jpg", "--name", "Adalind", "--engine", "paper")
    other = Path("p.db").read_bytes()
    monkeypatch.chdir(tmp_path / "first")
    with Gallery("p.db") as gallery:
        monkeypatch.chdir(tmp_path / "second")
        gallery.forget("Adalind")
    assert b"Adalind" not in (tmp_path / "first/p.db").read_bytes()
    assert Path("p.db").read_bytes() == other


def test_folders_that_link_to_each_other_are_each_read_once(tmp_path):
    folders = [save_head(tmp_path / f"a/{n}/{n}.jpg", n).parent for n in range(9)]
    for folder in folders:
        for other in folders:
            (folder / f"to {other.name}").symlink_to(other)
    for number, roots in enumerate(([tmp_path / "a"], folders, folders[:1])):
        (done,) = lines(
            run("scan", tmp_path / f"{number}.db", *roots, "--engine", "paper", "--json")
        )
        assert (done["read"], done["known"]) == (9, 0)


@pytest.mark.parametrize("then", ["touched", "copied away", "imported"])
def test_a_sidecar_from_before_an_edit_never_names_a_neighbour(gallery, london, tmp_path, then):
    (tmp_path / "a").mkdir()
    pair = side_by_side((london("001"), 500), (london("002"), 500))
    pair.save(tmp_path / "a/pair.jpg")
    gallery.scan(tmp_path / "a")
    gallery.name("Ada", face=min(gallery.faces(), key=lambda face: face.box).id)
    gallery.write_tags()
    pair.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "a/pair.jpg")
    gallery.scan()

    with Gallery(tmp_path / "other.db") as other:
        if then == "touched":
            (tmp_path / "a/pair.jpg").touch()
        else:
            shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
            shutil.rmtree(tmp_path / "a")
        if then == "imported":
            other.import_from(gallery.label)
        used = other if then == "imported" else gallery
        used.scan(tmp_path / ("a" if then == "touched" else "b"))
        left_to_right = sorted(used.faces(), key=lambda face: face.box)
        assert [face.person for face in left_to_right] == [None, "Ada"]


def test_an_import_after_a_scan_goes_before_the_tags_that_the_scan_read(library, archive, tmp_path):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    library.reject(faces["001-2"].id)
    library.name("Dan", face=faces["002-0"].id)
    library.write_tags()
    library.forget("Dan")
    library.export(tmp_path / "g.zip")
    archive.rename(tmp_path / "moved")

    with Gallery(tmp_path / "other.db") as other:
        other.scan(tmp_path / "moved")
        other.import_from(tmp_path / "g.zip")
        assert other.scan().away == []
        now = by_name(other)
        assert [person.person for person in other.people()] == ["Ada"]
        assert now["001-0"].source == "user"
        assert now["001-2"].group != now["001-0"].group
        assert not any(name.startswith("002") for name in now)


def test_forget_reaches_guessed_faces_whose_folder_is_away(library, archive, london, tmp_path):
    library.enroll("Ada", london("001", "smiling_left_3quarter"))
    (archive / "001").rename(tmp_path / "away")
    library.scan()
    library.forget("Ada")
    (tmp_path / "away").rename(archive / "001")
    library.scan()
    assert not any(name.startswith("001") for name in by_name(library))


def test_an_edited_copy_does_not_stand_in_for_an_unplugged_drive(
    gallery, london, tmp_path, monkeypatch
):
    drive, local = tmp_path / "drive", tmp_path / "local"
    drive.mkdir()
    local.mkdir()
    shutil.copyfile(london("001"), drive / "a.jpg")
    with monkeypatch.context() as plugged_in:
        plugged_in.setattr("os.path.ismount", lambda path: Path(path) in (drive, Path("/")))
        gallery.scan(drive)
    (drive / "a.jpg").rename(local / "a.jpg")
    edit(local / "a.jpg", "trimmed")
    assert gallery.scan(local).gone == 0
    assert gallery.folders() == [str(drive), str(local)]
