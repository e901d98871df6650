"""Fit the shipped bridges and thresholds: python -m training.engines [--fold 1|2|3|all]

The fold's landmarker and ranges must be there first.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence

import numpy as np

from sideface.core.parallel import ordered_map
from sideface.media.photos import Photo
from sideface.paper.descriptor import TUNED
from sideface.recognition.calibration import Calibration
from sideface.recognition.engine import Engine
from sideface.recognition.model_file import Model, person_digest, photo_marks
from sideface.recognition.network_describer import DeepDescriber, sface_recipe
from sideface.recognition.paper_describer import paper_recipe
from sideface.research.datasets.dataset import QUARTER, Sample
from sideface.research.learning.bridges import Views
from sideface.research.learning.observe import Seen, observe
from sideface.research.learning.recipes import learn_bridge
from sideface.research.learning.thresholds import cross_fitted, measure
from training import spoil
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


def spoilt_copies(engine: Engine, seen: Sequence[Seen]) -> list[Seen]:
    """One more crop of each face, grey, toned, coarse or grainy, for a network's bridge."""
    describer = engine.describer
    if not isinstance(describer, DeepDescriber):
        return []

    def spoilt(number: int) -> Seen:
        one, rng = seen[number], np.random.default_rng(number)
        crop = describer.crop(Photo(one.sample.path).picture(), one.described[1], number % 4)
        crop = spoil.at_random(crop, rng, chance=0.45)
        return dataclasses.replace(one, looks=describer.describe_crop(crop)[None])

    return list(ordered_map(spoilt, [i for i, one in enumerate(seen) if one.face]))


def fitted(engine: Engine, seen: Sequence[Seen]) -> Model:
    studio = {one.person for one in seen if one.person.startswith("london")}
    copies = spoilt_copies(engine, seen)

    def learn(training: Sequence[Seen]) -> Engine:
        people = {one.person for one in training}
        photos = [*training, *(copy for copy in copies if copy.person in people)]
        bridge = learn_bridge(engine.describer, Views.of(photos, every_look=True), studio=studio)
        return engine.with_model(dataclasses.replace(engine.model, bridges=(bridge,)))

    # Thresholds are set on everyday photos; the bridge's studio penalty brings London in line.
    trials = (
        (inner, [one for one in test if one.person not in studio])
        for inner, test in cross_fitted(seen, learn)
    )
    digests = [each for s in seen for each in (s.digest, person_digest(*s.person.split("-")))]
    return dataclasses.replace(
        learn(seen).model,
        calibration=measure(trials),
        fitted_on=np.unique(photo_marks(digests)),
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
