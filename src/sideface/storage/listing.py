"""The queries that list the library's faces, groups and people."""

from __future__ import annotations

import collections
import dataclasses
import os
from collections.abc import Sequence

import msgspec

from sideface.core.listed import ASIDE, MATCH, Group, ListedFace, NamedPerson
from sideface.storage.database import Database, Row

_SHOWN = "(faces.group_id IS NOT NULL OR faces.person_id IS NOT NULL)"
_FACES = f"""SELECT faces.id, media.path, page, start_time, end_time, face,
    CASE WHEN face_groups.size > 1 THEN group_id END, name, source, score, faces.person_id,
    media_id, COALESCE(state, '') = '{ASIDE}', title FROM faces JOIN media ON media.id = media_id
    LEFT JOIN people ON people.id = faces.person_id LEFT JOIN face_groups ON face_groups.id =
    group_id WHERE faces.id IN ({{}}) AND face IS NOT NULL"""
_GROUPS = """SELECT face_groups.id, size, cover, name, people.id, aside FROM face_groups
    LEFT JOIN people ON people.id = person_id"""


class _Seen(msgspec.Struct):
    box: tuple[int, int, int, int]
    view: str


class Listing:
    def __init__(self, database: Database) -> None:
        self._database, self._run = database, database.run

    def face_ids(
        self,
        person: int | None = None,
        group: int | None = None,
        source: str | None = None,
        media: int | None = None,
    ) -> list[int]:
        """In the order in which they were stored."""
        columns = {"person_id": person, "group_id": group, "source": source, "media_id": media}
        given = {column: value for column, value in columns.items() if value is not None}
        conditions = " AND ".join([f"{column} = ?" for column in given] + [_SHOWN])
        rows = self._run(f"SELECT id FROM faces WHERE {conditions}", list(given.values()))
        return sorted(row[0] for row in rows)

    def rejected_ids(self, person: int) -> list[int]:
        query = "SELECT face_id FROM rejections WHERE person_id = ? ORDER BY face_id"
        return [row[0] for row in self._run(query, (person,))]

    def faces(self, ids: Sequence[int]) -> list[ListedFace]:
        """In this order, without those that are no longer there."""
        rows = {row[0]: row for row in self._database.run_in(_FACES, ids)}
        paths = collections.defaultdict(list)
        query = "SELECT media_id, path FROM files WHERE media_id IN ({}) ORDER BY path"
        for media, path in self._database.run_in(query, sorted({r[11] for r in rows.values()})):
            paths[media].append(path)
        with self._database.parsing():
            return [_listed(rows[i], paths[rows[i][11]]) for i in ids if i in rows]

    def groups(self, ids: Sequence[int]) -> dict[int, Group]:
        rows = self._database.run_in(f"{_GROUPS} WHERE face_groups.id IN ({{}})", ids)
        return {row[0]: _group(row) for row in rows}

    def largest_groups(
        self, unnamed: bool, aside: bool, sizes: range, offset: int, most: int
    ) -> tuple[int, list[Group]]:
        """How many there are, and some of them."""
        condition = f"aside = ? AND size >= ? AND size < ?{' AND person_id IS NULL' * unnamed}"
        given = (+aside, sizes.start, sizes.stop)
        total = self._run(f"SELECT count(*) FROM face_groups WHERE {condition}", given)
        query = f"{_GROUPS} WHERE {condition} ORDER BY size DESC, face_groups.id LIMIT ? OFFSET ?"
        return total[0][0], list(map(_group, self._run(query, (*given, most, offset))))

    def with_samples(self, groups: Sequence[Group]) -> list[Group]:
        ids = collections.defaultdict(list)
        query = "SELECT group_id, id FROM faces WHERE group_id IN ({}) ORDER BY id"
        for group, face in self._database.run_in(query, sorted({each.id for each in groups})):
            ids[group].append(face)
        others = ([face for face in ids[each.id] if face != each.cover] for each in groups)
        return [
            dataclasses.replace(each, sample=(each.cover, *own[:: len(own) // 3 or 1][:3]))
            for each, own in zip(groups, others, strict=True)
        ]

    def people(self) -> list[NamedPerson]:
        rows = self._run(
            f"""SELECT people.id, name, confirmed, guessed, first FROM people JOIN (
                SELECT person_id, count(*) FILTER (WHERE source <> '{MATCH}') AS confirmed,
                count(*) FILTER (WHERE source = '{MATCH}') AS guessed,
                min(id) FILTER (WHERE source <> '{MATCH}') AS first
                FROM faces WHERE person_id IS NOT NULL GROUP BY person_id
            ) AS counts ON person_id = people.id"""
        )
        covers = self._run(
            "SELECT person_id, cover FROM face_groups WHERE person_id IS NOT NULL ORDER BY size"
        )
        cover: dict[int, int] = dict(covers)
        return [NamedPerson(*row[:4], cover.get(row[0], row[4])) for row in rows]  # type: ignore[call-arg]

    def counts(self) -> tuple[int, int, int]:
        """The library's faces, how many of them have a name, and its groups of several faces."""
        named = "sum(size) FILTER (WHERE person_id IS NOT NULL)"
        (row,) = self._run(
            f"SELECT sum(size), {named}, count(*) FILTER (WHERE size > 1) FROM face_groups"
        )
        return int(row[0] or 0), int(row[1] or 0), row[2]

    def media_with_names(self) -> list[int]:
        """Those with a named face, and those whose sidecar may hold a name that we wrote."""
        rows = self._run(
            "SELECT media_id FROM faces WHERE person_id IS NOT NULL UNION "
            "SELECT media_id FROM files WHERE written <> '' AND media_id IS NOT NULL ORDER BY 1"
        )
        return [row[0] for row in rows]


def _listed(row: Row, paths: list[bytes]) -> ListedFace:
    seen = msgspec.json.decode(row[5], type=_Seen)
    copies = tuple(os.fsdecode(path) for path in paths if path != row[1])
    where: Row = (row[0], os.fsdecode(row[1]), *row[2:5], seen.box, seen.view)
    return ListedFace(*where, *row[6:12], bool(row[12]), row[13], copies)  # type: ignore[call-arg]


def _group(row: Row) -> Group:
    return Group(row[0], row[1], row[2], row[3], row[4], bool(row[5]))
