"""`scan` keeps the library in step with the files, and loses no decision."""

import dataclasses
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks import clips, durability
from benchmarks.video import views
from sideface import DataError, Gallery, UsageError
from sideface.library.ingest import reading
from tests.helpers import COMMAND, blank, by_name, lines, run, tagged


def test_the_contract(archive, location):
    assert "strangers' faces" in run("scan", location, archive).stderr
    found = lines(run("faces", location, "--json"))
    keys = "id path page start end box view group person source score"
    assert len(found) == 16 and set(keys.split()) <= set(found[0])
    groups = {(Path(face["path"]).parent.name, face["group"]) for face in found}
    assert len(groups) == len({group for _, group in groups} - {None}) == 4
    first = found[0]
    run("name", location, "Ada", "--group", first["group"])
    named = lines(run("faces", location, "--person", "Ada", "--json"))
    assert [(face["group"], face["source"]) for face in named] == [(first["group"], "user")] * 4
    run("reject", location, "--face", first["id"])
    assert lines(run("faces", location, "--json"))[0] == {**first, "group": None}
    assert "Rejected" in run("undo", location).stderr
    assert lines(run("faces", location, "--person", "Ada", "--json")) == named
    run("undo", location)
    assert lines(run("faces", location, "--json")) == found
    assert "no decision" in run("undo", location, status=1).stderr


def test_a_second_scan_reads_nothing(library, archive, monkeypatch):
    (archive / "broken.jpg").write_bytes(b"no photo")
    (archive / "wall.jpg").write_bytes(blank())
    assert list(library.scan().errors) == [str(archive / "broken.jpg")]
    revision = library.revision
    monkeypatch.setattr(reading.Reader, "read", None)
    again = library.scan(archive)
    assert (again.unchanged, again.read, len(again.errors), library.revision) == (
        18,
        0,
        1,
        revision,
    )


def test_moved_swapped_retagged_copied_and_deleted_files(library, archive, monkeypatch):
    before = by_name(library)
    library.name("Ada", face=before["001-0"].id)
    (archive / "001").rename(archive / "moved")
    a, b = archive / "002/002-0.jpg", archive / "002/002-1.jpg"
    data = a.read_bytes()
    a.write_bytes(b.read_bytes()), b.write_bytes(tagged(data))
    shutil.copy(archive / "004/004-0.jpg", archive / "copy.jpg")
    (archive / "004/004-1.jpg").unlink()
    monkeypatch.setattr(reading.Reader, "_described", None)
    done = library.scan()
    after = by_name(library)
    assert (done.read, done.known, done.gone, done.faces) == (0, 7, 5, 15)
    assert after["001-0"].path == str(archive / "moved/001-0.jpg")
    assert (after["001-0"].id, after["001-0"].source) == (before["001-0"].id, "user")
    assert (after["002-0"].id, after["002-1"].id) == (before["002-1"].id, before["002-0"].id)
    assert after["004-0"].copies == (str(archive / "copy.jpg"),) and "004-1" not in after
    (archive / "004/004-0.jpg").unlink()
    library.scan()
    assert by_name(library)["copy"].id == before["004-0"].id


def test_a_photo_tagged_as_turned_keeps_its_face(library, archive):
    face, path = by_name(library)["001-0"], archive / "001/001-0.jpg"
    library.name("Ada", face=face.id)
    path.write_bytes(tagged(path.read_bytes(), 2))
    library.scan()
    now = by_name(library)["001-0"]
    assert (now.id, now.group, now.person, len(library.faces())) == (face.id, face.group, "Ada", 16)
    assert abs(now.box[0] - (675 - face.box[0] - face.box[2])) < 12


def test_an_overwritten_photo_loses_its_face(library, archive, london):
    shutil.copy(london("144"), archive / "001/001-0.jpg")
    library.scan()
    assert by_name(library)["001-0"].group is None and len(library.faces()) == 16


@pytest.mark.parametrize("how", ["missing", "empty", "below", "link"])
def test_an_unplugged_drive_loses_nothing(location, archive, tmp_path, monkeypatch, how):
    drive, away = archive / "001" if how in ("below", "link") else archive, tmp_path / "away"
    mounts = {"/", str(drive)}
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in mounts)
    if how == "link":
        drive.rename(tmp_path / "real")
        drive.symlink_to(drive := tmp_path / "real")
    with Gallery(location) as library:
        library.scan(archive)
        library.split([by_name(library)[f"001-{n}"].id for n in (0, 1)])
        before = library.faces()
        drive.rename(away), mounts.discard(str(drive))
        if how in ("empty", "below"):
            drive.mkdir()
        done = library.scan(archive)
        assert done.away or done.errors
        assert library.face(before[0].id).missing
        assert [dataclasses.replace(face, missing=False) for face in library.faces()] == before
        away.replace(drive), mounts.add(str(drive))
        assert library.scan().read == 0 and library.faces() == before


