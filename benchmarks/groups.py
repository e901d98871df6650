"""How well `scan` groups and names unseen people: python -m benchmarks.groups

Beside it is the tuned stock pipeline with DBSCAN, as Immich groups. Only each photo's largest face
counts, and a photo with no face found stands alone.
"""

from __future__ import annotations

import argparse
import collections
import functools
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import DBSCAN

from benchmarks.common import fold_weights, on_each_fold, print_table
from benchmarks.stock import Stock
from sideface import Gallery, ListedFace
from sideface.library.ingest.reading import Reader
from sideface.research.evaluation.grouping import events_of
from training.people import FOLDS, SHARED, Shot, fairface, held_out, shots

Events = dict[tuple[str, str], list[float]]
"""By row and column."""

COLUMNS = ("Precision", "Recall", "Profiles with a frontal", "Passers-by grouped")

_DISTANCES = (0.5, 0.55)
_PASSERS_BY = 1000


def sets_of(fold: str) -> dict[str, list[Shot]]:
    """Past the fold's own, the passers-by are people of its population, whom it marks down."""
    new, known = ([s for s in fairface() if (s.person in held_out(fold)) == out] for out in (1, 0))
    prints = sorted((SHARED / "data/fgnet").glob("*.jpg"))
    return {
        "cfp": [s for s in shots() if s.source == "cfp" and s.person in held_out(fold)],
        "london": [s for s in shots() if s.source == "london" and s.person in held_out(fold)],
        "some": new[:_PASSERS_BY],
        "more": new[_PASSERS_BY:],
        "most": known[: 10_000 - len(new)],
        "fgnet": [Shot("fgnet", path.name[:3], "", path) for path in prints],
    }


ARCHIVES = {
    "CFP among 1,000 passers-by": ("cfp", "some"),
    "… among 4,000, so most people appear once": ("cfp", "some", "more"),
    "… among 10,000": ("cfp", "some", "more", "most"),
    "London": ("london",),
    "FG-NET": ("fgnet",),
}


def linked(root: Path, sets: dict[str, list[Shot]]) -> dict[str, dict[str, Shot]]:
    """A folder of links for each set, in a shuffled order."""
    paths: dict[str, dict[str, Shot]] = {}
    for name, own in sets.items():
        (root / name).mkdir(parents=True)
        order = np.random.default_rng(0).permutation(len(own))
        paths[name] = {str(root / name / f"{n:05}.jpg"): own[i] for n, i in enumerate(order)}
        for path, shot in paths[name].items():
            Path(path).symlink_to(shot.path)
    return paths


def largest(gallery: Gallery) -> dict[str, ListedFace]:
    faces = sorted(gallery.faces(), key=lambda face: face.box[2] * face.box[3])
    return {path: face for face in faces for path in (face.path, *face.copies)}


def measures(photos: Sequence[Shot], groups: Sequence[int | None]) -> Iterator[list[float]]:
    events = events_of([s.person for s in photos], [s.pose for s in photos], groups)
    return (each[~np.isnan(each)].tolist() for each in events.values())


def stock_groups(vectors: Sequence[np.ndarray | None], distance: float) -> list[int | None]:
    found = [i for i, vector in enumerate(vectors) if vector is not None]
    labels = DBSCAN(distance, min_samples=3, metric="cosine").fit_predict(
        [vectors[i] for i in found]
    )
    groups = dict(zip(found, labels.tolist(), strict=True))
    return [None if groups.get(i, -1) < 0 else groups[i] for i in range(len(vectors))]


def grouped(
    root: Path, paths: dict[str, dict[str, Shot]], rows: Sequence[str], stock: bool
) -> Events:
    events: Events = {}
    embed = functools.cache(functools.partial(Stock(tuned=True).embed)) if stock else None
    for row in rows:
        photos = {path: shot for name in ARCHIVES[row] for path, shot in paths[name].items()}
        with tempfile.TemporaryDirectory() as scratch, Gallery(f"{scratch}/g.db") as gallery:
            gallery.scan(*(root / name for name in ARCHIVES[row]))
            faces = largest(gallery)
        results = {row: [faces[path].group if path in faces else None for path in photos]}
        if embed and len(photos) < 3000:
            vectors = [next(iter(embed(Path(path))), None) for path in photos]
            results |= {
                f"{row}: stock, DBSCAN at {d}": stock_groups(vectors, d) for d in _DISTANCES
            }
        for label, groups in results.items():
            for column, values in zip(
                COLUMNS, measures(list(photos.values()), groups), strict=True
            ):
                events[label, column] = values
    return events


def named(root: Path, paths: dict[str, dict[str, Shot]]) -> Events:
    """Half of the people's first frontals are enrolled, and are not in the archive."""
    people = sorted({shot.person for shot in paths["cfp"].values()})[::2]
    first = {
        p: s
        for p, s in paths["cfp"].items()
        if s.person in people and s.pose == "frontal" and s.path.stem == "01"
    }
    events: Events = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, Gallery(f"{scratch}/g.db") as gallery:
        gallery.enroll_many((shot.person, shot.path) for shot in first.values())
        for path in first:
            Path(path).unlink()
        gallery.scan(root / "cfp", root / "some")
        faces = largest(gallery)
    for path, shot in (*paths["cfp"].items(), *paths["some"].items()):
        name = faces[path].person if path in faces else None
        if path in first:
            Path(path).symlink_to(shot.path)
        elif shot.person in people:
            events["named", f"Their {shot.pose}s named"].append(name == shot.person)
            events["named", "Their faces misnamed"].append(name not in (None, shot.person))
        else:
            whose = "Passers-by" if shot.source == "fairface" else "The others' faces"
            events["named", f"{whose} named"].append(name is not None)
    return events


def of_fold(fold: str, rows: Sequence[str]) -> Events:
    os.environ["SIDEFACE_WEIGHTS"] = str(fold_weights(fold))
    cv2.setNumThreads(1)
    # Each archive is scanned into a new gallery, but a photo that several share is read once.
    read, readings = Reader.read, {}
    Reader.read = lambda self, path: (
        readings.get(path) or readings.setdefault(path, read(self, path))
    )
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        paths = linked(root, sets_of(fold))
        return grouped(root, paths, rows, stock=True) | named(root, paths)


def report(results: Sequence[Events]) -> None:
    def cell(row: str, column: str) -> str:
        values = [value for events in results for value in events[row, column]]
        return f"{100 * np.mean(values):.1f}" if values else ""

    rows = dict.fromkeys(row for row, _ in results[0] if row != "named")
    print_table(("Archive, %", *COLUMNS), ((row, *(cell(row, c) for c in COLUMNS)) for row in rows))
    columns = sorted(column for row, column in results[0] if row == "named")
    print_table(("One frontal of half the people", "%"), ((c, cell("named", c)) for c in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", nargs="+", choices=FOLDS, default=list(FOLDS))
    args = parser.parse_args()
    results = on_each_fold(of_fold, args.folds, list(ARCHIVES))
    report(results)
    if len(results) == len(FOLDS):
        print("\nFold 3 alone, which was kept out of all choices:")
        report(results[-1:])


if __name__ == "__main__":
    main()
