"""Bring a gallery of an earlier format up to date. Only this package knows the earlier shapes."""

from __future__ import annotations

import logging

from sideface.core.errors import GalleryError
from sideface.core.progress import silent
from sideface.storage import state
from sideface.storage.database import Database
from sideface.storage.schema import FORMAT

_log = logging.getLogger("sideface")


def is_outdated(database: Database) -> bool:
    if not database.exists():
        return False
    with database.read() as tx:
        return state.read(tx).format < FORMAT


def migrate(database: Database) -> None:
    """Do it in one transaction, so that a kill at any moment leaves the gallery as it was."""
    from sideface.storage.migrations import from_format_1, from_format_2, old_tables

    with database.write() as tx:
        found = state.read(tx).format
        if found == FORMAT:  # Another process came first.
            return
        last_ids = from_format_1.to_format_2(tx) if found == 1 else old_tables.set_aside(tx)
        from_format_2.create_tables(tx)
        database.set_up()
        from_format_2.to_format_3(tx, last_ids)
        old_tables.drop(tx)
        state.set_format(tx, FORMAT)
        state.count_change(tx, erases=True)  # This has the old tables' room given back.
        erasures = state.read(tx).erasures
    try:
        database.scrub(silent)
        with database.write() as tx:
            state.mark_scrubbed(tx, erasures)
    except GalleryError as error:
        _log.warning("The gallery is up to date, but not yet compacted: %s", error)
