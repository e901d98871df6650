"""What each release stored opens whole. The fixtures of format 1 were written by commit d749b4b,
and those of format 2 by release 0.2.0."""

import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import sqlite3
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from PIL import Image

import sideface
from benchmarks.copies import copy_of
from sideface import Gallery, load_engine
from sideface.core.arrays import unit
from sideface.media.photos import Photo
from sideface.storage import migrations
from sideface.storage.locations import open_database
from tests.helpers import ROOT, best, by_name, head, lines, run, save_head, tagged

FIXTURES = ROOT / "tests/fixtures"
PEOPLE = [("head-1", 2), ("head-2", 2), ("head-3", 1), ("twice", 1)]


@pytest.fixture
def old(location):
    """A gallery of format 1 in each store."""
    if "://" not in location:
        return shutil.copy(FIXTURES / "gallery-format-1-verdicts.db", location)
    import psycopg

    with psycopg.connect(location, autocommit=True) as connection:
        connection.execute(
            gzip.decompress((FIXTURES / "gallery-format-1-verdicts.sql.gz").read_bytes())
        )
    return location


def assert_whole(gallery):
    assert [(person.person, person.photos) for person in gallery.people()] == PEOPLE
    assert gallery.photos("head-2")[0].face.hand_placed
    rankings = [gallery.identify(head(n))[0].candidates for n in (1, 2, 3)]
    for number, name in enumerate(("head-1", "head-2", "head-3")):
        scores = [next(c.score for c in own if c.person == name) for own in rankings]
        assert np.argmax(scores) == number
    assert gallery.identify(FIXTURES / "confirmed.jpg", fpir=1e-12)[0].match == "head-2"
    rejected = (FIXTURES / "rejected.jpg").read_bytes()
    (face,) = gallery.identify(rejected, fpir=0.5)
    assert gallery.decisions(Photo(rejected).media, [face])[0].rejected == {"head-1"}
    assert dict(map(astuple, face.candidates))["head-1"] > face.threshold
    assert face.match != "head-1"
    assert [(f.kind, f.people) for f in gallery.check()] == [("duplicate", ("head-3", "twice"))]


def test_a_gallery_of_format_1(old):
    with Gallery(old) as gallery:
        assert [photo.id for photo in gallery.photos("head-2")] == [3, 8]
        assert_whole(gallery)
        gallery.enroll("new", head(9))
        assert gallery.photos("new")[0].id > 9  # Somebody who was forgotten had that id.
        gallery.merge("twice", "head-3")
        assert gallery.check() == []


def test_one_can_be_listed_exported_and_erased_from_without_a_rebuild(old, tmp_path):
    with Gallery(old) as gallery:
        revision, _ = gallery.revision, (gallery.engine, gallery.people(), len(gallery))
        assert gallery.export(tmp_path / "all.zip") == 6 and gallery.revision == revision
        assert gallery.forget("head-1", 2) == 1
        assert best(gallery.identify(head(1))) == "head-1"


@pytest.mark.parametrize("name", ["export-format-1.zip", "gallery-format-1-verdicts.db"])
def test_an_export_or_gallery_of_format_1_is_imported_and_left_as_it_is(location, tmp_path, name):
    source = shutil.copy(FIXTURES / name, tmp_path)
    with Gallery(location) as gallery:
        assert (gallery.import_from(source), gallery.import_from(source)) == (6, 0)
        assert_whole(gallery)
    assert (tmp_path / name).read_bytes() == (FIXTURES / name).read_bytes()


def migrate_with_kills(location, stride):
    """Kill the migration before every so many statements, until it gets through."""

    def migrate_and_die(statements):
        database = open_database(location)
        left = iter(range(statements))

        def count_or_die(*_):
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        sa.event.listen(database.require(), "before_cursor_execute", count_or_die)
        migrations.migrate(database)
        os._exit(0)

    for statements in range(1, 1000, stride):
        if not (child := os.fork()):
            try:
                migrate_and_die(statements)
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        if not os.WIFSIGNALED(status):
            break
    assert status == 0
    assert statements > 50


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_after_any_statement_cannot_spoil_the_migration(old):
    migrate_with_kills(old, 5)
    with Gallery(old) as gallery:
        assert_whole(gallery)


