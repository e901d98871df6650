"""Keep what is slow to work out about a network. The folder holds nothing about any person."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import zlib
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SIDEFACE_CACHE") or user_cache_path("sideface", appauthor=False))


def recall(recipe: object) -> bytes | None:
    """None if it is missing or damaged: OpenVINO would run damaged weights without a word."""
    with contextlib.suppress(OSError):
        data = _path(recipe).read_bytes()
        if len(data) > 4 and data[-4:] == zlib.crc32(memoryview(data)[:-4]).to_bytes(4):
            return data[:-4]
    return None


def keep(recipe: object, data: bytes | memoryview) -> None:
    with contextlib.suppress(OSError):  # Without a cache the next start is only slower.
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cache_folder(), delete=False) as file:
            file.writelines((data, zlib.crc32(data).to_bytes(4)))
        Path(file.name).replace(_path(recipe))


def _path(recipe: object) -> Path:
    return cache_folder() / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}.blob"
