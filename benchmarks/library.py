"""The library at size: python -m benchmarks.library [--faces 100000] [--keep FILE]

All but the added photos are **synthetic**: each person is drawn from a Gaussian with the mean and
covariance of real people's templates, and each face strays from them as real photos do. Three faces
in ten are passers-by, and the others' people have 14 each on average.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import SIDEFACE, print_table, run, timed
from sideface import Gallery
from sideface.core.media import Media, Place
from sideface.library import grouping, guessing
from sideface.library.reading import Reader, stamp_of
from sideface.library.session import Session
from sideface.research.evaluation.grouping import bcubed
from sideface.storage.files import File
from sideface.storage.groups import WAITING
from sideface.storage.store import open_database
from training.people import CFP, SHARED

_BATCH, _WITH_FILES = 5000, 100_000


def fill(location: str, folder: Path, count: int) -> np.ndarray:
    """Store faces that wait to be grouped, and return their people. Up to 100,000 get a real face's
    crop and an empty file."""
    rng = np.random.default_rng(0)
    with contextlib.closing(Session(open_database(location))) as session:
        session.create()
        reader, store = Reader(session, session.ready()), session.store
        paths = sorted(CFP.glob("Data/Images/[01]*/*/0[12].jpg"))
        real = [(p.parts[-3], r.faces[0][0]) for p in paths if (r := reader.read(str(p))).faces]
        rows, who = np.vstack([face.template for _, face in real]), np.array([p for p, _ in real])
        means = np.array([rows[who == person].mean(axis=0) for person in who])
        between, within = (np.cov(each, rowvar=False) for each in (means, rows - means))
        within *= 4 / 3  # Each person's mean is of four photos.
        mixing = [
            np.linalg.cholesky(each + 1e-9 * np.eye(len(each))).T.astype(np.float32)
            for each in (
                0.8 * (between + np.eye(len(between)) * between.trace() / len(between)) / 2,
                within,
            )
        ]
        known = count // 20
        people = np.where(
            rng.random(count) < 0.3, known + np.arange(count), rng.integers(known, size=count)
        )
        centres = rng.standard_normal((known, rows.shape[1]), np.float32)
        for start in range(0, count, _BATCH):
            own = people[start : start + _BATCH]
            draws = rng.standard_normal((2, len(own), rows.shape[1]), np.float32)
            draws[0, own < known] = centres[own[own < known]]
            with session.writing():
                store.files.set_folder(str(folder), True)
                ids = []
                for number, row in enumerate(draws[0] @ mixing[0] + draws[1] @ mixing[1], start):
                    path, face = (
                        folder / f"{number // 1000}/{number}.jpg",
                        real[number % len(real)][1],
                    )
                    media = store.faces.insert_media(
                        Media(str(path), f"{number:064}", f"{number:064}", 1)
                    )
                    ids.append(store.faces.add(media, Place.of(face.face)))
                    crop = face.crop if count <= _WITH_FILES else None
                    template = row[None] / np.linalg.norm(row)
                    store.faces.describe(
                        ids[-1], dataclasses.replace(face, template=template, crop=crop)
                    )
                    if crop:
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.touch()
                        store.files.put(File(str(path), stamp_of(str(path)), media, mount="/"))
                        store.faces.set_scanned(media)
                store.groups.move(ids, WAITING)
    return people


def _group(location: str) -> tuple[float, float]:
    """Seconds, and this process's peak in MB."""
    with contextlib.closing(Session(open_database(location))) as session:
        steps = (grouping.group_waiting, grouping.finish, guessing.catch_up)
        seconds = sum(timed(step, session)[0] for step in steps)
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) / 1024


def rows(location: str, root: Path, count: int) -> Iterator[tuple[str, str]]:
    people = fill(location, root / "synthetic", count)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield (
            "Grouping them all",
            "{:.0f} s, {:.0f} MB".format(*pool.submit(_group, location).result()),
        )
    with Gallery(location) as gallery:
        some = gallery.faces()
        precision, recall = (
            100 * each.mean() for each in bcubed(people.tolist(), [f.group for f in some])
        )
        yield "Its precision and recall", f"{precision:.1f}, {recall:.1f}"
        yield "Groups of several faces", f"{len(gallery.groups()):,}"
    if count > _WITH_FILES:
        return
    if Path(location).exists():
        yield "Stored for each face", f"{Path(location).stat().st_size / count / 1000:.1f} kB"
    yield "`scan` with nothing changed", f"{run(*SIDEFACE, 'scan', location).seconds:.1f} s"
    (root / "new").mkdir()
    for number, path in enumerate(sorted(CFP.glob("Data/Images/2*/*/*.jpg"))[:100]):
        shutil.copy(path, root / f"new/{number}.jpg")
    yield (
        "`scan` of 100 new photos",
        f"{run(*SIDEFACE, 'scan', location, root / 'new').seconds:.1f} s",
    )
    with Gallery(location) as gallery:
        groups = gallery.groups()[:60]
        decisions = {
            "Naming a group": lambda n: gallery.name(f"person {n}", group=groups[n].id),
            "Rejecting a face": lambda n: gallery.reject(groups[n].cover),
            "Undoing that": lambda n: gallery.undo(),
            "Merging two groups": lambda n: gallery.merge_groups(
                [g.id for g in groups[20 + 2 * n :][:2]]
            ),
            "A person's near misses": lambda n: gallery.faces(f"person {n}", kind="near"),
        }
        for label, decide in decisions.items():
            times = [1000 * timed(decide, n)[0] for n in range(20)]
            yield f"{label}: median, first", f"{statistics.median(times):.0f} ms, {times[0]:.0f} ms"
        free = gallery.groups(unnamed=True)[0].id
    yield (
        "`name`, cold command",
        f"{run(*SIDEFACE, 'name', location, 'x', '--group', free).seconds:.2f} s",
    )
    yield (
        "`forget`, cold command",
        f"{run(*SIDEFACE, 'forget', location, 'x', '--yes').seconds:.2f} s",
    )


def speed_rows(root: Path) -> Iterator[tuple[str, str, str, str]]:
    """Against 100 enrolled people."""
    fronts, gallery = root / "fronts", root / "speed.db"
    fronts.mkdir()
    for path in sorted(CFP.glob("Data/Images/*/frontal/01.jpg"))[:200:2]:
        shutil.copy(path, fronts / f"{path.parts[-3]}.jpg")
    for label, folder in (
        ("CFP", CFP / "Data/Images"),
        ("London", SHARED / "data/london"),
        ("WIDER FACE", SHARED / "data/wider"),
    ):
        gallery.unlink(missing_ok=True)
        run(*SIDEFACE, "enroll", gallery, fronts)
        identify, scan = (
            run(*SIDEFACE, job, gallery, folder, "--json") for job in ("identify", "scan")
        )
        rates = (f"{len(identify.lines) / each.seconds:.0f}" for each in (identify, scan))
        yield label, *rates, f"{identify.seconds / scan.seconds:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=100_000)
    parser.add_argument(
        "--keep", metavar="GALLERY", help="a new file or an empty PostgreSQL database"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        print_table(
            (f"{args.faces:,} faces", "Measured"),
            rows(args.keep or f"{root}/g.db", root, args.faces),
        )
        if args.faces <= _WITH_FILES:
            print_table(("Photos a second", "`identify`", "`scan`", "Share"), speed_rows(root))


if __name__ == "__main__":
    main()
