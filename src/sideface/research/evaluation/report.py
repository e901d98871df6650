"""One self-contained HTML report, and the same numbers as JSON and CSV."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from sideface.core.errors import UsageError
from sideface.core.faces import CAUTION
from sideface.core.version import VERSION
from sideface.media.outputs import TEXT, check_outputs, csv_bytes, write_bytes
from sideface.research.evaluation.metrics import Estimate

REPORT = "report.html"
FILES = (REPORT, "results.json", "results.csv", "splits.csv", "probes.csv", "scores.csv")


@dataclass(frozen=True)
class Section:
    """A heading with some text, a table and a picture, each optional. The picture is drawn late."""

    title: str
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    picture: Callable[[], bytes | None] = lambda: None


def percent(value: float | Estimate | None) -> str:
    if value is None:
        return "–"
    if not isinstance(value, dict):
        return f"{100 * value:.1f}%"
    low, high = (100 * end for end in value["interval"])
    return f"{100 * value['value']:.1f}% ({low:.1f} to {high:.1f})"


def check_folder(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work, a folder in which the results would replace something they must
    not."""
    if folder.is_dir():
        check_outputs([(folder / name, TEXT) for name in FILES], inputs)
    elif folder.exists():
        raise UsageError(f"{folder} is a file; --out names a folder")


def write_report(
    folder: Path,
    title: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    numbers: dict[str, Any],
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    drawn = [(section, _data_url(section.picture())) for section in sections]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sideface.research.evaluation"), autoescape=True
    )
    page = environment.get_template(REPORT).render(
        title=title,
        notes=notes,
        sections=[(section, picture) for section, picture in drawn if section.rows or picture],
        footer=f"{CAUTION} Made by sideface {VERSION}; the numbers are also in results.json.",
    )
    write_bytes(folder / REPORT, page.encode(errors="backslashreplace"))
    write_bytes(folder / "results.json", json.dumps(numbers).encode())
    write_bytes(folder / "results.csv", csv_bytes(("measure", "value"), _leaves(numbers)))
    return folder / REPORT


def _data_url(picture: bytes | None) -> str | None:
    if picture is None:
        return None
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}/{key}" if path else str(key))
    else:
        yield path, value
