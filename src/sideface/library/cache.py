"""A cache of the faces in many photos, so that they are read once however often they are asked.

It holds each face's vectors and no names, so it stays valid as people are enrolled and forgotten.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import DataError
from sideface.core.faces import Face, Identification, Landmarks, PhotoResult
from sideface.library.gallery import Gallery
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import label_of
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Matcher, Probe
from sideface.storage import sqlite_files

APPLICATION_ID = int.from_bytes(b"SdFa")
FORMAT = 1

_SCHEMA = """CREATE TABLE photos (
    path BLOB PRIMARY KEY, stamp TEXT NOT NULL, fingerprint TEXT NOT NULL, digest TEXT NOT NULL,
    faces TEXT NOT NULL, vectors BLOB NOT NULL)"""
_COMMIT_SECONDS = 0.5
_PAGE = 500

_Row = tuple[bytes, str, str, str, str, bytes]


@dataclass(frozen=True)
class Scanned:
    """A photo of the cache, with its faces ready to be matched."""

    path: str
    digest: str
    probes: list[Probe]


class Archive:
    """The cache in the file at `path`, which is made if `create`."""

    def __init__(self, path: PathLike, *, create: bool = True) -> None:
        self.path = Path(path)
        self._lock = threading.RLock()
        self._pending: list[_Row] = []
        self._committed = time.monotonic()
        with self._explained():
            if sqlite_files.is_vacant(self.path):
                if not create:
                    raise DataError(f"there is no cache at {path}; make it with `identify --cache`")
                statements = [(_SCHEMA, ()), (f"PRAGMA user_version = {FORMAT}", ())]
                sqlite_files.create(self.path, APPLICATION_ID, statements)
            self._connection = sqlite_files.connect(self.path)
            ours = sqlite_files.application_id(self._connection) == APPLICATION_ID
            if not ours or self._connection.execute("PRAGMA user_version").fetchone()[0] != FORMAT:
                self._connection.close()
                raise DataError(f"{path} is not a cache of this sideface; choose another name")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.closing(self._connection):
            self._flush()

    @property
    def revision(self) -> int:
        """A number that changes when another process adds to the cache."""
        return int(self._query("PRAGMA data_version", ())[0][0])

    def identify(
        self,
        gallery: Gallery,
        photos: Iterable[PathLike] | PathLike,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
    ) -> Generator[PhotoResult]:
        """As `Gallery.identify_many`, reading only the photos that are new or have changed."""
        engine, matcher = gallery.matcher(top=top, fpir=fpir)
        engine.prepare()
        verdicts = gallery.verdicts()

        def job(photo: PhotoLike, _: Landmarks | None) -> Sequence[Face]:
            return named(self._scan(engine, label_of(photo)), matcher, verdicts)

        yield from for_each_photo(job, photos)
        self._flush()

    def scanned(self, engine: Engine) -> Iterator[Scanned]:
        """Every cached photo that this engine described and that has not changed since."""
        query = "SELECT * FROM photos WHERE path > ? AND faces != '[]' ORDER BY path LIMIT ?"
        after = b""
        while rows := self._query(query, (after, _PAGE)):
            after = rows[-1][0]
            yield from (_scanned(row) for row in rows if _is_current(row, engine))

    def _scan(self, engine: Engine, path: str) -> Scanned:
        key = os.fsencode(os.path.realpath(path))
        for row in self._query("SELECT * FROM photos WHERE path = ?", (key,)):
            if _is_current(row, engine):
                return _scanned(row)
        stamp, photo = _stamp(key), Photo(path)
        probes = engine.probes(photo)
        faces = json.dumps([[probe.face.to_json(), probe.flaw] for probe in probes])
        vectors = np.array([(probe.glance, probe.study()) for probe in probes], "<f4").tobytes()
        row = (key, stamp, engine.model.fingerprint, photo.digest, faces, vectors)
        with self._lock:
            self._pending.append(row)
            if time.monotonic() - self._committed > _COMMIT_SECONDS:
                self._flush()
        return _scanned(row)

    def _flush(self) -> None:
        with self._lock, self._explained():
            if self._pending:
                with sqlite_files.transaction(self._connection, write=True):
                    self._connection.executemany(
                        "REPLACE INTO photos VALUES (?, ?, ?, ?, ?, ?)", self._pending
                    )
            self._pending, self._committed = [], time.monotonic()

    def _query(self, sql: str, parameters: tuple[object, ...]) -> list[_Row]:
        with self._lock, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(
                f"the cache {self.path} cannot be used ({cause}); check its folder and the disk, "
                "or delete it to start afresh"
            ) from error


def face_key(digest: str, face: Face) -> str:
    """A face's name in an archive, which holds when the photo is moved or renamed."""
    x, y, width, height = face.box
    return f"{digest}:{face.page}:{x + width // 2}:{y + height // 2}"


def named(
    photo: Scanned, matcher: Matcher, verdicts: dict[tuple[str, str], bool]
) -> list[Identification]:
    """The photo's faces, without the names that the user has rejected."""
    return [
        face.unnamed("this match was rejected on the page")
        if face.match and verdicts.get((face.match, face_key(photo.digest, face))) is False
        else face
        for face in matcher.identify(photo.probes)
    ]


def _stamp(path: bytes) -> str:
    """Changes when the file does, also if its size and its time of modification are kept."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_current(row: _Row, engine: Engine) -> bool:
    return row[2] == engine.model.fingerprint and row[1] == _stamp(row[0]) != ""


def _scanned(row: _Row) -> Scanned:
    faces = json.loads(row[4])
    vectors = np.frombuffer(row[5], "<f4").reshape(len(faces), 2, -1 if faces else 0)
    probes = [
        Probe(Face.from_json(face), flaw, glance, studied.copy)
        for (face, flaw), (glance, studied) in zip(faces, vectors, strict=True)
    ]
    return Scanned(os.fsdecode(row[0]), row[3], probes)
