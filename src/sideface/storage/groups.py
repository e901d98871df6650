"""Groups and guesses, and the faces as `clustering` takes them."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from sideface.clustering.clusters import Cluster, Guess, Member
from sideface.clustering.index import GroupIndex
from sideface.core.arrays import Matrix
from sideface.core.listed import Mark
from sideface.core.media import Showing
from sideface.storage import faces, schema, statements
from sideface.storage.transactions import KEYS, Counter, ReadTransaction, WriteTransaction

_VECTORS_AT_ONCE = 8192


class GroupRecord(NamedTuple):
    """A face that stands alone is a group of one. `cover` is the id of its best face. A group that
    `is_pinned` keeps its id, and is never merged with another such group unasked."""

    id: int
    size: int
    cover: int
    is_aside: bool
    is_pinned: bool
    person_id: int | None


def records(tx: ReadTransaction, groups: Iterable[int]) -> dict[int, GroupRecord]:
    return {
        row.id: GroupRecord(row.id, row.size, row.cover, row.is_aside, row.is_pinned, row.person_id)
        for row in tx.rows(schema.groups, groups)
    }


def put_records(tx: WriteTransaction, changed: Sequence[GroupRecord]) -> None:
    tx.replace_tracked(
        schema.groups, [group.id for group in changed], [g._asdict() for g in changed]
    )


def pin(tx: WriteTransaction, groups: Iterable[int]) -> None:
    """A pinned group keeps its id, and is never merged with another pinned one unasked."""
    unpinned = [group for group in records(tx, groups).values() if not group.is_pinned]
    put_records(tx, [group._replace(is_pinned=True) for group in unpinned])


def remove(tx: WriteTransaction, groups: Sequence[int]) -> None:
    """Delete groups that have no faces left."""
    tx.replace_tracked(schema.groups, groups)
    tx.delete(schema.group_vectors, groups, by="group_id")
    tx.delete(schema.open_groups, groups)
    tx.delete(schema.unjudged_groups, groups)


def count(tx: ReadTransaction) -> int:
    return tx.count(schema.groups)


def all_ids(tx: ReadTransaction) -> list[int]:
    return tx.column(sa.select(schema.groups.c.id))


def unpinned_with_several_faces(tx: ReadTransaction) -> list[int]:
    columns = schema.groups.c
    return tx.column(sa.select(columns.id).where(~columns.is_pinned, columns.size > 1))


def is_any(tx: ReadTransaction) -> bool:
    return bool(tx.query(_ONE_GROUP))


def of_people(tx: ReadTransaction, people: Iterable[int]) -> list[int]:
    return tx.keys(schema.groups, people, by="person_id")


def of_faces(tx: ReadTransaction, members: Iterable[int]) -> dict[int, int]:
    """Return the group of each of these faces that has one."""
    return {row.face_id: row.group_id for row in tx.rows(schema.memberships, members)}


def without_confirmed_faces(tx: ReadTransaction, groups: Iterable[int]) -> list[int]:
    is_confirmed = sa.exists().where(
        schema.memberships.c.group_id == schema.groups.c.id,
        schema.names.c.face_id == schema.memberships.c.face_id,
    )
    statement = sa.select(schema.groups.c.id).where(schema.groups.c.id.in_(KEYS), ~is_confirmed)
    return [group for (group,) in tx.query_in(statement, groups)]


def face_ids(tx: ReadTransaction, groups: Iterable[int]) -> dict[int, list[int]]:
    """Return each group's faces, sorted. A group that has none gives an empty list."""
    found = collections.defaultdict(list)
    for row in sorted(tx.rows(schema.memberships, groups, by="group_id"), key=lambda r: r.face_id):
        found[row.group_id].append(row.face_id)
    return found


def move(tx: WriteTransaction, group_of: Mapping[int, int]) -> None:
    """Put each of these faces into its group."""
    rows = [{"face_id": face, "group_id": group} for face, group in group_of.items()]
    tx.replace_tracked(schema.memberships, group_of, rows)
    tx.delete(schema.waiting_faces, group_of)


def split_off(tx: WriteTransaction, moved: Sequence[int]) -> int:
    """Move faces to a new, pinned group, and return its id. It is summarised later."""
    group = tx.next_id(Counter.GROUPS)
    put_records(tx, [GroupRecord(group, len(moved), moved[0], False, True, None)])
    move(tx, dict.fromkeys(moved, group))
    return group


def take_out(tx: WriteTransaction, removed: Sequence[int]) -> None:
    """Take faces out of the library: they have no group and no guess, and wait for none."""
    tx.replace_tracked(schema.memberships, tx.keys(schema.memberships, removed))
    remove_guesses(tx, removed)
    tx.delete(schema.waiting_faces, removed)


def remember_groups(tx: WriteTransaction, leaving: Sequence[int]) -> None:
    """Note the groups of faces that are about to leave the library."""
    group_of = of_faces(tx, leaving)
    known = records(tx, set(group_of.values()))
    rows = [
        {"face_id": face, "group_id": group, "is_pinned": known[group].is_pinned}
        for face, group in group_of.items()
    ]
    tx.replace_untracked(schema.last_groups, group_of, rows)


