"""What the benchmarks share: running both pipelines as their users would, and printing tables."""

from __future__ import annotations

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from training.people import Shot, held_out, shots, weights_folder
from training.stamps import stale_stages

SIDEFACE = [sys.executable, "-m", "sideface"]
STOCK = [sys.executable, "-B", str(Path(__file__).with_name("stock.py")), "--tuned"]

# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "code = subprocess.call(sys.argv[2:]); seconds = time.perf_counter() - start; "
    "print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, "
    "file=open(sys.argv[1], 'w')); sys.exit(code)"
)


@dataclass(frozen=True)
class Ran:
    output: str
    seconds: float
    megabytes: float

    @property
    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.output.splitlines()]


def run(*command: object, env: Mapping[str, str] | None = None) -> Ran:
    """Run a command to its end. Exit status 1, for some input that failed, is let through."""
    with tempfile.NamedTemporaryFile("r") as measures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURED, measures.name, *map(str, command)],
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
        )
        if done.returncode > 1 or "Traceback" in done.stderr or done.stderr.startswith("error:"):
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        seconds, kilobytes = map(float, measures.read().split())
    return Ran(done.stdout, seconds, kilobytes / 1024)


def fold_weights(fold: str) -> Path:
    """Figures from weights that today's scripts would not make are figures of something else."""
    folder = weights_folder(fold)
    if stale := stale_stages(folder):
        raise SystemExit(
            f"The {' and '.join(stale)} of fold {fold} are missing or stale; run: "
            f"python -m training --folds {fold}"
        )
    return folder


def on_each_fold(work: Callable[..., Any], folds: Sequence[str], *more: object) -> list[Any]:
    """`work(fold, *more)` for each fold, side by side."""
    for fold in folds:
        fold_weights(fold)
    with ProcessPoolExecutor(len(folds), multiprocessing.get_context("fork")) as pool:
        return [job.result() for job in [pool.submit(work, fold, *more) for fold in folds]]


def unseen(fold: str, source: str) -> tuple[list[Shot], list[Shot]]:
    """Each held-out person's first frontal, and their other photos."""
    people = held_out(fold)
    own = [shot for shot in shots() if shot.person in people and shot.source == source]
    fronts = {shot.person: shot for shot in reversed(own) if shot.pose == "frontal"}
    return list(fronts.values())[::-1], [shot for shot in own if shot is not fronts[shot.person]]


def timed(work: Any, *arguments: object) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, row by row as they are measured."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
