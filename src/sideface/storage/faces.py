"""Media and their faces in SQL. Every method runs inside the caller's transaction."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.faces import Decision, Face
from sideface.core.media import Media, Place
from sideface.storage.database import Database

USER = "user"

_MEDIA = "media.path, sha256, content, orientation, width, height"
_FACES = f"""SELECT faces.id, name, former_name, placed, page, faces.x, faces.y, size, {_MEDIA},
    face, flaw, halves, template, refined{{}} FROM faces JOIN media ON media.id = faces.media_id
    LEFT JOIN people ON people.id = person_id"""
_WITHOUT_CROPS = _FACES.format("")
_WITH_CROPS = _FACES.format(", level, crops.x, crops.y, jpeg") + " JOIN crops ON face_id = faces.id"
_SAME_MEDIA = "SELECT id FROM media WHERE sha256 = ? OR content = ?"
_PAGE = 200


@dataclass(frozen=True)
class StoredFace:
    """`placed` is the user's landmarks as given, or "". A face that was only rejected is not
    described."""

    id: int
    person: str | None
    former_name: str | None
    placed: str
    place: Place
    media: Media
    _described: DescribedFace | None

    @property
    def described(self) -> DescribedFace:
        assert self._described is not None
        return self._described


class Faces:
    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    def with_id(self, face_id: int) -> StoredFace | None:
        """With its crop."""
        return next(iter(self._where("faces.id = ?", face_id, query=_WITH_CROPS)), None)

    def of_person(self, person: int, *, crops: bool = False) -> list[StoredFace]:
        return self._where("person_id = ?", person, query=_WITH_CROPS if crops else _WITHOUT_CROPS)

    def in_media(self, media: Media) -> list[StoredFace]:
        """In this photo or any copy of it, whatever their metadata."""
        return self._where(f"media.id IN ({_SAME_MEDIA})", media.sha256, media.content or None)

    def at(self, media: Media, place: Place) -> list[StoredFace]:
        """The rows of one face: one, unless release 0.1 stored it under several names."""
        return _at(self.in_media(media), media, place)

    def from_path(self, path: str) -> list[StoredFace]:
        return self._where("media.path = ?", os.fsencode(path))

    def formerly(self, name: str) -> list[StoredFace]:
        return self._where("former_name = ?", name)

    def enrolled(self) -> Iterator[StoredFace]:
        """Every face that has a person, with its crop, a few in memory at a time."""
        after = 0
        while page := self._where("faces.id > ?", after, query=_WITH_CROPS, limit=_PAGE):
            after = page[-1].id
            yield from page

    def count(self) -> int:
        return self._run("SELECT count(person_id) FROM faces")[0][0]

    def decisions(self, media: Media, faces: Sequence[Face]) -> list[Decision]:
        stored, decisions = self.in_media(media) if faces else [], []
        for face in faces:
            same = _at(stored, media, Place.of(face))
            query = "SELECT name FROM rejections JOIN people ON id = person_id WHERE face_id = ?"
            rejected = frozenset(row[0] for each in same for row in self._run(query, (each.id,)))
            people = (each.person for each in same if each.person not in (None, *rejected))
            decisions.append(Decision(next(people, None), rejected))
        return decisions

    def rejections(self) -> list[tuple[str, Media, Place]]:
        rows = self._run(
            f"SELECT name, page, x, y, size, {_MEDIA} FROM rejections JOIN faces ON faces.id = "
            "face_id JOIN media ON media.id = media_id JOIN people ON people.id = "
            "rejections.person_id ORDER BY face_id, name"
        )
        return [(row[0], _media(row[5:]), Place(*row[1:5])) for row in rows]

    def add_media(self, media: Media) -> int:
        """The id of this photo, which from now on lies at its path, if it has one."""
        rows = self._run(
            f"SELECT id FROM media WHERE id IN ({_SAME_MEDIA}) AND orientation IN (0, ?)",
            (media.sha256, media.content or None, media.orientation),
        )
        if not rows:
            return self.insert_media(media)
        self.complete_media(media)
        if media.path:
            moved = (os.fsencode(media.path), media.sha256, rows[0][0])
            self._run("UPDATE media SET path = ?, sha256 = ? WHERE id = ?", moved)
        return rows[0][0]

    def insert_media(self, media: Media) -> int:
        insert = "INSERT INTO media (path, sha256, content, orientation, width, height) VALUES"
        values = (os.fsencode(media.path), *dataclasses.astuple(media)[1:])
        return self._run(f"{insert} (?, ?, ?, ?, ?, ?) RETURNING id", values)[0][0]

    def id_at(self, media: Media, place: Place) -> int:
        """The id of the face at this place, new if need be."""
        same = self.at(media, place)
        return same[0].id if same else self.add(self.add_media(media), place)

    def complete_media(self, media: Media) -> None:
        """Tell the rows that know only this file's hash the rest."""
        self._run(
            "UPDATE media SET content = ?, orientation = ?, width = ?, height = ? "
            "WHERE sha256 = ? AND orientation = 0",
            (*dataclasses.astuple(media)[2:], media.sha256),
        )

    def add(self, media_id: int, place: Place, face_id: int | None = None) -> int:
        names, values = "media_id, page, x, y, size", (media_id, *dataclasses.astuple(place))
        if face_id is not None:
            names, values = f"{names}, id", (*values, face_id)
        insert = f"INSERT INTO faces ({names}) VALUES ({', '.join('?' * len(values))}) RETURNING id"
        return self._run(insert, values)[0][0]

    def describe(self, face_id: int, described: DescribedFace, placed: str = "") -> None:
        refined = described.refine and _packed(described.refine())
        face = msgspec.json.encode(described.face).decode()
        template = (len(described.template), _packed(described.template), refined)
        self._run(
            "UPDATE faces SET placed = ?, face = ?, flaw = ?, halves = ?, template = ?, "
            "refined = ? WHERE id = ?",
            (placed, face, described.flaw, *template, face_id),
        )
        if crop := described.crop:
            self._run("DELETE FROM crops WHERE face_id = ?", (face_id,))
            values = (face_id, crop.level, crop.x, crop.y, crop.jpeg)
            self._run("INSERT INTO crops VALUES (?, ?, ?, ?, ?)", values)

    def move(self, face_id: int, media_id: int, place: Place) -> None:
        update = "UPDATE faces SET media_id = ?, page = ?, x = ?, y = ?, size = ? WHERE id = ?"
        self._run(update, (media_id, *dataclasses.astuple(place), face_id))

    def link(self, face_id: int, person: int, former_name: str | None = None) -> None:
        """Say who a face is. That takes back any word that it is not."""
        update = "UPDATE faces SET person_id = ?, source = ?, former_name = ? WHERE id = ?"
        self._run(update, (person, USER, former_name, face_id))
        self.set_rejected(face_id, person, False)

    def unlink(self, face_id: int) -> None:
        """Take a face from its person. All but its place goes, as it may be a stranger's."""
        self._run("DELETE FROM crops WHERE face_id = ?", (face_id,))
        self._run(
            "UPDATE faces SET person_id = NULL, source = NULL, former_name = NULL, placed = '', "
            "face = NULL, template = NULL WHERE id = ?",
            (face_id,),
        )

    def set_rejected(self, face_id: int, person: int, rejected: bool) -> None:
        self._run("DELETE FROM rejections WHERE face_id = ? AND person_id = ?", (face_id, person))
        if rejected:
            self._run("INSERT INTO rejections VALUES (?, ?)", (face_id, person))

    def sweep(self) -> None:
        """Delete each face of which nothing is said, and each photo that is then left with none."""
        unused = "person_id IS NULL AND NOT EXISTS (SELECT 1 FROM rejections WHERE face_id = id)"
        for (media_id,) in self._run(f"DELETE FROM faces WHERE {unused} RETURNING media_id"):
            empty = "NOT EXISTS (SELECT 1 FROM faces WHERE media_id = ?)"
            self._run(f"DELETE FROM media WHERE id = ? AND {empty}", (media_id, media_id))

    def file(self, path: str) -> tuple[str, int, Media] | None:
        """The stamp of a file that was read, and the id and record of what it then held."""
        query = f"SELECT stamp, id, {_MEDIA} FROM files JOIN media ON id = media_id"
        rows = self._run(f"{query} WHERE files.path = ?", (os.fsencode(path),))
        return (rows[0][0], rows[0][1], _media(rows[0][2:])) if rows else None

    def paths_with_faces(self) -> list[str]:
        query = "SELECT path FROM files WHERE media_id IN (SELECT media_id FROM faces) ORDER BY 1"
        return [os.fsdecode(row[0]) for row in self._run(query)]

    def media_id(self, media: Media) -> int | None:
        query = "SELECT id FROM media WHERE content = ? AND orientation = ?"
        return next((row[0] for row in self._run(query, (media.content, media.orientation))), None)

    def of_media(self, media_id: int) -> list[StoredFace]:
        return self._where("media.id = ?", media_id)

    def set_file(self, path: str, stamp: str, media_id: int) -> None:
        """What the file held before is deleted, unless another file holds it too."""
        before = self._run(
            "DELETE FROM files WHERE path = ? RETURNING media_id", (os.fsencode(path),)
        )
        self._run("INSERT INTO files VALUES (?, ?, ?)", (os.fsencode(path), stamp, media_id))
        for (old,) in before:
            unheld = "NOT EXISTS (SELECT 1 FROM files WHERE media_id = ?)"
            self._run(f"DELETE FROM media WHERE id = ? AND {unheld}", (old, old))

    def clear(self) -> None:
        self._run("DELETE FROM media")

    def _where(
        self, condition: str, *values: Any, query: str = _WITHOUT_CROPS, limit: int = 2**31
    ) -> list[StoredFace]:
        rows = self._run(f"{query} WHERE {condition} ORDER BY faces.id LIMIT {limit}", values)
        with self.parsing():
            return [
                StoredFace(
                    id_, name, former, placed, Place(*r[:4]), _media(r[4:10]), _described(*r[10:])
                )
                for id_, name, former, placed, *r in rows
            ]

    @contextlib.contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, msgspec.MsgspecError) as error:
            raise self._database.damaged("a face cannot be read") from error


def _at(stored: Sequence[StoredFace], media: Media, place: Place) -> list[StoredFace]:
    return [each for each in stored if each.place.holds(media.place_in(each.media, place))]


def _media(row: Sequence[Any]) -> Media:
    return Media(os.fsdecode(row[0]), *row[1:])


def _packed(template: Matrix) -> bytes:
    return template.astype("<f4").tobytes()


def _described(
    face: str | None, flaw: str | None, halves: int, *blobs_and_crop: Any
) -> DescribedFace | None:
    if face is None:
        return None
    blobs, crop = filter(None, blobs_and_crop[:2]), blobs_and_crop[2:]
    template, *refined = (np.frombuffer(blob, "<f4").reshape(halves, -1) for blob in blobs)
    read = msgspec.json.decode(face, type=Face)
    described = DescribedFace(read, template, flaw, crop=Crop(*crop) if crop else None)
    return described.refined_by(refined[0]) if refined else described
