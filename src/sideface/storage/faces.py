"""Media and their faces in SQL. Every method runs inside the caller's transaction."""

from __future__ import annotations

import dataclasses
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.faces import Decision, Face
from sideface.core.listed import ERASED, MATCH, USER
from sideface.core.media import Media, Place, Span
from sideface.storage.database import Database
from sideface.storage.history import Before, History

CONFIRMED = f"source <> '{MATCH}'"
MOST_EVIDENCE = 256
"""How many of a person's faces their vector is made of. More would change it little."""

_MEDIA = "media.path, sha256, content, orientation, width, height"
_FACES = f"""SELECT faces.id, media_id, CASE WHEN {CONFIRMED} THEN name END, source, former_name,
    placed, group_id, state, tag, start_time, end_time, moment, page, faces.x, faces.y, size,
    {_MEDIA}, face, flaw, quality, halves, template, refined{{}}
    FROM faces JOIN media ON media.id = faces.media_id LEFT JOIN people ON people.id = person_id"""
_WITHOUT_CROPS = _FACES.format("")
_WITH_CROPS = (
    _FACES.format(", level, crops.x, crops.y, jpeg, checksum")
    + " LEFT JOIN crops ON face_id = faces.id"
)
_SAME_MEDIA = "SELECT id FROM media WHERE sha256 = ? OR content = ?"
_LOOSE = "person_id IS NULL AND group_id IS NULL"
_PAGE = 200


@dataclass(frozen=True)
class StoredFace:
    """`person` is the confirmed one, never a guess. `placed` is the user's landmarks as given, or
    "". A face that was only rejected, dismissed or erased is not described."""

    id: int
    media_id: int
    person: str | None
    source: str | None
    former_name: str | None
    placed: str
    group: int | None
    state: str | None
    tag: int | None
    span: Span | None
    place: Place
    media: Media
    description: DescribedFace | None

    @property
    def described(self) -> DescribedFace:
        assert self.description is not None
        return self.description


