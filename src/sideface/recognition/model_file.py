"""The model file: arrays in safetensors form and one JSON description. Loading runs no code."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from sideface.recognition.bridge import Bridge
from sideface.recognition.calibration import Calibration
from sideface.recognition.network_describer import OwnNetwork, SFace
from sideface.recognition.paper_describer import Paper
from sideface.recognition.population import Population

FORMAT = 2
MAX_BYTES = 2**28

Arrays = dict[str, NDArray[Any]]

_DESCRIPTION, _CHECKSUM = "sideface", "checksum"


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that makes an engine, apart from the landmarker and the pretrained weights.

    `fitted_on` holds four bytes of each training photo's hash (and, for public sets, of each
    person's number), so that an evaluation can tell when it meets them. `note` is what the user
    should be told when the model is used. The fields' names, down to the last part's, and the
    describers' tags are the file's format.
    """

    describer: SFace | OwnNetwork | Paper
    bridge: Bridge
    population: Population | None = None
    calibration: Calibration = field(default_factory=lambda: Calibration((0, 0), (1, 1)))
    fitted_on: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    note: str = ""

    @functools.cached_property
    def template_digest(self) -> str:
        """Of the parts that shape a template. Where a network's file lies is not among them."""
        arrays: Arrays = {}
        describer, bridge = _flattened((self.describer, self.bridge), arrays)
        return _digest([{**describer, "path": ""}, bridge], arrays)

    @functools.cached_property
    def population_digest(self) -> str:
        """Of what, beside their templates, shapes people's vectors."""
        arrays: Arrays = {}
        return _digest(_flattened(self.population, arrays), arrays)

    def has_seen(self, digests: Iterable[str]) -> bool:
        """Two must agree, as one of thousands of short hashes may do so by chance."""
        return len(np.intersect1d(photo_marks(digests), self.fitted_on)) > 1

    def to_bytes(self) -> bytes:
        arrays: Arrays = {}
        description = {"format": FORMAT, "model": _flattened(self, arrays)}
        texts = {_DESCRIPTION: json.dumps(description), _CHECKSUM: _digest(description, arrays)}
        arrays |= {key: np.frombuffer(text.encode(), np.uint8) for key, text in texts.items()}
        return safetensors.numpy.save(arrays)

    @staticmethod
    def of(description: Any, arrays: Arrays) -> Model:
        return msgspec.convert(description, Model, dec_hook=lambda _, named: arrays[named["array"]])


def unpacked(data: bytes) -> tuple[int, Any, Arrays]:
    """A file's format, description and arrays. Raises some error if it is not a whole model."""
    arrays = safetensors.numpy.load(data)
    description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
    if description["format"] > FORMAT:
        return description["format"], None, {}
    if arrays.pop(_CHECKSUM).tobytes().decode() != _digest(description, arrays):
        raise ValueError("wrong checksum")
    return description["format"], description["model"], arrays


def person_digest(layout: str, person: str) -> str:
    """Marks a public set's person, whatever size their photos have been saved at."""
    return hashlib.sha256(f"{layout}-{person}".encode(errors="replace")).hexdigest()


def photo_marks(digests: Iterable[str]) -> NDArray[np.int64]:
    return np.array([int(digest[:8], 16) for digest in digests], np.int64)


def _flattened(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON, with its arrays moved into `arrays`: once each, however often they occur."""
    keys: dict[int, str] = {}

    def moved(array: NDArray[Any]) -> Any:
        if np.ndim(array) == 0:
            return array.item()
        key = keys.setdefault(id(array), str(len(keys)))
        arrays[key] = np.ascontiguousarray(
            array, np.float32 if array.dtype.kind == "f" else np.int64
        )
        return {"array": key}

    return msgspec.to_builtins(value, enc_hook=moved)


def _digest(description: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for key in sorted(arrays):
        digest.update(str(arrays[key].shape).encode())
        digest.update(arrays[key].ravel().data)
    return digest.hexdigest()
