"""Nothing lost, nothing left behind, nothing stale."""

import contextlib
import random
import shutil
import signal
import sqlite3
import subprocess
import time

import numpy as np
import pytest

from benchmarks import durability
from sideface import Gallery, GalleryError, load_engine
from sideface.storage import search
from sideface.storage.index import CompressedIndex
from tests.helpers import COMMAND, best, head, lines, run, save_head


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def path(tmp_path):
    with Gallery(tmp_path / "people.db", "paper") as gallery:
        gallery.enroll_many((f"person number {n}", head(n)) for n in range(12))
    return tmp_path / "people.db"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return durability.make_photos(tmp_path_factory.mktemp("durability"), 120)


def test_kills_at_random_moments(location, photos):
    assert durability.kill_until_done(location, photos, random.Random(0), most_kills=5) >= 1


def test_writers_beside_readers(location, photos):
    assert durability.crowd(location, photos, writers=3, readers=2) > 0


def test_a_full_disk_loses_nothing(path, photos):
    import resource

    limit = path.stat().st_size + 100_000
    done = run(
        "enroll",
        path,
        photos,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "full" in done.stderr
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    run("enroll", path, photos)
    assert len(lines(run("people", path, "--json"))) == 132


def test_ctrl_c_stops_quietly(tmp_path, photos):
    process = subprocess.Popen(
        [*COMMAND, "enroll", tmp_path / "g.db", photos, "--engine", "paper"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(2, signal.SIG_DFL),  # A background job ignores it.
    )
    while not (tmp_path / "g.db").exists():
        time.sleep(0.01)
    process.send_signal(2)
    assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130


def test_forget_leaves_no_byte(path):
    name = "person number 7"
    theirs = f"(SELECT id FROM people WHERE name = '{name}')"
    secrets = [name.encode()]
    for query in (
        f"SELECT jpeg FROM crops JOIN names USING (face_id) WHERE person_id = {theirs}",
        f"SELECT vector FROM person_vectors WHERE person_id = {theirs}",
        f"SELECT template FROM templates JOIN names USING (face_id) WHERE person_id = {theirs}",
        "SELECT CAST(sha256 AS BLOB) FROM versions JOIN places ON id = version_id "
        f"JOIN names USING (face_id) WHERE person_id = {theirs}",
    ):
        secrets.append(sql(path, query)[0][0][-60:-30])
    assert all(secret in path.read_bytes() for secret in secrets)
    with Gallery(path) as reader:
        reader.identify(head(7))
        run("forget", path, name, "--yes")
        assert list(path.parent.iterdir()) == [path]
        assert not any(secret in path.read_bytes() for secret in secrets)
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(head(1)), "not a sideface gallery"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), "not a sideface gallery"),
        (lambda path: path.write_bytes(path.read_bytes()[:200_000]), "damaged"),
        (lambda path: sql(path, "UPDATE sideface SET format = format + 1"), "newer sideface"),
        (
            lambda path: sql(path, "UPDATE sideface SET fingerprint = 'x', release = '99.0'"),
            "upgrade",
        ),
    ],
    ids=["photo", "other database", "cut off", "newer format", "newer engine"],
)
def test_a_wrong_file_is_named_and_left_untouched(path, tmp_path, spoil, message):
    spoil(path)
    before, photo = path.read_bytes(), save_head(tmp_path / "new.jpg", 20)
    for command in (("enroll", path, photo, "--name", "x"), ("identify", path, photo)):
        assert message in run(*command, status=1).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("table", "column"), [("templates", "template"), ("person_vectors", "vector")]
)
def test_check_finds_a_spoilt_vector_and_rebuild_mends_it(path, table, column):
    sql(
        path,
        f"UPDATE {table} SET {column} = (SELECT {column} FROM {table} WHERE rowid = 2)"
        " WHERE rowid = 1",
    )
    assert "damage" in run("check", path, status=1).stdout
    run("rebuild", path)
    assert "damage" not in {finding.kind for finding in Gallery(path).check()}


def test_a_gallery_survives_a_change_of_the_built_in_engine(path, fitted, tmp_path):
    weights = shutil.copytree(load_engine("paper").weights, tmp_path / "next release")
    shutil.copy(fitted, weights / "paper.safetensors")
    done = run(
        "identify",
        path,
        save_head(tmp_path / "side.jpg", 4, 90),
        "--json",
        env={"SIDEFACE_WEIGHTS": str(weights)},
    )
    assert "rebuilding" in done.stderr
    assert lines(done)[0]["faces"][0]["candidates"][0]["person"] == "person number 4"


def test_a_large_gallery_keeps_an_index(path, monkeypatch):
    from benchmarks.scale import fill

    monkeypatch.setattr(search, "INDEX_FROM", 1500)
    monkeypatch.setattr(search, "LONGEST_TAIL", 20)
    stored = "SELECT data FROM attachments WHERE name = 'index'"
    fill(str(path), 2000)
    with Gallery(path) as gallery:
        assert best(gallery.identify(head(3))) == "person number 3"
        index = sql(path, stored)
        gallery.enroll("one more", head(20))
        assert best(gallery.identify(head(20))) == "one more" and sql(path, stored) == index != []
        gallery.forget("person number 3")
        assert len(CompressedIndex.from_bytes(sql(path, stored)[0][0]).ids) == 2011
        assert best(gallery.identify(head(4))) == "person number 4"
    for damage in ("UPDATE attachments SET data = zeroblob(999)", "DELETE FROM attachments"):
        sql(path, damage)
        with Gallery(path) as gallery:
            assert best(gallery.identify(head(5))) == "person number 5"
        assert len(CompressedIndex.from_bytes(sql(path, stored)[0][0]).ids) == 2012


def test_the_index_keeps_no_trace_of_a_deleted_vector():
    rows = np.random.default_rng(0).normal(size=(1002, 32)).astype(np.float32)
    trained = CompressedIndex.train(rows).to_bytes()
    with_it, without = (CompressedIndex.from_bytes(trained) for _ in range(2))
    with_it.add(np.arange(1002), rows)
    with_it.keep(np.arange(1001))
    without.add(np.arange(1001), rows[:1001])
    assert with_it.to_bytes() == without.to_bytes()


def test_a_dropped_connection_gives_a_clear_error_and_then_heals(postgres_url):
    import psycopg

    with (
        Gallery(postgres_url, "paper") as gallery,
        psycopg.connect(postgres_url, autocommit=True) as other,
    ):
        gallery.enroll("ada", head(1))
        other.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = "
            "current_database() AND pid != pg_backend_pid()"
        )
        with pytest.raises(GalleryError, match="connection was lost"):
            gallery.identify(head(1))
        assert best(gallery.identify(head(1))) == "ada"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:hunter2@127.0.0.1:{port}/db",
        "postgresql://ada:hunter2%zz@127.0.0.1:{port}/db",
        "postgresql://ada:x@hunter2/y@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{port}/db?password=hunter2",
        "postgresql+psycopg://ada:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_no_message_shows_a_password(url):
    import socket

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run("people", url.format(port=unused.getsockname()[1]), status=1)
    assert "error:" in done.stderr and "hunter2" not in done.stderr
