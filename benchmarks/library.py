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
from benchmarks.synthetic import add_photo
from sideface import Gallery
from sideface.core.arrays import Matrix
from sideface.core.media import Media
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing
from sideface.library.ingest.reading import Reader
from sideface.library.ingest.seen import SeenPicture
from sideface.media.stamps import stamp_of
from sideface.research.evaluation.grouping import bcubed
from sideface.storage import files, photos, schema
from sideface.storage.bulk import BulkInsert
from sideface.storage.files import File
from sideface.storage.locations import open_database
from sideface.storage.transactions import WriteTransaction
from training.people import CFP, SHARED

_BATCH, _WITH_FILES = 5000, 100_000


def fill(location: str, folder: Path, count: int) -> np.ndarray:
    """Store faces that wait to be grouped, and return their people."""
    rng = np.random.default_rng(0)
    with contextlib.closing(Context(open_database(location))) as context:
        context.create()
        reader = Reader(context, context.engines.current())
        paths = sorted(CFP.glob("Data/Images/[01]*/*/0[12].jpg"))
        real = [picture for path in paths if (picture := reader.read(str(path)).picture).faces]
        between, within = _mixing_matrices(real)
        known = count // 20
        is_passer_by = rng.random(count) < 0.3
        people = np.where(is_passer_by, known + np.arange(count), rng.integers(known, size=count))
        centres = rng.standard_normal((known, len(between)), np.float32)
        for start in range(0, count, _BATCH):
            batch = people[start : start + _BATCH]
            draws = rng.standard_normal((2, len(batch), len(between)), np.float32)
            draws[0, batch < known] = centres[batch[batch < known]]
            with context.write() as tx:
                files.add_folder(tx, str(folder))
                rows = BulkInsert(tx)
                for number, template in enumerate(draws[0] @ between + draws[1] @ within, start):
                    path = folder / f"{number // 1000}/{number}.jpg"
                    like = real[number % len(real)]
                    _add(tx, rows, path, template, like, is_whole=count <= _WITH_FILES)
                rows.flush()
    return people


def _mixing_matrices(real: list[SeenPicture]) -> list[Matrix]:
    """Return the matrices that turn white noise into a person, and into a photo's stray."""
    templates = np.vstack([picture.faces[0].described.template for picture in real])
    whose = np.array([Path(picture.media.path).parts[-3] for picture in real])
    means = np.array([templates[whose == person].mean(axis=0) for person in whose])
    between = np.cov(means, rowvar=False)
    within = np.cov(templates - means, rowvar=False) * 4 / 3  # Each mean is of four photos.
    identity = np.eye(len(between))
    between = 0.8 * (between + identity * between.trace() / len(between)) / 2
    return [np.linalg.cholesky(c + 1e-9 * identity).T.astype(np.float32) for c in (between, within)]


def _add(
    tx: WriteTransaction,
    rows: BulkInsert,
    path: Path,
    template: Matrix,
    like: SeenPicture,
    is_whole: bool,
) -> None:
    """A photo that `is_whole` gets a real one's crop and thumbnail, and an empty file."""
    real = like.faces[0].described
    template = template[None] / np.linalg.norm(template)
    described = dataclasses.replace(real, template=template, crop=real.crop if is_whole else None)
    digest = f"{path.stem:0>64}"
    face, version = add_photo(tx, rows, Media(str(path), digest, digest, 1), described)
    rows.add(schema.waiting_faces, {"face_id": face})
    if is_whole:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        rows.add(schema.files, File(str(path), stamp_of(str(path)), version, mount="/")._asdict())
        keypoints = like.signature.keypoints.copy()
        keypoints["code"] = np.random.default_rng(face).integers(2**63, size=len(keypoints))
        photos.add_signature(tx, version, dataclasses.replace(like.signature, keypoints=keypoints))


def _group(location: str) -> tuple[float, float]:
    """Return the seconds that it takes, and this process's peak in MB."""
    with contextlib.closing(Context(open_database(location))) as context:
        steps = (grouping.link_waiting, grouping.finish, guessing.catch_up)
        seconds = sum(timed(step, context)[0] for step in steps)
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
            "Doing that again": lambda n: gallery.redo(),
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
