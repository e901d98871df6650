"""Tell whether a folder's weights are what the scripts make today."""

from __future__ import annotations

import ast
import hashlib
import json
from pathlib import Path

from sideface.networks.runtime import file_digest
from training.people import ROOT

LANDMARKER, ENGINES = "landmarker", "engines"
FILES = {LANDMARKER: ("landmarker.onnx",), ENGINES: ("sface.safetensors", "paper.safetensors")}

_STAMPS = "stamps.json"
# The code that shapes each stage's files.
_CODE = {
    LANDMARKER: (
        *("training/landmark*.py", "training/people.py", "training/spoil.py"),
        *("src/sideface/core/geometry.py", "src/sideface/research/drawn_heads.py"),
    ),
    ENGINES: (
        *("training/engines.py", "training/people.py", "training/spoil.py"),
        *(f"src/sideface/{folder}/*.py" for folder in ("paper", "kcca")),
        *(f"src/sideface/detection/{name}.py" for name in ("detector", "passes")),
        *(f"src/sideface/detection/{name}.py" for name in ("landmarker", "locator", "quality")),
        *(f"src/sideface/recognition/{name}.py" for name in ("*_describer", "restore", "bridge")),
        *(f"src/sideface/recognition/{name}.py" for name in ("population", "scorer")),
        *(f"src/sideface/research/learning/{name}.py" for name in ("bridges", "recipes")),
        *(f"src/sideface/research/learning/{name}.py" for name in ("populations", "thresholds")),
    ),
}


def stale_stages(folder: Path) -> list[str]:
    stamps = _read(folder)
    return [stage for stage in FILES if stamps.get(stage) != _stamp(folder, stage)]


def record(folder: Path, stage: str) -> None:
    stamps = {**_read(folder), stage: _stamp(folder, stage)}
    (folder / _STAMPS).write_text(json.dumps(stamps, indent=2) + "\n")


def _read(folder: Path) -> dict[str, str]:
    return json.loads((folder / _STAMPS).read_text()) if (folder / _STAMPS).exists() else {}


def _stamp(folder: Path, stage: str) -> str:
    """A hash of the stage's code, of the landmarker and of the stage's own files."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _CODE[stage] for path in ROOT.glob(pattern)):
        digest.update(_without_prose(path).encode())
    for path in (folder / name for name in (*FILES[LANDMARKER], *FILES[stage])):
        digest.update(file_digest(path).encode() if path.exists() else b"missing")
    return digest.hexdigest()[:16]


def _without_prose(path: Path) -> str:
    """The code's names, operators and constants, without comments, docstrings or layout."""
    tree = ast.parse(path.read_text("utf-8"))
    prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    words = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            words.append("" if id(node) in prose else repr(node.value))
        elif isinstance(node, ast.Name | ast.Attribute | ast.keyword):
            words.append(str(getattr(node, "id", None) or getattr(node, "attr", None) or node.arg))
        elif isinstance(node, ast.operator | ast.unaryop | ast.cmpop | ast.boolop):
            words.append(type(node).__name__)
    return " ".join(word for word in words if word not in ("", "''"))
