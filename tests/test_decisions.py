"""Naming, rejecting, splitting, merging, undoing, erasing and exporting the library's faces."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from sideface import Gallery, GalleryError, NotEnrolledError, UsageError
from tests.helpers import add_second_group, by_name, lines, run, side_by_side, stored_crop


def said(gallery):
    return gallery.faces(), gallery.groups(least=1), gallery.people()


def people_of(gallery, person):
    return [(face.person, face.source) for name, face in by_name(gallery).items() if person in name]


def test_one_named_face_names_its_group_and_a_correction_only_itself(library):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    assert people_of(library, "001") == [("Ada", "user"), *[("Ada", "match")] * 3]
    assert library.people()[0].photos == 1 and by_name(library)["001-3"].score > 3
    library.name("Eve", face=faces["001-3"].id)
    assert [who for who, _ in people_of(library, "001")] == ["Ada", "Ada", "Ada", "Eve"]
    assert by_name(library)["001-3"].group is None and not library.faces(kind="match")[2:]


def test_a_mistyped_name_is_replaced_and_another_spelling_is_the_same_person(library):
    faces = by_name(library)
    for name in ("Ben Smtih", "Ben Smith"):
        library.name(name, face=faces["001-0"].id)
    library.name(" ben  SMITH", face=faces["001-1"].id)
    assert [(p.person, p.photos) for p in library.people()] == [("Ben Smith", 2)]
    assert {face.group for face in library.faces("Ben Smith")} == {faces["001-0"].group}
    with pytest.raises(UsageError, match="can be seen"):
        library.name("\u200b\u2800", face=faces["002-0"].id)


def test_enrolling_reaches_the_library_at_once(library, london):
    library.enroll("Ada", london("001", "smiling_right_3quarter"))
    assert people_of(library, "001-") == [("Ada", "match")] * 4
    library.undo()
    assert people_of(library, "001") == [(None, None)] * 4 and len(library) == 0


def test_every_decision_can_be_taken_back_and_done_again(library, location, london):
    faces, states = by_name(library), [said(library)]
    ids = {name: face.id for name, face in faces.items()}
    landmarks = {**library.located(ids["005-0"]).landmarks, "nose": (350, 400)}
    for decide in (
        lambda: library.name("Ada", face=ids["001-0"]),
        lambda: library.name("Ben", group=faces["002-0"].group),
        lambda: library.reject(ids["001-1"]),
        lambda: library.split([ids["004-0"], ids["004-1"]]),
        lambda: library.merge_groups([faces["004-0"].group, faces["005-0"].group]),
        lambda: library.rename("Ada", "Ada L"),
        lambda: library.enroll("Cy", london("144")),
        lambda: library.merge("Ada L", "Ben"),
        lambda: library.reject(library.faces("Cy")[0].id),
        lambda: library.set_aside([ids["004-0"], ids["004-1"]]),
        lambda: library.dismiss(ids["005-1"]),
        lambda: library.place_landmarks(ids["005-0"], landmarks),
        lambda: library.add_face(faces["005-0"].photo, (0, 0, 90, 90)),
        lambda: library.reject(group=faces["002-0"].group),
    ):
        decide()
        assert said(library) != states[-1]
        states.append(said(library))
    with Gallery(location) as reopened:
        for state in states[-2::-1]:
            reopened.undo()
            assert said(reopened) == state
        assert reopened.last_decision() is None
        assert reopened.check() == []
        for state in states[1:]:
            reopened.redo()
            assert said(reopened) == state


def test_what_the_user_parted_stays_apart(library, archive, london):
    faces = by_name(library)
    library.split([faces["001-0"].id, faces["001-1"].id])
    shutil.copy(london("001", "smiling_left_3quarter"), archive / "new.jpg")
    library.scan()
    now = by_name(library)
    assert now["001-0"].group == now["001-1"].group != now["001-2"].group == faces["001-2"].group
    assert library.alike_groups() == []


def test_two_groups_of_one_person_are_offered_until_the_user_parts_them(library, london, tmp_path):
    photos = [london("001", view) for view in ("smiling_left_3quarter", "neutral_right_3quarter")]
    add_second_group(library, photos, tmp_path / "other")
    faces = by_name(library)
    (pair,) = library.alike_groups()
    assert {pair.first.id, pair.second.id} == {faces["001-0"].group, faces["other-0"].group}
    library.keep_apart([pair.first.id, pair.second.id])
    assert library.alike_groups() == []


def test_two_faces_of_one_photo_count_against_a_merge(tmp_path, london):
    (tmp_path / "a").mkdir()
    for name, view in (("a", "neutral_front"), ("b", "smiling_front")):
        twins = (
            (london("001", view), 500),
            (london("001", view.replace("front", "left_profile")), 500),
        )
        side_by_side(*twins).save(tmp_path / f"a/{name}.jpg")
    with Gallery(tmp_path / "g.db") as gallery:
        gallery.scan(tmp_path / "a")
        assert [group.size for group in gallery.groups()] == [2, 2] and not gallery.alike_groups()


def test_poor_faces_start_no_group(tmp_path, london):
    (tmp_path / "a").mkdir()
    for view in ("neutral_front", "smiling_front", "neutral_left_3quarter"):
        Image.open(london("001", view)).resize((57, 57)).save(tmp_path / f"a/{view}.png")
    with Gallery(tmp_path / "g.db") as gallery:
        assert (gallery.scan(tmp_path / "a").faces, gallery.groups()) == (3, [])


def test_near_misses_are_offered_until_they_are_decided(shared, tmp_path):
    people = sorted(shared.glob("data/cfp/Data/Images/0[0-3]*"))
    (tmp_path / "a").mkdir()
    for person in people:
        Image.open(person / "profile/01.jpg").resize((34, 34)).save(
            tmp_path / f"a/{person.name}.png"
        )
    with Gallery(tmp_path / "g.db") as gallery:
        gallery.enroll_many((person.name, person / "frontal/01.jpg") for person in people)
        gallery.scan(tmp_path / "a")
        near = {p.person: gallery.faces(p.person, kind="near") for p in gallery.people()}
        right = [(who, f) for who, own in near.items() for f in own if Path(f.path).stem == who]
        assert len(right) >= 3 and all(face.person is None for _, face in right)
        who, face = right[0]
        gallery.reject(face.id, person=who)
        assert face.id not in [each.id for each in gallery.faces(who, kind="near")]
        assert [each.id for each in gallery.faces(who, kind="rejected")] == [face.id]


def test_slips_change_nothing(library):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id), library.name("Ben", face=faces["002-0"].id)
    before = said(library), library.last_decision()
    for error, slip in (
        (NotEnrolledError, lambda: library.name("Cy", face=[faces["004-0"].id, 999])),
        (NotEnrolledError, lambda: library.name("Cy", group=2**70)),
        (NotEnrolledError, lambda: library.name(999, face=faces["004-0"].id)),
        (UsageError, lambda: library.name("Cy")),
        (UsageError, lambda: library.reject(faces["004-0"].id)),
        (GalleryError, lambda: library.name("ADA", face=faces["004-0"].id, new=True)),
        (GalleryError, lambda: library.merge_groups([faces["001-0"].group, faces["002-0"].group])),
        (GalleryError, lambda: library.undo(step=before[1][0] - 1)),
    ):
        with pytest.raises(error):
            slip()
    assert (said(library), library.last_decision()) == before


def test_forget_erases_guesses_too_and_no_scan_brings_them_back(library, location, archive):
    faces = by_name(library)
    library.name("Adalind", face=faces["001-0"].id), library.write_tags()
    library.name("Ben", face=faces["002-0"].id), library.rename("Adalind", "Adelheid")
    crop = stored_crop(location, faces["001-3"].id)[700:760]
    done = run("forget", location, "Adelheid", "--yes")
    assert "Erased 4 faces" in done.stderr and "001-0.jpg.xmp" in done.stderr
    (archive / "001").rename(archive / "moved")
    assert library.scan().faces == 12 and [p.person for p in library.people()] == ["Ben"]
    if "://" not in location:
        assert not any(
            part in Path(location).read_bytes() for part in (b"Adalind", b"Adelheid", crop)
        )
    assert library.undo() == "Named 1 face Ben" and library.last_decision() is None


def test_a_dropped_folder_leaves_only_what_the_user_named(library, location, archive):
    library.name("Ada", face=by_name(library)["001-0"].id)
    assert "16 files" in run("folders", location, "--drop", archive).stderr
    assert list(by_name(library)) == ["001-0"] and library.folders() == library.groups() == []
    if "://" not in location:
        assert b"002-0" not in Path(location).read_bytes()
    assert library.scan(archive).named == 4


def test_export_and_rebuild_cover_the_library(library, archive, tmp_path):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id), library.reject(faces["001-1"].id)
    library.name("Ben", group=faces["002-0"].group), library.forget("Ben")
    library.split([faces["004-0"].id, faces["004-1"].id])

    def told(gallery):
        found = gallery.faces()
        groups = [[f.path for f in found if f.group == face.group] for face in found]
        return [(face.path, face.person, face.source) for face in found], groups

    before = told(library)
    assert library.export(tmp_path / "all.zip") == 12
    with Gallery(tmp_path / "copy.db") as copy:
        assert [copy.import_from(tmp_path / "all.zip") for _ in range(2)] == [12, 0]
        assert copy.scan().new_faces == 0 and told(copy) == before
    assert library.rebuild() == 12 and told(library) == before and library.check() == []


def test_lists_sheets_and_folders(library, location, archive, tmp_path):
    library.name("../=Ada", face=by_name(library)["001-0"].id)
    out = tmp_path / "people"
    outputs = ("--csv", tmp_path / "a.csv", "--sheet", tmp_path / "a.png")
    assert "1 confirmed, 3 guessed, 12 unnamed" in run("faces", location, *outputs).stderr
    assert len((tmp_path / "a.csv").read_text("utf-8").splitlines()) == 17
    assert [g["size"] for g in lines(run("groups", location, "--unnamed", "--json"))] == [4] * 3
    run("faces", location, "--into", out)
    library.reject(by_name(library)["001-3"].id)
    run("faces", location, "--into", out)
    (folder,) = out.iterdir()
    assert sorted(link.resolve() for link in folder.iterdir()) == sorted(archive.glob("001/*"))[:3]
    assert "scanned" in run("faces", location, "--into", archive / "x", "--copy", status=2).stderr
