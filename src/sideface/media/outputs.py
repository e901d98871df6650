"""Write files whole or not at all, and never over an input or a file of another kind."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from sideface.core.errors import DataError, UsageError
from sideface.media.kinds import is_photo, is_video

EXPORT_INDEX = "gallery.json"
SIGNATURE = "drawn by sideface"
TEXT, DRAWING, VIDEO, MODEL = "text", "a picture that sideface drew", "a video", "a model"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def check_outputs(
    outputs: Sequence[tuple[Path | None, str]], inputs: Sequence[str | os.PathLike[str]]
) -> None:
    """Refuse paths that must not be written with these kinds of file. Call it before the work, so
    that none is wasted."""
    named = [(path, kind) for path, kind in outputs if path is not None]
    for i, (path, kind) in enumerate(named):
        _check_output(path, [*inputs, *(earlier for earlier, _ in named[:i])])
        _check_kind(path, kind)


def kind_of(path: Path) -> str:
    """What a file holds, by how it starts."""
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"SQLite format 3\0"):
        return "a gallery or another database"
    if is_photo(start):
        return DRAWING if SIGNATURE.encode() in start else "a photo"
    if start.startswith(b"PK"):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return "an export" if EXPORT_INDEX in archive.namelist() else "a ZIP file or a document"
    if is_video("", start):
        return VIDEO
    if start[4:10] == b'\0\0\0\0{"':
        return MODEL
    is_text = start.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" not in start
    return TEXT if is_text and not start.startswith(b"%PDF") else "another kind of file"


def _check_kind(path: Path, kind: str) -> None:
    if path.exists() and path.stat().st_size and (held := kind_of(path)) != kind:
        raise UsageError(f"{path} holds {held}, and this would write {kind}; choose another name")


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
        _check_kind(path, kind_of(scratch))
        scratch.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_unseen(path: Path) -> Iterator[BinaryIO]:
    """As `replacing`, for a long job. On Linux the file has no name until it is whole, so that not
    even a kill leaves a part of it behind."""
    _check_output(path)
    try:
        unnamed = os.open(path.absolute().parent, os.O_TMPFILE | os.O_RDWR, 0o600)
    except (AttributeError, OSError):
        with replacing(path) as scratch, scratch.open("r+b") as file:
            yield file
        return
    with open(unnamed, "r+b") as file:  # noqa: PTH123
        try:
            yield file
            file.flush()
            os.fsync(unnamed)
        except OSError as error:
            raise DataError(f"cannot write {path}: {error.strerror or error}") from error
        with replacing(path) as scratch:
            scratch.unlink()
            # Only with a folder's descriptor does Python ask to follow the link in /proc.
            os.link(f"/proc/self/fd/{unnamed}", scratch, src_dir_fd=unnamed)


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
