"""Kill work at random, and crowd a gallery: python -m benchmarks.durability [--postgres URL]

Any loss, double or mix-up fails an assertion. The tests run a short version.
"""

from __future__ import annotations

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from sideface import Gallery
from sideface.core.parallel import ordered_map
from sideface.media import drawing
from sideface.research.drawn_heads import draw_head
from training.people import CFP

_COMMAND = [sys.executable, "-m", "sideface"]


def make_photos(folder: Path, count: int) -> Path:
    def draw(person: int) -> None:
        (folder / f"head-{person}.jpg").write_bytes(
            drawing.encoded(draw_head(person, size=256).pixels)
        )

    list(ordered_map(draw, range(count)))
    return folder


def _enrol(location: str, *sources: object) -> subprocess.Popen[bytes]:
    command = [*_COMMAND, "enroll", location, *map(str, sources), "--engine", "paper", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _stored(location: str) -> dict[str, int]:
    """Each person's one photo id."""
    with Gallery(location) as gallery:
        people = gallery.people()
        assert all(person.photos == 1 for person in people), "a photo is doubled"
        assert len(gallery) == len(people)
        return {p.person: gallery.photos(p.person)[0].id for p in people}


def _assert_complete(location: str, photos: Path) -> None:
    assert set(_stored(location)) == {path.stem for path in photos.iterdir()}, "somebody is lost"
    with Gallery(location) as gallery:
        assert not [finding for finding in gallery.check() if finding.kind == "damage"]


def kill_until_done(location: str, photos: Path, rng: random.Random, most_kills: int) -> int:
    """Run one enrolment again and again, killing it, and then let it finish. Returns the kills."""
    kills, idle, before = 0, 0, {}
    while True:
        with _enrol(location, photos) as process:
            try:
                output, _ = process.communicate(
                    timeout=rng.uniform(0.15, 0.8) + 0.1 * idle if kills < most_kills else 300
                )
                break
            except subprocess.TimeoutExpired:
                process.kill()
        now = _stored(location)
        kills += bool(now)  # One before the first write shows nothing.
        assert before.items() <= now.items(), "work that was done is lost or redone"
        idle, before = 0 if now else idle + 1, now
    results = [json.loads(line) for line in output.splitlines()]
    assert {r["person"] for r in results if r["status"] == "unchanged"} == set(before)
    _assert_complete(location, photos)
    return kills


def kill_scan_until_done(location: str, folder: Path, rng: random.Random) -> int:
    """The same for a scan. Returns the kills that came after its first write."""
    kills, idle, before = 0, 0, set()
    while True:
        command = [*_COMMAND, "scan", location, str(folder)]
        with subprocess.Popen(
            command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as process:
            try:
                assert process.wait(rng.uniform(0.3, 1) + 0.15 * idle) == 0
                is_done = True
            except subprocess.TimeoutExpired:
                process.kill()
                is_done = False
        with Gallery(location) as gallery:
            # An empty gallery stands in for one that the scan was killed too early to make.
            gallery.create()
            faces = gallery.faces()
            now = {(face.id, face.path, face.box) for face in faces}
            assert before <= now, "work that was done is lost or redone"
            assert len({each[1:] for each in now}) == len(faces), "a face is doubled"
            if is_done:
                assert not [finding for finding in gallery.check() if finding.kind == "damage"]
                return kills
        kills += bool(now)
        idle, before = 0 if now > before else idle + 1, now


def _scans(scratch: Path, wanted: int) -> str:
    folder = shutil.copytree(CFP / "Data/Images", scratch / "archive", ignore=_all_but_40_people)

    def found(location: str) -> set[object]:
        with Gallery(location) as gallery:
            return {(face.path, face.box) for face in gallery.faces()}

    with Gallery(scratch / "whole.db") as gallery:
        gallery.scan(folder)
    rng, kills, rounds = random.Random(0), 0, 0
    while kills < wanted:
        rounds += 1
        kills += kill_scan_until_done(location := f"{scratch}/scan{rounds}.db", folder, rng)
        assert found(location) == found(f"{scratch}/whole.db"), "a face is lost"
    return f"{kills} kills in {rounds} scans of 560 photos: the faces of a scan that is left alone"


def _all_but_40_people(_folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.isdigit() and int(name) > 40]


def crowd(location: str, photos: Path, writers: int, readers: int) -> int:
    """All writers enrol the same photos while readers identify them. Counts the answers."""
    paths = sorted(photos.iterdir())
    working = [_enrol(location, photos) for _ in range(writers)]
    checked: list[int] = []

    def read() -> None:
        count = 0
        while not count or any(process.poll() is None for process in working):
            with Gallery(location) as gallery:
                known = {person.person for person in gallery.people()}
            asked = [path for path in paths if path.stem in known][-20:]
            if not asked:
                time.sleep(0.05)
                continue
            done = subprocess.run(
                [*_COMMAND, "identify", location, *asked, "--json"], capture_output=True, check=True
            )
            for path, line in zip(asked, done.stdout.splitlines(), strict=True):
                (face,) = json.loads(line)["faces"]
                assert face["match"] == path.stem, "a reader got a wrong name"
            count += len(asked)
        checked.append(count)

    threads = [threading.Thread(target=read, daemon=True) for _ in range(readers)]
    for thread in threads:
        thread.start()
    outputs = [process.communicate(timeout=300)[0] for process in working]
    assert [process.returncode for process in working] == [0] * writers
    for thread in threads:
        thread.join(300)
    assert len(checked) == readers, "a reader failed"
    assert sum(output.count(b'"enrolled"') for output in outputs) == len(paths)
    _assert_complete(location, photos)
    return sum(checked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--postgres", metavar="URL", help="an empty database, to be crowded too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (photos := Path(scratch, "photos")).mkdir()
        make_photos(photos, 200)
        rng, kills, rounds = random.Random(0), 0, 0
        while kills < args.kills:
            rounds += 1
            kills += kill_until_done(f"{scratch}/{rounds}.db", photos, rng, args.kills - kills)
        print(
            f"{kills} kills in {rounds} enrolments of 200 photos: nothing lost, doubled or redone"
        )
        print(_scans(Path(scratch), args.kills))
        for location in filter(None, (f"{scratch}/crowded.db", args.postgres)):
            answers = crowd(location, photos, 4, 4)
            print(
                f"4 writers and 4 readers, {location.split(':')[0]}: {answers} answers, all right"
            )


if __name__ == "__main__":
    main()
