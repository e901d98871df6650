"""A gallery's state, people and vectors in SQL. All but `create` need a transaction."""

from __future__ import annotations

import os
import re
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.errors import GalleryError, NotEnrolledError
from sideface.core.names import COHORT_SIZE, cohort_key, spelling_key
from sideface.core.values import Value
from sideface.core.version import VERSION
from sideface.storage.database import Database, Row, is_url
from sideface.storage.faces import CONFIRMED, Faces
from sideface.storage.files import Files
from sideface.storage.groups import Groups
from sideface.storage.history import History
from sideface.storage.listing import Listing
from sideface.storage.schema import FORMAT
from sideface.storage.sqlite import SQLite

_VECTORS = """SELECT vector, checksum, person_id, turn, vectors.id, name, cohort_key
    FROM vectors JOIN people ON people.id = person_id"""
_BARE_VECTORS = "SELECT vector, checksum, person_id, turn, id FROM vectors"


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
class Person(Value):
    person: str
    photos: int


def open_database(location: str | os.PathLike[str]) -> Database:
    text = os.fspath(location)
    if is_url(text):
        try:
            from sideface.storage.postgres import Postgres
        except ImportError as error:
            raise GalleryError(
                'PostgreSQL needs the `scale` extra; in a clone run: pip install ".[scale]"'
            ) from error
        return Postgres(text)
    if re.match(r"[\w+]{2,}://", text):
        raise GalleryError("a gallery is a file's path or a URL that starts with postgresql://")
    return SQLite(Path(text).expanduser())


def vector_checksum(person: int, turn: float, vector: Matrix) -> int:
    whose = zlib.crc32(struct.pack("<qd", person, turn))
    return zlib.crc32(np.ascontiguousarray(vector, "<f4").data, whose)


