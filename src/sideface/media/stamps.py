"""Tell whether a file or its sidecars have changed, without reading them."""

from __future__ import annotations

import os

from sideface.media.tags import sidecars

_NUMBERS_A_FILE = 3


def stamp_of(path: str, *, with_sidecars: bool = True) -> str:
    """Return a text that changes when the file or a sidecar does, even if its size and modification
    time are kept. It is "" for a file that cannot be reached."""
    paths = [path, *sidecars(path)] if with_sidecars else [path]
    try:
        statuses = [os.stat(each) for each in paths]  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    return " ".join(f"{s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for s in statuses)


def of_sidecars(stamp: str) -> list[str]:
    """Return the part of a stamp that is of the sidecars."""
    return stamp.split()[_NUMBERS_A_FILE:]
