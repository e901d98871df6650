"""Find the engine that a user names."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from sideface.core.errors import ModelError, UsageError
from sideface.recognition import model_file
from sideface.recognition.bridge import plain_bridge
from sideface.recognition.calibration import Calibration
from sideface.recognition.engine import Engine, weights_folder
from sideface.recognition.model_file import Model
from sideface.recognition.network_describer import OwnNetwork

EngineLike = str | os.PathLike[str] | Engine

DEFAULT_ENGINE = "sface"
BUILT_IN = ("sface", "paper")

_STATED = re.compile(r"((?:rgb|bgr|mean=|scale=)[^:]*):(.*\.onnx)", re.IGNORECASE | re.DOTALL)
_NUMBERS = re.compile(r"(mean|scale)=(-?[\d.]+(?:/-?[\d.]+/-?[\d.]+)?)")


def load_engine(engine: EngineLike | None = None, weights: Path | None = None) -> Engine:
    """ "sface", "paper", a file made by `fit` or `calibrate`, or an ArcFace-style .onnx file.

    What a network takes can be stated before its path, as in "bgr,mean=0,scale=255:net.onnx".
    """
    if isinstance(engine, Engine):
        return engine
    name = DEFAULT_ENGINE if engine is None else os.fspath(engine)
    if name in BUILT_IN and not isinstance(engine, os.PathLike):
        return _built_in(name, weights or weights_folder())
    stated, path = split_engine(name)
    if path.suffix.lower() == ".onnx":
        network = _own_network(path, stated)
        guess = Calibration((0.0, 0.0), (network.size**-0.5,) * 2)
        model = Model(network, plain_bridge(network.size), calibration=guess)
    elif path.exists():
        model = _read(path, weights)
    else:
        raise UsageError(f"there is no engine {name!r}; use sface, paper or a model file's path")
    return Engine(str(path.resolve()), model, weights)


def split_engine(name: str) -> tuple[list[str], Path]:
    """What is stated before an engine's path, and the path."""
    found = _STATED.fullmatch(name)
    return (found[1].lower().split(","), Path(found[2])) if found else ([], Path(name))


def read_model(data: bytes, name: str, weights: Path | None = None) -> Model:
    """A model file of any released format."""
    try:
        version, description, arrays = model_file.unpacked(data)
        if version > model_file.FORMAT:
            raise ModelError(f"{name} was made by a newer sideface; upgrade sideface")
        if version == 1:
            from sideface.recognition.model_format_1 import upgraded

            return upgraded(description, arrays, lambda kind: load_engine(kind, weights).model)
        return Model.of(description, arrays)
    except ModelError:
        raise
    except Exception as error:  # Any other file fails in some way of its own.
        raise ModelError(
            f"{name} is damaged, or is not a model made by `sideface fit` or `sideface "
            "calibrate`. An engine is sface, paper, such a model, or a network named *.onnx"
        ) from error


def _own_network(path: Path, stated: list[str]) -> OwnNetwork:
    numbers = {}
    for word in (word for word in stated if word not in ("rgb", "bgr")):
        try:
            name, values = word.split("=")
            numbers[name] = tuple(map(float, values.split("/")))
            if not _NUMBERS.fullmatch(word) or 0 in numbers.get("scale", ()):
                raise ValueError(word)
        except ValueError:
            raise UsageError(
                f"cannot understand {word!r}; a network's input is stated as in "
                "bgr,mean=127.5,scale=128:net.onnx, or mean=104/117/123 for each channel"
            ) from None
    return OwnNetwork.read(path, "bgr" in stated, **numbers)


@functools.cache
def _built_in(name: str, folder: Path) -> Engine:
    return Engine(name, _read(folder / f"{name}.safetensors", folder), folder)


def _read(path: Path, weights: Path | None) -> Model:
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size, model_file.MAX_BYTES))
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    return read_model(data, str(path), weights)
