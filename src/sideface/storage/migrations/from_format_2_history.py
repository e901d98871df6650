"""Turn format 2's history into today's steps, and recover its splits and merges from it.

Format 2 kept a split or a merge only as the groups that it left, and as the words of its step.
Walking the history backwards gives each step's groups, and so the faces that it was about.
"""

from __future__ import annotations

import collections
import re
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from sideface.clustering.clusters import minority_sides
from sideface.core.faces import Face
from sideface.core.listed import Source
from sideface.core.media import Appearance
from sideface.storage import faces, history, people, schema
from sideface.storage.history import SavedRows, Step
from sideface.storage.migrations import old_tables as old
from sideface.storage.transactions import Counter, ReadTransaction, Row, WriteTransaction

_ADDED = -1  # The group that a face had before the user added it.
_NEVER = -1  # No count of other changes is this, so each undo makes its guesses anew.

_SPLIT = re.compile(r"Moved [\d,]+ faces? to the new group (\d+)")
_MERGE = re.compile(r"Merged \d+ groups into group (\d+), of [\d,]+ faces")
_APART = re.compile(r"Said that groups (\d+) and (\d+) are two people")
_ASIDE = re.compile(r"Set aside [\d,]+ faces?")


class _Links(NamedTuple):
    """What a step said: which faces left their groups, which are one person, and which are two."""

    moved: set[int]
    one_person: set[int]
    two_people: tuple[set[int], set[int]]


def convert(tx: WriteTransaction) -> None:
    steps = tx.query(old.history.select().order_by(old.history.c.id))
    found = {step.id: _rows_of(tx, old.history_faces, step.id) for step in steps}
    groups = _Groups(tx)
    said = _SaidLinks(tx)
    for parting in tx.query(old.partings.select()):
        if parting.step_id not in found:  # Its step is too old to be undone.
            sides = (groups.mates_of(parting.first), groups.mates_of(parting.second))
            said.apply(_Links(set(), set(), sides), collections.defaultdict(dict))
    links = {step.id: groups.step_back(step.what, found[step.id]) for step in reversed(steps)}
    for step in steps:
        rows: SavedRows = collections.defaultdict(dict)
        for before in found[step.id]:
            _save_face(tx, rows, before)
        for person in _rows_of(tx, old.history_people, step.id):
            rows[schema.people][person.person_id] = [
                people.person_row(person.person_id, person.name)
            ]
        said.apply(links[step.id], rows)
        history.insert(tx, Step(step.id, step.what, False, _NEVER), rows, rows[schema.people])
    said.store()
    added = {row.face_id for rows in found.values() for row in rows if row.group_id == _ADDED}
    tx.insert(schema.added_faces, [{"face_id": face} for face in added])
    tx.update(schema.faces, added, is_found=False)


def _rows_of(tx: ReadTransaction, table: sa.Table, step: int) -> list[Row]:
    return tx.query(table.select().where(table.c.step_id == step))


def _save_face(tx: ReadTransaction, rows: SavedRows, before: Row) -> None:
    """Add the rows that a face had before a step. Its guess is left out, and made anew."""
    face = before.face_id

    def save(table: sa.Table, is_there: object, **values: Any) -> None:
        rows[table][face] = [{"face_id": face, **values}] if is_there else []

    is_confirmed = before.person_id and before.source != Source.MATCH
    save(schema.names, is_confirmed, person_id=before.person_id, source=before.source)
    save(schema.marks, before.state, mark=before.state)
    save(schema.memberships, (before.group_id or 0) > 0, group_id=before.group_id)
    save(schema.guesses, False)
    rejected = map(int, before.rejected.split())
    rows[schema.rejections][face] = [{"face_id": face, "person_id": each} for each in rejected]
    if before.group_id == _ADDED:
        save(schema.added_faces, False)
    if before.face and (crop := tx.row(schema.crops, face)):
        earlier = Appearance.of(msgspec.json.decode(before.face, type=Face))
        rows[schema.crops][face] = [{**crop._asdict(), "landmarks": before.face}]
        rows[schema.places][face] = [faces.place_row(face, crop.version_id, earlier)]
        save(schema.placed_points, before.placed, points=before.placed)


class _Groups:
    """The library's groups, as they were after some step."""

    def __init__(self, tx: ReadTransaction) -> None:
        self._group_of: dict[int, int | None] = {}
        self._members: dict[int | None, set[int]] = collections.defaultdict(set)
        for row in tx.query(schema.memberships.select()):
            self._move(row.face_id, row.group_id)

    def mates_of(self, face: int) -> set[int]:
        group = self._group_of.get(face)
        return set(self._members[group]) if group else {face}

    def step_back(self, what: str, found: list[Row]) -> _Links:
        """Return what the step with these words said, and go back to before it."""
        earlier = {row.face_id: row.group_id if (row.group_id or 0) > 0 else None for row in found}
        moved = {face for face, group in earlier.items() if group != self._group_of.get(face)}
        left = {earlier[face] for face in moved} - {None}
        stayed = {face for group in left for face in self._members[group]}
        links = _Links(moved, set(), (set(), set()))
        if split := _SPLIT.fullmatch(what):
            new_group = set(self._members[int(split[1])])
            links = _Links(moved, new_group, (stayed, new_group))
        elif merge := _MERGE.fullmatch(what):
            links = links._replace(one_person=set(self._members[int(merge[1])]))
        elif apart := _APART.fullmatch(what):
            first, second = (set(self._members[int(group)]) for group in apart.groups())
            links = links._replace(two_people=(first, second))
        elif _ASIDE.fullmatch(what):
            links = links._replace(two_people=(stayed, moved))
        for face in moved:
            self._move(face, earlier[face])
        return links

    def _move(self, face: int, group: int | None) -> None:
        self._members[self._group_of.get(face)].discard(face)
        self._members[group].add(face)
        self._group_of[face] = group


class _SaidLinks:
    """The must-links and cannot-links that the steps so far add up to."""

    def __init__(self, tx: WriteTransaction) -> None:
        self._tx = tx
        self._must_links: dict[int, int] = {}
        self._sides: dict[int, dict[int, int]] = collections.defaultdict(dict)

    def apply(self, links: _Links, before: SavedRows) -> None:
        """Add what a step said, and save in `before` the rows that this replaces."""
        for face in links.moved.union(links.one_person, *links.two_people):
            before[schema.must_links][face] = self._must_link_rows(face)
            before[schema.cannot_links][face] = self._cannot_link_rows(face)
        for face in links.moved:
            self._must_links.pop(face, None)
        self._must_links.update(dict.fromkeys(links.one_person, self._tx.next_id(Counter.LINKS)))
        overruled = set(minority_sides(self._sides[face] for face in links.one_person))
        for face in links.one_person:
            self._sides[face] = dict(self._sides[face].items() - overruled)
        if all(links.two_people):
            link = self._tx.next_id(Counter.LINKS)
            for side, on_side in enumerate(links.two_people):
                for face in on_side:
                    self._sides[face][link] = side

    def store(self) -> None:
        tx = self._tx
        tx.insert(schema.must_links, [r for f in self._must_links for r in self._must_link_rows(f)])
        tx.insert(schema.cannot_links, [r for f in self._sides for r in self._cannot_link_rows(f)])

    def _must_link_rows(self, face: int) -> list[dict[str, Any]]:
        link = self._must_links.get(face)
        return [{"face_id": face, "link_id": link}] if link else []

    def _cannot_link_rows(self, face: int) -> list[dict[str, Any]]:
        return [
            {"face_id": face, "link_id": k, "side": side} for k, side in self._sides[face].items()
        ]