def test_a_deleted_photo_that_comes_back_has_its_decisions(library, archive, tmp_path):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    library.reject(faces["001-1"].id)
    (archive / "001").rename(tmp_path / "away")
    assert library.scan().faces == 12 and len(library.faces("Ada")) == 1
    (tmp_path / "away").rename(archive / "001")
    library.scan()
    now = by_name(library)
    assert [now[f"001-{n}"].source for n in range(4)] == ["user", None, "match", "match"]


def test_new_photos_join_groups_whose_ids_stay(library, archive, london):
    before = by_name(library)
    for person in ("001", "144"):
        shutil.copy(london(person, "smiling_right_3quarter"), archive / f"new{person}.jpg")
    assert library.scan().new_faces == 2
    after = by_name(library)
    assert (after.pop("new001").group, after.pop("new144").group) == (before["001-0"].group, None)
    assert after == before


def test_a_track_is_a_face_like_any_other(library, archive):
    actors = [clips.Actor(views(p), n, n + 1, 0.3, 0.6, 400) for n, p in enumerate(("001", "002"))]
    clips.write(archive / "clip.mp4", clips.scene(actors, [n / 20 for n in range(40)], (640, 400)))
    faces = by_name(library)
    library.name("Ada", group=faces["001-0"].group)
    library.scan()
    first, second = (face for face in library.faces() if face.start is not None)
    assert (first.group, first.person, second.group) == (
        faces["001-0"].group,
        "Ada",
        faces["002-0"].group,
    )
    assert (first.start, first.end, second.end) == pytest.approx((0, 1, 2), abs=0.11)
    assert library.picture_with(second.id).width == 640
    (archive / "clip.mp4").rename(archive / "renamed.mp4")
    assert library.scan().read == 0 and library.face(first.id).path.endswith("renamed.mp4")


def test_an_enrolled_photo_is_the_same_face_in_the_library(location, archive):
    with Gallery(location) as gallery:
        gallery.enroll("Ada", archive / "001/001-0.jpg")
        gallery.scan(archive)
        assert [(f.id == 1, f.source) for f in gallery.faces("Ada")] == [
            (True, "user"),
            *[(False, "match")] * 3,
        ]
        gallery.enroll("Eve", archive / "001/001-1.jpg")
        assert len(gallery.faces()) == 16 and len(gallery.faces("Eve", kind="user")) == 1
        assert len(gallery.faces("Ada", kind="user")) == 1


def test_a_wrong_folder_makes_no_gallery(tmp_path, archive):
    (tmp_path / "empty").mkdir()
    gallery = Gallery(tmp_path / "g.db")
    for error, *folders in (
        (DataError, tmp_path / "nowhere"),
        (DataError, tmp_path / "empty"),
        (UsageError, archive / "001/001-0.jpg"),
        (UsageError,),
    ):
        with pytest.raises(error):
            gallery.scan(*folders)
    assert not (tmp_path / "g.db").exists()


def test_kills_lose_nothing(location, archive, shared):
    for path in sorted(shared.glob("data/cfp/Data/Images/00*/*/*.jpg")):
        shutil.copy(path, archive / "-".join(path.parts[-3:]))
    kills = durability.kill_scan_until_done(location, archive, random.Random(0))
    with Gallery(location) as gallery:
        assert kills
        paths = [path for face in gallery.faces() for path in (face.path, *face.copies)]
        assert sorted(paths) == sorted(map(str, archive.rglob("*.jpg")))
        assert len([group for group in gallery.groups() if group.size >= 4]) == 13


def test_two_scans_of_one_postgresql_gallery_share_the_work(postgres_url, archive, shared):
    for path in sorted(shared.glob("data/cfp/Data/Images/0[01]*/*/*.jpg")):
        shutil.copy(path, archive / "-".join(path.parts[-3:]))
    command = [*COMMAND, "scan", postgres_url, archive, "--json"]
    scans = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    done = [lines(subprocess.CompletedProcess((), 0, scan.communicate()[0]))[0] for scan in scans]
    files = sum(len(names) for *_, names in os.walk(archive))
    assert min(each["read"] for each in done) > 20
    pictures = len({path.read_bytes() for path in archive.rglob("*.jpg")})  # CFP has some twice.
    assert sum(each["read"] + each["known"] for each in done) == files
    assert sum(each["read"] for each in done) == pictures
    with Gallery(postgres_url) as gallery:
        assert len({p for face in gallery.faces() for p in (face.path, *face.copies)}) == files
