"""The faces that a decision is about."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sideface.clustering.clusters import Member
from sideface.core.errors import NotEnrolledError, UsageError, no_such_face, no_such_group
from sideface.library.persons import MAX_ID
from sideface.storage import groups
from sideface.storage.transactions import ReadTransaction

Ids = int | Iterable[int] | None
"""One id, or several."""


class Choice(NamedTuple):
    """Some faces, and all those of some groups."""

    faces: list[int]
    groups: list[int]

    @classmethod
    def of(cls, faces: Ids = None, groups: Ids = None) -> Choice:
        return cls(_as_list(faces), _as_list(groups))


def chosen_faces(tx: ReadTransaction, choice: Choice) -> list[Member]:
    """Return the chosen faces, all of which must still be there."""
    if not (choice.faces or choice.groups):
        raise UsageError("give a face or a group, by its number in `sideface faces`")
    if not all(0 < number <= MAX_ID for number in (*choice.faces, *choice.groups)):
        raise NotEnrolledError("faces and groups are numbered from 1; see `sideface faces`")
    faces_of = groups.face_ids(tx, choice.groups)
    for group in choice.groups:
        if not faces_of[group]:
            raise no_such_group(group)
    in_groups = [face for group in choice.groups for face in faces_of[group]]
    members = groups.members(tx, list(dict.fromkeys([*choice.faces, *in_groups])))
    for face in choice.faces:
        if face not in members:
            raise no_such_face(face)
    return list(members.values())


def _as_list(ids: Ids) -> list[int]:
    if ids is None:
        return []
    return [ids] if isinstance(ids, int) else list(ids)
