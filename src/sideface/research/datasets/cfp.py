"""Celebrities in Frontal-Profile (Sengupta et al. 2016)."""

from __future__ import annotations

import functools
import re
from pathlib import Path

import numpy as np

from sideface.core.errors import DataError
from sideface.core.faces import Landmarks
from sideface.research.datasets.dataset import Dataset, Pair, Sample, numbers_in, text_of

LAYOUT = "CFP: Data/Images/<person>/{frontal,profile}/*.jpg"

_PHOTO = re.compile(r"(?:^|/)Images/(\d+)/(frontal|profile)/[^/]+$")
_MIDLINE = {"nose": [21], "mouth": [27, 29], "chin": [8], "bridge": [18]}
_ONE_SIDE = {"eye": [12, 13, 14, 15, 16, 17], "mouth": [25], "ear": [0, 1]}


def read(root: Path, photos: list[Path]) -> Dataset | None:
    found = [(p, m) for p in photos if (m := _PHOTO.search(p.absolute().as_posix()))]
    if not found:
        return None
    samples = [Sample(m[1], str(p), m[2], functools.partial(landmarks, p)) for p, m in found]
    return Dataset("cfp", root, samples, functools.partial(_pairs, samples))


def landmarks(photo: Path) -> Landmarks | None:
    """CFP marks 30 points on one half of each face."""
    photo = photo.absolute()
    inner = photo.relative_to(photo.parents[2]).with_suffix(".txt")
    files = sorted(photo.parents[3].glob(f"Fiducial*/{inner.as_posix()}"))
    if not files:
        return None
    numbers = numbers_in(files[0])
    if len(numbers) != 60:
        raise DataError(f"{files[0]} holds {len(numbers)} numbers where CFP has 30 points")
    thirty = np.reshape(numbers, (30, 2))
    ear, nose, chin = thirty[[0, 21, 8]] @ np.array([1, 1j])
    side = "left" if ((ear - nose) * (chin - nose).conjugate()).imag > 0 else "right"
    parts = _MIDLINE | {f"{side}_{part}": rows for part, rows in _ONE_SIDE.items()}
    return {name: thirty[rows].mean(axis=0).tolist() for name, rows in parts.items()}


def _pairs(samples: list[Sample]) -> list[Pair]:
    """The frontal-profile pairs of each verification fold, as far as their photos are there."""
    protocol = Path(samples[0].path).absolute().parents[4] / "Protocol"
    if not protocol.is_dir():
        return []
    paths = {Path(sample.path).parts[-3:]: sample.path for sample in samples}
    frontals, profiles = (
        {
            int(number): paths.get(tuple(path.split("/")[-3:]))
            for number, path in re.findall(r"(\d+)\s+(\S+)", text_of(protocol / name))
        }
        for name in ("Pair_list_F.txt", "Pair_list_P.txt")
    )
    pairs = []
    for listing in sorted(protocol.glob("Split/FP/*/*.txt")):
        numbers = [int(number) for number in numbers_in(listing)]
        for frontal, profile in zip(numbers[::2], numbers[1::2], strict=False):
            if (first := frontals.get(frontal)) and (second := profiles.get(profile)):
                pairs.append(Pair(listing.parent.name, first, second))
    return pairs
