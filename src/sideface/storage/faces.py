"""Faces: their places in each version of their photo, their crops and their templates."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Crop
from sideface.core.described import DescribedFace, bare_face
from sideface.core.faces import Face
from sideface.core.media import Appearance, Place, Span
from sideface.storage import schema
from sideface.storage.transactions import Counter, ReadTransaction, Row, WriteTransaction

_decode_face = msgspec.json.Decoder(Face).decode


class StoredFace(NamedTuple):
    """A face `is_found` if a scan found it, and not only the user. `tag` is the `spelling_key` of
    the name that its files last gave it."""

    id: int
    photo_id: int
    is_found: bool
    tag: int | None


@dataclass(frozen=True)
class Description:
    """A face with its crop, both in the pixels of the version that they were taken from."""

    version_id: int
    described: DescribedFace


def records(tx: ReadTransaction, faces: Iterable[int]) -> dict[int, StoredFace]:
    return {row.id: StoredFace(*row) for row in tx.rows(schema.faces, faces)}


def of_photos(tx: ReadTransaction, photos: Iterable[int]) -> list[int]:
    return tx.keys(schema.faces, photos, by="photo_id")


def add(tx: WriteTransaction, photo: int, count: int, *, is_found: bool) -> list[int]:
    """Add so many faces to a photo, and return their ids."""
    ids = [tx.next_id(Counter.FACES) for _ in range(count)]
    tx.insert(schema.faces, [{"id": face, "photo_id": photo, "is_found": is_found} for face in ids])
    return ids


def move_to_photo(tx: WriteTransaction, faces: Iterable[int], photo: int) -> None:
    tx.update(schema.faces, faces, photo_id=photo)


def set_found(tx: WriteTransaction, faces: Iterable[int]) -> None:
    tx.update(schema.faces, faces, is_found=True)


def set_tag(tx: WriteTransaction, faces: Iterable[int], tag: int | None) -> None:
    tx.update(schema.faces, faces, tag=tag)


def appearances(tx: ReadTransaction, faces: Iterable[int]) -> dict[int, dict[int, Appearance]]:
    """Return where these faces show: by face, and then by version."""
    found: dict[int, dict[int, Appearance]] = collections.defaultdict(dict)
    for row in tx.rows(schema.places, faces):
        found[row.face_id][row.version_id] = _appearance(row)
    return found


def in_version(tx: ReadTransaction, version: int) -> dict[int, Appearance]:
    """Return the faces that show in a version, in the order of their ids."""
    rows = tx.rows(schema.places, [version], by="version_id")
    return {row.face_id: _appearance(row) for row in sorted(rows, key=lambda row: row.face_id)}


def add_appearances(tx: WriteTransaction, version: int, new: Mapping[int, Appearance]) -> None:
    """Store where these faces show in a version that had no place for them."""
    tx.insert(schema.places, [place_row(face, version, where) for face, where in new.items()])


def set_appearances(tx: WriteTransaction, changed: Mapping[int, Mapping[int, Appearance]]) -> None:
    """Store all the places of each of these faces, by version."""
    rows = [
        place_row(face, version, where)
        for face, by_version in changed.items()
        for version, where in by_version.items()
    ]
    tx.replace_tracked(schema.places, changed, rows)


def with_crops(tx: ReadTransaction, faces: Iterable[int]) -> list[int]:
    return tx.keys(schema.crops, faces)


def with_templates(tx: ReadTransaction, faces: Iterable[int]) -> list[int]:
    return tx.keys(schema.templates, faces)


def descriptions(
    tx: ReadTransaction, faces: Sequence[int], *, templates: bool = True
) -> dict[int, Description]:
    """Return those of these faces that have a crop. Templates can be left out, and then are empty,
    for a caller that makes them anew since they may be damaged."""
    stored = tx.rows_by_key(schema.templates, faces) if templates else {}
    found = {}
    for row in tx.rows(schema.crops, faces):
        template = template_of(stored[row.face_id]) if templates else np.zeros((0, 0))
        crop = Crop(row.level, row.x, row.y, row.jpeg)
        described = DescribedFace(
            _decode_face(row.landmarks), template, row.flaw, row.quality, crop
        )
        found[row.face_id] = Description(row.version_id, described)
    return dict(sorted(found.items()))


def comparable(tx: ReadTransaction, faces: Iterable[int]) -> dict[int, DescribedFace]:
    """Return as much of these faces as a scorer looks at, without reading their crops."""
    return {
        row.face_id: bare_face(template_of(row), row.turn, is_flawed=row.is_flawed)
        for row in sorted(tx.rows(schema.templates, faces), key=lambda row: row.face_id)
    }


def add_descriptions(tx: WriteTransaction, new: Mapping[int, Description]) -> None:
    """Store the crops and templates of faces that have none."""
    tx.insert(schema.crops, crop_rows(new))
    tx.insert(schema.templates, template_rows(new))


def replace_descriptions(tx: WriteTransaction, changed: Mapping[int, Description]) -> None:
    tx.replace_tracked(schema.crops, changed, crop_rows(changed))
    tx.replace_tracked(schema.templates, changed, template_rows(changed))


def overwrite_descriptions(tx: WriteTransaction, changed: Mapping[int, Description]) -> None:
    """As `replace_descriptions`, without reading the old ones, which may be many or damaged."""
    tx.replace_untracked(schema.crops, changed, crop_rows(changed))
    tx.replace_untracked(schema.templates, changed, template_rows(changed))


def template_of(row: Row) -> Matrix:
    """Return the array in a row of `templates`."""
    return np.frombuffer(row.template, "<f4").reshape(row.halves, -1)


def place_row(face: int, version: int, where: Appearance) -> dict[str, object]:
    row: dict[str, object] = {"face_id": face, "version_id": version, **vars(where.place)}
    if where.span:
        row |= {"start_time": where.span.start, "end_time": where.span.end}
        row["moment"] = where.span.moment
    if where.face:
        row["landmarks"] = _encode_face(where.face)
    return row


def crop_rows(faces: Mapping[int, Description]) -> list[dict[str, object]]:
    return [
        {
            "face_id": face,
            "version_id": stored.version_id,
            "landmarks": _encode_face(stored.described.face),
            "flaw": stored.described.flaw,
            "quality": stored.described.quality,
            **vars(stored.described.crop),
        }
        for face, stored in faces.items()
        if stored.described.crop
    ]


def template_rows(faces: Mapping[int, Description]) -> list[dict[str, object]]:
    return [
        {
            "face_id": face,
            "turn": stored.described.face.turn,
            "quality": stored.described.quality,
            "is_flawed": bool(stored.described.flaw),
            "halves": len(stored.described.template),
            "template": stored.described.template.astype("<f4").tobytes(),
        }
        for face, stored in faces.items()
    ]


def _appearance(row: Row) -> Appearance:
    span = None if row.start_time is None else Span(row.start_time, row.end_time, row.moment)
    face = None if row.landmarks is None else _decode_face(row.landmarks)
    return Appearance(Place(row.page, row.x, row.y, row.size), span, face)


def _encode_face(face: Face) -> str:
    return msgspec.json.encode(face).decode()
