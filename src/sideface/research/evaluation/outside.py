"""Another method's embeddings, scores or groups, to be measured on the same photos."""

from __future__ import annotations

import functools
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix, unit
from sideface.core.errors import DataError
from sideface.media.sources import COLUMN_ALIASES
from sideface.media.tables import MAX_BYTES, Row, read_table
from sideface.research.datasets.dataset import Dataset
from sideface.research.evaluation.methods import Method
from sideface.research.evaluation.metrics import Resampler
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.learning.observations import Observation

Scorer = Callable[[Observation, Sequence[Observation]], Matrix]
"""A probe's score for each photo of a gallery: higher is more alike, and −∞ is a failure."""

_LABELS = ("photo", "person", "pose", "")
_ALIASES = {
    **dict.fromkeys(("scores", "similarity", "similarities"), "score"),
    **dict.fromkeys(("distances", "dist"), "distance"),
    **dict.fromkeys(("embeddings", "vectors", "features"), "embedding"),
    "probes": "probe",
    "photos": "photo",
}


def read_scorer(method: Method, dataset: Dataset) -> Scorer:
    photos = _Photos(Path(method.source), dataset)
    if method.kind == "embeddings":
        return _by_cosine(photos)
    return _by_table(photos, as_distances=method.kind == "distances")


def read_groups(table: Path, dataset: Dataset) -> dict[str, str]:
    """A CSV with the columns photo and group. A photo without a group stands alone."""
    photos = _Photos(table, dataset)
    rows = read_table(table, ("photo", "group"), {**COLUMN_ALIASES, "cluster": "group"})
    groups = {photos.in_row(row, "photo"): row.text("group") for row in rows}
    # scikit-learn's clusterers write −1 for a point that is in no cluster.
    return {photo: group for photo, group in groups.items() if group not in ("", "-1")}


def check_direction(method: Method, outcomes: Sequence[Outcome]) -> None:
    """Refuse scores that put people's own photos last, far beyond chance."""
    judged = [o for o in outcomes if np.isfinite(o.own_score) and np.isfinite(o.other_scores).any()]
    if method.kind == "embeddings" or len(judged) < 5:
        return
    rivals = [o.other_scores[np.isfinite(o.other_scores)] - o.own_score for o in judged]
    ahead = Resampler([o.probe.person for o in judged]).mean([np.sign(r).mean() for r in rivals])
    if ahead["interval"][0] > ahead["value"] / 2 > 0:
        advice = (
            "if higher means more alike, call the column score and give it to --scores"
            if method.kind == "distances"
            else "if lower means more alike, give it to --distances"
        )
        raise DataError(f"{method.source} ranks people's own photos below strangers'; {advice}")


class _Photos:
    """A file names photos as splits.csv does, or by any path that leads to them."""

    def __init__(self, file: Path, dataset: Dataset) -> None:
        self.file, self.dataset = file, dataset
        self.is_npz = file.suffix.lower() == ".npz"
        self._real = functools.cache(os.path.realpath)
        self._by_name = {dataset.name_of(each.path): each.path for each in dataset.samples}
        self._by_place = {self._real(each.path): each.path for each in dataset.samples}

    def in_row(self, row: Row, column: str) -> str:
        return self._find(row.text(column), lambda: row.path(column), row.fail)

    def in_array(self, names: NDArray[Any]) -> list[str]:
        def find(name: str) -> str:
            return self._find(name, lambda: str(self.file.parent / name), self.fail)

        return list(map(functools.cache(find), names.astype(str).ravel().tolist()))

    def fail(self, problem: str) -> DataError:
        return DataError(f"{self.file}: {problem}")

    def _find(self, name: str, path: Callable[[], str], fail: Callable[[str], DataError]) -> str:
        name = name.replace("\\", "/")
        found = (
            self._by_name.get(name)
            or self._by_place.get(self._real(name))
            or self._by_place.get(self._real(path()))
        )
        if found is None:
            example = next(iter(self._by_name))
            raise fail(f"{name!r} is no photo of the data set; write it like {example}")
        return found


def _by_cosine(photos: _Photos) -> Scorer:
    given = _embeddings_in_arrays(photos) if photos.is_npz else _embeddings_in_rows(photos)
    vectors = {photo: unit(vector) for photo, vector in given if np.isfinite(vector).all()}
    if not vectors:
        raise photos.fail("it holds no embeddings; put the numbers after the photo column")

    def score(probe: Observation, gallery: Sequence[Observation]) -> Matrix:
        own, others = vectors.get(probe.sample.path), (vectors.get(g.sample.path) for g in gallery)
        return np.array([-np.inf if own is None or v is None else own @ v for v in others])

    return score


