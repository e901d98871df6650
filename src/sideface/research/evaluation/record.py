"""How a result was made: enough to make it again, and to tell when that cannot be done."""

from __future__ import annotations

import hashlib
import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sideface.core.defaults import SEED
from sideface.core.version import VERSION
from sideface.networks.backend import Arithmetic
from sideface.recognition.engine import Engine
from sideface.research.datasets.dataset import Dataset, Pair
from sideface.research.evaluation.report import Section
from sideface.research.learning.observations import Observation

Options = Iterable[tuple[str, object]]
"""A command's options. True stands for a flag, and None or False for one that is left out."""


def record(
    command: str, dataset: Dataset, options: Options, data: str, models: Mapping[str, str]
) -> dict[str, Any]:
    """Made from the call's arguments, so that a Python call gets the same record."""
    words = ["sideface", command, str(dataset.table or dataset.root)]
    for option, value in options:
        if value is not None and value is not False:
            words += [option] if value is True else [option, str(value)]
    return {
        "command": shlex.join(words),
        "version": VERSION,
        "data_sha256": data,
        "model_sha256": dict(models),
        "seed": SEED,
        "arithmetic": str(Arithmetic.here()),
    }


def engine_digest(engine: Engine) -> str:
    """Of the model, which holds its network's hash, and of the landmarker."""
    return hashlib.sha256(engine.model.to_bytes() + engine.locator.digest.encode()).hexdigest()


def data_digest(
    dataset: Dataset, observed: Sequence[Observation], landmarks: bool, pairs: Sequence[Pair] = ()
) -> str:
    """Of the photos that were used, with their labels, wherever the set lies."""
    photos = [
        (
            *(dataset.name_of(one.sample.path), one.digest, one.person, one.sample.pose),
            dict(one.sample.groups),
            one.sample.landmarks() if landmarks else None,
        )
        for one in observed
    ]
    listed = [(p.fold, dataset.name_of(p.first), dataset.name_of(p.second)) for p in pairs]
    text = json.dumps([photos, listed], sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()


def record_section(made: Mapping[str, Any]) -> Section:
    hashes = {"data": made["data_sha256"], **made["model_sha256"]}
    return Section(
        "record",
        "How this was made",
        f"Command: {made['command']}",
        ("what", "value"),
        [
            *((key, made[key]) for key in ("version", "seed", "arithmetic")),
            *((f"SHA-256 of {name}", f"{digest[:16]}…") for name, digest in hashes.items()),
        ],
    )
