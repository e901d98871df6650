"""Write files whole or not at all, and never over an input or a gallery."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sideface.core.errors import DataError, UsageError

SQLITE_START = b"SQLite format 3\0"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def check_outputs(paths: Sequence[Path | None], inputs: Sequence[str | os.PathLike[str]]) -> None:
    """Refuse paths that must not be written. Call it before the work, so that none is wasted."""
    named = [path for path in paths if path is not None]
    for i, path in enumerate(named):
        _check_output(path, [*inputs, *named[:i]])


def _check_output(path: Path, inputs: Sequence[str | os.PathLike[str]] = ()) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file to write")
    if not path.absolute().parent.is_dir():
        raise UsageError(f"the folder {path.parent} does not exist; make it first")
    if not path.exists():
        if any(
            Path(given).name == path.name and Path(given).resolve() == path.resolve()
            for given in inputs
        ):
            raise UsageError(f"{path} is named twice; choose another name for the output")
        return
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file; name a file to write")
    if any(Path(given).exists() and path.samefile(given) for given in inputs):
        raise UsageError(f"{path} is one of the inputs; choose another name for the output")
    with path.open("rb") as file:
        if file.read(len(SQLITE_START)) == SQLITE_START:
            raise UsageError(f"{path} is a gallery or another database; choose another name")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file, readable by its owner only, that becomes `path` if all goes well."""
    _check_output(path)
    scratch = path.with_name(f".sideface-{secrets.token_hex(6)}{path.suffix}")
    try:
        scratch.touch(0o600, exist_ok=False)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A table that spreadsheets open as UTF-8, and in which no text can run as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (header, *rows))
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
