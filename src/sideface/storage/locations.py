"""Open the database that a path or a URL names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sideface.core.errors import GalleryError
from sideface.storage.database import Database
from sideface.storage.sqlite import SQLite


def is_url(location: str) -> bool:
    return re.match(r"postgres(ql)?:/", location, re.IGNORECASE) is not None


def open_database(location: str | os.PathLike[str]) -> Database:
    text = os.fspath(location)
    if is_url(text):
        try:
            from sideface.storage.postgres import Postgres
        except ImportError as error:
            raise GalleryError(
                'PostgreSQL needs the `scale` extra; in a clone run: pip install ".[scale]"'
            ) from error
        return Postgres(text)
    if re.match(r"[\w+]{2,}://", text):
        raise GalleryError("a gallery is a file's path or a URL that starts with postgresql://")
    return SQLite(Path(text).expanduser())
