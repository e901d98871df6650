"""Damage gives an error or is mended, never a wrong name; erasing leaves no byte."""

import contextlib
import os
import random
import resource
import secrets
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from pathlib import Path, PureWindowsPath

import pytest
import sqlalchemy as sa
from PIL import Image

import sideface
from benchmarks import damage
from sideface import Gallery, GalleryError
from sideface.core.progress import silent
from sideface.storage import postgres_erasing, schema, sqlite_files, state
from sideface.storage.sqlite import SQLite
from tests.helpers import COMMAND, head, lines, run, save_head
from tests.test_safety import sql


@pytest.mark.parametrize("kind", damage.KINDS)
def test_no_damage_gives_a_wrong_name(shared, tmp_path_factory, kind):
    ends = damage.trials(tmp_path_factory.mktemp("damage"), kind, 2 if kind == "network" else 25)
    assert ends[damage.WRONG] == 0 < ends[damage.RIGHT] + ends[damage.REFUSED]


@pytest.mark.parametrize("spoilt", ["person_vectors SET vector", "templates SET template"])
def test_what_can_be_made_again_is(tmp_path, spoilt):
    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll_many((f"p{n}", head(n)) for n in range(3))
    sql(
        tmp_path / "g.db",
        f"UPDATE {spoilt} = randomblob(length({spoilt.split()[-1]})) WHERE rowid = 2",
    )
    sql(tmp_path / "g.db", "UPDATE person_vectors SET turn = 0.5 WHERE id = 1")
    with Gallery(tmp_path / "g.db") as gallery:
        assert [finding.kind for finding in gallery.check()] == ["damage"]
        assert gallery.identify(head(1))[0].match == "p1"
        assert "damage" not in [finding.kind for finding in gallery.check()]


def test_no_copy_of_a_moved_row_outlasts_its_erasure(tmp_path):
    """Rows that grow and shrink are moved between pages, which secure_delete does not follow."""
    database, rng = SQLite(tmp_path / "g.db"), random.Random(0)
    state.create_gallery(database, "", "", None)
    marks = [rng.randbytes(12).hex() for _ in range(3000)]
    with database.write() as tx:
        rows = [{"name": mark, "data": mark.encode() * rng.randrange(9)} for mark in marks]
        tx.insert(schema.attachments, rows)
        tx.delete(schema.attachments, marks[::2])

    def left():
        data = database.path.read_bytes()
        return [mark for mark in marks[::2] if mark.encode() in data]

    assert left()
    database.scrub(silent)
    with database.write() as tx:
        tx.execute(sa.text("UPDATE attachments SET data = data || 'x'"))
        assert database.problems() == []
        assert tx.count(schema.attachments) == 1500
    assert not left()


def test_forgetting_one_photo_leaves_not_its_hash(tmp_path):
    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll_many([("ada", head(1)), ("ada", head(1, 0, 1))], allow_mixed=True)
        photo = gallery.photos("ada")[0]
        gallery.forget("ada", photo.id)
    assert photo.sha256.encode() not in (tmp_path / "g.db").read_bytes()


def test_postgresql_keeps_no_name_while_readers_run(postgres_url, server):
    names, is_done = [secrets.token_hex(8) for _ in range(4)], threading.Event()

    def read():
        with Gallery(postgres_url) as reader:
            while not is_done.is_set():
                with reader._context.read() as tx:
                    state.read(tx)
                    time.sleep(0.1)

    with Gallery(postgres_url, "paper") as gallery:
        gallery.enroll_many((name, head(n)) for n, name in enumerate(names))
        (reader := threading.Thread(target=read)).start()
        try:
            for name in names[:3]:
                server.execute("ANALYZE")
                assert server.holds(name)
                gallery.forget(name)
                assert not server.holds(name)
        finally:
            is_done.set(), reader.join()


