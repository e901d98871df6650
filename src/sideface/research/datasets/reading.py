"""Recognise a data set's layout and read it."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from sideface.core.errors import DataError
from sideface.media.folders import PathLike, photos_in
from sideface.media.sources import TABLE_SUFFIXES, folder_entries
from sideface.research.datasets import cfp, fei, feret, london, own, scface
from sideface.research.datasets.dataset import Dataset, Sample, natural

_READERS = (cfp.read, london.read, feret.read, scface.read, fei.read, own.read_folders)
_LAYOUTS = (
    *(m.LAYOUT for m in (cfp, london, feret, scface, fei)),
    own.FOLDER_LAYOUT,
    own.CSV_LAYOUT,
)


def read_dataset(source: PathLike | Dataset, *, lone_photos: bool = False) -> Dataset:
    """The data set in a folder or CSV, with its people in sorted order.

    With `lone_photos`, any folder of photos counts too, each named after its file.
    """
    if isinstance(source, Dataset):
        return source
    root = Path(source)
    if not root.exists():
        raise DataError(f"{root} does not exist; check the path")
    if root.is_dir():
        photos = [Path(photo) for photo in photos_in(root)]
        dataset = next(filter(None, (read(root, photos) for read in _READERS)), None)
        if dataset is None and lone_photos:
            dataset = Dataset(
                own.UNLABELLED, root, [Sample(e.person, e.label) for e in folder_entries(root)]
            )
    else:
        dataset = own.read_csv(root) if root.suffix.lower() in TABLE_SUFFIXES else None
    if dataset is None:
        known = "".join(f"\n  {layout}" for layout in _LAYOUTS)
        raise DataError(f"{root} is in no layout that sideface knows. The known ones:{known}")
    samples = sorted(dict.fromkeys(dataset.samples), key=lambda sample: natural(sample.person))
    return dataclasses.replace(dataset, samples=samples)
