"""Another method's embeddings or scores, to be measured on the same splits."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sideface.core.arrays import Matrix, unit
from sideface.core.errors import DataError
from sideface.media.sources import COLUMN_ALIASES
from sideface.media.tables import Row, read_table
from sideface.research.datasets.dataset import Dataset
from sideface.research.learning.observations import Observation

Scorer = Callable[[Observation, Sequence[Observation]], Matrix]
"""A probe's score for each photo of a gallery: higher is more alike, and −∞ is a failure."""

_LABELS = ("photo", "person", "pose", "")


def read_embeddings(table: Path, dataset: Dataset) -> Scorer:
    """A CSV with the column `photo` and one for each number. Photos are compared by cosine."""
    photo_in = _photo_finder(dataset)
    vectors: dict[str, Matrix] = {}
    for row in read_table(table, ("photo",), COLUMN_ALIASES):
        values = [row.number(column) for column in row.cells if column not in _LABELS]
        if all(value is None for value in values):
            continue
        if None in values or len(values) != len(next(iter(vectors.values()), values)):
            raise row.fail("some numbers are missing; give all of them, or none for a failure")
        vectors[photo_in(row, "photo")] = unit(np.array(values, float))
    if not vectors:
        raise DataError(f"{table} holds no embeddings; put the numbers after the photo column")

    def score(probe: Observation, gallery: Sequence[Observation]) -> Matrix:
        own, others = vectors.get(probe.sample.path), (vectors.get(g.sample.path) for g in gallery)
        return np.array([-np.inf if own is None or v is None else own @ v for v in others])

    return score


def read_scores(table: Path, dataset: Dataset) -> Scorer:
    """A CSV with the columns probe, gallery and score. A blank score is a failure."""
    photo_in = _photo_finder(dataset)
    scores = {
        (photo_in(row, "probe"), photo_in(row, "gallery")): row.number("score")
        for row in read_table(table, ("probe", "gallery", "score"))
    }

    def score(probe: Observation, gallery: Sequence[Observation]) -> Matrix:
        keys = [(probe.sample.path, one.sample.path) for one in gallery]
        # Were a comparison that is left out taken for a low score, leaving out rivals would win.
        if missing := next((key for key in keys if key not in scores), None):
            raise DataError(
                f"{table} has no row for {' against '.join(map(dataset.name_of, missing))}; "
                "it needs "
                "every comparison in the scores.csv that --out writes, blank where yours failed"
            )
        return np.array([-np.inf if scores[key] is None else scores[key] for key in keys])

    return score


def _photo_finder(dataset: Dataset) -> Callable[[Row, str], str]:
    """Photos are named as in splits.csv, or by any path that leads to them."""
    by_name = {dataset.name_of(sample.path): sample.path for sample in dataset.samples}
    real = functools.cache(os.path.realpath)
    by_place = {real(sample.path): sample.path for sample in dataset.samples}

    def find(row: Row, column: str) -> str:
        name = row.text(column).replace("\\", "/")
        found = (
            by_name.get(name) or by_place.get(real(name)) or by_place.get(real(row.path(column)))
        )
        if found is None:
            raise row.fail(
                f"{name!r} is no photo of the data set; write it like {next(iter(by_name))}"
            )
        return found

    return find
