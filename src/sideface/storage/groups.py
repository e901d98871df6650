"""The library's groups in SQL. Every method runs inside the caller's transaction."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.listed import ASIDE, MATCH
from sideface.storage.database import Database, Row
from sideface.storage.history import History

WAITING = 0
"""The group of a face that is not grouped yet."""

_MEMBERS = f"""SELECT id, group_id, media_id, page, start_time, end_time,
    CASE WHEN source <> '{MATCH}' THEN person_id END, CASE WHEN source = '{MATCH}' THEN person_id
    END, score, COALESCE(state, '') = '{ASIDE}', flaw IS NOT NULL, quality, turn, halves, template
    FROM faces"""


class Member(NamedTuple):
    """As much of a face as grouping needs. `person` is confirmed, and `guess` is ours."""

    id: int
    group: int | None
    media: int
    page: int
    start: float | None
    end: float | None
    person: int | None
    guess: int | None
    score: float | None
    aside: bool
    flawed: bool
    quality: float
    turn: float
    template: Matrix

    def is_seen_with(self, other: Member) -> bool:
        """Whether both show at once, and so are most likely two people."""
        if (self.media, self.page) != (other.media, other.page) or self.id == other.id:
            return False
        spans = [(each.start or 0.0, each.end or 1.0) for each in (self, other)]
        return min(end for _, end in spans) - max(start for start, _ in spans) > 0.1


class Summary(NamedTuple):
    """What follows from a group's faces. `evidence` counts those that its vector is made of."""

    id: int
    size: int
    cover: int
    aside: bool
    turn: float
    evidence: int
    vector: Matrix


