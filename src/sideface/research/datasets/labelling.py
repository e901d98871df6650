"""Hand-placed landmarks for a data set, kept in the CSV that `fit` reads."""

from __future__ import annotations

import os
import threading
from pathlib import Path

from sideface.core.errors import UsageError
from sideface.core.faces import Landmarks, checked_landmarks
from sideface.media.outputs import TEXT, check_outputs, write_bytes
from sideface.media.photos import Photo
from sideface.media.sources import Entry, entries_csv, read_entries
from sideface.research.datasets.reading import read_dataset


class Labels:
    """The table lists every photo of the set; those not yet labelled have blank landmarks."""

    def __init__(self, dataset: Path, table: Path) -> None:
        self.dataset, self.table = read_dataset(dataset, lone_photos=True), table
        self.samples = self.dataset.samples
        check_outputs([(table, TEXT)], [sample.path for sample in self.samples])
        self._lock = threading.Lock()
        self._paths = [os.path.realpath(sample.path) for sample in self.samples]
        self._entries: dict[str, Entry] = {}
        if table.exists():
            if not table.read_bytes().startswith(entries_csv([])):
                raise UsageError(
                    f"{table} is not a table that this page wrote; name another with --labels"
                )
            self._entries = {
                os.path.realpath(entry.label): entry for entry, _ in read_entries(table)
            }
        for sample, path in zip(self.samples, self._paths, strict=True):
            own = sample.landmarks() if self.dataset.placed else None
            self._entries.setdefault(path, Entry(sample.person, path, own))

    def placed(self, number: int) -> Landmarks | None:
        return self._entries[self._paths[number]].landmarks

    def place(self, number: int, landmarks: Landmarks) -> None:
        """Keep these landmarks for one photo, and save the table."""
        path, folder = self._paths[number], self.table.resolve().parent
        picture = Photo(path).picture()
        checked_landmarks(landmarks, (picture.width, picture.height))
        with self._lock:
            entries = {**self._entries, path: Entry(self._entries[path].person, path, landmarks)}
            rows = (
                Entry(e.person, _from(folder, Path(p)), e.landmarks) for p, e in entries.items()
            )
            write_bytes(self.table, entries_csv(rows))
            self._entries = entries


def _from(folder: Path, photo: Path) -> Path:
    return photo.relative_to(folder) if photo.is_relative_to(folder) else photo
