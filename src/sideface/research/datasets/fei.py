"""The FEI face database."""

from __future__ import annotations

import re
from pathlib import Path

from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset, Sample

LAYOUT = "FEI: <1..200>-<01..14>.jpg"

_PHOTO = re.compile(r"(\d{1,3})-(0[1-9]|1[0-4])\.\w+$")
_POSES = {"01": PROFILE, "10": PROFILE, "11": FRONTAL}


def read(root: Path, photos: list[Path]) -> Dataset | None:
    """Shots 02 to 09 and 12 to 14 are reported under their own numbers."""
    found = [(p, m) for p in photos if (m := _PHOTO.match(p.name))]
    if 2 * len(found) <= len(photos) or not any(m[2] == "11" for _, m in found):
        return None
    return Dataset(
        "fei", root, [Sample(m[1], str(p), _POSES.get(m[2], f"shot {m[2]}")) for p, m in found]
    )
