"""The methods that one evaluation compares: engines, and results that the user made elsewhere."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sideface.core.errors import UsageError
from sideface.media.folders import PathLike
from sideface.networks.runtime import file_digest
from sideface.recognition.engine import Engine
from sideface.recognition.loading import (
    BUILT_IN,
    DEFAULT_ENGINE,
    EngineLike,
    load_engine,
    split_engine,
)
from sideface.research.evaluation.plots import CONTROL
from sideface.research.evaluation.record import engine_digest

Engines = EngineLike | Sequence[EngineLike] | Mapping[str, EngineLike] | None
Files = PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None

ENGINE = "engine"


@dataclass(frozen=True)
class Method:
    """`kind` is the option that gives it, and `source` what was given."""

    name: str
    kind: str
    source: str
    engine: Engine | None = None

    @property
    def option(self) -> tuple[str, str]:
        is_plain = self.name == self.source
        return f"--{self.kind}", self.source if is_plain else f"{self.name}={self.source}"

    @property
    def digest(self) -> str:
        return engine_digest(self.engine) if self.engine else file_digest(Path(self.source))


def read_methods(engines: Engines, **files: Files) -> list[Method]:
    """The engines come first; the default one if none is given."""
    methods = []
    for name, given in named(engines or DEFAULT_ENGINE):
        engine = load_engine(given)
        source = engine.name if isinstance(given, Engine) else os.fspath(given)
        own_name = engine.name if engine.name in BUILT_IN else Path(engine.name).stem
        methods.append(Method(name or own_name, ENGINE, source, engine))
    for kind, each in files.items():
        for name, file in named(each):
            is_taken = any(method.name == Path(file).stem for method in methods)
            own_name = os.fspath(file) if is_taken else Path(file).stem
            methods.append(Method(name or own_name, kind, os.fspath(file)))
    names = [CONTROL, *(method.name for method in methods)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"two methods are called {twice!r}; name one, as in --scores NAME=FILE")
    return methods


def named(given: Engines) -> list[tuple[str, Any]]:
    """Each with its name, if a mapping or the form NAME=FILE gives one."""
    if isinstance(given, Mapping):
        return list(given.items())
    is_one = isinstance(given, str | os.PathLike | Engine)
    each: Any = [given] if is_one else given or []
    return [_split(one) if isinstance(one, str) else ("", one) for one in each]


def _split(text: str) -> tuple[str, str]:
    """A file's name may hold "=", and so may what is stated of a network."""
    name, mark, source = text.partition("=")
    if not mark or os.path.lexists(text) or split_engine(text)[0]:
        return "", text
    return name.strip(), str(Path(source).expanduser()) if source.startswith("~") else source
