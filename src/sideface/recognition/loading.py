"""Find the engine that a user names."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from sideface.core.errors import ModelError, UsageError
from sideface.recognition.bridge import plain_bridge
from sideface.recognition.calibration import Calibration
from sideface.recognition.engine import Engine, weights_folder
from sideface.recognition.model_file import MAX_BYTES, Model
from sideface.recognition.network_describer import onnx_recipe

EngineLike = str | os.PathLike[str] | Engine

DEFAULT_ENGINE = "sface"
BUILT_IN = ("sface", "paper")

_BGR = "bgr:"


def load_engine(engine: EngineLike | None = None, weights: Path | None = None) -> Engine:
    """ "sface", "paper", a file made by `fit` or `calibrate`, or an ArcFace-style .onnx file.

    "bgr:" before the path of an .onnx file says that it takes its channels in that order.
    """
    if isinstance(engine, Engine):
        return engine
    name = DEFAULT_ENGINE if engine is None else os.fspath(engine)
    if name in BUILT_IN and not isinstance(engine, os.PathLike):
        return _built_in(name, weights or weights_folder())
    path = Path(name.removeprefix(_BGR))
    if path.suffix.lower() == ".onnx":
        recipe = onnx_recipe(path, bgr=name.startswith(_BGR))
        guess = Calibration((0.0, 0.0), (recipe["size"] ** -0.5,) * 2)
        model = Model(recipe, (plain_bridge(recipe["size"]),), guess)
    elif path.exists():
        model = _read(path)
    else:
        raise UsageError(f"there is no engine {name!r}; use sface, paper or a model file's path")
    return Engine(str(path.resolve()), model, weights)


@functools.cache
def _built_in(name: str, folder: Path) -> Engine:
    return Engine(name, _read(folder / f"{name}.safetensors"), folder)


def _read(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            return Model.from_bytes(file.read(min(path.stat().st_size, MAX_BYTES)), str(path))
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
