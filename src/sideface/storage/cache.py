"""The file of `identify --cache`: the faces found in photos, with no names."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa

from sideface.core.described import DescribedFace
from sideface.core.errors import DamageError
from sideface.core.faces import Face
from sideface.core.media import Media
from sideface.storage import sqlite_files
from sideface.storage.columns import checksum, key, required
from sideface.storage.sqlite import SQLite
from sideface.storage.transactions import ReadTransaction, Row, WriteTransaction

_EARLIER_APPLICATION_IDS = (int.from_bytes(b"SdFa"), int.from_bytes(b"SdFk"))

_metadata = sa.MetaData()
# A row holds a file, and the faces that the engine with this fingerprint found in it.
_photos = sa.Table(
    "cached_photos",
    _metadata,
    key("path", sa.LargeBinary),
    required("stamp", sa.Text),
    required("fingerprint", sa.Text),
    required("content", sa.Text, index=True),
    required("media", sa.LargeBinary),
    required("faces", sa.LargeBinary),
    checksum(),
)


class CachedPhoto(NamedTuple):
    """`stamp` changes whenever the file does. Each face holds its refined template too."""

    stamp: str
    fingerprint: str
    media: Media
    faces: list[DescribedFace]


class _PackedFace(msgspec.Struct):
    face: Face
    flaw: str | None
    quality: float
    halves: int
    template: bytes
    refined: bytes


class CacheFile(SQLite):
    """All that a cache holds can be made again, so an earlier release's is simply begun anew."""

    _application_id = int.from_bytes(b"SdF3")
    _when_foreign = "is not a cache of this sideface; choose another name"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if path.is_file():
            with self._explained(), contextlib.closing(sqlite_files.connect(path)) as driver:
                is_old = sqlite_files.application_id(driver) in _EARLIER_APPLICATION_IDS
            if is_old:
                path.unlink()

    def create_if_missing(self) -> None:
        if not self.exists():
            self.create(lambda tx: tx.create_tables(_metadata, [_photos]))

    def damaged(self, detail: object, remedy: str = "") -> DamageError:
        return DamageError(f"the cache {self.label} is damaged ({detail}); delete it")

    def _check_contents(self, driver: sqlite3.Connection) -> None:
        """A cache has no format number. Its application id says all."""


def at_path(tx: ReadTransaction, path: str) -> CachedPhoto | None:
    row = tx.row(_photos, os.fsencode(path))
    return _unpacked(row) if row else None


def with_content(tx: ReadTransaction, content: str) -> list[CachedPhoto]:
    return [_unpacked(row) for row in tx.rows(_photos, [content], by="content")]


def put(tx: WriteTransaction, photos: list[CachedPhoto]) -> None:
    """Store photos, all described by one engine, and delete what any other engine found."""
    fingerprint = photos[0].fingerprint
    if tx.column(sa.select(_photos.c.fingerprint).limit(1)) != [fingerprint]:
        tx.execute(_photos.delete())
    rows = {os.fsencode(photo.media.path): _packed(photo) for photo in photos}
    tx.replace_untracked(_photos, rows, rows.values())


def _packed(photo: CachedPhoto) -> dict[str, object]:
    faces = [
        _PackedFace(
            face.face,
            face.flaw,
            float(face.quality),
            len(face.template),
            face.template.astype("<f4").tobytes(),
            face.refined().template.astype("<f4").tobytes(),
        )
        for face in photo.faces
    ]
    return {
        "path": os.fsencode(photo.media.path),
        "stamp": photo.stamp,
        "fingerprint": photo.fingerprint,
        "content": photo.media.content,
        "media": msgspec.msgpack.encode(dataclasses.replace(photo.media, path="")),
        "faces": msgspec.msgpack.encode(faces),
    }


def _unpacked(row: Row) -> CachedPhoto:
    faces = []
    for packed in msgspec.msgpack.decode(row.faces, type=list[_PackedFace]):
        template = np.frombuffer(packed.template, "<f4").reshape(packed.halves, -1)
        refined = np.frombuffer(packed.refined, "<f4").reshape(template.shape)
        face = DescribedFace(packed.face, template, packed.flaw, packed.quality)
        faces.append(face.refined_by(refined))
    media = msgspec.msgpack.decode(row.media, type=Media)
    media = dataclasses.replace(media, path=os.fsdecode(row.path))
    return CachedPhoto(row.stamp, row.fingerprint, media, faces)