class Faces:
    def __init__(self, database: Database, history: History) -> None:
        self._database, self._run, self._history = database, database.run, history

    def with_id(self, face_id: int) -> StoredFace | None:
        """With its crop."""
        return next(iter(self._where("faces.id = ?", face_id, query=_WITH_CROPS)), None)

    def of_person(self, person: int, *, crops: bool = False) -> list[StoredFace]:
        """Their confirmed faces."""
        query = _WITH_CROPS if crops else _WITHOUT_CROPS
        return self._where(f"person_id = ? AND {CONFIRMED}", person, query=query)

    def evidence(self, person: int) -> list[DescribedFace]:
        """What they look like: their confirmed faces, or of very many an even sample."""
        ids = self.ids_of(person, guessed=False)
        ids = ids[:: (len(ids) - 1) // MOST_EVIDENCE + 1] if ids else []
        chosen = self._where(f"faces.id IN ({','.join('?' * len(ids))})", *ids) if ids else []
        return [face.described for face in chosen]

    def ids_of(self, person: int, *, guessed: bool = True) -> list[int]:
        query = f"SELECT id FROM faces WHERE person_id = ?{'' if guessed else f' AND {CONFIRMED}'}"
        return sorted(row[0] for row in self._run(query, (person,)))

    def in_media(self, media: Media) -> list[StoredFace]:
        """In this photo or any copy of it, whatever their metadata."""
        return self._where(f"media.id IN ({_SAME_MEDIA})", media.sha256, media.content or None)

    def of_media(self, media_id: int) -> list[StoredFace]:
        return self._where("media.id = ?", media_id)

    def at(self, media: Media, place: Place, span: Span | None = None) -> list[StoredFace]:
        """The rows of one face: one, unless release 0.1 stored it under several names."""
        return at(self.in_media(media), media, place, span)

    def from_path(self, path: str) -> list[StoredFace]:
        return self._where("media.path = ?", os.fsencode(path))

    def formerly(self, name: str, most: int = 2**31) -> list[StoredFace]:
        return self._where("former_name = ?", name, limit=most)

    def every(self, *, templates: bool = True) -> Iterator[StoredFace]:
        """With their crops, a few in memory at a time. Templates that are to be made anew are left
        out, as they may be damaged."""
        query = _WITH_CROPS if templates else _WITH_CROPS.replace("halves, template,", "0, NULL,")
        after = 0
        while page := self._where("faces.id > ?", after, query=query, limit=_PAGE):
            after = page[-1].id
            yield from page

    def count(self, *, confirmed: bool = False) -> int:
        """Of those that are described."""
        condition = CONFIRMED if confirmed else "id IN (SELECT face_id FROM crops)"
        return self._run(f"SELECT count(*) FROM faces WHERE {condition}")[0][0]

    def decisions(self, media: Media, faces: Sequence[Face]) -> list[Decision]:
        stored, decisions = self.in_media(media) if faces else [], []
        for face in faces:
            same = at(stored, media, Place.of(face))
            rejected = frozenset(name for each in same for name in self.rejected(each.id))
            people = (each.person for each in same if each.person not in (None, *rejected))
            decisions.append(Decision(next(people, None), rejected))
        return decisions

    def rejected(self, face_id: int) -> list[str]:
        query = "SELECT name FROM rejections JOIN people ON id = person_id WHERE face_id = ?"
        return [row[0] for row in self._run(query, (face_id,))]

    def media(self, media_id: int) -> Media | None:
        rows = self._run(f"SELECT {_MEDIA} FROM media WHERE id = ?", (media_id,))
        return _media(rows[0]) if rows else None

    def same_media(self, media: Media, *, scanned: bool = False) -> dict[int, Media]:
        """This picture, by id, however it is tagged as turned."""
        query = f"SELECT id, {_MEDIA} FROM media WHERE id IN ({_SAME_MEDIA}) AND scanned >= ?"
        rows = self._run(f"{query} ORDER BY id", (media.sha256, media.content or None, +scanned))
        return {row[0]: _media(row[1:]) for row in rows}

    def set_title(self, face_id: int, title: str) -> None:
        """The name that an uploaded photo's file had."""
        update = "UPDATE media SET title = ? WHERE id = (SELECT media_id FROM faces WHERE id = ?)"
        self._run(
            update, (title.encode(errors="replace").decode().replace("\0", "")[:255], face_id)
        )

    def set_scanned(self, media_id: int) -> None:
        self._run("UPDATE media SET scanned = 1 WHERE id = ?", (media_id,))

    def unheld_media(self) -> list[int]:
        """Those that were scanned, and that no file holds any more."""
        held = "SELECT 1 FROM files WHERE media_id = id"
        rows = self._run(f"SELECT id FROM media WHERE scanned = 1 AND NOT EXISTS ({held})")
        return [row[0] for row in rows]

    def release(self, media: Sequence[int]) -> None:
        """If they come back, their faces and tags are read as new."""
        self._database.run_in("UPDATE media SET scanned = 0 WHERE id IN ({})", media)
        self._database.run_in("UPDATE faces SET tag = NULL WHERE media_id IN ({})", media)

    def named_by_user(self, faces: Sequence[int]) -> list[int]:
        query = f"SELECT id FROM faces WHERE source = '{USER}' AND id IN ({{}})"
        return [row[0] for row in self._database.run_in(query, faces)]

    def former_names(self, person: int) -> list[str]:
        query = "SELECT DISTINCT former_name FROM faces WHERE person_id = ?"
        return [row[0] for row in self._run(query, (person,)) if row[0]]

    def add_media(self, media: Media) -> int:
        """The id of this photo, which from now on lies at its path unless it has a scanned one."""
        same = self.same_media(media).items()
        found = next((i for i, each in same if each.orientation in (0, media.orientation)), None)
        if found is None:
            return self.insert_media(media)
        self.complete_media(media)
        if media.path:
            held = "EXISTS (SELECT 1 FROM files WHERE media_id = id)"
            update = f"UPDATE media SET path = ?, sha256 = ? WHERE id = ? AND NOT {held}"
            self._run(update, (os.fsencode(media.path), media.sha256, found))
        return found

    def insert_media(self, media: Media) -> int:
        insert = "INSERT INTO media (path, sha256, content, orientation, width, height) VALUES"
        values = (os.fsencode(media.path), *list(vars(media).values())[1:])
        return self._run(f"{insert} (?, ?, ?, ?, ?, ?) RETURNING id", values)[0][0]

    def complete_media(self, media: Media) -> None:
        """Tell the rows that know only this file's hash the rest."""
        self._run(
            "UPDATE media SET content = ?, orientation = ?, width = ?, height = ? "
            "WHERE sha256 = ? AND orientation = 0",
            (*dataclasses.astuple(media)[2:], media.sha256),
        )

    def delete_media(self, media: Sequence[int]) -> None:
        self._database.run_in("DELETE FROM media WHERE id IN ({})", media)

    def id_at(self, media: Media, place: Place, span: Span | None = None) -> int:
        """The id of the face at this place, new if need be."""
        same = self.at(media, place, span)
        return same[0].id if same else self.add(self.add_media(media), place, span)

    def add(
        self, media_id: int, place: Place, span: Span | None = None, face_id: int | None = None
    ) -> int:
        names = "media_id, page, x, y, size, start_time, end_time, moment"
        values = (media_id, *vars(place).values(), *(span or (None,) * 3))
        if face_id is not None:
            names, values = f"{names}, id", (*values, face_id)
        insert = f"INSERT INTO faces ({names}) VALUES ({', '.join('?' * len(values))}) RETURNING id"
        return self._run(insert, values)[0][0]

    def describe(self, face_id: int, described: DescribedFace, placed: str = "") -> None:
        self._history.note_landmarks(face_id)
        seal, face = self._database.seal, described.face
        text = msgspec.json.encode(face).decode()
        refined = described.refine and seal(described.refine())
        template = (len(described.template), seal(described.template), refined)
        about = (described.flaw, float(described.quality), float(face.turn))
        self._run(
            "UPDATE faces SET placed = ?, face = ?, flaw = ?, quality = ?, turn = ?, halves = ?, "
            "template = ?, refined = ? WHERE id = ?",
            (placed, text, *about, *template, face_id),
        )
        if crop := described.crop:
            self._run("DELETE FROM crops WHERE face_id = ?", (face_id,))
            self._run(
                "INSERT INTO crops VALUES (?, ?, ?, ?, ?, ?)",
                (face_id, *vars(crop).values(), _checksum(text, crop)),
            )

    def move(self, face_id: int, media_id: int, place: Place) -> None:
        update = "UPDATE faces SET media_id = ?, page = ?, x = ?, y = ?, size = ? WHERE id = ?"
        self._run(update, (media_id, *dataclasses.astuple(place), face_id))

    def link(
        self, faces: Sequence[int], person: int, source: str = USER, former_name: str | None = None
    ) -> None:
        """Say who these faces are. That takes back any word that they are not."""
        self.set_rejected(faces, person, False)
        self._database.run_in(
            "UPDATE faces SET person_id = ?, source = ?, former_name = ?, score = NULL, "
            "state = NULL WHERE id IN ({})",
            *(faces, person, source, former_name),
        )

    def unlink(self, faces: Sequence[int]) -> None:
        self._history.note_faces(faces)
        empty = "person_id = NULL, source = NULL, former_name = NULL, score = NULL"
        self._database.run_in(f"UPDATE faces SET {empty} WHERE id IN ({{}})", faces)

    def set_rejected(self, faces: Sequence[int], person: int, rejected: bool) -> None:
        self._history.note_faces(faces)
        self._history.note_people([person])
        delete = "DELETE FROM rejections WHERE person_id = ? AND face_id IN ({})"
        self._database.run_in(delete, faces, person)
        if rejected:
            insert = "INSERT INTO rejections SELECT id, ? FROM faces WHERE id IN ({})"
            self._database.run_in(insert, faces, person)

    def set_state(self, faces: Sequence[int], state: str | None) -> None:
        self._history.note_faces(faces)
        self._database.run_in("UPDATE faces SET state = ? WHERE id IN ({})", faces, state)

    def restore(self, faces: Sequence[Before]) -> None:
        """Their people, states and rejections."""
        self._database.run_many(
            "UPDATE faces SET person_id = ?, source = ?, former_name = ?, state = ?, score = NULL "
            "WHERE id = ?",
            [(*each[1:5], each.face_id) for each in faces],
        )
        delete = "DELETE FROM rejections WHERE face_id IN ({})"
        self._database.run_in(delete, [each.face_id for each in faces])
        rejections = {(each.face_id, person) for each in faces for person in each.rejected}
        self._database.run_many("INSERT INTO rejections VALUES (?, ?)", sorted(rejections))

    def set_tag(self, face_id: int, tag: int | None) -> None:
        self._run("UPDATE faces SET tag = ? WHERE id = ?", (tag, face_id))

    def erase(self, faces: Sequence[int]) -> list[int]:
        """A scanned face leaves its place behind, so that no scan stores it again. Returns the
        groups that they were in."""
        query = "SELECT group_id FROM faces WHERE id IN ({}) AND group_id IS NOT NULL"
        groups = sorted({row[0] for row in self._database.run_in(query, faces)})
        self._history.erase_faces(faces)
        self.unlink(faces)
        self._database.run_in(
            f"UPDATE faces SET state = CASE WHEN group_id IS NOT NULL THEN '{ERASED}' END, "
            "group_id = NULL, tag = NULL WHERE id IN ({})",
            faces,
        )
        return groups

    def sweep(self) -> None:
        """Of a face with no person and no group, which may be a stranger's, keep only the place,
        and that only if something is said of it. What `undo` may need stays."""
        loose = f"{_LOOSE} AND NOT EXISTS (SELECT 1 FROM history_faces WHERE face_id = id)"
        stripped = self._run(
            "UPDATE faces SET placed = '', face = NULL, template = NULL, refined = NULL "
            f"WHERE {loose} AND face IS NOT NULL RETURNING id"
        )
        self._database.run_in("DELETE FROM crops WHERE face_id IN ({})", [r[0] for r in stripped])
        unsaid = "state IS NULL AND NOT EXISTS (SELECT 1 FROM rejections WHERE face_id = id)"
        deleted = self._run(f"DELETE FROM faces WHERE {loose} AND {unsaid} RETURNING media_id")
        self.sweep_media(sorted({row[0] for row in deleted}))

    def sweep_media(self, media: Sequence[int]) -> None:
        """Delete those that hold no face, and that no file holds."""
        unused = [
            f"NOT EXISTS (SELECT 1 FROM {t} WHERE media_id = media.id)" for t in ("faces", "files")
        ]
        self._database.run_in(
            f"DELETE FROM media WHERE id IN ({{}}) AND {' AND '.join(unused)}", media
        )

    def clear(self) -> None:
        self._run("DELETE FROM media")

    def _where(
        self, condition: str, *values: Any, query: str = _WITHOUT_CROPS, limit: int = 2**31
    ) -> list[StoredFace]:
        rows = self._run(f"{query} WHERE {condition} ORDER BY faces.id LIMIT {limit}", values)
        with self._database.parsing():
            return [
                StoredFace(
                    *row[:9],  # type: ignore[call-arg]
                    None if row[9] is None else Span(*row[9:12]),
                    Place(*row[12:16]),
                    _media(row[16:22]),
                    self._described(os.fsdecode(row[16]), *row[22:]),
                )
                for row in rows
            ]

    def _described(
        self,
        path: str,
        face: str | None,
        flaw: str | None,
        quality: float,
        halves: int,
        *blobs_and_crop: Any,
    ) -> DescribedFace | None:
        if face is None:
            return None
        blobs, cut = [blob for blob in blobs_and_crop[:2] if blob], blobs_and_crop[2:]
        template, *refined = (
            self._database.unseal(blobs).reshape(len(blobs), halves, -1)
            if halves
            else [np.zeros((0, 0))]
        )
        crop = Crop(*cut[:4]) if cut and cut[3] is not None else None
        if crop and _checksum(face, crop) != cut[4]:
            remedy = "forget that photo or drop its folder, and add it again"
            raise self._database.damaged(f"the stored face from {path}", remedy)
        described = DescribedFace(
            msgspec.json.decode(face, type=Face), template, flaw, quality, crop
        )
        return described.refined_by(refined[0]) if refined else described


def at(
    stored: Sequence[StoredFace], media: Media, place: Place, span: Span | None = None
) -> list[StoredFace]:
    """Those of a medium's faces that lie at this place; in a clip, at this moment."""
    if span:
        stored = [each for each in stored if each.span and each.span.is_same(span)]
    return [each for each in stored if each.place.holds(media.place_in(each.media, place))]


def _checksum(face: str, crop: Crop) -> int:
    place = struct.pack("<3d", crop.level, crop.x, crop.y)
    return zlib.crc32(crop.jpeg, zlib.crc32(face.encode() + place))


def _media(row: Sequence[Any]) -> Media:
    return Media(os.fsdecode(row[0]), *row[1:])
