"""Make every weights file: python -m training [--folds 1 2 3 all]

A stage whose files are what today's code makes is passed over. The fold "all" ships.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
from collections.abc import Callable

import cv2

from sideface.core.parallel import worker_count
from training import demo, engines, stamps
from training.landmark_crops import Crops
from training.landmark_labels import backs_of_heads, heads, scenes
from training.people import FOLDS, held_out, weights_folder


def train_landmarkers(folds: list[str]) -> None:
    cv2.setNumThreads(1)  # Its threads would not survive the fork.
    every_head, every_scene = heads(), scenes()

    def train(fold: str) -> None:
        from training import landmarker  # Not before the fork, which CUDA would not survive.

        own = [head for head in every_head if head.person not in held_out(fold)]
        faceless = [scene for scene in every_scene if scene.name not in held_out(fold)]
        folder, crops = weights_folder(fold), Crops(own, faceless, backs_of_heads(own))
        landmarker.train(crops, folder / "landmarker.onnx", workers=worker_count() - 1)
        stamps.record(folder, stamps.LANDMARKER)

    _side_by_side(train, folds, "fork")


def _side_by_side(work: Callable[[str], None], folds: list[str], start: str) -> None:
    """Each fold in a process of its own, on its share of the cores."""
    cores = sorted(os.sched_getaffinity(0))
    for at in range(0, len(folds), len(cores)):
        some, processes = folds[at : at + len(cores)], []
        for number, fold in enumerate(some):
            os.sched_setaffinity(0, cores[number :: len(some)])
            processes.append(multiprocessing.get_context(start).Process(target=work, args=(fold,)))
            processes[-1].start()
        os.sched_setaffinity(0, cores)
        for process in processes:
            process.join()
        if any(process.exitcode for process in processes):
            raise SystemExit("Training failed.")


def _stale(folds: list[str], stage: str) -> list[str]:
    return [fold for fold in folds if stage in stamps.stale_stages(weights_folder(fold))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", nargs="+", choices=[*FOLDS, "all"], default=[*FOLDS, "all"])
    asked = parser.parse_args().folds
    if stale := _stale(asked, stamps.LANDMARKER):
        train_landmarkers(stale)
    stale = _stale(asked, stamps.ENGINES)
    _side_by_side(engines.train_both, stale, "spawn")
    if "all" in stale or ("all" in asked and not demo.MODEL.exists()):
        demo.train()
