"""Who is in which photo: from a folder, a CSV, or one photo with a name."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.faces import LANDMARK_NAMES, Face, Landmarks
from sideface.media.folders import PathLike, expand, named_as_photo
from sideface.media.outputs import csv_bytes
from sideface.media.photos import PhotoLike
from sideface.media.tables import Row, read_table

MAX_NAME = 255
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
COLUMN_ALIASES = {
    **dict.fromkeys(("name", "subject", "identity", "person_name", "full_name"), "person"),
    **dict.fromkeys(("image", "file", "path", "filename", "file_name", "picture"), "photo"),
}

_PLACED = ("left_eye", "right_eye", "eye", "nose", "mouth", "chin")


@dataclass(frozen=True)
class Entry:
    """A photo of a named person, perhaps with hand-placed landmarks or a face already found."""

    person: str
    photo: PhotoLike
    landmarks: Landmarks | None = None
    face: Face | None = None

    @property
    def label(self) -> str:
        return label_of(self.photo)


def label_of(photo: PhotoLike) -> str:
    """The path of a photo that has one."""
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else ""


def clean_name(name: str) -> str:
    """The one spelling under which a name is stored, whichever Unicode form it came in."""
    if not isinstance(name, str):
        raise UsageError(f"a person's name is text, not {type(name).__name__}")
    if re.search("[\0\ud800-\udfff]", name):
        raise UsageError(f"the name {name!r} is not valid text; rename the file, or give a name")
    name = unicodedata.normalize("NFC", name).replace("\u00a0", " ").strip()
    if not 0 < len(name) <= MAX_NAME:
        raise UsageError(f"a person's name must have 1 to {MAX_NAME} characters")
    return name


def read_sources(sources: Iterable[PathLike], name: str | None = None) -> list[Entry]:
    """The entries of folders, CSVs and photos. With `name`, every photo is of that person."""
    if name is not None:
        name = clean_name(name)
    entries: list[Entry] = []
    for source in map(Path, sources):
        if source.suffix.lower() in TABLE_SUFFIXES and not source.is_dir():
            if name is not None:
                raise UsageError(f"{source} names its people itself; leave out --name")
            entries += [entry for entry, _ in read_entries(source)]
        elif name is not None:
            entries += [Entry(name, photo) for photo in expand([source])]
        elif source.is_dir():
            entries += folder_entries(source)
        elif source.exists():
            raise UsageError(f"say who is in {source} with --name, or give its folder")
        else:
            raise DataError(f"{source} does not exist; check the path")
    return entries


def folder_entries(folder: Path) -> list[Entry]:
    """`<person>.jpg` and `<person>/*.jpg`."""
    entries = []
    for photo in expand([folder]):
        first, *below = Path(photo).relative_to(folder).parts or (folder.name,)
        bare = Path(first.removesuffix(".bz2")).stem if named_as_photo(first) else first
        entries.append(Entry(first if below else bare, photo))
    return entries


def read_entries(table: Path) -> list[tuple[Entry, Row]]:
    """The rows of a CSV with the columns person and photo, and perhaps landmarks."""
    entries = []
    for row in read_table(table, ("person", "photo"), COLUMN_ALIASES):
        for column in ("person", "photo"):
            if not row.text(column):
                raise row.fail(f"the {column} is missing; fill it in, or delete the row")
        entries.append((Entry(row.text("person"), row.path("photo"), _landmarks(row)), row))
    if not entries:
        raise DataError(f"{table} has a header but no rows")
    return entries


def read_landmarks(table: Path) -> dict[Path, Landmarks]:
    """The landmarks of a CSV with a photo column, by the photo's real path."""
    placed = {
        Path(row.path("photo")).resolve(): landmarks
        for row in read_table(table, ("photo",), COLUMN_ALIASES)
        if (landmarks := _landmarks(row))
    }
    if not placed:
        raise DataError(f"{table} holds no landmarks; add columns such as nose_x and nose_y")
    return placed


def entries_csv(entries: Iterable[Entry]) -> bytes:
    """The table that `read_entries` reads."""

    def cells(entry: Entry) -> Iterator[object]:
        yield from (entry.person, entry.label)
        for name in _PLACED:
            placed = (entry.landmarks or {}).get(name)
            yield from (round(value, 2) for value in placed) if placed else ("", "")

    header = ["person", "photo", *(f"{name}_{axis}" for name in _PLACED for axis in "xy")]
    return csv_bytes(header, (list(cells(entry)) for entry in entries))


def _landmarks(row: Row) -> Landmarks | None:
    for column, cell in row.cells.items():
        if cell and column.endswith(("_x", "_y")) and column[:-2] not in LANDMARK_NAMES:
            raise row.fail(f"no landmark is called {column[:-2]!r}; use {', '.join(_PLACED)}")
    landmarks = {}
    for name in LANDMARK_NAMES:
        x, y = row.number(f"{name}_x"), row.number(f"{name}_y")
        if x is not None and y is not None:
            landmarks[name] = (x, y)
        elif (x, y) != (None, None):
            raise row.fail(f"{name} has only one of {name}_x and {name}_y; give both or neither")
    return landmarks or None
