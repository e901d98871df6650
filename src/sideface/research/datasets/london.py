"""The Face Research Lab London Set (DeBruine and Jones 2017)."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from sideface.core.errors import DataError
from sideface.core.faces import Landmarks
from sideface.media.tables import read_table
from sideface.research.datasets.dataset import (
    FRONTAL,
    PROFILE,
    QUARTER,
    Dataset,
    Sample,
    numbers_in,
)

LAYOUT = "London: {neutral,smiling}_<view>/<person>_<nn>.jpg"

_PHOTO = re.compile(
    r"/(?:neutral|smiling)_(?:left_|right_)?(front|3quarter|profile)/(\d+)_\d+\.\w+$"
)
_POSES = {"front": FRONTAL, "3quarter": QUARTER, "profile": PROFILE}
_ROWS = {
    "left_eye": 0,
    "right_eye": 1,
    "left_mouth": 87,
    "right_mouth": 93,
    "mouth": 96,
    "chin": 129,
}


def read(root: Path, photos: list[Path]) -> Dataset | None:
    found = [(p, m) for p in photos if (m := _PHOTO.search(p.absolute().as_posix()))]
    if not found:
        return None
    groups = _groups(found[0][0].parent.parent / "london_faces_info.csv")
    samples = [
        Sample(
            m[2], str(p), _POSES[m[1]], functools.partial(landmarks, p), groups.get(int(m[2]), {})
        )
        for p, m in found
    ]
    return Dataset("london", root, samples)


def landmarks(photo: Path) -> Landmarks | None:
    """Only neutral fronts have a template, and it does not mark the tip of the nose."""
    template = photo.with_suffix(".tem")
    if not template.exists():
        return None
    numbers = numbers_in(template)[1:]
    if len(numbers) < 2 * 189:
        raise DataError(f"{template} holds fewer than London's 189 points")
    return {name: numbers[2 * row : 2 * row + 2] for name, row in _ROWS.items()}


def _groups(table: Path) -> dict[int, dict[str, str]]:
    if not table.exists():
        return {}
    groups = {}
    for row in read_table(table, ("face_id",)):
        age = row.number("face_age")
        labels = {
            "gender": row.text("face_gender").lower(),
            "ethnicity": row.text("face_eth").lower(),
            "age": ""
            if age is None
            else "under 25"
            if age < 25
            else "25–34"
            if age < 35
            else "35+",
        }
        groups[int(row.number("face_id") or 0)] = {k: v for k, v in labels.items() if v}
    return groups
