"""Measure SFace's inner value ranges, for 8-bit arithmetic: python -m training.ranges [--fold F]"""

from __future__ import annotations

import argparse

import numpy as np
import safetensors.numpy

from sideface.media.photos import Photo
from sideface.networks.quantise import pointwise_convolutions
from sideface.networks.runtime import openvino
from sideface.recognition.network_describer import RANGES, DeepDescriber
from training import spoil
from training.engines import blank_engine
from training.people import FOLDS, held_out, shots, weights_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fold", choices=[*FOLDS, "all"], default="all")
    fold = parser.parse_args().fold
    engine, unseen, rng = blank_engine("sface", fold), held_out(fold), np.random.default_rng(0)
    describer = engine.describer
    assert isinstance(describer, DeepDescriber)
    model = describer.network.read((112, 112, 3))
    inputs = [node.input_value(0) for node in pointwise_convolutions(model)]
    model.add_outputs(inputs)
    run = openvino().Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    extremes = []
    for number, shot in enumerate([shot for shot in shots() if shot.person not in unseen][::23]):
        picture = Photo(shot.path).picture()
        crop = describer.crop(picture, engine.locator.find(picture)[0], number % 4)
        crop = crop if number % 3 else spoil.at_random(crop, rng)
        values = list(run([crop[None]]).values())[-len(inputs) :]
        extremes.append([(each.min(axis=(0, 2, 3)), each.max(axis=(0, 2, 3))) for each in values])
    ranges = {
        str(layer): np.array([np.min(seen, axis=0)[0], np.max(seen, axis=0)[1]])
        for layer, seen in enumerate(zip(*extremes, strict=True))
    }
    (weights_folder(fold) / RANGES).write_bytes(safetensors.numpy.save(ranges))


if __name__ == "__main__":
    main()
