"""Damage each kind of stored file, and then name people: python -m benchmarks.damage"""

from __future__ import annotations

import argparse
import collections
import contextlib
import json
import logging
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import sideface
from benchmarks.common import SIDEFACE, print_table
from sideface import Gallery, SidefaceError
from sideface.library.cache import Cache
from sideface.storage import search
from training.people import LONDON

KINDS = {
    "gallery": 150,
    "indexed gallery": 50,
    "library": 100,
    "cache": 80,
    "export": 50,
    "model": 50,
    "network": 20,
}
RIGHT, UNNAMED, REFUSED, WRONG = "The same names", "Fewer names", "A clear error", "A wrong name"

Names = dict[str, str | None]

_PEOPLE = 12


def spoil(path: Path, rng: random.Random) -> None:
    """With zeros, noise, another part of the file or one flipped bit, where it holds something."""
    data = bytearray(path.read_bytes())
    size = min(rng.choice([1, 16, 512, 4096, 65536]), len(data) // 2)
    at, other = rng.randrange(len(data) - size), rng.randrange(len(data) - size)
    while not any(data[at : at + size]):
        at = rng.randrange(len(data) - size)
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    others = (bytes(size), rng.randbytes(size), data[other : other + size])
    data[at : at + size] = flipped if size == 1 else rng.choice(others)
    path.write_bytes(data)


@contextlib.contextmanager
def _indexed(is_wanted: bool) -> Iterator[None]:
    usual, search.INDEX_FROM = search.INDEX_FROM, 100 if is_wanted else search.INDEX_FROM
    try:
        yield
    finally:
        search.INDEX_FROM = usual


def _names(root: Path, kind: str) -> Names:
    gallery, probes = root / "g.db", root.parent / "probes"
    if kind == "network":  # A process holds on to its networks.
        command = [*SIDEFACE, "identify", gallery, probes, "--json"]
        env = {**os.environ, "SIDEFACE_CACHE": str(root / "networks")}
        printed = subprocess.run(command, env=env, capture_output=True, check=True).stdout
        return {r["image"]: r["faces"][0]["match"] for r in map(json.loads, printed.splitlines())}
    with _indexed(kind == "indexed gallery"), contextlib.ExitStack() as stack:
        engine = root / "model" if kind == "model" else None
        known = stack.enter_context(
            Gallery(root / "new.db" if kind == "export" else gallery, engine)
        )
        if kind == "export":
            known.import_from(root / "export.zip")
        if kind == "library":
            for group in known.groups(least=1):  # so that each is judged again
                known.set_aside(group=group.id), known.undo()
            return {face.path: face.person for face in known.faces() if "probes" in face.path}
        cache = stack.enter_context(Cache(root / "cache"))
        return {r.image: r.faces[0].match for r in cache.identify(known, probes) if r.faces}


def trials(scratch: Path, kind: str, count: int) -> collections.Counter[str]:
    from benchmarks.scale import fill

    whole, rng = scratch / "whole", random.Random(kind)
    for folder in (whole, scratch / "probes"):
        folder.mkdir()
    fronts = sorted(LONDON.glob("neutral_front/*.jpg"))[:_PEOPLE]
    for front in fronts:
        shutil.copy(next(LONDON.glob(f"smiling_front/{front.stem[:3]}_*.jpg")), scratch / "probes")
    with Gallery(whole / "g.db") as gallery:
        gallery.enroll_many((front.stem[:3], front) for front in fronts[:-2])
        gallery.export(whole / "export.zip")
        if kind == "library":
            gallery.scan(scratch / "probes")
    if kind == "indexed gallery":
        fill(str(whole / "g.db"), 300)
    (whole / "model").write_bytes(sideface.load_engine().model.to_bytes())
    right, ends = _names(whole, kind), collections.Counter[str]()
    assert sum(name is not None for name in right.values()) == _PEOPLE - 2
    (whole / "new.db").unlink(missing_ok=True)
    pattern = {"cache": "cache", "export": "export.zip", "model": "model", "network": "networks/*"}
    for _ in range(count):
        copy = shutil.copytree(whole, scratch / "copy")
        spoil(rng.choice(sorted(copy.glob(pattern.get(kind, "g.db")))), rng)
        try:
            now = _names(copy, kind)
            is_wrong = any(name not in (None, right.get(path, name)) for path, name in now.items())
            ends[WRONG if is_wrong else RIGHT if now == right else UNNAMED] += 1
        except SidefaceError:
            ends[REFUSED] += 1
        shutil.rmtree(copy)
    return ends


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    logging.getLogger("sideface").setLevel(logging.ERROR)
    columns = (RIGHT, UNNAMED, REFUSED, WRONG)

    def row(kind: str, count: int) -> list[object]:
        with tempfile.TemporaryDirectory() as scratch:
            ends = trials(Path(scratch), kind, count)
        return [kind, count, *(ends[column] for column in columns)]

    print_table(("Damaged", "Trials", *columns), (row(*each) for each in KINDS.items()))


if __name__ == "__main__":
    main()
