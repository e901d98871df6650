"""What is said of people stays, in one spelling; `undo` and `redo` go both ways exactly."""

import json
import shutil
import zipfile

import pytest
import sqlalchemy as sa

from sideface import Gallery, GalleryError, NotEnrolledError
from tests.helpers import by_name, head, lines, run


def test_a_rejection_outlasts_its_persons_last_face(library):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    library.reject(faces["001-1"].id)
    library.name("Bob", face=faces["001-0"].id)
    assert [each.person for each in library.people()] == ["Bob"]
    library.name("Ada", face=faces["001-0"].id)
    assert by_name(library)["001-1"].person is None
    assert [face.id for face in library.faces("Ada", kind="rejected")] == [faces["001-1"].id]


def test_forgetting_a_former_name_offers_the_new_one(library, location):
    library.name("Adalind", face=1)
    library.rename("Adalind", "Grace")
    assert "now called 'Grace'" in run("forget", location, "Adalind", "--yes", status=1).stderr
    assert library.undo() == "Renamed Adalind to Grace"


def test_a_mistyped_name_can_be_forgotten(library, location):
    library.name("Adalind", face=1)
    library.undo()
    assert "Erased 0 faces" in run("forget", location, "adalind", "--yes").stderr
    assert library.undone_decision() is None
    with pytest.raises(NotEnrolledError):
        library.forget("Adalind")


def test_every_command_takes_a_name_in_any_spelling(library, location, london, tmp_path):
    library.name("Ada Byron", face=by_name(library)["001-0"].id)
    library.name("Ben", face=by_name(library)["002-0"].id)
    (tmp_path / "fronts").mkdir()
    shutil.copy(london("001", "smiling_right_3quarter"), tmp_path / "fronts/ada  byron.jpg")
    run("enroll", location, tmp_path / "fronts")
    assert lines(run("people", location, "--json"))[0] == {"person": "Ada Byron", "photos": 2}
    assert len(lines(run("faces", location, "--person", "ADABYRON", "--json"))) == 5
    with pytest.raises(GalleryError, match="already is somebody called Ada Byron"):
        library.rename("ben", "ada byron")
    assert library.merge("BEN", "ada byron") == "Merged Ben into Ada Byron"


def test_a_merge_leaves_no_face_both_rejected_and_guessed(library):
    faces = by_name(library)
    library.name("Ada", face=faces["001-0"].id)
    library.name("Bob", face=faces["002-0"].id)
    library.reject(faces["001-1"].id, person="Bob")
    library.merge("Bob", "Ada")
    assert [face.id for face in library.faces("Ada", kind="rejected")] == [faces["001-1"].id]
    assert by_name(library)["001-1"].person is None


def test_a_rejected_enrolled_photo_can_be_named_again(location):
    with Gallery(location, "paper") as gallery:
        gallery.enroll_many([("ada", head(1)), ("ada", head(1, 90))])
        gallery.reject(2)
        assert gallery.name("ada", face=2) == "Named 1 face ada"
        assert len(gallery.photos("ada")) == 2


def test_the_commands_of_the_contract(library, location):
    faces = by_name(library)
    start = library.faces()
    run("set-aside", location, "--group", faces["001-0"].group)
    run("dismiss", location, "--face", faces["002-0"].id, "--face", faces["002-1"].id)
    end = library.faces()
    assert [face.aside for face in end] == [True] * 4 + [False] * 10
    assert len(lines(run("groups", location, "--aside", "--json"))) == 1
    run("undo", location)
    run("undo", location)
    assert library.faces() == start
    assert "Set aside 4 faces" in run("redo", location).stderr
    assert "Dismissed 2 boxes" in run("redo", location).stderr
    assert library.faces() == end
    assert "nothing to do again" in run("redo", location, status=1).stderr
    run("set-aside", location, "--back", "--group", faces["001-0"].group)
    assert not any(face.aside for face in library.faces())


def test_a_new_decision_ends_what_can_be_redone(library):
    library.name("Ada", face=1)
    library.undo()
    library.name("Ben", face=5)
    with pytest.raises(GalleryError, match="nothing to do again"):
        library.redo()


def test_an_undo_after_a_scan_also_takes_back_the_new_guesses(library, archive, london):
    library.name("Ada", face=by_name(library)["001-0"].id)
    shutil.copy(london("001", "smiling_left_3quarter"), archive / "new.jpg")
    (archive / "001/001-1.jpg").unlink()
    library.scan()
    library.undo()
    assert not any(face.person for face in library.faces())
    library.redo()
    assert sorted(by_name(library)[photo].source for photo in ("001-0", "new")) == ["match", "user"]


def test_an_undone_rename_loses_nobody_who_has_taken_the_name(location):
    with Gallery(location, "paper") as gallery:
        gallery.enroll("ada", head(1))
        gallery.rename("ada", "grace")
        gallery.enroll_many([("ada", head(2)), ("eve", head(3))])
        gallery.undo()
        assert [each.person for each in gallery.people()] == ["ada", "ada (2)", "eve"]


def test_a_merged_name_that_was_used_again_comes_back_whole(library):
    library.name("Ada", face=1)
    library.name("Ben", face=5)
    library.merge("Ben", "Ada")
    library.name("Ben", face=9)
    end = library.faces()
    library.undo()
    library.undo()
    assert library.face(5).person == "Ben"
    library.redo()
    library.redo()
    assert library.faces() == end


@pytest.mark.parametrize("table", ["names", "guesses"])
def test_a_link_that_damage_has_moved_to_another_person_is_refused(library, table):
    library.name("Ada", face=1)
    library.name("Ben", face=5)
    with library._context.write() as tx:
        tx.execute(sa.text(f"UPDATE {table} SET person_id = 2"))
    with pytest.raises(GalleryError, match="damaged"):
        library.faces()
    assert [finding.kind for finding in library.check()] == ["damage"]


def test_the_statements_of_an_import_do_not_grow_with_a_photos_faces(tmp_path):
    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll("ada", head(1))
        gallery.export(tmp_path / "one.zip")
    with zipfile.ZipFile(tmp_path / "one.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    face = json.loads(members["faces.jsonl"])
    crowd = [
        face | {"places": {0: [{"page": 1, "x": 50 * n, "y": 9, "size": 20}, None, face["face"]]}}
        for n in range(999)
    ]
    members["faces.jsonl"] = "\n".join(map(json.dumps, crowd))
    members["photos.jsonl"] = json.dumps(json.loads(members["photos.jsonl"]) | {"faces": 999})
    with zipfile.ZipFile(tmp_path / "crowd.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with Gallery(tmp_path / "copy.db", "paper") as copy:
        copy.create()
        statements = []
        sa.event.listen(copy._database.require(), "after_execute", lambda *_: statements.append(1))
        assert copy.import_from(tmp_path / "crowd.zip") == 999
        assert len(statements) < 200
        assert copy.import_from(tmp_path / "crowd.zip") == 0


def test_undo_takes_back_no_later_name_once_forget_has_cut_the_history(library):
    faces = by_name(library)
    library.name("Alice", face=faces["002-0"].id)
    for name in ("Bob", "Alice", "Carol"):
        library.name(name, face=faces["001-0"].id)
    library.forget("Alice")
    while library.last_decision():
        library.undo()
    assert library.face(faces["001-0"].id).person == "Carol"
