"""Hand-placed landmarks for a data set, kept in the CSV that `fit` reads."""

from __future__ import annotations

import hashlib
import os
import threading
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.faces import LANDMARK_NAMES, Landmarks, checked_landmarks
from sideface.media.outputs import TEXT, check_outputs, csv_bytes, write_bytes
from sideface.media.photos import Photo
from sideface.media.sources import PLACED, read_entries
from sideface.research.datasets.dataset import Sample
from sideface.research.datasets.reading import read_dataset

Cells = dict[str, str]

_POINTS = [f"{name}_{axis}" for name in PLACED for axis in "xy"]
_HASH = "photo_hash"  # by which a labelled photo is known again after its folder is renamed


class Labels:
    """The table lists every photo of the set; those not yet labelled have blank landmarks. It is
    read again whenever it has changed, so that edits made to it meanwhile are kept."""

    def __init__(self, dataset: Path, table: Path) -> None:
        self.dataset, self.table = read_dataset(dataset, lone_photos=True), table
        self.samples, self._source = self.dataset.samples, dataset
        check_outputs([(table, TEXT)], [sample.path for sample in self.samples])
        self._lock = threading.RLock()
        self._paths = [os.path.realpath(sample.path) for sample in self.samples]
        self._read: tuple[bytes, dict[str, Cells]] | None = None
        try:
            self._rows()
        except DataError as error:
            raise UsageError(f"{error}; mend it, or name another table with --labels") from None

    def placed(self) -> list[Landmarks | None]:
        rows = self._rows()
        return [_landmarks(rows[path]) for path in self._paths]

    def place(self, number: int, landmarks: Landmarks) -> None:
        """Keep these landmarks for one photo, and save the table."""
        path, folder = self._paths[number], self.table.resolve().parent
        picture = Photo(path).picture()
        checked_landmarks(landmarks, (picture.width, picture.height))
        with self._lock:
            rows = dict(self._rows())
            rows[path] = {**rows[path], **_cells(landmarks), _HASH: _hash(path)}
            names = (
                "person",
                "photo",
                *(name for row in rows.values() for name in row if row[name]),
            )
            header = [*(n for n in dict.fromkeys(names) if n not in _POINTS), *_POINTS]
            table = (
                [
                    str(_from(folder, each)) if name == "photo" else _value(name, row)
                    for name in header
                ]
                for each, row in rows.items()
            )
            write_bytes(self.table, csv_bytes(header, table))

    def _rows(self) -> dict[str, Cells]:
        """By each photo's real path."""
        with self._lock:
            data = self.table.read_bytes() if self.table.exists() else b""
            if self._read is None or self._read[0] != data:
                self._read = (data, self._merged(bool(data)))
            return self._read[1]

    def _merged(self, has_table: bool) -> dict[str, Cells]:
        saved = {
            os.path.realpath(entry.label): {name: row.text(name) for name in row.cells if name}
            | _cells(entry.landmarks)
            for entry, row in (read_entries(self.table) if has_table else ())
        }
        lost = {row.get(_HASH): row for path, row in saved.items() if not Path(path).exists()}
        # Of two tables that name a photo's person, the one that was changed last is right.
        is_newer = (
            has_table
            and self._source.is_file()
            and self._source.stat().st_mtime > self.table.stat().st_mtime
        )
        rows = {}
        for sample, path in zip(self.samples, self._paths, strict=True):
            about = {"person": sample.person, "pose": sample.pose, **sample.groups}
            if path in saved:
                rows[path] = saved[path] | about if is_newer else about | saved[path]
            else:
                moved = lost.get(_hash(path)) if any(lost) else None
                rows[path] = (moved or self._own(sample)) | about
        return rows | {p: row for p, row in saved.items() if p not in rows and Path(p).exists()}

    def _own(self, sample: Sample) -> Cells:
        return _cells(sample.landmarks() if self.dataset.placed else None)


def _cells(landmarks: Landmarks | None) -> Cells:
    given = landmarks or {}
    return {
        f"{name}_{axis}": str(round(given[name][i], 2)) if name in given else ""
        for name in LANDMARK_NAMES
        for i, axis in enumerate("xy")
    }


def _landmarks(row: Cells) -> Landmarks | None:
    names = (name for name in LANDMARK_NAMES if row.get(f"{name}_x"))
    return {name: (float(row[f"{name}_x"]), float(row[f"{name}_y"])) for name in names} or None


def _value(name: str, row: Cells) -> str | float:
    cell = row.get(name, "")
    return float(cell) if cell and name.endswith(("_x", "_y")) else cell


def _hash(path: str) -> str:
    try:
        return "h" + hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]
    except OSError:
        return "unread"


def _from(folder: Path, photo: str) -> Path:
    return Path(photo).relative_to(folder) if Path(photo).is_relative_to(folder) else Path(photo)
