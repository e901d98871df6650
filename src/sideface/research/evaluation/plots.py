"""The reports' figures."""

from __future__ import annotations

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from numpy.typing import ArrayLike
from PIL import Image

CONTROL = "shuffled pairs"

Lines = Mapping[str, tuple[ArrayLike, ArrayLike]]

_COLOURS = ("#1f5fa8", "#d9730d", "#16805a", "#a23b72", "#6b5bd2", "#8a6d1f")
_DASHES = ("-", "-.", (0, (1, 1)), (0, (5, 1)))  # For a print in grey.
# Journals refuse Type 3 fonts. With no date and a fixed salt, one result gives one file.
_FOR_PRINT = {"pdf.fonttype": 42, "svg.hashsalt": "sideface"}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def curves(
    lines: Lines, x_label: str, y_label: str, *, log_x: str = "", points: Lines | None = None
) -> Figure:
    """Shares against a count (`log_x` "count"), another share ("share") or a plain number."""
    figure, axes = _axes(x_label, y_label)
    styles = zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES))
    drawn = []
    for name, (x, y) in lines.items():
        colour, dash = ("#80868f", "--") if name == CONTROL else next(styles)
        drawn += axes.plot(x, y, color=colour, linestyle=dash, linewidth=1.8)
    for (x, y), marker in zip((points or {}).values(), "Ds^", strict=False):
        drawn += axes.plot(x, y, marker, color="#1c2028", markersize=5)
    if log_x:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set_major_formatter(
            "{x:g}" if log_x == "count" else lambda value, _: f"{100 * value:g}%"
        )
        if log_x == "count":
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    # A curve at 0 or 100% must not hide under the frame.
    top = min(max(axes.get_ylim()[1], 0.01), 1.03)
    axes.set_ylim(-0.02 * top, 1.03 if top > 0.8 else top)
    axes.grid(alpha=0.25)
    names = [*lines, *(points or {})]
    legend = figure.legend(drawn, names, loc="outside upper center", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False, fontsize=9)
    return figure


def heat_map(
    values: ArrayLike,
    steps: Sequence[float],
    x_label: str,
    y_label: str,
    marked: tuple[float, float],
) -> Figure:
    """Shares on a square grid, whose rows run along y, with a cross at `marked`."""
    figure, axes = _axes(x_label, y_label)
    mesh = axes.pcolormesh(steps, steps, values, shading="nearest", vmin=0, rasterized=True)
    axes.plot(*marked, "w+", markersize=12, markeredgewidth=2)
    figure.colorbar(mesh, label="rank-1", format=PercentFormatter(1))
    return figure


def of_picture(encoded: bytes) -> Figure:
    picture = Image.open(io.BytesIO(encoded))
    figure = Figure(figsize=(6.4, 6.4 * picture.height / picture.width))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(picture, interpolation="none")
    axes.set_axis_off()
    return figure


def saved(figure: Figure, kind: str) -> bytes:
    """As png, pdf or svg."""
    file = io.BytesIO()
    with matplotlib.rc_context(_FOR_PRINT):  # type: ignore[arg-type]
        figure.savefig(
            file, format=kind, dpi=150 if kind == "png" else 300, metadata=_NO_DATE.get(kind)
        )
    return file.getvalue()


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6.4, 3.9), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
