"""SCface (Grgic, Delac and Grgic 2011)."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from sideface.core.faces import Landmarks
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Dataset, Sample, text_of

LAYOUT = "SCface: mugshot_frontal_*_all/, mugshot_rotation_all/, surveillance_cameras_distance_*/"

_MUGSHOT = re.compile(r"mugshot_[a-z_]+/(\d{3})_(frontal|f|[lr][1-4])\.\w+$")
_CAMERA = re.compile(r"surveillance_cameras_distance_(\d)/(?:[^/]+/)*(\d{3})_[^/]+$")
# Cameras 6 and 7 see at night and 8 takes an infrared mugshot. The usual protocols use 1 to 5.
_INFRARED = re.compile(r"_cam[678](?!\d)", re.IGNORECASE)
_STEPS = {"1": "22.5°", "2": "45°", "3": "67.5°", "4": PROFILE}
_POINTS = ("left_eye", "right_eye", "nose", "mouth")


def read(root: Path, photos: list[Path]) -> Dataset | None:
    samples = []
    has_cropped = any("frontal_cropped" in str(photo.parent) for photo in photos)
    for photo in photos:
        path = photo.absolute().as_posix().lower()
        if mugshot := _MUGSHOT.search(path):
            person, pose = mugshot[1], _STEPS.get(mugshot[2][-1], FRONTAL)
        elif camera := _CAMERA.search(path):
            person, pose = camera[2], f"distance {camera[1]}"
            if _INFRARED.search(photo.name):
                pose = f"infrared, {pose}"
        else:
            continue
        if has_cropped and "frontal_original" in path:
            continue  # The same shot again.
        # all.txt goes by file stem, and "NNN_frontal" stands in several folders at several sizes.
        marked = pose != FRONTAL or "frontal_cropped" in path
        lookup = functools.partial(_landmarks, root, photo.stem.lower() if marked else "")
        samples.append(Sample(person, str(photo), pose, lookup))
    return Dataset("scface", root, samples) if samples else None


def _landmarks(root: Path, stem: str) -> Landmarks | None:
    return _all_landmarks(root.absolute()).get(stem)


@functools.cache
def _all_landmarks(root: Path) -> dict[str, Landmarks]:
    marked: dict[str, Landmarks] = {}
    for file in root.rglob("all.txt"):
        for stem, numbers in re.findall(r"^\s*([^\s.]+)\S*((?:[ \t]+\d+){8})", text_of(file), re.M):
            values = [int(number) for number in numbers.split()]
            marked[stem.lower()] = {
                name: values[2 * i : 2 * i + 2] for i, name in enumerate(_POINTS)
            }
    return marked
