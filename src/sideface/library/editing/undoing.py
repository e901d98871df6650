"""Take back the last decision, or do again what was taken back.

If nothing but decisions has changed the gallery since a step, its saved rows restore groups and
guesses exactly. After a scan, an import or an erasure, they are first fitted to what is there now,
and the guesses are made anew.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

from sideface.core.errors import GalleryError
from sideface.library.changes import library_engine
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing, refreshing
from sideface.library.derived.rebuilding import redescribed, retry_after_rebuild
from sideface.storage import faces, history, people, schema
from sideface.storage.faces import Description
from sideface.storage.history import SavedRows, Step
from sideface.storage.transactions import Counter, ReadTransaction, WriteTransaction

_ABOUT_PEOPLE = (schema.names, schema.rejections, schema.dropped_names)


def undo(context: Context, expected_step: int | None) -> str:
    return _swap(context, history.last_done, expected_step, "there is no decision to take back")


def redo(context: Context, expected_step: int | None) -> str:
    return _swap(context, history.first_undone, expected_step, "there is nothing to do again")


def _swap(
    context: Context,
    find_step: Callable[[ReadTransaction], Step | None],
    expected_step: int | None,
    when_none: str,
) -> str:
    def attempt() -> str:
        guessing.catch_up(context)
        with context.write(library_engine(context), is_step=True) as tx:
            step = find_step(tx)
            if step is None:
                raise GalleryError(when_none)
            if expected_step not in (None, step.id):
                raise GalleryError(f"another decision has been made since: {step.what}")
            _restore(context, tx, step)
        return step.what

    return retry_after_rebuild(context, attempt)


def _restore(context: Context, tx: WriteTransaction, step: Step) -> None:
    rows = history.saved_rows(tx, step.id)
    _leave_out_deleted_faces(tx, rows)
    _keep_people_in_use(tx, rows)
    _make_names_unique(tx, rows)
    _leave_out_deleted_people(tx, rows)
    _keep_later_places(tx, rows)
    history.swap(tx, step, rows)
    if step.other_changes == tx.counter(Counter.OTHER_CHANGES):
        refreshing.refresh(context, tx)
        guessing.mark_caught_up(tx)
    else:
        tx.next_id(Counter.OTHER_CHANGES)  # What follows is in no step.
        _redescribe(context, tx, list(rows[schema.crops]))
        refreshing.refresh(context, tx)
        grouping.link_changed(context, tx)
        guessing.rejudge_faces(tx, rows[schema.guesses])
        guessing.catch_up_within(context, tx)


def _leave_out_deleted_faces(tx: ReadTransaction, rows: SavedRows) -> None:
    """A step may have changed the guess or group of a face whose file has gone since."""
    for table in schema.FACE_TABLES:
        existing = tx.keys(schema.faces, rows[table])
        rows[table] = {face: rows[table][face] for face in existing}


def _keep_people_in_use(tx: ReadTransaction, rows: SavedRows) -> None:
    """Leave out the deletion of a person to whom a scan has given more faces since the step."""
    for person in [person for person, saved in rows[schema.people].items() if not saved]:
        if _has_other_statements(tx, rows, person):
            del rows[schema.people][person]
            rows[schema.former_names].pop(person, None)


def _make_names_unique(tx: ReadTransaction, rows: SavedRows) -> None:
    """Somebody else may have a name by now that is to be restored. If nothing will be said of
    them, they give way; otherwise the restored name gets a number."""
    for person, saved in list(rows[schema.people].items()):
        holder = people.with_exact_name(tx, saved[0]["name"]) if saved else None
        if holder is None or holder in rows[schema.people]:
            continue
        if _has_other_statements(tx, rows, holder):
            names = (f"{saved[0]['name']} ({number})" for number in itertools.count(2))
            free = next(name for name in names if people.with_spelling(tx, name) is None)
            saved[0] = people.person_row(person, free)
        else:
            rows[schema.people][holder] = []
            rows[schema.former_names][holder] = []


def _has_other_statements(tx: ReadTransaction, rows: SavedRows, person: int) -> bool:
    """Tell whether anything will be said about this person once these rows are restored."""
    for table in _ABOUT_PEOPLE:
        if set(tx.keys(table, [person], by="person_id")).difference(rows[table]):
            return True
        if any(row["person_id"] == person for saved in rows[table].values() for row in saved):
            return True
    return False


def _leave_out_deleted_people(tx: ReadTransaction, rows: SavedRows) -> None:
    """A step may hold a guess of somebody who has been forgotten since."""
    for table in (*_ABOUT_PEOPLE, schema.guesses):
        mentioned = {row["person_id"] for saved in rows[table].values() for row in saved}
        existing = set(tx.keys(schema.people, mentioned)).difference(rows[schema.people])
        existing.update(person for person, saved in rows[schema.people].items() if saved)
        for face, saved in rows[table].items():
            rows[table][face] = [row for row in saved if row["person_id"] in existing]


def _keep_later_places(tx: ReadTransaction, rows: SavedRows) -> None:
    """A face keeps its place in each version that the step knows nothing of."""
    for row in tx.rows(schema.places, rows[schema.places]):
        saved = rows[schema.places][row.face_id]
        if all(earlier["version_id"] != row.version_id for earlier in saved):
            saved.append(row._asdict())


def _redescribe(context: Context, tx: WriteTransaction, face_ids: list[int]) -> None:
    """Restored templates may be those of an earlier engine."""
    anew = {}
    for face, stored in faces.descriptions(tx, face_ids, templates=False).items():
        described = redescribed(context.engines.stored(), stored.described, face)
        anew[face] = Description(stored.version_id, described)
    faces.replace_descriptions(tx, anew)
