"""One change to faces and people, with all that follows from it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from sideface.library import clusters, guessing
from sideface.library.session import Session
from sideface.recognition.engine import Engine
from sideface.storage.groups import Member


class Change:
    """Collects the people and groups whose vectors are to be made anew at its end."""

    def __init__(self, session: Session) -> None:
        self.session, self.store = session, session.store
        self.people: set[int] = set()
        self.groups: set[int | None] = set()

    def touch(self, faces: Iterable[Member]) -> None:
        for face in faces:
            self.groups.add(face.group)
            self.people.update([face.person] if face.person else [])


@contextlib.contextmanager
def changing(
    session: Session, engine: Engine | None = None, *, erases: bool = False, step: bool = False
) -> Iterator[Change]:
    """One transaction. As a `step`, it can be taken back if it describes itself to the history."""
    with session.reading():
        has_library = bool(session.store.files.folders())
    with session.writing(engine or (session.ready() if has_library else None), erases=erases):
        change = Change(session)
        with session.store.history.step() if step else contextlib.nullcontext():
            yield change
            session.pool(filter(session.store.has_person, change.people))
            if any(change.groups):
                clusters.refresh(session.store, session.stored_engine().scorer, change.groups)


@contextlib.contextmanager
def deciding(session: Session, *, erases: bool = False, undoes: bool = False) -> Iterator[Change]:
    """A change by the user, which has reached the whole library by the time that it ends."""
    with changing(session, erases=erases, step=not (erases or undoes)) as change:
        yield change
    guessing.catch_up(session)
