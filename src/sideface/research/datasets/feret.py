"""Color FERET and grey FERET (Phillips et al. 1998)."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from sideface.core.faces import Landmarks
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset, Sample, text_of

LAYOUT = "FERET: 00001_930831_fa.ppm[.bz2] (Color) or 00001fa010_930831.tif[.bz2] (grey)"

_COLOR = re.compile(r"(\d{5})_\d{6}_([a-z]{2})(?:_[a-c])?\.", re.IGNORECASE)
_GREY = re.compile(r"(\d{5})([a-z]{2})\d{3}[a-z]*_\d{6}\.", re.IGNORECASE)
_POSES = {"fa": FRONTAL, "fb": FRONTAL, "pl": PROFILE, "pr": PROFILE}
_POSES |= {"hl": "67.5°", "hr": "67.5°", "ql": "22.5°", "qr": "22.5°"}
_POINT = re.compile(r"^(left_eye|right_eye|nose|mouth)_coordinates=(\d+) +(\d+)", re.MULTILINE)


def read(root: Path, photos: list[Path]) -> Dataset | None:
    full_size = [
        p for p in photos if not {"smaller", "thumbnails"} & set(p.relative_to(root).parts)
    ]
    for layout, pattern in (("color-feret", _COLOR), ("grey-feret", _GREY)):
        # A photo may be there both packed and unpacked.
        found = {
            p.name.split(".")[0]: (m, p) for p in full_size[::-1] if (m := pattern.match(p.name))
        }
        ordered = sorted(found.items(), key=lambda item: (item[1][0][2].lower(), item[0]))
        samples = [
            Sample(m[1], str(p), _POSES[m[2].lower()], functools.partial(_landmarks, p, m[1], stem))
            for stem, (m, p) in ordered
            if m[2].lower() in _POSES
        ]
        if samples:
            return Dataset(layout, root, samples)
    return None


def _landmarks(photo: Path, person: str, stem: str) -> Landmarks | None:
    for data in photo.absolute().parents[2:3]:
        inner = f"ground_truths/name_value/{person}/{stem}.txt"
        for file in (data / inner, *data.parent.parent.glob(f"dvd*/data/{inner}")):
            if file.exists():
                return {name: (int(x), int(y)) for name, x, y in _POINT.findall(text_of(file))}
    return None
