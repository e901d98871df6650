import contextlib
import csv
import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import threading

import pytest
from PIL import Image

import sideface
from sideface import ModelError
from sideface.media.sources import Entry, entries_csv
from sideface.networks import downloads
from sideface.networks.downloads import YUNET
from tests.helpers import COMMAND, blank, head, lines, run, save_head, true_landmarks


@pytest.fixture
def here(tmp_path, fitted, monkeypatch):
    """A folder with people.db, fronts/ and sides/, for people whom the model has not seen."""
    monkeypatch.chdir(tmp_path)
    for n in range(200, 204):
        save_head(tmp_path / f"fronts/p{n}.jpg", n)
        save_head(tmp_path / f"sides/p{n}.jpg", n, -90)
    with sideface.Gallery("people.db", fitted) as gallery:
        gallery.enroll_many(sideface.read_sources(["fronts"]))
    return tmp_path


def test_identify_keeps_its_contract(here):
    odd = os.fsdecode(b"sides/\xff new\nline.JPG")
    shutil.copy("sides/p201.jpg", odd)
    (here / "sides/empty.png").touch()
    (here / "sides/wall.jpg").write_bytes(blank())
    results = lines(
        run("identify", "people.db", "missing.jpg", "sides", "--json", "--top", 2, status=1)
    )
    assert [r["image"] for r in results] == [
        "missing.jpg",
        "sides/empty.png",
        *(f"sides/p{n}.jpg" for n in range(200, 204)),
        "sides/wall.jpg",
        odd,
    ]
    assert [(bool(r["error"]), len(r["faces"])) for r in results] == [(True, 0)] * 2 + [
        (False, 1)
    ] * 4 + [(False, 0), (False, 1)]
    face = results[3]["faces"][0]
    assert face == results[-1]["faces"][0]
    assert {"box", "view", "landmarks", "match", "reason", "threshold", "candidates"} <= set(face)
    assert (face["view"], len(face["candidates"]), face["candidates"][0]["person"]) == (
        "left",
        2,
        "p201",
    )


