"""The model file: arrays in safetensors form and one JSON description. Loading runs no code."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from sideface.core.errors import ModelError
from sideface.kcca.kernels import Kernel, Projection
from sideface.recognition.bridge import Bridge, Crowd, Part
from sideface.recognition.calibration import Calibration, Tail

FORMAT = 1
MAX_BYTES = 2**28

_DESCRIPTION, _CHECKSUM = "sideface", "checksum"


@dataclass(frozen=True)
class Model:
    """Everything that makes an engine, apart from a pretrained network's own weights.

    `fitted_on` holds four bytes of each training photo's hash (and, for public sets, of
    each person's number), so that an evaluation can tell when
    it meets them. `note` is what the user should be told when the model is used.
    """

    recipe: dict[str, Any]
    bridges: tuple[Bridge, ...]
    calibration: Calibration
    fitted_on: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    note: str = ""

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two models exactly when their templates can be compared."""
        arrays: dict[str, NDArray[Any]] = {}
        recipe = {key: value for key, value in self.recipe.items() if key != "path"}
        return _digest(_flattened([recipe, self.bridges], arrays), arrays)[:16]

    def has_seen(self, digests: Iterable[str]) -> bool:
        """Two must agree, as one of thousands of short hashes may do so by chance."""
        return len(np.intersect1d(photo_marks(digests), self.fitted_on)) > 1

    def to_bytes(self) -> bytes:
        arrays: dict[str, NDArray[Any]] = {}
        description = {"format": FORMAT, "model": _flattened(self, arrays)}
        texts = {_DESCRIPTION: json.dumps(description), _CHECKSUM: _digest(description, arrays)}
        arrays |= {key: np.frombuffer(text.encode(), np.uint8) for key, text in texts.items()}
        return safetensors.numpy.save(arrays)

    @staticmethod
    def from_bytes(data: bytes, name: str) -> Model:
        try:
            arrays = safetensors.numpy.load(data)
            description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
            if description["format"] > FORMAT:
                raise ModelError(f"{name} was made by a newer sideface; upgrade sideface")
            if arrays.pop(_CHECKSUM).tobytes().decode() != _digest(description, arrays):
                raise ModelError(f"{name} is damaged; copy it again, or fit it again")
            return _rebuilt(description["model"], arrays)
        except ModelError:
            raise
        except Exception as error:  # Any other file fails in some way of its own.
            raise ModelError(
                f"{name} is damaged, or is not a model made by `sideface fit` or `sideface "
                "calibrate`. An engine is sface, paper, such a model, or a network named *.onnx"
            ) from error


def person_digest(layout: str, person: str) -> str:
    """Marks a public set's person, whatever size their photos have been saved at."""
    return hashlib.sha256(f"{layout}-{person}".encode(errors="replace")).hexdigest()


def photo_marks(digests: Iterable[str]) -> NDArray[np.int64]:
    return np.array([int(digest[:8], 16) for digest in digests], np.int64)


# The only classes that a file can name. Their names and fields are part of the format.
_CLASSES = {
    cls.__name__: cls for cls in (Model, Bridge, Part, Crowd, Projection, Kernel, Calibration, Tail)
}


def _flattened(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """`value` as JSON, with its arrays moved into `arrays`."""
    if isinstance(value, np.ndarray):
        key = str(len(arrays))
        arrays[key] = np.ascontiguousarray(
            value, np.float32 if value.dtype.kind == "f" else np.int64
        )
        return {"array": key}
    if dataclasses.is_dataclass(value):
        fields = {
            f.name: _flattened(getattr(value, f.name), arrays) for f in dataclasses.fields(value)
        }
        return {"class": type(value).__name__, "fields": fields}
    if isinstance(value, tuple | list):
        return [_flattened(item, arrays) for item in value]
    return value


def _rebuilt(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return tuple(_rebuilt(item, arrays) for item in value)
    if isinstance(value, dict) and "array" in value:
        return arrays[value["array"]]
    if isinstance(value, dict) and "class" in value:
        fields = {name: _rebuilt(item, arrays) for name, item in value["fields"].items()}
        return _CLASSES[value["class"]](**fields)
    return value


def _digest(description: Any, arrays: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for key in sorted(arrays):
        digest.update(str(arrays[key].shape).encode())
        digest.update(arrays[key].ravel().data)
    return digest.hexdigest()
