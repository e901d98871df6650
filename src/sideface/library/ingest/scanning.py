"""Bring the library in step with folders of photos and clips."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sideface.core.errors import DataError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library.changes import changing
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing
from sideface.library.derived.rebuilding import ready_engine, retry_after_rebuild
from sideface.library.ingest import survey
from sideface.library.ingest.folding import fold_copies
from sideface.library.ingest.reading import Reader, Reading, is_clip
from sideface.library.ingest.scanned_files import remove_missing_files, store_scanned_file
from sideface.library.ingest.survey import Survey
from sideface.media.folders import Listing, PathLike, list_media
from sideface.media.kinds import is_raw
from sideface.media.stamps import stamp_of
from sideface.storage import files, listing, photos, retention
from sideface.storage.transactions import WriteTransaction

_COMMIT_SECONDS = 0.5  # Finished files are committed this often, so that a kill costs little.
_WAIT_SECONDS = 0.2  # between looks at the files that another scan has claimed
# Faces are grouped during a scan, so that naming can begin. In files, the gap between two
# groupings doubles from the first number to the second.
_FIRST_GROUPING = 125
_GROUPING_EVERY = 1000


@dataclass
class Scan(Value):
    """Counts of files: `read` for their faces; `known` under another path or with other tags;
    `unchanged`, or done by another scan meanwhile; and `gone`. `away` lists the folders and drives
    that are missing or empty, whose faces are kept. `errors` gives a message for each path."""

    read: int = 0
    known: int = 0
    unchanged: int = 0
    gone: int = 0
    new_faces: int = 0
    faces: int = 0
    named: int = 0
    groups: int = 0
    away: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    passed_over: dict[str, int] = field(default_factory=dict)


def scan(context: Context, folders: Sequence[PathLike], progress: Progress) -> Scan:
    """Scan these folders, or with none those scanned before. Whatever a scan has not finished, the
    next one finds still to be done."""
    found = list_media(survey.roots_of(folders, _scanned_folders(context)), context.database.file)
    if not context.database.exists() and not any(found.paths.values()):
        raise DataError(f"{', '.join(found.paths)} holds no photos or clips; check the path")
    context.create()
    return retry_after_rebuild(context, lambda: _scan(context, found, progress))


def _scan(context: Context, found: Listing, progress: Progress) -> Scan:
    engine = ready_engine(context)
    _add_folders(context, [root for root, paths in found.paths.items() if paths])
    due = Survey()
    with context.read() as tx:
        unsigned = photos.without_signature(tx)
    for root in found.paths:
        with context.read() as tx:
            stored = files.under(tx, root)
        due.add(root, found, stored, unsigned)

    result = Scan(unchanged=due.unchanged, errors=due.errors, passed_over=dict(found.passed_over))
    moved_from: set[str] = set()
    if due.changed:
        engine.prepare()
        moved_from = _FileScanner(context, Reader(context, engine), result, unsigned).run(
            due.changed, progress
        )
    result.gone = len(moved_from.union(due.missing))
    _remove_missing(context, due, moved_from)
    fold_copies(context, progress)
    grouping.link_waiting(context, progress=progress)
    grouping.finish(context, progress)
    guessing.catch_up(context)
    with context.read() as tx:
        result.faces, result.named, result.groups = listing.library_counts(tx)
        scanned = files.folders(tx)
    result.away = [path for path in due.away if any(map(Path(path).is_relative_to, scanned))]
    return result


def _scanned_folders(context: Context) -> list[str]:
    if not context.database.exists():
        return []
    with context.read() as tx:
        return files.folders(tx)


def _add_folders(context: Context, roots: Iterable[str]) -> None:
    """A folder takes the place of any that lie in it."""
    for root in roots:
        known = _scanned_folders(context)
        if not any(map(Path(root).is_relative_to, known)):
            with context.write() as tx:
                files.remove_folders(
                    tx, [each for each in known if Path(each).is_relative_to(root)]
                )
                files.add_folder(tx, root)


def _remove_missing(context: Context, due: Survey, moved_from: set[str]) -> None:
    """Remove the files that are gone, and each folder whose photos have all turned up elsewhere."""
    with context.read() as tx:
        has_abandoned = bool(retention.abandoned_versions(tx))
        left = [folder for folder in files.folders(tx) if not files.is_any_under(tx, folder)]
    emptied = [f for f in left if any(Path(path).is_relative_to(f) for path in moved_from)]
    if due.missing or has_abandoned or emptied:
        with changing(context) as writing:
            unreadable = [
                file.path for each in emptied for file in files.under(writing, each) if file.error
            ]
            files.remove_folders(writing, emptied)
            remove_missing_files(
                context, writing, [*due.missing, *unreadable], due.missing_with_folder
            )


class _FileScanner:
    """Reads files on all cores, and stores them in small batches. It counts them in a `Scan`."""

    def __init__(self, context: Context, reader: Reader, result: Scan, unsigned: set[int]) -> None:
        self._context = context
        self._reader = reader
        self._result = result
        self._unsigned = unsigned
        self._claimed: set[str] = set()
        self._moved_from: set[str] = set()
        self._mount_of = functools.cache(survey.mount_of)

    def run(self, paths: list[str], progress: Progress) -> set[str]:
        """Returns the paths that any of these files have moved from."""
        batch: list[Reading] = []
        committed = time.monotonic()
        next_grouping = _FIRST_GROUPING
        try:
            for done, reading in enumerate(
                progress(self._readings(paths), len(paths), "Scanning"), 1
            ):
                if reading:
                    batch.append(reading)
                if done >= next_grouping or time.monotonic() - committed > _COMMIT_SECONDS:
                    self._commit(batch)
                    batch = []
                    committed = time.monotonic()
                if next_grouping <= done < len(paths):
                    next_grouping += min(next_grouping, _GROUPING_EVERY)
                    grouping.link_waiting(self._context, expected=len(paths) - done)
                    guessing.catch_up(self._context)
            self._commit(batch)
        finally:
            with contextlib.suppress(Exception):  # The connection may be what has failed.
                self._release(list(self._claimed))
        return self._moved_from

    def _readings(self, paths: list[str]) -> Iterator[Reading | None]:
        """Yields None now and then while it waits for another scan.

        Raw files and clips come last, so that the photos beside them are stored first.
        """
        clips = {path for path in paths if is_clip(path)}
        stills = sorted((path for path in paths if path not in clips), key=is_raw)
        taken: list[str] = []
        with contextlib.closing(ordered_map(self._read, self._claim(stills, taken))) as readings:
            yield from readings
        # A clip's frames use every core already.
        yield from map(self._read, self._claim(sorted(clips), taken))
        while taken:
            yield None
            time.sleep(_WAIT_SECONDS)
            waited_for, taken = taken, []
            yield from map(self._read, self._claim(waited_for, taken))

    def _claim(self, paths: Iterable[str], taken: list[str]) -> Iterator[str]:
        """Yield the paths that no other scan is reading, and add the rest to `taken`."""
        for path in paths:
            if self._context.database.claim(path):
                self._claimed.add(path)
                yield path
            else:
                taken.append(path)

    def _read(self, path: str) -> Reading:
        with self._context.read() as tx:
            file = files.get(tx, path)
        if file and survey.is_current(file, stamp_of(path), self._unsigned):
            return Reading(path, file.stamp)  # Another scan has done it meanwhile.
        return self._reader.read(path)

    def _commit(self, batch: list[Reading]) -> None:
        news = [reading for reading in batch if reading.picture or reading.error]
        self._result.unchanged += len(batch) - len(news)
        self._result.errors.update((each.path, each.error) for each in news if each.error)
        outdated = []
        if lasting := [reading for reading in news if not reading.error_is_transient]:
            with changing(self._context) as tx:
                outdated = [reading.path for reading in lasting if not self._store(tx, reading)]
        if outdated:
            self._commit([self._reader.read(path) for path in outdated])
        self._release([reading.path for reading in batch if reading.path not in outdated])

    def _store(self, tx: WriteTransaction, reading: Reading) -> bool:
        """Store a reading. Returns False if it lacks faces that another scan has just deleted."""
        version = reading.picture and photos.find_version(tx, reading.picture.media)
        is_known = bool(version and version.is_searched)
        if reading.picture and not (is_known or reading.picture.is_searched):
            return False
        gain = store_scanned_file(
            self._context, tx, reading, self._mount_of(Path(reading.path).parent)
        )
        self._result.new_faces += gain.faces
        self._moved_from.update(gain.old_paths)
        if is_known:
            self._result.known += 1
        elif reading.picture:
            self._result.read += 1
        return True

    def _release(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._context.database.release(path)
            self._claimed.discard(path)
