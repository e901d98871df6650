"""The reports' figures, as PNG."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from numpy.typing import ArrayLike

CONTROL = "shuffled pairs"

_COLOURS = ("#1f5fa8", "#d9730d", "#16805a", "#a23b72", "#6b5bd2", "#8a6d1f")


def curves(
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]], x_label: str, y_label: str, *, log_x: str = ""
) -> bytes:
    """Shares against a count (`log_x` "count"), another share ("share") or a plain number."""
    figure, axes = _axes(x_label, y_label)
    colours = iter(_COLOURS * 3)
    for name, (x, y) in lines.items():
        if name == CONTROL:
            axes.plot(x, y, "--", color="#80868f", label=name)
        else:
            axes.plot(x, y, color=next(colours), label=name, linewidth=1.8)
    if log_x:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set_major_formatter(
            "{x:g}" if log_x == "count" else lambda value, _: f"{100 * value:g}%"
        )
        if log_x == "count":
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, fontsize=9)
    return _png(figure)


def heat_map(
    values: ArrayLike,
    steps: Sequence[float],
    x_label: str,
    y_label: str,
    marked: tuple[float, float],
) -> bytes:
    """Shares on a square grid, whose rows run along y, with a cross at `marked`."""
    figure, axes = _axes(x_label, y_label)
    mesh = axes.pcolormesh(steps, steps, values, shading="nearest", vmin=0)
    axes.plot(*marked, "w+", markersize=12, markeredgewidth=2)
    figure.colorbar(mesh, label="rank-1", format=PercentFormatter(1))
    return _png(figure)


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    return file.getvalue()
