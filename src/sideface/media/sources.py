"""Who is in which photo: from a folder, a CSV, or one photo with a name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.faces import LANDMARK_NAMES, Landmarks
from sideface.core.names import clean_name
from sideface.media.folders import PassedOver, PathLike, expand
from sideface.media.kinds import named_as_photo
from sideface.media.outputs import csv_bytes
from sideface.media.photos import PhotoLike
from sideface.media.tables import Row, read_table
from sideface.media.tags import fits, tagged_names

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
COLUMN_ALIASES = {
    **dict.fromkeys(("name", "subject", "identity", "person_name", "full_name"), "person"),
    **dict.fromkeys(("image", "file", "path", "filename", "file_name", "picture"), "photo"),
}

PLACED = ("left_eye", "right_eye", "eye", "nose", "mouth", "chin")
_BOX = ("box_left", "box_top", "box_width", "box_height")


@dataclass(frozen=True)
class Entry:
    """A photo of a named person. Their face on its `page` is the one with these `landmarks`, the
    one at this `box`, or the one with this `number` from 1; by default, the main one. `title` names
    a photo that has no path. The name must still be that of `person_id`, or be nobody's yet if
    `is_new`."""

    person: str
    photo: PhotoLike
    landmarks: Landmarks | None = None
    box: tuple[int, int, int, int] | None = None
    page: int = 1
    number: int | None = None
    title: str = ""
    person_id: int | None = None
    is_new: bool = False

    @property
    def label(self) -> str:
        return label_of(self.photo)


def label_of(photo: PhotoLike) -> str:
    """The path of a photo that has one."""
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else ""


def read_sources(
    sources: Iterable[PathLike], name: str | None = None, passed_over: PassedOver | None = None
) -> list[Entry]:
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
            entries += [Entry(name, photo) for photo in expand([source], passed_over)]
        elif source.is_dir():
            entries += folder_entries(source, passed_over, tags=True)
        elif names := tagged_names(str(source)):
            entries += [Entry(each, source) for each in names]
        elif source.exists():
            raise UsageError(f"say who is in {source} with --name, or give its folder")
        else:
            raise DataError(f"{source} does not exist; check the path")
    return entries


def folder_entries(
    folder: Path, passed_over: PassedOver | None = None, *, tags: bool = False
) -> list[Entry]:
    """`<person>.jpg` and `<person>/*.jpg`. With `tags`, a photo's face tags say who is in it,
    unless one of them fits that name, or its folder names the one tagged face."""
    entries = []
    for photo in expand([folder], passed_over):
        first, *below = Path(photo).relative_to(folder).parts or (folder.name,)
        bare = Path(first.removesuffix(".bz2")).stem if named_as_photo(first) else first
        person, names = first if below else bare, tagged_names(photo) if tags else []
        is_overruled = len(names) > bool(below) and not any(fits(person, each) for each in names)
        entries += [Entry(each, photo) for each in (names if is_overruled else [person])]
    return entries


def read_entries(table: Path) -> list[tuple[Entry, Row]]:
    """The rows of a CSV with the columns person and photo, and perhaps landmarks."""
    entries = []
    for row in read_table(table, ("person", "photo"), COLUMN_ALIASES):
        for column in ("person", "photo"):
            if not row.text(column):
                raise row.fail(f"the {column} is missing; fill it in, or delete the row")
        entry = Entry(row.text("person"), row.path("photo"), _landmarks(row), *_box(row))
        entries.append((entry, row))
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


def entries_csv(entries: Iterable[Entry], *, boxes: bool = False) -> bytes:
    """The table that `read_entries` reads."""

    def cells(entry: Entry) -> Iterator[object]:
        yield from (entry.person, entry.label)
        for name in PLACED:
            placed = (entry.landmarks or {}).get(name)
            yield from (round(value, 2) for value in placed) if placed else ("", "")
        if boxes:
            yield from (*(entry.box or [""] * 4), entry.page)

    header = ["person", "photo", *(f"{name}_{axis}" for name in PLACED for axis in "xy")]
    header += [*_BOX, "box_page"] if boxes else []
    return csv_bytes(header, (list(cells(entry)) for entry in entries))


def _box(row: Row) -> tuple[tuple[int, int, int, int] | None, int]:
    sides = [round(side) for side in map(row.number, _BOX) if side is not None]
    if len(sides) not in (0, 4):
        raise row.fail(f"give all of {', '.join(_BOX)}, or none")
    box = (sides[0], sides[1], sides[2], sides[3]) if sides else None
    return box, round(row.number("box_page") or 1)


def _landmarks(row: Row) -> Landmarks | None:
    for column, cell in row.cells.items():
        if cell and column.endswith(("_x", "_y")) and column[:-2] not in LANDMARK_NAMES:
            raise row.fail(f"no landmark is called {column[:-2]!r}; use {', '.join(PLACED)}")
    landmarks = {}
    for name in LANDMARK_NAMES:
        x, y = row.number(f"{name}_x"), row.number(f"{name}_y")
        if x is not None and y is not None:
            landmarks[name] = (x, y)
        elif (x, y) != (None, None):
            raise row.fail(f"{name} has only one of {name}_x and {name}_y; give both or neither")
    return landmarks or None
