"""List groups."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.errors import no_such_group
from sideface.core.listed import Group
from sideface.library.persons import MAX_ID
from sideface.storage import groups, people
from sideface.storage.transactions import ReadTransaction

_SAMPLE = 3  # faces of a group that are shown beside its cover


def listed_groups(tx: ReadTransaction, ids: Sequence[int]) -> list[Group]:
    """Return these groups in this order, without those that are no longer there."""
    records = groups.records(tx, ids)
    names = people.names_of(tx, [r.person_id for r in records.values() if r.person_id])
    faces_of = groups.face_ids(tx, records)
    found = []
    for record in (records[group] for group in ids if group in records):
        others = [face for face in faces_of[record.id] if face != record.cover]
        sample = (record.cover, *others[:: len(others) // _SAMPLE or 1][:_SAMPLE])
        name = names[record.person_id] if record.person_id else None
        found.append(
            Group(
                record.id,
                record.size,
                record.cover,
                name,
                record.person_id,
                record.is_aside,
                sample,
            )
        )
    return found


def require_group(tx: ReadTransaction, group: int) -> None:
    if not (0 < group <= MAX_ID and groups.records(tx, [group])):
        raise no_such_group(group)
