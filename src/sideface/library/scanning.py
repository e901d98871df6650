"""Bring the library in step with folders of photos and clips."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sideface.core.errors import DataError, UsageError
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library import grouping, guessing
from sideface.library.changes import Change, changing
from sideface.library.reading import Reader, Reading, is_clip, stamp_of
from sideface.library.session import Session
from sideface.library.shelving import release_unheld, shelve
from sideface.media.folders import PassedOver, PathLike, media_in

_COMMIT_SECONDS = 0.5
_FIRST_GROUPING, _GROUPING_EVERY = 125, 1000  # files; the gap doubles from the one to the other
_WAIT_SECONDS = 0.2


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


class Scanner:
    """One run of `scan`. Whatever it has not finished, the next one finds still to be done."""

    def __init__(self, session: Session, progress: Progress) -> None:
        self._session, self._store, self._progress = session, session.store, progress
        self._scan, self._passed_over = Scan(), PassedOver()
        self._claimed: set[str] = set()
        self._mount = functools.cache(_mount_of)

    def run(self, folders: Sequence[PathLike]) -> Scan:
        session, scan = self._session, self._scan
        roots = self._roots(folders)
        found = {root: self._listed(root) for root in roots}
        if not session.database.exists() and not any(found.values()):
            raise DataError(f"{', '.join(roots)} holds no photos or clips; check the path")
        session.create()
        self._reader = Reader(session, session.ready())
        session.engine.prepare()
        changed, missing = self._compared(found)
        try:
            self._read_all(changed)
        finally:
            with contextlib.suppress(Exception):
                self._release(self._claimed)
        with session.reading():
            has_gone = bool(missing or self._store.faces.unheld_media())
        if has_gone:
            with changing(session) as change:
                self._store.files.remove(missing)
                release_unheld(change)
        grouping.group_waiting(session, progress=self._progress)
        grouping.finish(session, self._progress)
        guessing.catch_up(session)
        with session.reading():
            scan.faces, scan.named, scan.groups = self._store.listing.counts()
        scan.gone, scan.passed_over = len(missing), dict(self._passed_over)
        return scan

    def _roots(self, folders: Sequence[PathLike]) -> list[str]:
        known = []
        if self._session.database.exists():
            with self._session.reading():
                known = self._store.files.folders()
        roots = [os.path.realpath(Path(each).expanduser()) for each in folders] or known
        if not roots:
            raise UsageError("name a folder to scan")
        for root in roots:
            if Path(root).is_file():
                raise UsageError(f"{root} is a file; give the folder that holds it")
            if not Path(root).exists() and not any(map(Path(root).is_relative_to, known)):
                raise DataError(f"{root} does not exist; check the path")
        return [
            r for r in dict.fromkeys(roots) if not any(Path(o) in Path(r).parents for o in roots)
        ]

    def _listed(self, root: str) -> list[str]:
        gallery = os.path.realpath(self._session.database.label)
        return list(media_in(root, self._passed_over, gallery)) if Path(root).exists() else []

    def _compared(self, found: dict[str, list[str]]) -> tuple[list[str], list[str]]:
        """The files that are new or have changed, and the known ones that have been deleted."""
        scan, files, changed, missing = self._scan, self._store.files, [], []
        for root, paths in found.items():
            with self._session.reading():
                known, folders = {each.path: each for each in files.under(root)}, files.folders()
            if not paths:
                scan.away.append(root)
                continue
            if not any(map(Path(root).is_relative_to, folders)):
                with self._session.writing():
                    for folder in filter(lambda each: Path(each).is_relative_to(root), folders):
                        files.set_folder(folder, False)
                    files.set_folder(root, True)
            for path in paths:
                file = known.pop(path, None)
                if file is None or file.stamp != stamp_of(path):
                    changed.append(path)
                else:
                    scan.unchanged += 1
                    scan.errors |= {path: file.error} if file.error else {}
            # A broken link or a folder that cannot be listed stands in the list for all below it.
            closed = tuple(path + os.sep for path in changed if known and not Path(path).is_file())
            unplugged = {m for m in {f.mount for f in known.values()} if not os.path.ismount(m)}
            unplugged -= {m for m in unplugged if not m or Path(root).is_relative_to(m)}
            scan.away += sorted(unplugged)
            missing += [
                path
                for path, file in known.items()
                if not (file.mount in unplugged or path.startswith(closed) or Path(path).is_file())
            ]
        return changed, missing

    def _read_all(self, paths: list[str]) -> None:
        batch: list[Reading] = []
        committed, due = time.monotonic(), _FIRST_GROUPING
        for done, reading in enumerate(
            self._progress(self._readings(paths), len(paths), "Scanning"), 1
        ):
            batch += [reading] if reading else []
            if done >= due or time.monotonic() - committed > _COMMIT_SECONDS:
                self._commit(batch)
                committed = time.monotonic()
            if done >= due and done < len(paths):  # so that naming can begin
                due += min(due, _GROUPING_EVERY)
                grouping.group_waiting(self._session, len(paths) - done)
                guessing.catch_up(self._session)
        self._commit(batch)

    def _readings(self, paths: list[str]) -> Iterator[Reading | None]:
        """None for a file that another scan has done, and now and then while one is waited for."""
        clips = {path for path in paths if is_clip(path)}
        taken: list[str] = []
        photos = self._claim((path for path in paths if path not in clips), taken)
        with contextlib.closing(ordered_map(self._read, photos)) as readings:
            yield from readings
        # A clip's frames use every core already.
        yield from map(self._read, self._claim(sorted(clips), taken))
        while taken:
            yield None
            time.sleep(_WAIT_SECONDS)
            waited, taken = taken, []
            yield from map(self._read, self._claim(waited, taken))

    def _claim(self, paths: Iterable[str], taken: list[str]) -> Iterator[str]:
        for path in paths:
            if self._session.database.claim(path):
                self._claimed.add(path)
                yield path
            else:
                taken.append(path)

    def _read(self, path: str) -> Reading:
        with self._session.reading():
            file = self._store.files.get(path)
        if file and file.stamp == stamp_of(path):
            return Reading(path, file.stamp)
        return self._reader.read(path)

    def _commit(self, batch: list[Reading]) -> None:
        if any(each.media or each.error for each in batch):
            with changing(self._session) as change:
                for reading in batch:
                    self._count(change, reading)
        else:
            self._scan.unchanged += len(batch)
        self._release({each.path for each in batch})
        batch.clear()

    def _count(self, change: Change, reading: Reading) -> None:
        scan = self._scan
        scan.errors |= {reading.path: reading.error} if reading.error else {}
        if not (reading.media or reading.error):
            scan.unchanged += 1
        elif not reading.passing:
            known = self._reader.known(reading.media) if reading.media else None
            if reading.media and not (known or reading.is_new):  # Another scan has just dropped it.
                reading = self._reader.read(reading.path)
            scan.new_faces += shelve(change, reading, known, self._mount(Path(reading.path).parent))
            scan.read += bool(reading.media and not known)
            scan.known += bool(known)

    def _release(self, paths: set[str]) -> None:
        for path in list(paths):
            self._session.database.release(path)
            self._claimed.discard(path)


def drop(session: Session, folder: PathLike) -> int:
    """Erase what `scan` stored of a folder, and return how many files that was."""
    root, files = os.path.realpath(Path(folder).expanduser()), session.store.files
    with session.reading():
        folders = [each for each in files.folders() if Path(each).is_relative_to(root)]
        if not (folders or files.under(root)):
            raise UsageError(f"nothing in {root} was scanned; `sideface folders` lists what was")
    with changing(session, erases=True) as change:
        paths = [file.path for file in files.under(root)]
        files.remove(paths)
        for each in folders:
            files.set_folder(each, False)
        release_unheld(change, erases=True)
    guessing.catch_up(session)
    return len(paths)


def _mount_of(folder: Path) -> str:
    real = folder.resolve()
    return str(
        next(
            each
            for each in itertools.chain([real], real.parents)
            if os.path.ismount(each) or each == each.parent
        )
    )
