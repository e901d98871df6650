"""People, and the names that they have had."""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from sideface.core.names import spelling_key
from sideface.storage import schema
from sideface.storage.transactions import KEYS, Counter, ReadTransaction, WriteTransaction


def names_of(tx: ReadTransaction, people: Iterable[int]) -> dict[int, str]:
    """Return the names of those of these people who exist."""
    return {row.id: row.name for row in tx.rows(schema.people, set(people))}


def name_of(tx: ReadTransaction, person: int) -> str:
    return names_of(tx, [person])[person]


def with_spelling(tx: ReadTransaction, name: str) -> int | None:
    """Return the person with this name, whatever its letter case, spacing and apostrophes.

    Earlier releases could store two spellings as two people. The exact one then comes first.
    """
    rows = tx.rows(schema.people, [spelling_key(name)], by="spelling")
    if len(rows) > 1:
        rows.sort(key=lambda row: (not is_listed(tx, row.id), row.name != name, row.id))
    return rows[0].id if rows else None


def with_exact_name(tx: ReadTransaction, name: str) -> int | None:
    return next(iter(tx.keys(schema.people, [name], by="name")), None)


def formerly_called(tx: ReadTransaction, name: str) -> list[int]:
    """Return those who had this name before a rename or a merge."""
    rows = tx.rows(schema.former_names, [spelling_key(name)], by="spelling")
    return sorted({row.person_id for row in rows})


def former_names(tx: ReadTransaction, person: int) -> list[str]:
    return sorted(row.name for row in tx.rows(schema.former_names, [person]))


def all_former_names(tx: ReadTransaction) -> dict[str, list[str]]:
    """Return the former names of everybody who has any, by today's name."""
    renamed = names_of(tx, tx.column(sa.select(schema.former_names.c.person_id)))
    return {name: former_names(tx, person) for person, name in renamed.items()}


def is_listed(tx: ReadTransaction, person: int) -> bool:
    """Tell whether a person has a confirmed face."""
    return bool(tx.query(_ONE_CONFIRMED_FACE, person=person))


def add(tx: WriteTransaction, name: str) -> int:
    person = tx.next_id(Counter.PEOPLE)
    tx.insert(schema.people, [person_row(person, name)])
    return person


def set_name(tx: WriteTransaction, person: int, name: str) -> None:
    tx.replace_tracked(schema.people, [person], [person_row(person, name)])


def add_former_names(tx: WriteTransaction, person: int, names: Iterable[str]) -> None:
    every_name = sorted({*former_names(tx, person), *names})
    rows = [former_name_row(person, name) for name in every_name]
    tx.replace_tracked(schema.former_names, [person], rows)


def remove(tx: WriteTransaction, people: list[int]) -> None:
    """Delete people, once nothing is said of any face about them."""
    tx.replace_tracked(schema.former_names, people)
    tx.replace_tracked(schema.people, people)


def unused(tx: ReadTransaction, people: Iterable[int]) -> list[int]:
    """Return those of these people of whom nothing is said, and whom no `undo` could need."""
    statement = sa.select(schema.people.c.id).where(schema.people.c.id.in_(KEYS))
    for table in (schema.names, schema.rejections, schema.former_names, schema.step_people):
        statement = statement.where(~sa.exists().where(table.c.person_id == schema.people.c.id))
    return [person for (person,) in tx.query_in(statement, people)]


def person_row(person: int, name: str) -> dict[str, object]:
    return {"id": person, "name": name, "spelling": spelling_key(name)}


def former_name_row(person: int, name: str) -> dict[str, object]:
    return {"person_id": person, "name": name, "spelling": spelling_key(name)}


_ONE_CONFIRMED_FACE = (
    sa.select(schema.names.c.face_id)
    .where(schema.names.c.person_id == sa.bindparam("person"))
    .limit(1)
)
