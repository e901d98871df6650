"""Open what is to be imported: an export of any released format, or another gallery."""

from __future__ import annotations

import contextlib
import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from sideface.core.errors import GalleryError
from sideface.library.context import Context
from sideface.library.transfer import old_exports, records
from sideface.library.transfer.dumping import contents_of
from sideface.library.transfer.records import (
    About,
    Contents,
    ExportedPhoto,
    FaceRecord,
    PhotoRecord,
)
from sideface.media.folders import PathLike
from sideface.media.outputs import EXPORT_INDEX
from sideface.storage import migrations
from sideface.storage.database import Database
from sideface.storage.locations import is_url, open_database

_MAX_LINE_BYTES = 2**26
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, EOFError, OSError),
    *(LookupError, TypeError, ValueError, RuntimeError),
)


def open_source(source: PathLike, target: Database) -> contextlib.AbstractContextManager[Contents]:
    if not is_url(str(source)) and _is_export(Path(source)):
        return _open_export(Path(source))
    return _open_gallery(source, target)


def _is_export(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        raise GalleryError(f"{path} only lists photos; enrol them with `sideface enroll`")
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


@contextlib.contextmanager
def _open_gallery(source: PathLike, target: Database) -> Iterator[Contents]:
    with contextlib.closing(open_database(source)) as database:
        if _identity(database) == _identity(target):
            raise GalleryError("a gallery cannot be imported into itself")
        if migrations.is_outdated(database):
            database.work_on_a_copy()
        with Context(database).read() as tx:
            yield contents_of(tx)


def _identity(database: Database) -> object:
    return database.file.resolve() if database.file else database.label


@contextlib.contextmanager
def _open_export(path: Path) -> Iterator[Contents]:
    try:
        with zipfile.ZipFile(path) as archive:
            about = json.loads(archive.read(EXPORT_INDEX))
            if about["format"] > records.FORMAT:
                raise GalleryError(f"{path} was exported by a newer sideface; upgrade sideface")
            has_model = records.MODEL_FILE in archive.namelist()
            model = archive.read(records.MODEL_FILE) if has_model else None
            faces = _lines(archive.open(records.FACES_FILE))
            if about["format"] < records.FORMAT:
                yield old_exports.contents_of(about, model, faces)
            else:
                photos = _photos(_lines(archive.open(records.PHOTOS_FILE)), faces)
                yield Contents(msgspec.convert(about, About), model, photos)
    except _UNREADABLE as error:
        raise GalleryError(
            f"{path} is damaged, or was not made by `sideface export`; nothing was imported"
        ) from error


def _photos(photo_lines: Iterator[Any], face_lines: Iterator[Any]) -> Iterator[ExportedPhoto]:
    for line in photo_lines:
        photo = msgspec.convert(line, PhotoRecord)
        lines = list(itertools.islice(face_lines, photo.faces))
        if len(lines) < photo.faces:
            raise EOFError
        yield ExportedPhoto(photo, msgspec.convert(lines, list[FaceRecord], str_keys=True))
    if next(face_lines, None) is not None:  # Reading to the end also checks the member's CRC.
        raise ValueError("more faces than the photos have")


def _lines(member: IO[bytes]) -> Iterator[Any]:
    with member:
        while line := member.readline(_MAX_LINE_BYTES):
            yield json.loads(line)
