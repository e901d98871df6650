"""Do one job for many photos, so that a bad photo costs only its own result."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from pathlib import Path

from sideface.core.errors import FaceError, PhotoError, UsageError
from sideface.core.faces import Face, Landmarks, PhotoResult
from sideface.core.parallel import ordered_map
from sideface.media.folders import PathLike, expand
from sideface.media.photos import PhotoLike, within_memory
from sideface.media.sources import label_of

Job = Callable[[PhotoLike, Landmarks | None], Sequence[Face]]


def result_of(job: Job, photo: PhotoLike, landmarks: Landmarks | None, label: str) -> PhotoResult:
    try:
        with within_memory():
            return PhotoResult(label, None, job(photo, landmarks))
    except (PhotoError, FaceError, UsageError) as error:
        return PhotoResult(label, str(error), [])


def for_each_photo(
    job: Job,
    photos: Iterable[PhotoLike] | PathLike,
    landmarks: Mapping[Path, Landmarks] | None = None,
) -> Generator[PhotoResult]:
    """`landmarks` are by the photo's real path."""

    def one(photo: PhotoLike) -> PhotoResult:
        label = label_of(photo)
        placed = landmarks.get(Path(label).resolve()) if landmarks and label else None
        return result_of(job, photo, placed, label)

    return ordered_map(one, expand([photos]) if isinstance(photos, str | os.PathLike) else photos)
