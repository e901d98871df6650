"""Read a model file of format 1 as today's model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sideface.kcca.kernels import Kernel, Projection
from sideface.networks.runtime import file_digest, network_digest
from sideface.paper.descriptor import Settings
from sideface.recognition.bridge import Bridge, Part
from sideface.recognition.calibration import Calibration, strictest
from sideface.recognition.model_file import Arrays, Model
from sideface.recognition.network_describer import OwnNetwork
from sideface.recognition.paper_describer import Paper
from sideface.recognition.population import Population

_MOST_WEIGHT = 0.25  # of a bridge that today's thresholds were not measured with
_NOTE = "This model's thresholds are from sideface 0.1; run `calibrate` or `fit` again."


def upgraded(description: Any, arrays: Arrays, built_in: Callable[[str], Model]) -> Model:
    """A bridge that the user fitted stays. A copy of a built-in one gives way to today's, which
    knows the population; its thresholds are then the stricter of the user's and today's."""
    old = _plain(description, arrays)
    recipe, (first, *others) = old["recipe"], old["bridges"]
    added = tuple(part for bridge in others for part in _parts(bridge))
    total = 1 + sum(part.weight**2 for part in added)
    theirs = msgspec.convert(old["calibration"], Calibration)
    theirs = dataclasses.replace(theirs, typical_match=theirs.typical_match or None)
    if recipe["kind"] == "sface" or (first["crowd"] and first["crowd"]["scene"].size):
        model = built_in(recipe["kind"])
        share = _MOST_WEIGHT / max((total - 1) ** 0.5, _MOST_WEIGHT)
        rows = zip(model.calibration.tails or (), theirs.tails or (), strict=True)
        tails = [list(map(strictest, *row)) for row in rows]
        return dataclasses.replace(
            model,
            bridge=model.bridge.beside(
                tuple(dataclasses.replace(p, weight=share * p.weight) for p in added)
            ),
            calibration=dataclasses.replace(model.calibration, tails=tails),
            fitted_on=np.union1d(model.fitted_on, old["fitted_on"]),
            note=f"{model.note} {_NOTE}".strip(),
        )

    # Products were sums over the bridges, and are now their weighted mean.
    mean, spread = ([value / total for value in pair] for pair in (theirs.mean, theirs.spread))
    return Model(
        _describer(recipe),
        Bridge(_parts(first)).beside(added),
        first["crowd"] and _population(first["crowd"]["spread"]),
        dataclasses.replace(theirs, mean=mean, spread=spread),
        old["fitted_on"],
        _NOTE if theirs.tails else "",
    )


def _plain(value: Any, arrays: Arrays) -> Any:
    """The description with its arrays in place, and without the names of its classes."""
    if isinstance(value, list):
        return [_plain(item, arrays) for item in value]
    if isinstance(value, dict) and "array" in value:
        return arrays[value["array"]]
    if isinstance(value, dict) and "class" in value:
        return {name: _plain(item, arrays) for name, item in value["fields"].items()}
    return value


def _parts(bridge: Any) -> tuple[Part, ...]:
    def projection(fields: Any) -> Projection:
        return Projection(**{**fields, "kernel": Kernel(**fields["kernel"])})

    scale = bridge["weight"] / sum(part["weight"] ** 2 for part in bridge["parts"]) ** 0.5
    return tuple(
        Part(p["columns"], projection(p["frontal"]), projection(p["profile"]), scale * p["weight"])
        for p in bridge["parts"]
    )


def _population(moments: Any) -> Population:
    """One that only scales enrolled templates."""
    nobody = np.zeros((1, len(moments)), np.float32)
    return Population(nobody[0], nobody, np.ones(1, np.float32), 1.0, 0.0, 0.0, 0.0, moments, 0.5)


def _describer(recipe: Any) -> Paper | OwnNetwork:
    if recipe["kind"] == "paper":
        return Paper(msgspec.convert(recipe["settings"], Settings))
    path, sha256 = Path(recipe["path"]), recipe["sha256"]
    if path.is_file() and file_digest(path) == sha256:
        sha256 = network_digest(path)
    mean, scale = ((float(recipe["input"][key]),) for key in ("mean", "scale"))
    sizes = {key: recipe[key] for key in ("path", "bgr", "side", "size")}
    return OwnNetwork(sha256=sha256, mean=mean, scale=scale, **sizes)
