"""Fit the engines' bridges, populations and thresholds."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.parallel import ordered_map
from sideface.core.pictures import Pixels
from sideface.media.photos import Photo
from sideface.networks.backend import openvino
from sideface.networks.quantise import pointwise_convolutions
from sideface.paper.descriptor import TUNED
from sideface.recognition.bridge import plain_bridge
from sideface.recognition.engine import Engine
from sideface.recognition.loading import BUILT_IN
from sideface.recognition.model_file import Model, person_digest, photo_marks
from sideface.recognition.network_describer import SFace
from sideface.recognition.paper_describer import Paper
from sideface.research.datasets.dataset import PROFILE, QUARTER, Sample
from sideface.research.evaluation.outcomes import ask
from sideface.research.evaluation.splits import Subjects
from sideface.research.learning.bridges import Views
from sideface.research.learning.observations import Observation, observe
from sideface.research.learning.populations import with_population
from sideface.research.learning.recipes import learn_bridge
from sideface.research.learning.thresholds import cross_fitted, measure
from training import spoil, stamps
from training.people import Shot, fairface, held_out, shots, weights_folder

Trials = Sequence[tuple[Engine, Sequence[Observation]]]

_POSED_WEIGHT = 3  # The few sharp, posed photos stand for many that FairFace lacks.


def samples_of(photos: Sequence[Shot]) -> list[Sample]:
    poses = {"quarter": QUARTER}
    return [Sample(s.person, str(s.path), poses.get(s.pose, s.pose)) for s in photos]


def train_both(fold: str) -> None:
    folder = weights_folder(fold)
    for name in BUILT_IN:
        model = train(name, fold, folder)
        (folder / f"{name}.safetensors").write_bytes(model.to_bytes())
        print(f"Fold {fold}: {name} is fitted", flush=True)
    stamps.record(folder, stamps.ENGINES)


def train(name: str, fold: str, folder: Path) -> Model:
    """The fold's landmarker must be in `folder`."""
    posed, everyday = (
        [s for s in each if s.person not in held_out(fold)] for each in (shots(), fairface())
    )
    describer = (
        SFace(ranges=value_ranges(posed, everyday, folder)) if name == "sface" else Paper(TUNED)
    )
    engine = Engine(name, Model(describer, plain_bridge(1)), folder)
    observed = observe(engine, samples_of(posed))
    crowd = observe(engine, samples_of(everyday[:: 1 if name == "sface" else 2]), variants=1)
    copies = _copies(engine, observed, lambda crop, rng: spoil.at_random(crop, rng, chance=0.45))
    prints = _copies(engine, crowd[::2], spoil.old_print)
    crowd += [
        dataclasses.replace(p, sample=dataclasses.replace(p.sample, pose="print")) for p in prints
    ]

    def learn(training: Sequence[Observation]) -> Engine:
        people = {one.person for one in training}
        photos = [*training, *(copy for copy in copies if copy.person in people)]
        bridged = engine.adapted(
            bridge=learn_bridge(describer, Views.of(photos, every_variant=True))
        )
        # A network sees London's few people, and not their studio, in a centre made of them.
        sharp = [one for one in training if name == "paper" or one.person.startswith("cfp")]
        weights = [_POSED_WEIGHT] * len(sharp) + [1] * len(crowd)
        return with_population(bridged, [*sharp, *crowd], weights)

    # Once each face has paid its level, CFP's strangers score higher than any group of FairFace's.
    inner = list(cross_fitted(observed, learn))
    trials = [(own, _of_set(test, "cfp")) for own, test in inner]
    note = (
        ""
        if name == "sface"
        else _weakness(trials, [(own, _of_set(test, "london")) for own, test in inner])
    )
    digests = [each for s in observed for each in (s.digest, person_digest(*s.person.split("-")))]
    marks = np.unique(photo_marks(digests))
    return learn(observed).adapted(calibration=measure(trials), fitted_on=marks, note=note).model


def _of_set(observed: Sequence[Observation], name: str) -> list[Observation]:
    return [one for one in observed if one.person.startswith(name)]


def _weakness(everyday: Trials, studio: Trials) -> str:
    """What to tell the user of the paper engine, measured on people new to its bridge."""
    told = []
    for kind, trials in (("everyday", everyday), ("studio", studio)):
        outcomes = []
        for engine, test in (trial for trial in trials if trial[1]):
            subjects = Subjects.of(test, None, one_pair_each=False)
            split = subjects.split("", subjects.tested)
            asked = ask(engine, split, DEFAULT_FPIR, as_strangers=False)
            outcomes += [outcome for outcome in asked if outcome.probe.pose == PROFILE]
        if outcomes:
            share, size = np.mean([(o.rank == 1, len(o.gallery)) for o in outcomes], axis=0)
            told.append(f"1 {kind} profile in {1 / share:.0f} among {size:.0f} people")
    return (
        f"The paper engine is weak: it puts the right person first for about {', and '.join(told)}."
    )


def _copies(
    engine: Engine,
    observed: Sequence[Observation],
    spoilt: Callable[[Pixels, np.random.Generator], Pixels],
) -> list[Observation]:
    """One more variant of each face, spoilt, for a describer that takes aligned crops."""
    describer = engine.describer
    if not isinstance(describer, SFace):
        return []

    def copy(number: int) -> Observation:
        one, rng = observed[number], np.random.default_rng(number)
        crop = describer.alignment.crop(
            Photo(one.sample.path).picture(), one.found.face, number % 4
        )
        descriptors = describer.describe_crops([spoilt(crop, rng)]).astype(np.float16)
        return dataclasses.replace(
            one, described=dataclasses.replace(one.found, descriptors=descriptors)
        )

    return list(ordered_map(copy, [i for i, one in enumerate(observed) if one.face]))


def value_ranges(
    posed: Sequence[Shot], everyday: Sequence[Shot], folder: Path
) -> tuple[Matrix, ...]:
    """The lowest and highest input of each channel of SFace's 1 × 1 convolutions."""
    describer, rng = SFace(), np.random.default_rng(0)
    locator = Engine("sface", Model(describer, plain_bridge(1)), folder).locator
    network = describer.network.read((1, 112, 112, 3))
    inputs = [node.input_value(0) for node in pointwise_convolutions(network)]
    network.add_outputs(inputs)
    run = openvino().Core().compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    extremes = []
    for number, shot in enumerate([*posed[::37], *everyday[::101]]):
        picture = Photo(shot.path).picture()
        for face in locator.find(picture)[:1]:
            crop = describer.alignment.crop(picture, face, number % 4)
            crop = crop if number % 3 else spoil.at_random(crop, rng)
            values = list(run([crop[None]]).values())[-len(inputs) :]
            extremes.append([(v.min(axis=(0, 2, 3)), v.max(axis=(0, 2, 3))) for v in values])
    layers = zip(*extremes, strict=True)
    return tuple(np.array([np.min(each, axis=0)[0], np.max(each, axis=0)[1]]) for each in layers)