def test_a_rejection_of_format_1_outlasts_new_tags_once_its_photo_is_scanned(old, tmp_path):
    (tmp_path / "a").mkdir()
    path = Path(shutil.copy(FIXTURES / "rejected.jpg", tmp_path / "a"))
    with Gallery(old) as gallery:
        gallery.scan(path.parent)
        path.write_bytes(tagged(path.read_bytes()))
        gallery.scan()
        assert [face.path for face in gallery.faces("head-1", kind="rejected")] == [str(path)]


def test_a_gallery_with_a_fitted_model_of_format_1(tmp_path):
    with Gallery(shutil.copy(FIXTURES / "gallery-format-1.db", tmp_path)) as gallery:
        assert [person.photos for person in gallery.people()] == [2, 1, 1]
        for person in gallery.people():
            portrait = gallery.portrait(gallery.photos(person.person)[0].id)
            assert best(gallery.identify(portrait)) == person.person
        assert "damage" not in {finding.kind for finding in gallery.check()}


def test_a_gallery_with_a_fitted_sface_gets_the_safer_scores(fairface, tmp_path):
    path = shutil.copy(FIXTURES / "gallery-format-1-verdicts.db", tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        model = (FIXTURES / "model-format-1-sface.safetensors").read_bytes()
        connection.execute("INSERT INTO attachments VALUES ('model', ?)", (model,))
        connection.execute("UPDATE sideface SET engine = 'mine.safetensors'")
    infants = fairface(age="0-2")
    with Gallery(path) as gallery:
        gallery.enroll_many((photo.stem, photo) for photo in infants[:3])
        assert [part.fitted for part in gallery.engine.model.bridge.parts][-1]
        assert (
            sum(bool(f.match) for r in gallery.identify_many(infants[3:63]) for f in r.faces) <= 1
        )


def test_a_model_of_format_1_gives_the_vector_that_it_gave():
    engine = load_engine(FIXTURES / "model-format-1.safetensors")
    was = np.load(FIXTURES / "model-format-1.npz")
    placed = dict(zip(was["names"], was["points"], strict=True))
    (vector,) = engine.scorer.probe_vectors(engine.probes(Photo(was["pixels"]), placed))
    assert unit(vector[:-2]) @ unit(was["vector"]) > 0.995 and vector[-2] == 0


def test_a_cache_of_release_0_1_is_begun_anew(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "cache")) as connection:
        connection.execute(f"PRAGMA application_id = {int.from_bytes(b'SdFa')}")
        connection.execute("CREATE TABLE photos (path)")
    with sideface.Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll("one", head(1))
    photo = FIXTURES / "rejected.jpg"
    (line,) = lines(
        run("identify", tmp_path / "g.db", photo, "--cache", tmp_path / "cache", "--json")
    )
    assert line["faces"][0]["candidates"][0]["person"] == "one"


@pytest.mark.parametrize("name", ["gallery-format-2.db", "export-format-2.zip"])
def test_a_library_of_format_2(name, location, tmp_path):
    """Two drawn people with three photos each. Face 1 is named, and face 3 was rejected as her."""
    source = shutil.copy(FIXTURES / name, tmp_path / name)
    with Gallery(location) as gallery:
        assert gallery.import_from(source) == 6
        faces = by_name(gallery)
        assert (faces["1-0"].person, faces["1-0"].source) == ("Ada", "user")
        assert faces["1-1"].group == faces["1-0"].group != faces["2-0"].group == faces["2-2"].group
        assert [face.id for face in gallery.faces("Ada", kind="rejected")] == [faces["1-2"].id]
        assert best(gallery.identify(head(1))) == "Ada" and gallery.check() == []


def test_a_model_of_format_2():
    engine = load_engine(FIXTURES / "model-format-2.safetensors")
    same, other = (sideface.verify(head(1), head(n, 0, 1), engine=engine).score for n in (1, 2))
    assert same > other + 1


# Release 0.2.0 scanned four drawings each of these six people, as 1-0.jpg to 6-3.jpg. It forgot
# the last person, and then made thirteen decisions of every kind. The JSON file holds what it
# listed before each of those, and after the last.
SORTED_PEOPLE = (1, 2, 10, 4, 11, 6)
SORTED_STATES = json.loads((FIXTURES / "gallery-format-2-sorted.json").read_text())


def unpacked(name):
    return gzip.decompress((FIXTURES / f"gallery-format-2-sorted.{name}.gz").read_bytes())


