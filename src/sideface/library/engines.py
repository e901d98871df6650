"""Which engine a gallery uses."""

from __future__ import annotations

from typing import NamedTuple

from sideface.core.errors import GalleryError
from sideface.recognition.engine import Engine
from sideface.recognition.loading import BUILT_IN, EngineLike, load_engine, read_model
from sideface.storage import state
from sideface.storage.database import Database


class _Loaded(NamedTuple):
    """An engine, with its model file and the count of erasures when that was read. Any change of
    engine counts as an erasure."""

    erasures: int
    model: bytes | None
    engine: Engine


class Engines:
    """The engine that a gallery has stored, and the one that its user `wanted`, if any."""

    def __init__(self, database: Database, wanted: EngineLike | None) -> None:
        self.wanted = None if wanted is None else load_engine(wanted)
        self._database = database
        self._loaded: _Loaded | None = None

    def current(self) -> Engine:
        """Return the engine to work with, or the one that a new gallery would get."""
        if not self._database.exists():
            return self.wanted or load_engine()
        stored = self.stored()
        if self.wanted is None:
            return stored
        if self.wanted.fingerprint != stored.fingerprint:
            raise GalleryError(
                f"{self._database.label} holds templates of the engine {stored.name}, which cannot "
                f"be compared with those of {self.wanted.name}. Leave out --engine, or move the "
                "gallery over with `sideface rebuild GALLERY --engine ENGINE`"
            )
        # Naming the network again must not throw away the thresholds that the gallery holds for it.
        has_no_thresholds = self.wanted.model.calibration.tails is None
        return stored if self.wanted.name in BUILT_IN or has_no_thresholds else self.wanted

    def stored(self) -> Engine:
        """Return what the gallery names. For a built-in engine, that is this release's."""
        with self._database.read() as tx:
            now = state.read(tx)
            if self._loaded and self._loaded.erasures == now.erasures:
                return self._loaded.engine
            model = state.attachment(tx, state.Attachment.MODEL)
            if model is None and now.engine not in BUILT_IN:
                raise tx.damaged("its model is missing")
            if self._loaded and model is not None and model == self._loaded.model:
                engine = self._loaded.engine
            else:
                engine = engine_of(now.engine, model, f"the model in {self._database.label}")
            self._loaded = _Loaded(now.erasures, model, engine)
            return engine


def engine_of(name: str, model: bytes | None, where: str) -> Engine:
    """Return a built-in engine, or that of a stored model. `where` is for messages."""
    return load_engine(name) if model is None else Engine(name, read_model(model, where))


def model_to_store(engine: Engine) -> bytes | None:
    """A gallery keeps a fitted model itself, so that it needs no other file."""
    return None if engine.name in BUILT_IN else engine.model.to_bytes()