@pytest.mark.parametrize("cause", ["owner", "older transaction"])
def test_postgresql_says_when_it_cannot_erase_and_tries_again(
    postgres_url, server, monkeypatch, cause
):
    name, role = secrets.token_hex(8), f"guest_{secrets.token_hex(4)}"
    monkeypatch.setattr(postgres_erasing, "WAIT_SECONDS", 0.2)
    with Gallery(postgres_url, "paper") as gallery, contextlib.ExitStack() as stack:
        gallery.enroll_many([(name, head(1)), ("other", head(2))])
        url = postgres_url
        if cause == "owner":
            server.execute(
                f"CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}"
            )
            stack.callback(server.execute, f"DROP OWNED BY {role}; DROP ROLE {role}")
            url += f"?options=-crole%3D{role}"
        else:
            server.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            stack.callback(server.execute, "COMMIT")
        with Gallery(url) as guest, pytest.raises(GalleryError, match=cause):
            guest.forget(name)
        stack.close()
        assert server.holds(name)
        gallery.rename("other", "another")
        assert not server.holds(name)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_export_leaves_nothing(tmp_path, number):
    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll_many((f"p{n}", head(n)) for n in range(3))
    script = (
        "import os, sys, sideface.cli, sideface.library.transfer.exporting as t; line = t._line\n"
        f"t._line = lambda r: os.kill(os.getpid(), {number}) if 'p2' in str(r) else line(r)\n"
        "sideface.cli.main()"
    )
    done = subprocess.run([COMMAND[0], "-c", script, "export", "g.db", "all.zip"], cwd=tmp_path)
    assert done.returncode in (-number, 128 + number) and [p.name for p in tmp_path.iterdir()] == [
        "g.db"
    ]


def test_only_damage_is_called_damage(tmp_path, monkeypatch):
    assert (
        sqlite_files.uri_of(PureWindowsPath(r"\\nas\photos\a b.db"))
        == "file:////nas/photos/a%20b.db"
    )
    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll("ada", head(1))
        with pytest.raises(GalleryError, match="SQLite failed"), gallery._context.write() as tx:
            tx.execute(sa.text("RETURNING"))
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(GalleryError, match=r"needs 3\.35"):
        Gallery(tmp_path / "g.db")


def test_ctrl_c_ends_a_wait_for_a_lock(tmp_path):
    run(
        "enroll",
        tmp_path / "g.db",
        save_head(tmp_path / "a/ada.jpg", 1).parent,
        "--engine",
        "paper",
    )
    with contextlib.closing(sqlite3.connect(tmp_path / "g.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        with subprocess.Popen(
            [*COMMAND, "rename", tmp_path / "g.db", "ada", "eve"], preexec_fn=restore
        ) as process:
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            assert process.wait(5) == 130


def test_a_stored_change_is_not_called_a_failure(tmp_path, monkeypatch):
    def full(*_):
        raise GalleryError("the disk is full")

    with Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll_many((f"p{n}", head(n)) for n in range(2))
        monkeypatch.setattr(SQLite, "scrub", full)
        with pytest.raises(GalleryError, match="full"):
            gallery.forget("p0")
        gallery.rename("p1", "ada")
        assert [person.person for person in gallery.people()] == ["ada"]


@pytest.mark.parametrize(("gigabytes", "error"), [(4, None), (1.3, "out of memory")])
def test_very_large_photos_take_turns_and_a_lack_of_memory_says_so(
    shared, tmp_path, gigabytes, error
):
    Image.new("RGB", (17_000, 12_000), (90, 120, 150)).save(tmp_path / "a.png", compress_level=1)
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")

    def limit():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 2**30),) * 2)

    found = lines(run("locate", tmp_path, "--json", preexec_fn=limit, status=int(bool(error))))
    assert [line["error"] and line["error"].split(";")[0] for line in found] == [error] * 2


def test_outputs_outlast_head_and_a_sheet_is_no_ribbon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(40):
        save_head(Path(f"a/p{n}.jpg"), n % 2)
    with sideface.Gallery("g.db", "paper") as gallery:
        gallery.enroll_many((f"p{n}", head(n)) for n in range(2))
    command = " ".join(
        [*COMMAND, "identify g.db a --csv a.csv --sheet a.png --person p1 | head -1"]
    )
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (
        len(Path("a.csv").read_text("utf-8").splitlines()) == 21 and "named p1: 20." in done.stderr
    )
    assert Image.open("a.png").height < 2 * Image.open("a.png").width
