"""The files that were read, and the folders that were scanned."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from sideface.storage import schema
from sideface.storage.transactions import ReadTransaction, WriteTransaction

_Conditions = tuple[sa.ColumnElement[bool], ...]


class File(NamedTuple):
    """A file holds a version of a photo, or has an `error`, or both if it was damaged later.

    `stamp` changes whenever the file or one of its sidecars does. `mount` is the root of its
    drive, and `written` a hash of the tags that its sidecar was last given. A file that was only
    enrolled is not `is_scanned`, and its faces are in no group.
    """

    path: str
    stamp: str
    version_id: int | None
    error: str | None = None
    mount: str = ""
    written: str = ""
    has_tags: bool = False
    is_scanned: bool = True


def get(tx: ReadTransaction, path: str) -> File | None:
    row = tx.row(schema.files, path)
    return File(*row) if row else None


def get_all(tx: ReadTransaction, paths: Iterable[str]) -> list[File]:
    return list(map(File._make, tx.rows(schema.files, paths)))


def under(tx: ReadTransaction, folder: str) -> list[File]:
    """Return the files in a folder, to any depth."""
    rows = tx.query(schema.files.select().where(*_is_under(folder)))
    return list(map(File._make, rows))


def is_any_under(tx: ReadTransaction, folder: str) -> bool:
    """Tell whether a folder holds a scanned photo or clip."""
    columns = schema.files.c
    statement = sa.select(columns.path).where(columns.is_scanned, columns.version_id.is_not(None))
    return bool(tx.query(statement.where(*_is_under(folder)).limit(1)))


def versions_last_seen_under(tx: ReadTransaction, folder: str) -> list[int]:
    conditions = _is_under(folder, schema.versions.c.path)
    return tx.column(sa.select(schema.versions.c.id).where(*conditions))


def beside(tx: ReadTransaction, path: str) -> list[File]:
    """Return the other files whose names differ from this one's only in their endings."""
    stem = os.path.splitext(path)[0]  # noqa: PTH122
    rows = tx.query(schema.files.select().where(*_starts_with(f"{stem}.", schema.files.c.path)))
    others = (File(*row) for row in rows if row.path != path)
    return [file for file in others if os.path.splitext(file.path)[0] == stem]  # noqa: PTH122


def of_versions(tx: ReadTransaction, versions: Iterable[int]) -> dict[int, list[File]]:
    """Return each version's files, in the order of their paths."""
    files = collections.defaultdict(list)
    for file in sorted(map(File._make, tx.rows(schema.files, versions, by="version_id"))):
        files[file.version_id or 0].append(file)
    return files


def put(tx: WriteTransaction, files: list[File]) -> None:
    tx.replace_untracked(
        schema.files, [file.path for file in files], [file._asdict() for file in files]
    )


def remove(tx: WriteTransaction, paths: Iterable[str]) -> None:
    tx.delete(schema.files, paths)


def folders(tx: ReadTransaction) -> list[str]:
    return sorted(tx.column(schema.folders.select()))


def add_folder(tx: WriteTransaction, path: str) -> None:
    tx.replace_untracked(schema.folders, [path], [{"path": path}])


def remove_folders(tx: WriteTransaction, paths: Iterable[str]) -> None:
    tx.delete(schema.folders, paths)


def _is_under(folder: str, path: sa.ColumnElement[str] = schema.files.c.path) -> _Conditions:
    return _starts_with(folder.rstrip(os.sep) + os.sep, path)


def _starts_with(prefix: str, path: sa.ColumnElement[str]) -> _Conditions:
    """Return conditions for a range, which an index of the paths can answer."""
    after_all = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    return path >= prefix, path < after_all
