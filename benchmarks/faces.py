"""Faces found in real scenes, and in photos without any: python -m benchmarks.faces"""

from __future__ import annotations

import collections
import csv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common import fold_weights, print_table
from sideface import load_engine, locate_faces
from sideface.core.parallel import ordered_map
from sideface.networks.downloads import YUNET
from sideface.research.evaluation.metrics import Resampler
from sideface.research.evaluation.report import percent
from training.people import FOLDS, SHARED, faceless, held_out

WIDER = SHARED / "data/wider"
KINDS: dict[str, Callable[[dict[str, int]], bool]] = {
    "40 px or more": lambda face: face["height"] >= 40,
    "… in an atypical pose": lambda face: face["height"] >= 40 and face["pose"] > 0,
    "… partly hidden": lambda face: face["height"] >= 40 and face["occlusion"] > 0,
    "24 to 40 px": lambda face: 24 <= face["height"] < 40,
}

_OVERLAP = 0.3  # Our boxes are drawn wider than the set's.


def labelled() -> dict[str, list[dict[str, int]]]:
    faces = collections.defaultdict(list)
    with (WIDER / "boxes.csv").open() as file:
        for row in csv.DictReader(file):
            faces[row.pop("photo")].append({name: int(value) for name, value in row.items()})
    return faces


def matched(
    true: Sequence[dict[str, int]], boxes: Sequence[Sequence[float]]
) -> tuple[list[bool], int]:
    """Whether each labelled face is found, and how many boxes are left over."""
    a = np.array([[face[side] for side in ("x", "y", "width", "height")] for face in true])[:, None]
    b = np.reshape(boxes, (1, -1, 4))
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(
        a[..., :2], b[..., :2]
    )
    shared = np.maximum(sides, 0).prod(axis=2)
    overlap = shared / (a[..., 2:].prod(axis=2) + b[..., 2:].prod(axis=2) - shared + 1e-9)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    found = {row for row, column in pairs if overlap[row, column] >= _OVERLAP}
    return [row in found for row in range(len(true))], len(boxes) - len(found)


def plain_yunet(path: Path) -> list[Sequence[float]]:
    """At full size, with a score over 0.7."""
    image = cv2.imread(str(path))
    _, faces = cv2.FaceDetectorYN.create(str(YUNET.path()), "", image.shape[1::-1], 0.7).detect(
        image
    )
    return [] if faces is None else list(faces[:, :4])


def scene_rows() -> Iterator[list[object]]:
    faces, engine = labelled(), load_engine()
    finders = (lambda path: [f.box for f in locate_faces(path, engine=engine)], plain_yunet)
    results = [
        dict(
            zip(
                faces,
                map(matched, faces.values(), ordered_map(find, map(WIDER.joinpath, faces))),
                strict=True,
            )
        )
        for find in finders
    ]
    for label, photos in (
        ("", list(faces)),
        (", the half kept out of all choices", sorted(faces)[1::2]),
    ):
        for kind, is_of_kind in list(KINDS.items())[: 2 if label else None]:
            chosen = [
                (p, i)
                for p in photos
                for i, f in enumerate(faces[p])
                if is_of_kind(f) and not f["invalid"]
            ]
            resampler = Resampler([photo for photo, _ in chosen])
            rates = (resampler.rate([each[p][0][i] for p, i in chosen]) for each in results)
            yield [kind + label, len(chosen), *map(percent, rates)]
        yield [f"False boxes{label}", "", *(sum(each[p][1] for p in photos) for each in results)]


def faceless_rows() -> Iterator[list[object]]:
    for name in ("sface", "paper"):
        fooled: list[bool] = []
        for fold in FOLDS:
            engine = load_engine(name, fold_weights(fold))
            paths = [shot.path for shot in faceless() if shot.person in held_out(fold)]
            fooled += ordered_map(lambda path, e=engine: bool(locate_faces(path, engine=e)), paths)
        yield [name, f"{sum(fooled)} of {len(fooled)}"]


def main() -> None:
    print_table(("WIDER FACE", "Faces", "sideface", "Plain YuNet"), scene_rows())
    print_table(("Engine", "Faceless photos with a face"), faceless_rows())


if __name__ == "__main__":
    main()
