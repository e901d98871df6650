"""A store of the faces in many photos, so that they are read once however often they are asked.

It holds each face's templates and no names, so it stays valid as people are enrolled and forgotten.
"""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Self

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.described import DescribedFace
from sideface.core.errors import DamageError
from sideface.core.faces import Face, Landmarks, PhotoResult
from sideface.core.parallel import Result
from sideface.library.gallery import Gallery
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import label_of
from sideface.media.stamps import stamp_of
from sideface.recognition.engine import Engine
from sideface.storage import cache
from sideface.storage.cache import CachedPhoto, CacheFile

_COMMIT_SECONDS = 0.5  # the most work that a kill can cost
_log = logging.getLogger("sideface")


class Cache:
    """The cache in the file at `path`, which is made if need be."""

    def __init__(self, path: PathLike) -> None:
        self._file = CacheFile(Path(path))
        self._pending: list[CachedPhoto] = []
        self._committed = time.monotonic()
        self._restart_if_damaged(self._file.create_if_missing)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._file):
            self._restart_if_damaged(self._commit)

    def identify(
        self,
        gallery: Gallery,
        photos: Iterable[PathLike] | PathLike,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
    ) -> Generator[PhotoResult]:
        """As `Gallery.identify_many`, describing only the photos that are new or have changed."""
        identifier = gallery.identifier(top=top, fpir=fpir)
        identifier.engine.prepare()

        def identify(photo: PhotoLike, _: Landmarks | None) -> Sequence[Face]:
            path = os.path.realpath(label_of(photo))
            cached = self._restart_if_damaged(lambda: self._read(identifier.engine, path))
            return identifier.name(cached.media, cached.faces)

        yield from for_each_photo(identify, photos)
        self._restart_if_damaged(self._commit)

    def _restart_if_damaged(self, work: Callable[[], Result]) -> Result:
        """All that a cache holds can be made again, so a damaged one is begun anew."""
        try:
            return work()
        except DamageError:
            with self._file.lock:
                with contextlib.suppress(DamageError):  # Another thread may have come first.
                    return work()
                _log.warning("The cache %s is damaged, and is begun anew.", self._file.label)
                self._file.close()
                self._file.path.unlink()
                self._file.create_if_missing()
                return work()

    def _read(self, engine: Engine, path: str) -> CachedPhoto:
        """A file whose stamp has changed is read, but described only if its picture is new."""
        stamp = stamp_of(path)
        with self._file.read() as tx:
            cached = cache.at_path(tx, path)
        if cached and (cached.stamp, cached.fingerprint) == (stamp, engine.fingerprint):
            return cached
        photo = Photo(path)
        cached = CachedPhoto(stamp, engine.fingerprint, photo.media, self._faces_in(engine, photo))
        with self._file.lock:
            self._pending.append(cached)
            if time.monotonic() - self._committed > _COMMIT_SECONDS:
                self._commit()
        return cached

    def _faces_in(self, engine: Engine, photo: Photo) -> list[DescribedFace]:
        with self._file.read() as tx:
            copies = cache.with_content(tx, photo.media.content)
        for copy in copies:
            if copy.fingerprint == engine.fingerprint and copy.media.is_same_picture(photo.media):
                return copy.faces
        return [probe.refined_by(probe.refined().template) for probe in engine.probes(photo)]

    def _commit(self) -> None:
        with self._file.lock:
            pending, self._pending = self._pending, []
            self._committed = time.monotonic()
            if pending:
                with self._file.write() as tx:
                    cache.put(tx, pending)
