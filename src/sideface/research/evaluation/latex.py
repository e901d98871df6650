"""Text and tables as LaTeX that pdfLaTeX takes with no package but booktabs."""

from __future__ import annotations

import unicodedata

import jinja2
from anyascii import anyascii

_SYMBOLS = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # At a row's start, these would be options.
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "–": "–", "…": r"\ldots{}"},
    **{"σ": r"$\sigma$", "α": r"$\alpha$", "°": r"$^\circ$", "×": r"$\times$"},
}
_ACCENTED = "àáâãäçèéêëìíîïñòóôõöùúûüýÿåæøßłšžčćő"


def escaped(value: object) -> str:
    """Other scripts are spelt in Latin letters, as pdfLaTeX would stop at them."""
    letters = unicodedata.normalize("NFC", " ".join(str(value).split()))
    plain = "".join(c if c in _SYMBOLS or c.lower() in _ACCENTED else anyascii(c) for c in letters)
    marked = "".join(_SYMBOLS.get(c, c) for c in plain if c.isprintable())
    return marked.replace("--", "-{}-").replace("–", "--")


def rendered(template: str, **values: object) -> bytes:
    """Every value that a template prints is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sideface.research.evaluation"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        finalize=escaped,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values).encode()
