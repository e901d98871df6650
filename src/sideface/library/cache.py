"""A store of the faces in many photos, so that they are read once however often they are asked.

It holds each face's templates and no names, so it stays valid as people are enrolled and forgotten.
"""

from __future__ import annotations

import contextlib
import dataclasses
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
from sideface.core.media import Media, Place
from sideface.core.parallel import Result
from sideface.library.gallery import Gallery
from sideface.library.reading import stamp_of
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import label_of
from sideface.recognition.engine import Engine
from sideface.storage.files import File
from sideface.storage.sqlite import CacheFile
from sideface.storage.store import Store

_COMMIT_SECONDS = 0.5
_log = logging.getLogger("sideface")


class Cache:
    """The cache in the file at `path`, which is made if need be."""

    def __init__(self, path: PathLike) -> None:
        self._database = CacheFile(Path(path))
        self._store = Store(self._database)
        self._pending: list[tuple[str, Media, list[DescribedFace], str]] = []
        self._committed = time.monotonic()
        if not self._healing(self._database.exists):
            self._store.create("", "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._database):
            self._healing(self._flush)

    def identify(
        self,
        gallery: Gallery,
        photos: Iterable[PathLike] | PathLike,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
    ) -> Generator[PhotoResult]:
        """As `Gallery.identify_many`, describing only the photos that are new or have changed."""
        engine, matcher = gallery.matcher(top=top, fpir=fpir)
        engine.prepare()

        def job(photo: PhotoLike, _: Landmarks | None) -> Sequence[Face]:
            return gallery.named(
                matcher, *self._healing(lambda: self._read(engine, label_of(photo)))
            )

        yield from for_each_photo(job, photos)
        self._healing(self._flush)

    def _healing(self, work: Callable[[], Result]) -> Result:
        """All that a cache holds can be made again, so a damaged one is begun anew."""
        try:
            return work()
        except DamageError:
            with self._database.lock:
                with contextlib.suppress(DamageError):  # Another thread may have come first.
                    return work()
                _log.warning("The cache %s is damaged, and is begun anew.", self._database.label)
                self._database.close()
                self._database.path.unlink()
                self._store.create("", "")
                return work()

    def _read(self, engine: Engine, path: str) -> tuple[Media, list[DescribedFace]]:
        """A file whose stamp has changed is read, but described only if its picture is new."""
        path, faces = os.path.realpath(path), self._store.faces
        stamp = stamp_of(path)
        with self._database.transaction():
            file = self._store.files.get(path) if self._holds(engine.fingerprint) else None
            if file and file.stamp == stamp and (known := faces.media(file.media_id or 0)):
                return dataclasses.replace(known, path=path), self._faces_of(file.media_id or 0)
        photo = Photo(path)
        media = photo.media
        with self._database.transaction():
            media_id = self._id_of(media) if self._holds(engine.fingerprint) else None
            probes = None if media_id is None else self._faces_of(media_id)
        if probes is None:
            probes = [each.refined_by(each.refined().template) for each in engine.probes(photo)]
        with self._database.lock:
            self._pending.append((stamp, media, probes, engine.fingerprint))
            if time.monotonic() - self._committed > _COMMIT_SECONDS:
                self._flush()
        return media, probes

    def _holds(self, fingerprint: str) -> bool:
        return self._store.state().fingerprint == fingerprint

    def _id_of(self, media: Media) -> int | None:
        same = self._store.faces.same_media(media).items()
        return next((i for i, each in same if each.orientation == media.orientation), None)

    def _faces_of(self, media_id: int) -> list[DescribedFace]:
        return [face.described for face in self._store.faces.of_media(media_id)]

    def _flush(self) -> None:
        faces = self._store.faces
        with self._database.lock:
            pending, self._pending, self._committed = self._pending, [], time.monotonic()
            if not pending:
                return
            with self._database.transaction(write=True):
                for stamp, media, probes, fingerprint in pending:
                    if not self._holds(fingerprint):
                        faces.clear()
                        self._store.set_engine("", fingerprint, None)
                    if (media_id := self._id_of(media)) is None:
                        media_id = faces.insert_media(media)
                        for probe in probes:
                            faces.describe(faces.add(media_id, Place.of(probe.face)), probe)
                    faces.delete_media(self._store.files.put(File(media.path, stamp, media_id)))
                self._store.count_change(erases=False)
