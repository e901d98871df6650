"""The two ways in which faces and people change, each with all that follows from it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from sideface.core.progress import Progress, silent
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing, refreshing
from sideface.library.derived.rebuilding import ready_engine, retry_after_rebuild
from sideface.library.sweeping import sweep
from sideface.recognition.engine import Engine
from sideface.storage import files, history
from sideface.storage.transactions import WriteTransaction


@contextlib.contextmanager
def changing(
    context: Context,
    engine: Engine | None = None,
    *,
    erases: bool = False,
    groups_faces: bool = False,
    progress: Progress = silent,
) -> Iterator[WriteTransaction]:
    """Open a change that `undo` does not take back, such as a part of a scan.

    Its guesses are left to `guessing.catch_up`, which finds what is due even after a kill. Faces
    that it brings into the library wait for their groups too, unless it `groups_faces`.
    """
    engine = engine or library_engine(context)
    with context.write(engine, erases=erases, progress=progress) as tx:
        yield tx
        refreshing.refresh(context, tx)
        if groups_faces:
            grouping.link_changed(context, tx)
        sweep(tx, refreshing.changed_faces(tx), history.people_in_statements(tx))


def decide(
    context: Context, decision: Callable[[WriteTransaction], str], engine: Engine | None = None
) -> str:
    """Carry out a decision as one step of the history, with the guesses that follow from it.

    The decision returns what it did, in words, or "" if it did nothing.
    """

    def attempt() -> str:
        guessing.catch_up(context)  # Work that was due anyway is no part of the step.
        with context.write(engine or library_engine(context), is_step=True) as tx:
            what = decision(tx)
            refreshing.refresh(context, tx)
            grouping.link_changed(context, tx)
            guessing.catch_up_within(context, tx)
            if what:
                expired = history.add(tx, what)
                sweep(tx, expired.faces, expired.people)
        return what

    return retry_after_rebuild(context, attempt)


def library_engine(context: Context) -> Engine | None:
    """Return the engine, ready for grouping, if any folder was scanned. A gallery without one can
    be changed even while its templates are due to be made anew."""
    with context.read() as tx:
        has_library = bool(files.folders(tx))
    return ready_engine(context) if has_library else None
