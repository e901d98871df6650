"""A report: one self-contained page, its numbers as JSON and CSV, and its parts for print."""

from __future__ import annotations

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from sideface.core.errors import UsageError
from sideface.core.faces import CAUTION
from sideface.core.version import VERSION
from sideface.media.outputs import TEXT, check_outputs, csv_bytes, write_bytes
from sideface.research.evaluation import latex, plots
from sideface.research.evaluation.metrics import Estimate

REPORT = "report.html"
FILES = (
    *(REPORT, "report.tex", "results.json", "results.csv"),
    *("splits.csv", "probes.csv", "scores.csv", "groups.csv"),
)

_FIGURES = ("pdf", "svg")


@dataclass(frozen=True)
class Section:
    """A heading with some text, a table and a picture, each optional. `name` is that of its files.
    The picture, a plot or a JPEG, is drawn late."""

    name: str
    title: str
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    picture: Callable[[], Figure | bytes | None] = lambda: None


def percent(value: float | Estimate | None) -> str:
    if value is None:
        return "–"
    if not isinstance(value, dict):
        return f"{100 * value:.1f}%"
    low, high = (100 * end for end in value["interval"])
    return f"{100 * value['value']:.1f}% ({low:.1f} to {high:.1f})"


def points(value: Estimate | None) -> str:
    """A difference between two shares."""
    if value is None:
        return "–"
    middle, low, high = (
        f"{100 * x:+.1f}".replace("-", "−") for x in (value["value"], *value["interval"])
    )
    return f"{middle} ({low} to {high})"


def check_folder(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work, a folder where the results would replace what they must not."""
    if folder.is_dir():
        check_outputs([(folder / name, TEXT) for name in FILES], inputs)
        if (folder / "report.tex").exists() and not (folder / "results.json").exists():
            raise UsageError(f"{folder} holds a report.tex of your own; give --out a new folder")
    elif folder.exists():
        raise UsageError(f"{folder} is a file; --out names a folder")


def write_report(
    folder: Path,
    title: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    numbers: dict[str, Any],
    *,
    for_print: bool = True,
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    drawn = [(section, section.picture()) for section in sections]
    drawn = [(section, picture) for section, picture in drawn if section.rows or picture]
    footer = f"{CAUTION} Made by sideface {VERSION}; the numbers are also in results.json."
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sideface.research.evaluation"), autoescape=True
    )
    words = {"title": title, "notes": notes, "footer": footer}
    page = environment.get_template(REPORT).render(
        words, sections=[(section, picture and _data_url(picture)) for section, picture in drawn]
    )
    write_bytes(folder / REPORT, page.encode(errors="backslashreplace"))
    write_bytes(folder / "results.json", json.dumps(numbers).encode())
    write_bytes(folder / "results.csv", csv_bytes(("measure", "value"), _leaves(numbers)))
    if for_print:
        _remove_parts(folder)
        for section, picture in drawn:
            _write_parts(folder, section, picture)
        listed = [(section, picture is not None) for section, picture in drawn]
        write_bytes(folder / "report.tex", latex.rendered("report.tex", **words, sections=listed))
    return folder / REPORT


def _remove_parts(folder: Path) -> None:
    """Those of the report that this one replaces, lest an old table be taken for a new one."""
    with contextlib.suppress(OSError):
        earlier = (folder / "report.tex").read_text("utf-8", "replace")
        for name in re.findall(r"\\fitted\{\\input\{tables/([a-z0-9-]+)\}", earlier):
            (folder / f"tables/{name}.tex").unlink(missing_ok=True)
        for name in re.findall(r"\\fitted\{.*\{figures/([a-z0-9-]+)\.pdf\}", earlier):
            for kind in _FIGURES:
                (folder / f"figures/{name}.{kind}").unlink(missing_ok=True)


def _write_parts(folder: Path, section: Section, picture: Figure | bytes | None) -> None:
    files = {}
    if section.rows:
        files[f"tables/{section.name}.tex"] = latex.rendered("table.tex", section=section)
    if picture:
        figure = plots.of_picture(picture) if isinstance(picture, bytes) else picture
        files |= {f"figures/{section.name}.{kind}": plots.saved(figure, kind) for kind in _FIGURES}
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_bytes(folder / name, data)


def _data_url(picture: Figure | bytes) -> str:
    kind, data = (
        ("jpeg", picture) if isinstance(picture, bytes) else ("png", plots.saved(picture, "png"))
    )
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}/{key}" if path else str(key))
    else:
        yield path, value
