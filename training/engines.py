"""Fit the shipped bridges and thresholds: python -m training.engines [--fold 1|2|3|all]

The fold's landmarker must be there first.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence

import numpy as np

from sideface.datasets.dataset import QUARTER, Sample
from sideface.engines.deep import sface_recipe
from sideface.engines.engine import Engine
from sideface.engines.model_file import Model, photo_marks
from sideface.engines.paper import paper_recipe
from sideface.features.descriptor import TUNED
from sideface.learning.bridges import Views
from sideface.learning.observe import Seen, observe
from sideface.learning.recipes import learn_bridge
from sideface.learning.thresholds import cross_fitted, measure
from sideface.matching.calibration import Calibration
from training.people import FOLDS, held_out, shots, weights_folder

NOTES = {
    "sface": "",
    "paper": (
        "The paper engine is weak: expect the right person first for about 1 in 3 studio profiles "
        "among 34 people and 1 in 10 everyday ones among 100, and few names."
    ),
}


def blank_engine(name: str, fold: str) -> Engine:
    """An engine that can locate and describe, but has no bridge yet."""
    recipe = sface_recipe() if name == "sface" else paper_recipe(TUNED)
    return Engine(name, Model(recipe, (), Calibration((0, 0), (1, 1))), weights_folder(fold))


def training_photos(engine: Engine, fold: str) -> list[Seen]:
    unseen = held_out(fold)
    poses = {"quarter": QUARTER}
    samples = [
        Sample(shot.person, str(shot.path), poses.get(shot.pose, shot.pose))
        for shot in shots()
        if shot.person not in unseen
    ]
    return observe(engine, samples)


def fitted(engine: Engine, seen: Sequence[Seen]) -> Model:
    scenes = {one.person: one.person.split("-")[0] for one in seen}

    def learn(training: Sequence[Seen]) -> Engine:
        bridge = learn_bridge(engine.describer, Views.of(training, every_look=True), scenes=scenes)
        return engine.with_model(dataclasses.replace(engine.model, bridges=(bridge,)))

    # A gallery comes from one scene, so the two sets are never mixed in one.
    trials = (
        (inner, [one for one in test if scenes[one.person] == scene])
        for inner, test in cross_fitted(seen, learn)
        for scene in sorted(set(scenes.values()))
    )
    return dataclasses.replace(
        learn(seen).model,
        calibration=measure(trials),
        fitted_on=np.unique(photo_marks(one.digest for one in seen)),
        note=NOTES[engine.name],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fold", choices=[*FOLDS, "all"], default="all")
    parser.add_argument("--engine", choices=list(NOTES), action="append")
    args = parser.parse_args()
    for name in args.engine or NOTES:
        engine = blank_engine(name, args.fold)
        model = fitted(engine, training_photos(engine, args.fold))
        (weights_folder(args.fold) / f"{name}.safetensors").write_bytes(model.to_bytes())
        print(name, args.fold, model.fingerprint, model.calibration.threshold(0.01, 100, 1, 0))


if __name__ == "__main__":
    main()
