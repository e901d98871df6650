"""Read exports of formats 1 and 2 as today's records. They had only a line for each face."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from sideface.core.listed import Source
from sideface.core.media import Appearance, Media, MediaKind, Place, Span
from sideface.library.transfer.records import (
    About,
    Contents,
    ExportedPhoto,
    FaceRecord,
    PhotoRecord,
    VersionRecord,
)
from sideface.storage.files import File
from sideface.storage.migrations.from_format_1 import place_of_key
from sideface.versions.transforms import IDENTITY


@dataclass(frozen=True)
class _OldFields:
    """The fields of a line that today's lines lack. Format 1 had none of them."""

    content: tuple[str, int, int, int] = ("", 0, 0, 0)
    place: Place | None = None
    span: Span | None = None
    former_name: str | None = None
    files: tuple[File, ...] = ()


def contents_of(about: dict[str, Any], model: bytes | None, lines: Iterable[Any]) -> Contents:
    """The former names are known only once the photos have been gone through."""
    converted = msgspec.convert(about, About)
    verdicts = msgspec.convert(about.get("verdicts", ()), list[tuple[str, str, bool]])
    photos = itertools.chain(_photos(lines, converted.former_names), _rejections(verdicts))
    return Contents(converted, model, photos)


def _photos(lines: Iterable[Any], former_names: dict[str, list[str]]) -> Iterator[ExportedPhoto]:
    """The lines of one photo nearly always follow each other. If not, the import joins them."""
    for _, of_photo in itertools.groupby(lines, lambda line: (line["digest"], line.get("content"))):
        faces = []
        for line in of_photo:
            old = msgspec.convert(line, _OldFields)
            faces.append(_face(msgspec.convert(line, FaceRecord), old))
            if old.former_name and line["person"]:
                former_names.setdefault(line["person"], []).append(old.former_name)
        media = Media(faces[0].path, faces[0].digest, *old.content)
        is_named = any(face.person and face.source == Source.USER for face in faces)
        enrolled = (
            (File(media.path, "", None, is_scanned=False),) if is_named and media.path else ()
        )
        version = _version(media, old.span is not None, old.files or enrolled)
        was_scanned = any(face.is_found for face in faces)
        yield ExportedPhoto(PhotoRecord(len(faces), (version,), was_scanned=was_scanned), faces)


def _face(face: FaceRecord, old: _OldFields) -> FaceRecord:
    """Nothing tells which groups the user had split, so all of them are kept apart."""
    place = old.place or (Place.of(face.face) if face.face else None)
    if place is None:
        raise ValueError("a face has no place")
    return dataclasses.replace(
        face,
        places={0: Appearance(place, old.span, face.face)},
        is_found=face.group is not None or face.state is not None,
        group=face.group or None,  # 0 stood for "not grouped yet".
        is_group_pinned=True,
    )


def _rejections(verdicts: Iterable[tuple[str, str, bool]]) -> Iterator[ExportedPhoto]:
    """Format 1 listed them apart. A confirmed face was also enrolled, and has a line."""
    for name, key, is_confirmed in verdicts:
        if not is_confirmed and (found := place_of_key(key)):
            sha256, place = found
            face = FaceRecord(None, "", sha256, rejected=(name,), places={0: Appearance(place)})
            version = _version(Media("", sha256), False, ())
            yield ExportedPhoto(PhotoRecord(1, (version,)), [face])


def _version(media: Media, is_clip: bool, files: tuple[File, ...]) -> VersionRecord:
    is_searched = any(file.is_scanned for file in files)
    if is_clip:
        return VersionRecord(media, MediaKind.CLIP, None, is_searched, files)
    return VersionRecord(media, MediaKind.STILL, IDENTITY.tolist(), is_searched, files)
