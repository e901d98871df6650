"""Results go to standard output; progress and messages go to standard error."""

from __future__ import annotations

import functools
import io
import json
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sideface.core.progress import Item

# Control characters in a name could move the cursor, recolour the screen or reverse the line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LOG_SECONDS = 10
_outlasts = False


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def prepare_terminal() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("sideface").addHandler(_Messages())
    logging.getLogger("sideface").propagate = False


def safe(text: object) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def say(*messages: str) -> None:
    for line in "\n".join(filter(None, messages)).split("\n") if any(messages) else ():
        print(safe(line), file=sys.stderr, flush=True)


def outlast_the_reader(has_files: object) -> None:
    """A command with files to write goes on when its reader, such as `head`, has had enough."""
    global _outlasts
    _outlasts = bool(has_files)


def _print(line: str) -> None:
    try:
        print(line, flush=True)
    except BrokenPipeError:
        if not _outlasts:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_json(value: Any) -> None:
    _print(json.dumps(value))


class Table:
    """Aligned columns, printed row by row. Nothing is wrapped or cut, so `grep` finds every row."""

    def __init__(self, header: Sequence[str], widths: Sequence[int] = ()) -> None:
        self._header = header
        self._widths = [max(len(name), *widths[i : i + 1], 0) for i, name in enumerate(header)]
        self._started = False

    def row(self, *cells: object) -> None:
        if not self._started:
            self._started = True
            self.row(*self._header)
        texts = [safe(cell) for cell in cells]
        padded = (t + " " * (w - _width(t)) for t, w in zip(texts, self._widths, strict=False))
        _print("  ".join(padded).rstrip())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    listed = list(rows)
    table = Table(header, [widest(row[i] for row in listed) for i in range(len(header))])
    for row in listed:
        table.row(*row)


def widest(cells: Iterable[object]) -> int:
    return max((_width(safe(cell)) for cell in cells), default=0)


def progress(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """A bar on a terminal; otherwise a line every ten seconds, which suits a log."""
    if total > 1 and sys.stderr.isatty():
        with _bar() as bar:
            yield from bar.track(items, total, description=what)
        return
    said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - said > _LOG_SECONDS:
            said = time.monotonic()
            say(f"{what}: {done:,} of {total:,}")


def _bar() -> Any:
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    return bars.Progress(
        "{task.description}",
        *columns,
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )


@functools.lru_cache(1024)
def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
