"""The files that were read, and the folders that were scanned, in SQL."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from sideface.storage.database import Database

_FILES = "SELECT path, stamp, media_id, error, mount, written, has_tags FROM files"


class File(NamedTuple):
    """`stamp` changes whenever the file or one of its sidecars does."""

    path: str
    stamp: str
    media_id: int | None
    error: str | None = None
    mount: str = ""
    written: str = ""
    has_tags: bool = False


class Files:
    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    def get(self, path: str) -> File | None:
        return next(iter(self._where("path = ?", os.fsencode(path))), None)

    def under(self, folder: str) -> list[File]:
        start = os.fsencode(folder.rstrip(os.sep) + os.sep)
        return self._where("path >= ? AND path < ?", start, start[:-1] + bytes([start[-1] + 1]))

    def of_media(self, media_id: int) -> list[File]:
        return self._where("media_id = ?", media_id)

    def put(self, file: File) -> list[int]:
        """Returns the media that no file holds any more."""
        before = self._delete([file.path])
        values = (
            os.fsencode(file.path),
            *file[1:4],
            os.fsencode(file.mount),
            file.written,
            +file.has_tags,
        )
        self._run("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        return self._unheld(before | {file.media_id} if file.media_id else before)

    def remove(self, paths: Sequence[str]) -> None:
        self._unheld(self._delete(paths))

    def folders(self) -> list[str]:
        return [os.fsdecode(row[0]) for row in self._run("SELECT path FROM folders ORDER BY path")]

    def set_folder(self, path: str, is_scanned: bool) -> None:
        self._run("DELETE FROM folders WHERE path = ?", (os.fsencode(path),))
        if is_scanned:
            self._run("INSERT INTO folders VALUES (?)", (os.fsencode(path),))

    def _delete(self, paths: Sequence[str]) -> set[int]:
        delete = "DELETE FROM files WHERE path IN ({}) RETURNING media_id"
        rows = self._database.run_in(delete, list(map(os.fsencode, paths)))
        return {row[0] for row in rows if row[0] is not None}

    def _unheld(self, media: set[int]) -> list[int]:
        """A medium that is still held lies at the path of one of its files."""
        unheld = []
        for media_id in media:
            if paths := [os.fsencode(file.path) for file in self.of_media(media_id)]:
                held = "SELECT path FROM files WHERE media_id = media.id"
                update = f"UPDATE media SET path = ? WHERE id = ? AND path NOT IN ({held})"
                self._run(update, (paths[0], media_id))
            else:
                unheld.append(media_id)
        return unheld

    def _where(self, condition: str, *values: object) -> list[File]:
        rows = self._run(f"{_FILES} WHERE {condition} ORDER BY path", values)
        return [
            File(os.fsdecode(r[0]), r[1], r[2], r[3], os.fsdecode(r[4]), r[5], bool(r[6]))
            for r in rows
        ]
