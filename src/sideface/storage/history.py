"""What each of the latest decisions found, so that it can be taken back."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sideface.storage.database import Database

KEPT_STEPS = 1000
ADDED = -1
"""The group that a face had before the user added it."""


class Before(NamedTuple):
    """`placed` and `face` are None unless the step changed the landmarks."""

    face_id: int
    person_id: int | None
    source: str | None
    former_name: str | None
    state: str | None
    group_id: int | None
    rejected: list[int]
    placed: str | None
    face: str | None


class History:
    """Whatever changes a face or a person calls `note_…` first, which acts only within a step."""

    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run
        self._step: int | None = None

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """Within a transaction. A step that changed nothing, or was not described, is not kept."""
        step = self._step = self._run("INSERT INTO history (what) VALUES ('') RETURNING id")[0][0]
        try:
            yield
        finally:
            self._step = None
        oldest = f"SELECT id FROM history ORDER BY id DESC LIMIT 1 OFFSET {KEPT_STEPS}"
        self._run(f"DELETE FROM history WHERE id = ? AND what = '' OR id <= ({oldest})", (step,))

    def describe(self, what: str) -> None:
        self._run("UPDATE history SET what = ? WHERE id = ?", (what, self._step))

    def note_faces(self, faces: Sequence[int]) -> None:
        if self._step is None:
            return
        noted = self._database.run_in(
            "INSERT INTO history_faces (step_id, face_id, person_id, source, former_name, state, "
            "group_id) SELECT ?, id, person_id, source, former_name, state, group_id FROM faces "
            "WHERE id IN ({}) ON CONFLICT DO NOTHING RETURNING face_id, person_id",
            faces,
            self._step,
        )
        query = "SELECT face_id, person_id FROM rejections WHERE face_id IN ({})"
        rejections = self._database.run_in(query, [row[0] for row in noted])
        rejected = collections.defaultdict(list)
        for face, person in rejections:
            rejected[face].append(str(person))
        self._database.run_many(
            "UPDATE history_faces SET rejected = ? WHERE step_id = ? AND face_id = ?",
            [(" ".join(people), self._step, face) for face, people in rejected.items()],
        )
        self.note_people(sorted({row[1] for row in (*noted, *rejections) if row[1]}))

    def note_landmarks(self, face: int) -> None:
        if self._step is not None:
            self.note_faces([face])
            self._run(
                "UPDATE history_faces SET (placed, face) = (SELECT placed, face FROM faces WHERE "
                "id = face_id) WHERE step_id = ? AND face_id = ? AND face IS NULL",
                (self._step, face),
            )

    def note_added(self, face: int) -> None:
        self.note_faces([face])
        update = "UPDATE history_faces SET group_id = ? WHERE step_id = ? AND face_id = ?"
        self._run(update, (ADDED, self._step, face))

    def part(self, first: int, second: int) -> None:
        """Say that these faces' groups are two people."""
        self._run("INSERT INTO partings VALUES (?, ?, ?)", (self._step, first, second))

    def note_people(self, people: Sequence[int]) -> None:
        if self._step is not None:
            insert = "INSERT INTO history_people SELECT ?, id, name FROM people WHERE id IN ({})"
            self._database.run_in(f"{insert} ON CONFLICT DO NOTHING", people, self._step)

    def last(self) -> tuple[int, str] | None:
        """The id and the description of the latest step."""
        return next(iter(self._run("SELECT id, what FROM history ORDER BY id DESC LIMIT 1")), None)

    def take(self, step: int) -> tuple[dict[int, str], list[Before]]:
        """Delete a step, and give the names and the faces as it found them."""
        names = self._run("SELECT person_id, name FROM history_people WHERE step_id = ?", (step,))
        rows = self._run("SELECT * FROM history_faces WHERE step_id = ?", (step,))
        self._run("DELETE FROM history WHERE id = ?", (step,))
        self._run("DELETE FROM partings WHERE step_id = ?", (step,))
        faces = [Before._make((*r[1:7], [*map(int, r[7].split())], *r[8:])) for r in rows]
        return dict(names), faces

    def people_called(self, name: str) -> list[int]:
        query = "SELECT DISTINCT person_id FROM history_people WHERE name = ?"
        return [row[0] for row in self._run(query, (name,))]

    def erase_people(self, people: Sequence[int]) -> None:
        """Delete every step about them, or about somebody who was merged into them."""
        steps = "SELECT step_id FROM history_people WHERE person_id IN ({})"
        gone = "person_id NOT IN (SELECT id FROM people)"
        while people:
            query = f"SELECT person_id FROM history_people WHERE {gone} AND step_id IN ({steps})"
            others = {row[0] for row in self._database.run_in(query, people)}
            self._database.run_in(f"DELETE FROM history WHERE id IN ({steps})", people)
            people = sorted(others.difference(people))

    def erase_faces(self, faces: Sequence[int]) -> None:
        """A step that is left with no face goes too."""
        delete = "DELETE FROM history_faces WHERE face_id IN ({}) RETURNING step_id"
        steps = sorted({row[0] for row in self._database.run_in(delete, faces)})
        empty = "NOT EXISTS (SELECT 1 FROM history_faces WHERE step_id = id)"
        self._database.run_in(f"DELETE FROM history WHERE id IN ({{}}) AND {empty}", steps)