def return_to_last_groups(tx: WriteTransaction, waiting: Sequence[int]) -> set[int]:
    """Move each of these faces whose group was noted back into it. Returns those groups."""
    rows = tx.rows(schema.last_groups, waiting)
    lost = {
        row.group_id: GroupRecord(row.group_id, 1, row.face_id, False, row.is_pinned, None)
        for row in rows
    }
    returned = set(lost)
    for group in records(tx, returned):
        del lost[group]
    put_records(tx, list(lost.values()))
    move(tx, {row.face_id: row.group_id for row in rows})
    tx.delete(schema.last_groups, waiting)
    return returned


def with_last_groups(tx: ReadTransaction, face_ids: Iterable[int]) -> set[int]:
    return set(tx.keys(schema.last_groups, face_ids))


def clear_last_groups(tx: WriteTransaction) -> list[int]:
    """Returns the faces whose groups were noted."""
    noted = tx.column(sa.select(schema.last_groups.c.face_id))
    tx.execute(schema.last_groups.delete())
    return noted


def clear(tx: WriteTransaction) -> None:
    for table in (*schema.MADE_BY_GROUPING, schema.group_vectors):
        tx.execute(table.delete())


def guesses(tx: ReadTransaction, guessed: Iterable[int]) -> dict[int, Guess]:
    return {r.face_id: Guess(r.person_id, r.score) for r in tx.rows(schema.guesses, guessed)}


def guessed_as(tx: ReadTransaction, people: Iterable[int]) -> list[int]:
    return sorted(row.face_id for row in tx.rows(schema.guesses, people, by="person_id"))


def set_guesses(tx: WriteTransaction, changed: Mapping[int, Guess | None]) -> None:
    rows = [
        {"face_id": face, "person_id": guess.person, "score": guess.score}
        for face, guess in changed.items()
        if guess
    ]
    tx.replace_tracked(schema.guesses, changed, rows)


def remove_guesses(tx: WriteTransaction, guessed: Iterable[int]) -> None:
    tx.replace_tracked(schema.guesses, tx.keys(schema.guesses, guessed))


def members(tx: ReadTransaction, member_ids: Sequence[int]) -> dict[int, Member]:
    """Return those of these faces that have a template, in the order given."""
    templates = tx.rows_by_key(schema.templates, member_ids)
    said = statements.of_faces(tx, member_ids)
    guessed = guesses(tx, member_ids)
    showings = {}
    for row in tx.query_in(_SHOWINGS, member_ids):
        # A face of a still stays one, even if it also shows in the still's clip.
        if row.id not in showings or row.start_time is None:
            showings[row.id] = Showing(row.photo_id, row.page, row.start_time, row.end_time)
    return {
        face: Member(
            id=face,
            template=faces.template_of(templates[face]),
            turn=templates[face].turn,
            quality=templates[face].quality,
            is_flawed=templates[face].is_flawed,
            showing=showings[face],
            person=said[face].person,
            guess=guessed.get(face),
            rejected=said[face].rejected,
            is_aside=said[face].mark == Mark.ASIDE,
            must_link=said[face].must_link,
            sides=said[face].sides,
        )
        for face in member_ids
        if face in templates
    }


def clusters(tx: ReadTransaction, groups: Sequence[int]) -> dict[int, Cluster]:
    """Return those of these groups that have faces."""
    faces_of = face_ids(tx, groups)
    member = members(tx, [face for ids in faces_of.values() for face in ids])
    pinned = {group.id for group in records(tx, groups).values() if group.is_pinned}
    return {
        group: Cluster(group, [member[face] for face in ids], is_pinned=group in pinned)
        for group, ids in faces_of.items()
    }


def put_vectors(tx: WriteTransaction, changed: Sequence[Cluster], vectors: Matrix) -> None:
    rows = [
        {
            "id": tx.next_id(Counter.GROUP_VECTORS),
            "group_id": cluster.key,
            "turn": cluster.turn,
            "evidence": cluster.evidence,
            "vector": vector.astype("<f2").tobytes(),
        }
        for cluster, vector in zip(changed, vectors, strict=True)
    ]
    tx.delete(schema.group_vectors, [cluster.key for cluster in changed], by="group_id")
    tx.insert(schema.group_vectors, rows)


def read_new_vectors(tx: ReadTransaction, index: GroupIndex) -> None:
    """Give an index the vectors that were stored since it was last given any."""
    table = schema.group_vectors
    while index.last_vector < tx.counter(Counter.GROUP_VECTORS):
        newer = table.select().where(table.c.id > index.last_vector)
        rows = tx.checked(table, tx.query(newer.order_by("id").limit(_VECTORS_AT_ONCE)))
        if not rows:
            index.last_vector = tx.counter(Counter.GROUP_VECTORS)
            return
        vectors = np.frombuffer(b"".join(row.vector for row in rows), "<f2").reshape(len(rows), -1)
        keys = [row.group_id for row in rows]
        index.put(keys, vectors, [row.turn for row in rows], [row.evidence for row in rows])
        index.last_vector = rows[-1].id


_ONE_GROUP = sa.select(schema.groups.c.id).limit(1)
_SHOWINGS = (
    sa.select(
        schema.faces.c.id,
        schema.faces.c.photo_id,
        schema.places.c.page,
        schema.places.c.start_time,
        schema.places.c.end_time,
    )
    .join(schema.places)
    .where(schema.faces.c.id.in_(KEYS))
    .order_by(schema.places.c.version_id.desc())
)
