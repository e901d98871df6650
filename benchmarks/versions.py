"""Do copies join their photo, and do different shots stay apart? python -m benchmarks.versions

Each set is scanned whole, and then edited copies of some of its photos are added. `--sheet` draws
the pairs of a set's own photos that were joined, so that one can see whether they are one shot.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import print_table, timed
from benchmarks.copies import EDITS, copy_of
from sideface import Gallery
from sideface.library.ingest import reading, storing
from sideface.media.photos import Photo
from sideface.storage import files, photos
from sideface.storage.locations import open_database
from sideface.versions.index import KeypointIndex
from sideface.versions.signature import signature_of
from training.people import CFP, FAIRFACE, LONDON, SHARED

SETS = {
    "London": LONDON,
    "CFP": CFP / "Data/Images",
    "FG-NET": SHARED / "data/fgnet",
    "WIDER FACE": SHARED / "data/wider",
    "Faceless": SHARED / "data/faceless",
}
_TILE = 130  # pixels
_PAIRS_A_ROW = 7


def photo_ids(location: Path, folder: Path) -> dict[str, int]:
    """Return the photo of each file in a folder, whether or not it shows a face."""
    with contextlib.closing(open_database(location)) as database, database.read() as tx:
        stored = [file for file in files.under(tx, str(folder)) if file.version_id]
        versions = photos.versions(tx, [file.version_id for file in stored])
    return {file.path: versions[file.version_id].photo_id for file in stored}


@contextlib.contextmanager
def time_spent_on_versions() -> Iterator[list[float]]:
    """Collect the processor seconds of each call that only serves to know versions."""
    spent: list[float] = []
    lock = threading.Lock()

    def counted(work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = work(*arguments)
            with lock:
                spent.append(time.thread_time() - start)
            return result

        return call

    targets = [
        (reading, "signature_of"),
        (storing, "find_match"),
        (photos, "add_signature"),
        (KeypointIndex, "add"),
    ]
    originals = [getattr(owner, name) for owner, name in targets]
    for (owner, name), original in zip(targets, originals, strict=True):
        setattr(owner, name, counted(original))
    try:
        yield spent
    finally:
        for (owner, name), original in zip(targets, originals, strict=True):
            setattr(owner, name, original)


def measure(folder: Path, count: int, seed: int) -> tuple[dict[str, float], list[list[str]], float]:
    """Return the share of each kind of copy that joined its photo, the set's own files that were
    joined, and the share by which knowing versions lengthened the set's scan."""
    folder = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, Gallery(f"{scratch}/g.db") as gallery:
        gallery.engine.prepare()
        start = time.process_time()
        with time_spent_on_versions() as spent:
            gallery.scan(folder)
        cost = sum(spent) / (time.process_time() - start - sum(spent))
        photo_of = photo_ids(Path(gallery.label), folder)

        rng = random.Random(seed)
        copies = Path(scratch).resolve() / "copies"
        copies.mkdir()
        made = {}
        for edit in EDITS:  # Each of other photos, so that a copy cannot join by way of another.
            for number, original in enumerate(rng.sample(sorted(photo_of), count)):
                path = copies / f"{edit}-{number}.jpg"
                path.write_bytes(copy_of(Image.open(original), edit, rng))
                made[str(path)] = (edit, original)
        gallery.scan(copies)
        photo_of_copy = photo_ids(Path(gallery.label), copies)
    joined = collections.defaultdict(list)
    for path, (edit, original) in made.items():
        joined[edit].append(photo_of_copy[path] == photo_of[original])
    paths_of = collections.defaultdict(dict)
    for path, photo in photo_of.items():
        paths_of[photo][Path(path).read_bytes()] = path
    together = [list(paths.values()) for paths in paths_of.values() if len(paths) > 1]
    return {edit: float(np.mean(each)) for edit, each in joined.items()}, together, cost


def growth_rows() -> Iterator[tuple[str, str]]:
    """Time the search among ever more keypoints. Beyond FairFace's own, they are its photos' codes
    with a quarter of their bits changed."""
    rng = np.random.default_rng(0)
    real = [signature_of(Photo(path).picture()).keypoints for path in FAIRFACE.glob("photos/*.jpg")]
    asked, real = real[:1000], real[1000:]
    index = KeypointIndex()
    stored = 0
    for size in (1000, 10_000, 100_000):
        new = [(number + 1, real[number % len(real)].copy()) for number in range(stored, size)]
        for number, keypoints in new:
            if number > len(real):
                noise = rng.integers(2**64, size=(2, len(keypoints)), dtype=np.uint64)
                keypoints["code"] ^= noise[0] & noise[1]
        index.add_many(new)
        stored = size
        seconds, _ = timed(lambda: list(map(index.candidates, asked)))
        yield f"{size:,}", f"{1000 * seconds / len(asked):.2f} ms"


def draw_pairs(path: Path, together: list[list[str]]) -> None:
    pairs = [(paths[0], other) for paths in together for other in paths[1:]]
    rows = len(pairs) // _PAIRS_A_ROW + 1
    sheet = Image.new("RGB", (_PAIRS_A_ROW * (2 * _TILE + 10), rows * (_TILE + 10)), "white")
    for number, pair in enumerate(pairs):
        row, column = divmod(number, _PAIRS_A_ROW)
        for side, photo in enumerate(pair):
            corner = (column * (2 * _TILE + 10) + side * _TILE, row * (_TILE + 10))
            sheet.paste(ImageOps.contain(Image.open(photo), (_TILE, _TILE)), corner)
    sheet.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=100, help="of each kind, for each set")
    parser.add_argument("--seed", type=int, default=1, help="the policy was set with 0")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--sheet", type=Path)
    args = parser.parse_args()
    joined_pairs = []

    def row(name: str) -> list[object]:
        shares, together, cost = measure(SETS[name], args.copies, args.seed)
        joined_pairs.extend(together)
        cells = [f"{100 * share:.0f}" for share in shares.values()]
        mean = 100 * np.mean(list(shares.values()))
        return [name, *cells, f"{mean:.1f}", sum(len(t) - 1 for t in together), f"{cost:.1%}"]

    header = ("Copies joined, %", *EDITS, "all", "Own photos joined", "Added to a scan")
    print_table(header, map(row, args.sets))
    if args.sheet:
        draw_pairs(args.sheet, joined_pairs)
    print_table(("Photos stored", "Finding one's candidates"), growth_rows())


if __name__ == "__main__":
    main()