class Groups:
    def __init__(self, database: Database, history: History) -> None:
        self._database, self._run, self._history = database, database.run, history

    def members(self, groups: Sequence[int]) -> dict[int, list[Member]]:
        """Groups that have none are left out."""
        found = collections.defaultdict(list)
        for member in self._members("group_id", groups):
            found[member.group or WAITING].append(member)
        return dict(found)

    def faces(self, ids: Sequence[int]) -> list[Member]:
        return self._members("id", ids)

    def in_media(self, media: Sequence[int]) -> list[Member]:
        return self._members("media_id", media)

    def named_in(self, media: Sequence[int], person: int) -> list[Member]:
        query = "SELECT id FROM faces WHERE person_id + 0 = ? AND media_id IN ({})"
        return self.faces([row[0] for row in self._database.run_in(query, media, person)])

    def waiting(self, most: int) -> list[Member]:
        query = f"SELECT id FROM faces WHERE group_id = {WAITING} ORDER BY id LIMIT ?"
        return self.faces([row[0] for row in self._run(query, (most,))])

    def waiting_count(self) -> int:
        return self._run(f"SELECT count(*) FROM faces WHERE group_id = {WAITING}")[0][0]

    def ids(self, flag: str | None = None, most: int = 2**62) -> list[int]:
        """Of all groups, or of those that are "is_open" or "unmatched"."""
        query = f"SELECT id FROM face_groups WHERE {flag or 1} = 1 ORDER BY id LIMIT ?"
        return [row[0] for row in self._run(query, (most,))]

    def fixed(self, groups: Sequence[int]) -> set[int]:
        query = "SELECT id FROM face_groups WHERE id IN ({}) AND fixed = 1"
        return {row[0] for row in self._database.run_in(query, groups)}

    def set_flag(self, flag: str, groups: Sequence[int], value: bool = True) -> None:
        self._database.run_in(
            f"UPDATE face_groups SET {flag} = ? WHERE id IN ({{}})", groups, +value
        )

    def fix_all(self) -> None:
        """From now on, every group of several faces keeps its id."""
        self._run("UPDATE face_groups SET fixed = 1 WHERE fixed = 0 AND size > 1")

    def add(self, group: int | None = None) -> int:
        """A new group, or once more one that had this id."""
        if group is None:
            return self._run("INSERT INTO face_groups DEFAULT VALUES RETURNING id")[0][0]
        self._run("INSERT INTO face_groups (id) VALUES (?) ON CONFLICT DO NOTHING", (group,))
        return group

    def move(self, faces: Sequence[int], group: int | None) -> None:
        self._history.note_faces(faces)
        self._database.run_in("UPDATE faces SET group_id = ? WHERE id IN ({})", faces, group)

    def delete(self, groups: Sequence[int]) -> None:
        self._database.run_in("DELETE FROM face_groups WHERE id IN ({})", groups)

    def summarise(self, summaries: Sequence[Summary]) -> None:
        self._database.run_many(
            "UPDATE face_groups SET size = ?, cover = ?, aside = ?, unmatched = 1 WHERE id = ?",
            [(each.size, each.cover, +each.aside, each.id) for each in summaries],
        )
        delete = "DELETE FROM group_vectors WHERE group_id IN ({})"
        self._database.run_in(delete, [each.id for each in summaries])
        self._database.run_many(
            "INSERT INTO group_vectors (group_id, turn, evidence, vector) VALUES (?, ?, ?, ?)",
            [(s.id, s.turn, s.evidence, self._database.seal(s.vector, "<f2")) for s in summaries],
        )

    def vectors_after(self, after: int, most: int) -> tuple[list[Row], Matrix]:
        """Each row's id, group, turn and evidence; and the vectors."""
        query = "SELECT * FROM group_vectors WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._run(query, (after, most))
        return rows, self._database.unseal([row[4] for row in rows], "<f2")

    def all_unmatched(self) -> bool:
        return not self._run("SELECT 1 FROM face_groups WHERE unmatched = 0 LIMIT 1")

    def reconsider(self, groups: Sequence[int]) -> None:
        """Mark as unmatched those in which nobody is confirmed."""
        confirmed = f"SELECT 1 FROM faces WHERE group_id = face_groups.id AND source <> '{MATCH}'"
        update = f"UPDATE face_groups SET unmatched = 1 WHERE NOT EXISTS ({confirmed})"
        self._database.run_in(f"{update} AND id IN ({{}})", groups)

    def count(self) -> int:
        return self._run("SELECT count(*) FROM face_groups")[0][0]

    def of_people(self, people: Sequence[int]) -> list[int]:
        query = "SELECT id FROM face_groups WHERE person_id IN ({})"
        return [row[0] for row in self._database.run_in(query, people)]

    def set_people(self, people: Iterable[tuple[int | None, int]]) -> None:
        """Pairs of a person and the group that is now matched as theirs."""
        update = "UPDATE face_groups SET person_id = ?, unmatched = 0 WHERE id = ?"
        self._database.run_many(update, list(people))

    def set_guesses(self, guesses: Iterable[tuple[int | None, float | None, int]]) -> None:
        """Triples of a person, a score and a face."""
        self._database.run_many(
            "UPDATE faces SET person_id = ?, score = ?, source = ? WHERE id = ?",
            [(person, score, MATCH if person else None, face) for person, score, face in guesses],
        )

    def parted(self) -> set[frozenset[int]]:
        """The pairs of groups that the user has said are two people."""
        both = "JOIN faces AS a ON a.id = first JOIN faces AS b ON b.id = second"
        return set(map(frozenset, self._run(f"SELECT a.group_id, b.group_id FROM partings {both}")))

    def rejected(self, faces: Sequence[int]) -> dict[int, set[int]]:
        """The people whom each face is not."""
        found = collections.defaultdict(set)
        query = "SELECT face_id, person_id FROM rejections WHERE face_id IN ({})"
        for face, person in self._database.run_in(query, faces):
            found[face].add(person)
        return dict(found)

    def _members(self, column: str, values: Sequence[int]) -> list[Member]:
        query = f"{_MEMBERS} WHERE {column} IN ({{}}) AND face IS NOT NULL"
        rows = sorted(self._database.run_in(query, values))
        templates = self._database.unseal([row[-1] for row in rows])
        templates = templates.reshape(len(rows), rows[0][-2], -1) if rows else np.zeros(0)
        return [Member._make((*row[:-2], own)) for row, own in zip(rows, templates, strict=True)]
