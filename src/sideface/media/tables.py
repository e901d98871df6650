"""Read CSV tables as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import itertools
import math
import os
import re
import unicodedata
from _csv import Reader
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from sideface.core.errors import DataError
from sideface.media.outputs import FORMULA_STARTS

MAX_BYTES = 2**30

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_PARTS_OF_NAMES = {
    *("surname", "last_name", "lastname", "family_name", "first_name", "firstname", "forename"),
    *("given_name", "given_names", "middle_name"),
}
_BLANKS = {"", "na", "n/a", "nan", "null", "none", "-", "–", "—", "#n/a"}


@dataclass(frozen=True)
class Row:
    """One row, with its cells under the plain names of their columns."""

    table: Path
    separator: str
    line: int
    cells: dict[str, str]
    columns: Sequence[str]

    def fail(self, problem: str) -> DataError:
        return DataError(f"{self.table}, line {self.line}: {problem}")

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell

    def number(self, column: str) -> float | None:
        """The cell as a number, with a decimal point or comma; None if it is blank."""
        cell = self.text(column)
        if cell.lower() in _BLANKS:
            return None
        if self.separator == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            raise self.fail(
                f"{column} is {cell!r}, which may be thousands; write it without a comma"
            )
        # Of several marks between digits, only the last can be the decimal one.
        plain = re.sub(r"(?<=\d)(\s|[.,](?=\d{3}[.,]))(?=\d{3})", "", cell)
        try:
            value = float(plain.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fail(f"{column} is {cell!r}; write a plain number such as 1234.5")
        return value

    def path(self, column: str) -> str:
        """The cell as a path from the table's own folder, whichever system wrote it."""
        cell = self.text(column)
        forms = (cell, *(unicodedata.normalize(form, cell) for form in ("NFC", "NFD")))
        spellings = [s for form in forms for s in (form, form.replace("\\", "/"))]
        paths = [os.path.join(self.table.parent, os.path.expanduser(s)) for s in spellings]  # noqa: PTH111, PTH118
        return next(filter(os.path.lexists, paths), paths[0])


def read_table(
    path: Path, required: tuple[str, ...], aliases: Mapping[str, str] | None = None
) -> Iterator[Row]:
    """The rows below the header, which is the first line that names the `required` columns."""
    text = _text(path)
    aliases = aliases or {}
    try:
        separator, skipped, header = _find_header(path, text, required, aliases)
        reader = _reader(text, separator)
        lines, done = io.StringIO(text, newline="").readlines(), 0
        for number, raw in enumerate(reader):
            first, done = done, reader.line_num
            if number < skipped:
                continue
            if done - first > 1 or done == len(lines):
                _check_quotes(path, lines[first:done], first + 1, separator)
            cells = [cell.strip() for cell in raw]
            row = Row(
                path, separator, reader.line_num, dict(zip(header, cells, strict=False)), header
            )
            if any(cells[len(header) :]):
                raise row.fail(
                    f"more cells than the header has; put quotes around a cell with {separator!r}"
                )
            repeats_header = all(_plain(row.text(name), aliases) == name for name in required)
            is_remark = "".join(cells[:1]).startswith("#") and not any(cells[1:])
            if any(cells) and not repeats_header and not is_remark:
                yield row
    except csv.Error as error:
        raise DataError(f"{path} is not a valid CSV ({error}); is a quote left open?") from error


def _check_quotes(path: Path, lines: list[str], line: int, separator: str) -> None:
    """A quote that is left open swallows the rows below it."""
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), None)
    except csv.Error as error:
        if len(lines) > 1 or "end of data" in str(error):
            raise DataError(
                f"{path}, line {line}: a quote is left open; close or remove it"
            ) from None


def _reader(text: str, separator: str) -> Reader:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path} is larger than {MAX_BYTES >> 30} GB; split it")
        data = path.read_bytes()
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise DataError(f'{path} is a workbook; save it as "CSV UTF-8"')
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f'{path}, line {line}: the text\'s encoding is not UTF-8; save it as "CSV UTF-8"'
        ) from error


def _find_header(
    path: Path, text: str, required: tuple[str, ...], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    start = text[: 2**20]
    for separator in _SEPARATORS:
        reader = _reader(start, separator)
        for number, cells in enumerate(itertools.islice(reader, _TITLE_ROWS), 1):
            exact = [_plain(cell, {}) for cell in cells]
            # An alias counts only where the column that it stands for is absent.
            header = [
                name if aliases.get(name) in exact else aliases.get(name, name) for name in exact
            ]
            if set(required) <= set(header):
                if twice := {name for name in header if name and header.count(name) > 1}:
                    raise DataError(f"{path}: two columns mean {min(twice)!r}; rename one")
                if "person" in required and "person" not in exact and "name" in exact:
                    _check_whole_name(path, exact)
                return separator, number, header
    raise DataError(
        f"{path} has no header row that names the columns {' and '.join(required)}; "
        f"add a first line such as: {','.join(required)}"
    )


def _check_whole_name(path: Path, header: list[str]) -> None:
    if other := next((name for name in header if name in _PARTS_OF_NAMES), None):
        raise DataError(
            f"{path}: beside {other!r}, the column 'name' may hold only a part of each name; add a "
            "column 'person' with the whole one"
        )


def _plain(heading: str, aliases: Mapping[str, str]) -> str:
    """ "Left Eye X (px)" and "leftEyeX" are both left_eye_x."""
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[]\s*(px|pixels?)\s*[)\]]", "", heading)
    )
    name = "_".join(re.findall(r"[^\W_]+", spaced.lower()))
    return aliases.get(name, name)