class Store:
    def __init__(self, database: Database) -> None:
        self.database, self._run, self.history = database, database.run, History(database)
        self.faces, self.groups = Faces(database, self.history), Groups(database, self.history)
        self.files, self.listing = Files(database), Listing(database)

    def create(self, engine: str, fingerprint: str, model: bytes | None = None) -> None:
        state = (FORMAT, VERSION, engine, fingerprint)
        rows: list[tuple[str, Sequence[object]]] = [
            ("INSERT INTO sideface VALUES (?, ?, ?, ?, 0, 0, 0, 0)", state)
        ]
        if model is not None:
            rows.append(("INSERT INTO attachments VALUES ('model', ?)", (model,)))
        self.database.create(rows)

    def state(self) -> State:
        rows = self._run("SELECT * FROM sideface")
        if len(rows) != 1:
            raise self.database.damaged("its description is missing")
        if list(map(type, rows[0])) != [int, str, str, str, int, int, int, int]:
            raise self.database.damaged("its description cannot be read")
        self.database.check_format(rows[0][0])
        return State(*rows[0])

    def count_change(self, *, erases: bool) -> None:
        update = "UPDATE sideface SET revision = revision + 1, erasures = erasures + ?"
        self._run(update, (int(erases),))

    def mark_scrubbed(self, erasures: int) -> None:
        self._run("UPDATE sideface SET scrubbed = ? WHERE scrubbed < ?", (erasures, erasures))

    def set_engine(self, engine: str, fingerprint: str, model: bytes | None) -> None:
        update = "UPDATE sideface SET release = ?, engine = ?, fingerprint = ?"
        self._run(update, (VERSION, engine, fingerprint))
        self.attach("model", model)

    def attachment(self, name: str) -> bytes | None:
        rows = self._run("SELECT data FROM attachments WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def attach(self, name: str, data: bytes | None) -> None:
        self._run("DELETE FROM attachments WHERE name = ?", (name,))
        if data is not None:
            self._run("INSERT INTO attachments VALUES (?, ?)", (name, data))

    def problems(self) -> list[str]:
        if problems := self.database.problems():
            return problems
        counts = {self.state().people, len(self.people()), self.vector_count()}
        return ["the counts of people and of their vectors differ"] * (len(counts) > 1)

    def find_person(self, name: str) -> int | None:
        rows = self._run("SELECT id FROM people WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def find_spelling(self, name: str) -> int | None:
        """The person with this name, or else with one that is only spelt another way."""
        query = "SELECT id FROM people WHERE spelling = ? ORDER BY name <> ?, id"
        return next((row[0] for row in self._run(query, (spelling_key(name), name))), None)

    def name_of(self, person: int) -> str:
        rows = self._run("SELECT name, cohort_key FROM people WHERE id = ?", (person,))
        if not rows:
            raise NotEnrolledError("that person is no longer in the gallery")
        return self._checked_name(*rows[0])

    def has_person(self, person: int) -> bool:
        return bool(self._run("SELECT 1 FROM people WHERE id = ?", (person,)))

    def person_id(self, name: str) -> int:
        found = self.find_person(name)
        if found is None:
            raise NotEnrolledError(f"nobody called {name!r} is enrolled; see `sideface people`")
        return found

    def person_ids(self) -> list[int]:
        return [row[0] for row in self._run("SELECT id FROM people ORDER BY id")]

    def people(self) -> list[Person]:
        rows = self._run(
            "SELECT name, count(*) FROM people JOIN faces ON person_id = people.id "
            f"WHERE {CONFIRMED} GROUP BY name"
        )
        return [Person(*row) for row in sorted(rows, key=lambda r: (r[0].casefold(), r[0]))]

    def add_person(self, name: str, person: int | None = None) -> int:
        """The id of the person with this name, new if need be. `person` is the id that they had."""
        if (found := self.find_person(name)) is not None:
            return found
        self._run("UPDATE sideface SET people = people + 1")
        values = (name, cohort_key(name), spelling_key(name), *([person] if person else []))
        columns = f"name, cohort_key, spelling{', id' if person else ''}"
        insert = f"INSERT INTO people ({columns}) VALUES ({','.join('?' * len(values))})"
        return self._run(f"{insert} RETURNING id", values)[0][0]

    def rename_person(self, person: int, name: str) -> None:
        self.history.note_people([person])
        self._keep_name(person)
        update = "UPDATE people SET name = ?, cohort_key = ?, spelling = ? WHERE id = ?"
        self._run(update, (name, cohort_key(name), spelling_key(name), person))

    def merge_person(self, source: int, target: int) -> None:
        """Give one person's faces and rejections to another. Being them outweighs a rejection."""
        self.history.note_faces(self.faces.ids_of(source, guessed=False))
        self._keep_name(source)
        update = f"UPDATE faces SET person_id = ? WHERE person_id = ? AND {CONFIRMED}"
        self._run(update, (target, source))
        self.faces.set_rejected(self.listing.rejected_ids(source), target, True)
        theirs = set(self.faces.ids_of(target, guessed=False))
        overruled = [face for face in self.listing.rejected_ids(target) if face in theirs]
        self.faces.set_rejected(overruled, target, False)
        self.delete_person(source)

    def delete_person(self, person: int) -> None:
        """Their faces are left without a name."""
        self.history.note_people([person])
        self.history.note_faces(self.listing.rejected_ids(person))
        self.faces.unlink(self.faces.ids_of(person))
        self.groups.set_flag("unmatched", self.groups.of_people([person]))
        self._run("DELETE FROM people WHERE id = ?", (person,))
        self._run("UPDATE sideface SET people = people - 1")

    def set_vector(self, person: int, turn: float, vector: Matrix) -> None:
        self._run("DELETE FROM vectors WHERE person_id = ?", (person,))
        insert = "INSERT INTO vectors (person_id, turn, vector, checksum) VALUES (?, ?, ?, ?)"
        checksum = vector_checksum(person, turn, vector)
        self._run(insert, (person, float(turn), self.database.pack(vector), checksum))

    def clear_vectors(self) -> None:
        self.attach("index", None)
        self._run("DELETE FROM vectors")

    def vector_of(self, person: int) -> Matrix:
        return self._checked(self._run(f"{_BARE_VECTORS} WHERE person_id = ?", (person,)))

    def vector_count(self, after: int = 0) -> int:
        return self._run("SELECT count(*) FROM vectors WHERE id > ?", (after,))[0][0]

    def vector_ids(self) -> NDArray[np.int64]:
        # In this order SQLite reads the ids from an index, and not from the wide rows.
        return np.array(self._run("SELECT id FROM vectors ORDER BY person_id"), np.int64).ravel()

    def vectors(self, ids: Sequence[int]) -> tuple[list[str], list[float], Matrix]:
        """The names, turns and vectors of those of these rows that still exist, by name."""
        rows = self.database.run_in(f"{_VECTORS} WHERE vectors.id IN ({{}})", ids)
        names = [self._checked_name(*row[5:]) for row in rows]
        order = sorted(range(len(rows)), key=names.__getitem__)
        return sorted(names), [rows[i][3] for i in order], self._checked(rows)[order]

    def vectors_after(self, after: int, count: int) -> tuple[NDArray[np.int64], list[int], Matrix]:
        """Their ids, whose they are, and the vectors."""
        rows = self._run(f"{_BARE_VECTORS} WHERE id > ? ORDER BY id LIMIT ?", (after, count))
        return np.array([r[4] for r in rows], np.int64), [r[2] for r in rows], self._checked(rows)

    def vectors_of_every(self, step: int) -> Matrix:
        some = "SELECT id FROM people WHERE id % ? = 0"
        return self._checked(self._run(f"{_BARE_VECTORS} WHERE person_id IN ({some})", (step,)))

    def nearest_on_server(self, vector: Matrix, count: int) -> list[int]:
        query = "SELECT id FROM vectors ORDER BY vector <#> ? LIMIT ?"
        return [row[0] for row in self._run(query, (self.database.pack(vector), count))]

    def cohort(self) -> Matrix:
        lowest = f"SELECT id FROM people ORDER BY cohort_key LIMIT {COHORT_SIZE}"
        rows = self._run(f"{_VECTORS} WHERE people.id IN ({lowest}) ORDER BY cohort_key")
        if len(rows) != min(self.state().people, COHORT_SIZE):
            raise self.database.damaged_template("a person has no vector")
        return self._checked(rows)

    def _checked(self, rows: list[Row]) -> Matrix:
        with self.database.parsing():
            vectors = self.database.unpack([row[0] for row in rows])
            for (_, checksum, person, turn, *_), vector in zip(rows, vectors, strict=True):
                if checksum != vector_checksum(person, turn, vector):
                    raise self.database.damaged_template("a vector has the wrong checksum")
        return vectors

    def _checked_name(self, name: str, key: int) -> str:
        if not isinstance(name, str) or cohort_key(name) != key:
            raise self.database.damaged("a name is not as it was written")
        return name

    def _keep_name(self, person: int) -> None:
        self._run(
            "UPDATE faces SET former_name = (SELECT name FROM people WHERE id = ?) "
            f"WHERE person_id = ? AND former_name IS NULL AND {CONFIRMED}",
            (person, person),
        )
