"""Find and delete what was seen, once no file holds it and nothing is said of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from sideface.core.listed import Mark
from sideface.storage import history, schema
from sideface.storage.transactions import KEYS, ReadTransaction, WriteTransaction

_places = schema.places.c
_versions = schema.versions.c
_files = schema.files.c


def in_scanned_files(tx: ReadTransaction, faces: Iterable[int]) -> set[int]:
    """Return those of these faces that show in a scanned file."""
    return {face for (face,) in tx.query_in(_IN_SCANNED_FILES, faces)}


def abandoned_versions(tx: ReadTransaction) -> list[int]:
    """Return the searched versions that no scanned file holds any more."""
    is_held = sa.exists().where(_files.version_id == _versions.id, _files.is_scanned)
    return tx.column(sa.select(_versions.id).where(_versions.is_searched, ~is_held))


def set_unsearched(tx: WriteTransaction, versions: Iterable[int]) -> None:
    """If a file of these versions comes back, its faces are looked for anew."""
    tx.update(schema.versions, versions, is_searched=False)


def clear_paths(tx: WriteTransaction, versions: Sequence[int]) -> None:
    """Delete where these versions lay, which may tell whom they show."""
    tx.delete(schema.files, versions, by="version_id")
    tx.update(schema.versions, versions, path="")


def spoken_of(tx: ReadTransaction, faces: Sequence[int]) -> set[int]:
    """Return those of these faces of which anything is said, or could be again by `undo`."""
    spoken = history.about_faces(tx, faces)
    for table in schema.SAID_OF_FACES:
        spoken.update(tx.keys(table, faces))
    return spoken


def strip_faces(tx: WriteTransaction, faces: Sequence[int]) -> None:
    """Delete all that tells what these faces look like. Their places stay."""
    for table in (schema.crops, schema.templates, schema.placed_points):
        tx.delete(table, faces)
    bare = [{**row._asdict(), "landmarks": None} for row in tx.rows(schema.places, faces)]
    tx.replace_untracked(schema.places, faces, bare)


def hide_erased_faces(tx: WriteTransaction, photo: int) -> None:
    """If a face of this photo was erased, delete whatever shows it in any version."""
    marks = tx.rows(schema.marks, tx.keys(schema.faces, [photo], by="photo_id"))
    if erased := [row.face_id for row in marks if row.mark == Mark.ERASED]:
        strip_faces(tx, erased)
        tx.delete(schema.thumbnails, tx.keys(schema.versions, [photo], by="photo_id"))


def delete_faces(tx: WriteTransaction, faces: Sequence[int]) -> None:
    """Delete faces of which nothing is said. Otherwise the transaction fails."""
    for table in (*schema.SEEN_OF_FACES, *schema.DERIVED_OF_FACES, schema.faces):
        tx.delete(table, faces)


def delete_versions(tx: WriteTransaction, versions: Sequence[int]) -> None:
    """Delete versions that no file holds and no crop is from."""
    tx.delete(schema.places, versions, by="version_id")
    for table in (schema.signatures, schema.thumbnails, schema.versions):
        tx.delete(table, versions)


def delete_empty_photos(tx: WriteTransaction, photos: Iterable[int]) -> None:
    has_version = sa.exists().where(_versions.photo_id == schema.photos.c.id)
    tx.execute_in(schema.photos.delete().where(schema.photos.c.id.in_(KEYS), ~has_version), photos)


def with_crops_from(tx: ReadTransaction, versions: Iterable[int]) -> set[int]:
    """Return those of these versions from which a stored crop was cut."""
    column = schema.crops.c.version_id
    return {found for (found,) in tx.query_in(sa.select(column).where(column.in_(KEYS)), versions)}


_IN_SCANNED_FILES = (
    sa.select(_places.face_id)
    .join(schema.files, _files.version_id == _places.version_id)
    .where(_places.face_id.in_(KEYS), _files.is_scanned)
)