@pytest.fixture
def sorted_model(tmp_path):
    (tmp_path / "sorted.db").write_bytes(unpacked("db"))
    with contextlib.closing(sqlite3.connect(tmp_path / "sorted.db")) as connection:
        (model,) = connection.execute(
            "SELECT data FROM attachments WHERE name = 'model'"
        ).fetchone()
    (tmp_path / "model.safetensors").write_bytes(model)
    return tmp_path / "model.safetensors"


@pytest.fixture
def sorted_library(location, sorted_model):
    """That library in each store. To save room, only the SQLite fixture holds the model."""
    if "://" not in location:
        Path(location).write_bytes(unpacked("db"))
        return location
    import psycopg

    with psycopg.connect(location, autocommit=True) as connection:
        connection.execute(unpacked("sql"))
        insert = "INSERT INTO public.attachments VALUES ('model', %s)"
        connection.execute(insert, [sorted_model.read_bytes()])
    return location


def state_of(gallery):
    faces = gallery.faces()
    people = [each.person for each in gallery.people()]
    return {
        "faces": [[f.id, Path(f.path).stem, f.group, f.person, f.source, f.aside] for f in faces],
        "rejected": {who: [f.id for f in gallery.faces(who, kind="rejected")] for who in people},
        "last": gallery.last_decision() and list(gallery.last_decision()),
    }


def assert_splits_and_merges_hold(gallery):
    group_of = {Path(face.path).stem: face.group for face in gallery.faces() if face.box[2] > 60}
    assert group_of["3-0"] == group_of["3-1"] != group_of["3-2"]
    assert group_of["4-0"] == group_of["5-0"] != group_of["3-0"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_sorted_library_of_format_2_opens_with_its_ids_and_its_history(sorted_library):
    migrate_with_kills(sorted_library, 23)
    with Gallery(sorted_library) as gallery:
        assert state_of(gallery) == SORTED_STATES[-1]
        assert gallery.located(5).hand_placed
        for state in SORTED_STATES[-2::-1]:
            gallery.undo()
            assert state_of(gallery) == state
        assert not gallery.located(5).hand_placed
        for state in SORTED_STATES[1:]:
            gallery.redo()
            assert state_of(gallery) == state
        assert "damage" not in {finding.kind for finding in gallery.check()}


def test_its_splits_and_merges_outlast_a_regrouping(sorted_library):
    with Gallery(sorted_library) as gallery:
        gallery.rebuild(regroup=True)
        assert_splits_and_merges_hold(gallery)


def test_it_follows_its_photos_to_another_computer(sorted_library, tmp_path):
    for number, person in enumerate(SORTED_PEOPLE, 1):
        for shot in range(4):
            save_head(tmp_path / f"archive/{number}/{number}-{shot}.jpg", person, 0, shot)
    with Gallery(sorted_library) as gallery:
        gallery.scan(tmp_path / "archive")
        assert gallery.folders() == [str(tmp_path / "archive")]
        copy = copy_of(Image.open(tmp_path / "archive/1/1-1.jpg"), "mirrored", random.Random(0))
        (tmp_path / "archive/mirrored.jpg").write_bytes(copy)
        gallery.scan()
        assert state_of(gallery) == SORTED_STATES[-1]
        assert gallery.face(2).copies == (str(tmp_path / "archive/mirrored.jpg"),)


def test_its_export_is_imported_whole(location, sorted_model):
    with Gallery(location, sorted_model) as gallery:
        gallery.create()
        gallery.import_from(FIXTURES / "export-format-2-sorted.zip")
        assert [(each.person, each.photos) for each in gallery.people()] == [("Ada", 1), ("Ben", 4)]
        assert len(gallery.faces("Ada", kind="rejected")) == 1
        assert_splits_and_merges_hold(gallery)
        with pytest.raises(sideface.NotEnrolledError, match="now called 'Ada'"):
            gallery.forget("Adda")


def test_postgresql_keeps_no_name_that_an_earlier_release_let_it_analyse(postgres_url, server):
    server.execute(gzip.decompress((FIXTURES / "gallery-format-1-verdicts.sql.gz").read_bytes()))
    server.execute("ANALYZE")
    with Gallery(postgres_url) as gallery:
        assert server.holds("head-3")
        gallery.forget("head-3")
        assert not server.holds("head-3")