def _embeddings_in_rows(photos: _Photos) -> Iterator[tuple[str, Matrix]]:
    size = 0
    for row in read_table(photos.file, ("photo",), COLUMN_ALIASES):
        values = [row.number(column) for column in row.cells if column not in _LABELS]
        if all(value is None for value in values):
            continue
        size = size or len(values)
        if None in values or len(values) != size:
            raise row.fail("some numbers are missing; give all of them, or none for a failure")
        yield photos.in_row(row, "photo"), np.array(values, float)


def _embeddings_in_arrays(photos: _Photos) -> Iterator[tuple[str, Matrix]]:
    arrays = _arrays(photos, ("photo",), ("embedding",))
    names, vectors = photos.in_array(arrays["photo"]), arrays["embedding"]
    if vectors.ndim != 2 or len(vectors) != len(names):
        raise photos.fail(f"embedding must have a row for each of the {len(names)} photos")
    return zip(names, vectors.astype(float), strict=True)


def _by_table(photos: _Photos, *, as_distances: bool) -> Scorer:
    """Numbers that are called distances are distances, whichever option gave them."""
    scores: dict[tuple[str, str], float] = {}
    for key, column, value in (_scores_in_arrays if photos.is_npz else _scores_in_rows)(photos):
        sign = -1 if as_distances or column == "distance" else 1
        scores[key] = sign * value if value is not None and np.isfinite(value) else -np.inf

    def score(probe: Observation, gallery: Sequence[Observation]) -> Matrix:
        keys = [(probe.sample.path, one.sample.path) for one in gallery]
        # Were a comparison that is left out taken for a low score, leaving out rivals would win.
        if missing := next((key for key in keys if key not in scores), None):
            raise DataError(
                f"{photos.file} has no row for "
                f"{' against '.join(map(photos.dataset.name_of, missing))}; it needs every "
                "comparison in the scores.csv that --out writes, blank where yours failed"
            )
        return np.array([scores[key] for key in keys])

    return score


_Scores = Iterator[tuple[tuple[str, str], str, float | None]]


def _scores_in_rows(photos: _Photos) -> _Scores:
    for row in read_table(photos.file, ("probe", "gallery"), _ALIASES):
        columns = [name for name in ("score", "distance") if name in row.columns]
        if len(columns) != 1:
            raise photos.fail("it needs either a column score or a column distance")
        key = (photos.in_row(row, "probe"), photos.in_row(row, "gallery"))
        failed = row.text(columns[0]).lower().lstrip("+-") in ("inf", "infinity")
        yield key, columns[0], None if failed else row.number(columns[0])


def _scores_in_arrays(photos: _Photos) -> _Scores:
    arrays = _arrays(photos, ("probe", "gallery"), ("score", "distance"))
    column = "score" if "score" in arrays else "distance"
    probes, gallery = (photos.in_array(arrays[name]) for name in ("probe", "gallery"))
    values = arrays[column].astype(float)
    if values.shape == (len(probes), len(gallery)):
        keys = [(probe, one) for probe in probes for one in gallery]
    elif values.shape == (len(probes),) == (len(gallery),):
        keys = list(zip(probes, gallery, strict=True))
    else:
        raise photos.fail(
            f"{column} has the shape {values.shape}; give it a row for each probe and a column "
            "for each gallery photo, or make all three arrays one length"
        )
    return ((key, column, value) for key, value in zip(keys, values.ravel().tolist(), strict=True))


def _arrays(
    photos: _Photos, names: Sequence[str], one_of: Sequence[str]
) -> dict[str, NDArray[Any]]:
    """The arrays of photos' names, and exactly one of the arrays of numbers."""
    try:
        with zipfile.ZipFile(photos.file) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
                raise photos.fail(f"it unpacks to more than {MAX_BYTES >> 30} GB")
        with np.load(photos.file) as file:
            keys = {_ALIASES.get(key.lower(), key.lower()): key for key in file}
            arrays = {name: file[key] for name, key in keys.items() if name in (*names, *one_of)}
    except OSError as error:
        raise DataError(f"cannot read {photos.file}: {error.strerror or error}") from error
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise photos.fail(
            "it is no whole .npz file of plain arrays; save names as text, with dtype=str"
        ) from error
    numbers = [arrays[name] for name in one_of if name in arrays]
    if not set(names) <= set(arrays) or len(numbers) != 1 or numbers[0].dtype.kind not in "fiu":
        raise photos.fail(
            f"it needs the names in {' and '.join(names)}, and numbers in {' or '.join(one_of)}; "
            f"it holds {', '.join(keys) or 'nothing'}"
        )
    return arrays