def test_tables_sheets_and_csv_keep_names_as_text(here):
    run("rename", "people.db", "p200", "=1+1 [red]\x1b[2J")
    done = run("identify", "people.db", "fronts", "--sheet", "sheet.png", "--csv", "out.csv")
    assert r"=1+1 [red]\x1b[2J" in done.stdout and "\x1b" not in done.stdout
    assert "false names" in done.stderr and "not a probability" in done.stderr
    rows = list(csv.DictReader((here / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0]["candidate"].startswith("'=1+1") and len(rows) == 4
    assert Image.open("sheet.png").height > 4 * 160


@pytest.mark.parametrize(
    "arguments",
    [
        ("identify", "people.db", "sides", "--csv", "people.db"),
        ("identify", "people.db", "sides", "--sheet", "sides/p200.jpg"),
        ("identify", "people.db", "sides", "--fpir", "1"),
        ("identify", "people.db", "sides", "--engine", "sfaec"),
        ("locate", "--engine", "paper", "--draw", "sides/p200.jpg", "sides/p201.jpg"),
        ("export", "people.db", "people.db"),
        ("enroll", "people.db", "fronts/p200.jpg"),
        ("forget", "people.db", "p200"),
        ("identify", "people.db"),
    ],
)
def test_a_wrong_call_exits_2_and_changes_nothing(here, arguments):
    def contents():
        return {path: path.read_bytes() for path in here.rglob("*.*")}

    before = contents()
    assert "error" in run(*arguments, status=2).stderr.lower()
    assert contents() == before


def test_a_mistyped_gallery_is_never_made(here):
    for command in (
        ("identify", "sides"),
        ("people",),
        ("forget", "p200", "--yes"),
        ("check",),
        ("rebuild",),
    ):
        assert "no gallery" in run(command[0], "poeple.db", *command[1:], status=1).stderr
    assert not (here / "poeple.db").exists()


def test_landmarks_from_a_csv_are_enrolled_and_used(here):
    (here / "wall.jpg").write_bytes(blank((256, 256)))
    (here / "points.csv").write_bytes(entries_csv([Entry("wall", "wall.jpg", true_landmarks(1))]))
    assert "wall.jpg" in run("enroll", "people.db", "wall.jpg", "--name", "wall", status=1).stderr
    run("enroll", "people.db", "points.csv")
    assert lines(run("people", "people.db", "wall", "--json"))[0]["hand_placed"]
    located = run(
        "locate",
        "wall.jpg",
        "--landmarks",
        "points.csv",
        "--engine",
        "paper",
        "--json",
        "--draw",
        "d.png",
    )
    assert lines(located)[0]["faces"][0]["hand_placed"] and Image.open("d.png").width == 600


def test_verify_says_same_or_not(here, fitted):
    same, other = (
        lines(run("verify", "fronts/p200.jpg", photo, "--engine", fitted, "--json"))[0]
        for photo in ("fronts/p200.jpg", "sides/p203.jpg")
    )
    assert (same["same"], other["same"]) == (True, False)


def test_the_cache_reads_only_what_changed_and_sees_new_people(here):
    def identify(*more):
        return lines(run("identify", "people.db", "archive", "--json", *more))

    for name, who in (("a", (200,)), ("b", (205,)), ("c", (201, -90))):
        save_head(here / f"archive/{name}.jpg", *who)
    assert identify("--cache", "cache") == identify()
    written = hashlib.sha256((here / "cache").read_bytes()).digest()
    run("enroll", "people.db", "archive/b.jpg", "--name", "newcomer")
    assert [r["image"] for r in identify("--cache", "cache", "--person", "newcomer")] == [
        "archive/b.jpg"
    ]
    assert hashlib.sha256((here / "cache").read_bytes()).digest() == written

    times = (here / "archive/a.jpg").stat()
    (here / "archive/a.jpg").write_bytes(head(202).ljust(times.st_size, b"\0"))
    os.utime(here / "archive/a.jpg", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert identify("--cache", "cache")[0]["faces"][0]["match"] == "p202"
    assert (
        "not a cache"
        in run("identify", "people.db", "archive", "--cache", "people.db", status=1).stderr
    )


def test_a_closed_pipe_is_quiet(here):
    command = [*COMMAND, "identify", "people.db", *["sides"] * 30, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (("--help",), ("numpy", "rich")),
        (("identify", "people.db", "sides"), ("sklearn", "scipy", "matplotlib", "telemetry")),
    ],
)
def test_commands_import_only_what_they_need(here, arguments, unwanted):
    imports = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "sideface.cli" in imports and not [name for name in unwanted if name in imports]


def test_missing_or_wrong_weights_say_how_to_get_them(here):
    env = {"SIDEFACE_MODELS": str(here)}
    assert "huggingface.co" in run("enroll", "new.db", "fronts", env=env, status=1).stderr
    (here / YUNET.name).write_text("something else")
    assert "SHA-256" in run("enroll", "new.db", "fronts", env=env, status=1).stderr
    assert not (here / "new.db").exists()


@pytest.mark.parametrize("honest", ["revision", "main", "zoo", None])
def test_the_download_tries_each_source_and_lets_the_hash_decide(
    shared, tmp_path, monkeypatch, honest
):
    asked = []

    class Source(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(
                "zoo" if "/zoo/" in self.path else "main" if "/main/" in self.path else "revision"
            )
            if "Authorization" in self.headers or (asked[-1] == "revision" != honest):
                return self.send_error(401)
            data = (
                (shared / "models" / YUNET.name).read_bytes() if asked[-1] == honest else b"other"
            )
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(data)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Source) as source:
        threading.Thread(target=source.serve_forever).start()
        url = f"http://127.0.0.1:{source.server_port}"
        env = {
            "SIDEFACE_MODELS": "",
            "SIDEFACE_CACHE": tmp_path,
            "HF_ENDPOINT": url,
            "HF_TOKEN": "stale",
        }
        for name, value in env.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(downloads, "_ZOO", f"{url}/zoo")
        (tmp_path / YUNET.name).write_bytes(b"damaged")
        try:
            with contextlib.nullcontext() if honest else pytest.raises(ModelError, match="401"):
                assert YUNET.path().stat().st_size == YUNET.size
        finally:
            source.shutdown()
    order = ["revision", "main", "zoo"]
    assert asked == order[: order.index(honest or "zoo") + 1] and len([*tmp_path.iterdir()]) == 1


def test_nothing_tries_to_connect(london, tmp_path):
    """In a network namespace of its own, every attempt is seen by strace and none can succeed."""
    if not shutil.which("strace") or subprocess.call(["unshare", "-rn", "true"]):
        pytest.skip("needs strace and network namespaces")
    env = {name: value for name, value in os.environ.items() if name != "CI"} | {
        "HOME": str(tmp_path)
    }

    def internet_calls(*command):
        trace = [
            "unshare",
            "-rn",
            "strace",
            "-f",
            "--seccomp-bpf",
            "-e",
            "trace=socket",
            "-o",
            tmp_path / "calls",
        ]
        subprocess.run([*trace, *command], env=env, check=True, capture_output=True)
        return (tmp_path / "calls").read_text().count("AF_INET")

    assert internet_calls(sys.executable, "-c", "import socket; socket.socket()") == 1
    assert (
        internet_calls(*COMMAND, "verify", london("001"), london("001", "neutral_left_profile"))
        == 0
    )
    assert not (tmp_path / "intel").exists()


def test_a_device_that_is_not_there_is_an_error(here):
    done = run("identify", "people.db", "sides", env={"SIDEFACE_DEVICE": "NPU.7"}, status=1)
    assert "SIDEFACE_DEVICE" in done.stderr
