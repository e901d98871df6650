"""People, faces and templates in SQL. Every method runs inside the caller's transaction."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Record
from sideface.core.errors import NotEnrolledError
from sideface.core.faces import Face
from sideface.recognition.calibration import turn_of
from sideface.recognition.engine import Engine
from sideface.recognition.roster import COHORT_SIZE, lot_of
from sideface.storage.database import Database, Row

_RECORD = "digest, path, face, placed, crop_level, crop_x, crop_y, crop"
_VECTORS = "SELECT name, turn, vector FROM vectors JOIN people ON people.id = person_id"
_PAGE = 200
_MOST_PARAMETERS = 900


@dataclass(frozen=True)
class State:
    """`revision` counts all changes, and `erasures` those that deleted biometric data."""

    format: int
    release: str
    engine: str
    fingerprint: str
    people: int
    revision: int
    erasures: int
    scrubbed: int


@dataclass(frozen=True)
class Person:
    person: str
    photos: int


@dataclass(frozen=True)
class EnrolledPhoto:
    id: int
    person: str
    image: str
    sha256: str
    face: Face
    placed: str


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.run = database.run

    def state(self) -> State:
        rows = self.run("SELECT * FROM sideface")
        if len(rows) != 1:
            raise self.database.damaged("its description is missing")
        self.database.check_format(rows[0][0])
        return State(*rows[0])

    def attachment(self, name: str) -> bytes | None:
        rows = self.run("SELECT data FROM attachments WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def attach(self, name: str, data: bytes | None) -> None:
        self.run("DELETE FROM attachments WHERE name = ?", (name,))
        if data is not None:
            self.run("INSERT INTO attachments VALUES (?, ?)", (name, data))

    def find_person(self, name: str) -> int | None:
        rows = self.run("SELECT id FROM people WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def person_id(self, name: str) -> int:
        found = self.find_person(name)
        if found is None:
            raise NotEnrolledError(f"nobody called {name!r} is enrolled; see `sideface people`")
        return found

    def add_person(self, name: str) -> int:
        """The id of the person with this name, new if need be."""
        if (found := self.find_person(name)) is not None:
            return found
        self.run("UPDATE sideface SET people = people + 1")
        insert = "INSERT INTO people (name, lot) VALUES (?, ?) RETURNING id"
        return self.run(insert, (name, lot_of(name)))[0][0]

    def rename_person(self, person: int, name: str) -> None:
        self.run("UPDATE people SET name = ?, lot = ? WHERE id = ?", (name, lot_of(name), person))

    def delete_person(self, person: int) -> None:
        self.run("DELETE FROM people WHERE id = ?", (person,))
        self.run("UPDATE sideface SET people = people - 1")

    def people(self) -> list[Person]:
        counts = (
            "SELECT name, count(*) FROM people JOIN faces ON person_id = people.id GROUP BY name"
        )
        return [
            Person(*row) for row in sorted(self.run(counts), key=lambda r: (r[0].casefold(), r[0]))
        ]

    def photos(self, name: str, digest: str | None = None) -> list[EnrolledPhoto]:
        rows = self.run(
            "SELECT faces.id, path, digest, face, placed FROM faces JOIN people ON people.id = "
            f"person_id WHERE name = ? {'AND digest = ?' if digest else ''} ORDER BY faces.id",
            (name, digest) if digest else (name,),
        )
        with self._parsing():
            return [
                EnrolledPhoto(id_, name, os.fsdecode(path), sha, _face(face), placed)
                for id_, path, sha, face, placed in rows
            ]

    def add_face(self, person: int, record: Record, templates: Matrix) -> None:
        values = (
            person,
            record.digest,
            os.fsencode(record.path),
            json.dumps(record.face.to_json()),
        )
        crop = (record.placed, record.crop_level, record.crop_x, record.crop_y, record.crop)
        insert = f"INSERT INTO faces (person_id, {_RECORD}) VALUES (?{', ?' * 8}) RETURNING id"
        self._add_templates(self.run(insert, values + crop)[0][0], templates)

    def redescribe_face(self, face_id: int, face: Face, templates: Matrix) -> None:
        self.run("UPDATE faces SET face = ? WHERE id = ?", (json.dumps(face.to_json()), face_id))
        self.run("DELETE FROM templates WHERE face_id = ?", (face_id,))
        self._add_templates(face_id, templates)

    def delete_face(self, face_id: int) -> None:
        self.run("DELETE FROM faces WHERE id = ?", (face_id,))

    def move_faces(self, source: int, target: int) -> None:
        """Give faces and verdicts to another person, except those that they already have."""
        for table, same in (
            ("faces", "digest = faces.digest AND face = faces.face"),
            ("verdicts", "face = verdicts.face"),
        ):
            self.run(
                f"UPDATE {table} SET person_id = ? WHERE person_id = ? AND NOT EXISTS "
                f"(SELECT 1 FROM {table} AS theirs WHERE person_id = ? AND {same})",
                (target, source, target),
            )

    def record(self, face_id: int) -> Record:
        rows = self.run(f"SELECT {_RECORD} FROM faces WHERE id = ?", (face_id,))
        if not rows:
            raise NotEnrolledError(f"no photo {face_id} is enrolled")
        return self._record(rows[0])

    def records(self) -> Iterator[tuple[int, str, Record]]:
        """The id, person and record of every face, a few in memory at a time."""
        query = (
            f"SELECT faces.id, name, {_RECORD} FROM faces JOIN people ON people.id = person_id "
            "WHERE faces.id > ? ORDER BY faces.id LIMIT ?"
        )
        after = 0
        while rows := self.run(query, (after, _PAGE)):
            after = rows[-1][0]
            yield from ((row[0], row[1], self._record(row[2:])) for row in rows)

    def face_count(self) -> int:
        return self.run("SELECT count(*) FROM faces")[0][0]

    def face_templates(self, face_id: int) -> Matrix:
        rows = self.run(
            "SELECT vector FROM templates WHERE face_id = ? ORDER BY number", (face_id,)
        )
        with self._parsing():
            return np.array([np.frombuffer(row[0], "<f4") for row in rows])

    def templates(self, person: int) -> dict[int, tuple[float, Matrix]]:
        """The turn and the templates of each of a person's faces, by the face's id."""
        rows = self.run(
            "SELECT id, face, vector FROM faces JOIN templates ON face_id = id "
            "WHERE person_id = ? ORDER BY id, number",
            (person,),
        )
        grouped: dict[int, tuple[str, list[bytes]]] = {}
        for face_id, face, vector in rows:
            grouped.setdefault(face_id, (face, []))[1].append(vector)
        with self._parsing():
            return {
                face_id: (
                    turn_of(_face(face).yaw),
                    np.array([np.frombuffer(v, "<f4") for v in each]),
                )
                for face_id, (face, each) in grouped.items()
            }

    def pool(self, person: int, engine: Engine) -> None:
        """Make the person's vector anew from their faces; delete a person who has none left."""
        faces = list(self.templates(person).values())
        if not faces:
            self.delete_person(person)
            return
        turn = float(np.mean([turn for turn, _ in faces]))
        self.set_vector(person, turn, engine.pool([templates for _, templates in faces]))

    def set_vector(self, person: int, turn: float, vector: Matrix) -> None:
        self.run("DELETE FROM vectors WHERE person_id = ?", (person,))
        insert = "INSERT INTO vectors (person_id, turn, vector) VALUES (?, ?, ?)"
        self.run(insert, (person, turn, self.database.pack(vector)))

    def vectors(self, ids: Sequence[int]) -> tuple[list[str], list[float], Matrix]:
        """The names, turns and vectors of those of these rows that still exist."""
        rows = []
        for start in range(0, len(ids), _MOST_PARAMETERS):
            some = ids[start : start + _MOST_PARAMETERS]
            rows += self.run(f"{_VECTORS} WHERE vectors.id IN ({','.join('?' * len(some))})", some)
        names, turns, packed = (
            zip(*sorted(rows, key=lambda row: row[0]), strict=True) if rows else ((), (), ())
        )
        return list(names), list(turns), self.database.unpack(packed)

    def cohort(self) -> Matrix:
        lowest = f"SELECT id FROM people ORDER BY lot LIMIT {COHORT_SIZE}"
        rows = self.run(f"{_VECTORS} WHERE people.id IN ({lowest}) ORDER BY lot")
        return self.database.unpack([row[2] for row in rows])

    def verdicts(self) -> dict[tuple[str, str], bool]:
        """Whether the user confirmed or rejected each (person, face of an archive)."""
        rows = self.run("SELECT name, face, confirmed FROM verdicts JOIN people ON id = person_id")
        return {(name, face): bool(confirmed) for name, face, confirmed in rows}

    def set_verdict(self, person: int, face: str, confirmed: bool | None) -> None:
        self.run("DELETE FROM verdicts WHERE person_id = ? AND face = ?", (person, face))
        if confirmed is not None:
            self.run("INSERT INTO verdicts VALUES (?, ?, ?)", (person, face, int(confirmed)))

    def _add_templates(self, face_id: int, templates: Matrix) -> None:
        for number, row in enumerate(templates.astype("<f4")):
            self.run("INSERT INTO templates VALUES (?, ?, ?)", (face_id, number, row.tobytes()))

    def _record(self, row: Row) -> Record:
        with self._parsing():
            return Record(row[0], os.fsdecode(row[1]), _face(row[2]), *row[3:])

    @contextlib.contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError) as error:
            raise self.database.damaged("a face cannot be read") from error


def _face(text: Any) -> Face:
    return Face.from_json(json.loads(text))
