"""Enrol photos: describe them on all cores, and commit them in small batches."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import time
from collections.abc import Iterable, Iterator

from sideface.core.crops import Crop
from sideface.core.errors import FaceError, PhotoError, UsageError
from sideface.core.faces import checked_landmarks
from sideface.core.names import clean_name, spelling_key
from sideface.core.parallel import ordered_map
from sideface.detection.quality import assess
from sideface.library import persons
from sideface.library.changes import changing, decide
from sideface.library.context import Context
from sideface.library.derived import guessing
from sideface.library.derived.rebuilding import ready_engine
from sideface.library.ingest import enrolled_faces
from sideface.library.ingest.enrolment import Enrolment, Prepared, Status, refusal
from sideface.library.ingest.guards import Guard
from sideface.library.ingest.picking import pick_face
from sideface.library.ingest.seen import SeenFace, SeenPicture
from sideface.media.photos import Photo, within_memory
from sideface.media.sources import Entry
from sideface.storage import faces, files, people, statements
from sideface.storage.transactions import ReadTransaction, WriteTransaction
from sideface.versions.signature import signature_of

_COMMIT_SECONDS = 0.25  # Finished photos are committed this often, so that a kill costs little.
_JUDGED_TOGETHER = 16  # of one name's photos, which the guard compares with each other

_Batch = list[list[Prepared | Enrolment]]
"""Lists of one name's entries, each either ready to be stored or done with already."""


class Enroller:
    """One run of `enroll`."""

    def __init__(self, context: Context, *, dry_run: bool, allow_mixed: bool) -> None:
        if not dry_run:
            context.create()
        self._context = context
        self._dry_run = dry_run
        self._exists = context.database.exists()
        self._engine = context.engines.current() if dry_run else ready_engine(context)
        self._engine.prepare(every_variant=True)
        self._guard = Guard(self._engine, allow_mixed=allow_mixed)

    def run(self, entries: Iterable[Entry]) -> Iterator[Enrolment]:
        """Yield a result for each entry, once it is stored. A person's photos stay together."""
        by_name: dict[int, list[Entry]] = {}
        for entry in entries:
            by_name.setdefault(spelling_key(str(entry.person)), []).append(entry)
        # One photo is a decision that `undo` takes back. A slip must not take back a whole folder.
        is_decision = sum(map(len, by_name.values())) == 1
        batch: _Batch = []
        committed = time.monotonic()
        prepared = ordered_map(lambda job: self._prepare(*job), self._jobs(by_name.values()))
        with contextlib.closing(prepared):
            for of_name in by_name.values():
                items = itertools.islice(prepared, len(of_name))
                while together := list(itertools.islice(items, _JUDGED_TOGETHER)):
                    batch.append(together)
                    if time.monotonic() - committed > _COMMIT_SECONDS:
                        yield from self._commit(batch, is_decision)
                        batch = []
                        committed = time.monotonic()
        yield from self._commit(batch, is_decision)
        if not self._dry_run:
            guessing.catch_up(self._context)

    def _jobs(self, by_name: Iterable[list[Entry]]) -> Iterator[tuple[Entry, str | None]]:
        for entries in by_name:
            renamed_to = self._renamed_to(entries)
            for entry in entries:
                yield entry, renamed_to

    def _renamed_to(self, entries: list[Entry]) -> str | None:
        """Return today's name of the person whose photos these were when they had this name."""
        if not self._exists:
            return None
        with self._context.read() as tx, contextlib.suppress(UsageError):
            name = clean_name(entries[0].person)
            earlier = people.formerly_called(tx, name)
            if earlier and persons.find(tx, name) is None:
                for person in _people_in_files(tx, entries).intersection(earlier):
                    return people.name_of(tx, person)
        return None

    def _prepare(self, entry: Entry, renamed_to: str | None) -> Prepared | Enrolment:
        try:
            with within_memory():
                return self._read(entry, renamed_to)
        except (PhotoError, FaceError, UsageError) as error:
            return refusal(entry, error)

    def _read(self, entry: Entry, renamed_to: str | None) -> Prepared | Enrolment:
        name = clean_name(entry.person, visible=True)
        photo = Photo(entry.photo)
        picture = photo.picture(entry.page)
        if entry.landmarks:
            checked_landmarks(entry.landmarks, (picture.width, picture.height))
        if self._exists and entry.box is None and entry.number is None:
            with self._context.read() as tx:
                if done := enrolled_faces.done_before(tx, entry, name, photo.media):
                    return done
        face = pick_face(self._engine.locator, entry, photo, picture)
        if not face.hand_placed and (flaw := assess(picture, face)[0]):
            raise FaceError(f"{flaw}; use another photo, or give its landmarks to enrol it anyway")
        described = self._engine.describe_crop(Crop.cut(picture, face), face)
        first_page = picture if entry.page == 1 else photo.picture()
        # Its thumbnail would show strangers, whom only a scan may store.
        signature = signature_of(first_page, photo.metadata.shot_time)
        signature = dataclasses.replace(signature, thumbnail=None)
        seen = SeenPicture(photo.media, photo.kind, signature, [SeenFace(described)])
        return Prepared(entry, name, renamed_to or name, seen)

    def _commit(self, batch: _Batch, is_decision: bool) -> list[Enrolment]:
        """The guard judges inside the transaction, so it sees what other processes have stored."""
        context = self._context
        has_work = any(isinstance(item, Prepared) for items in batch for item in items)
        if not self._exists:
            return self._results(None, batch)
        if self._dry_run or not has_work:
            with context.read() as reading:
                return self._results(reading, batch)
        if not is_decision:
            with changing(context, self._engine, groups_faces=True) as tx:
                return self._results(tx, batch)
        results: list[Enrolment] = []

        def enrol_one(tx: WriteTransaction) -> str:
            results[:] = self._results(tx, batch)
            is_change = results[0].status not in (Status.UNCHANGED, Status.REFUSED)
            return f"Enrolled a photo of {results[0].person}" if is_change else ""

        decide(context, enrol_one, self._engine)
        return results

    def _results(self, tx: ReadTransaction | None, batch: _Batch) -> list[Enrolment]:
        """Store the batch if `tx` can write, and otherwise only say what would happen."""
        results = []
        for items in batch:
            refused = self._guard.refusals(tx, [i for i in items if isinstance(i, Prepared)])
            for item in items:
                if isinstance(item, Enrolment):
                    results.append(item)
                elif item in refused:
                    results.append(refusal(item.entry, refused[item]))
                elif isinstance(tx, WriteTransaction):
                    results.append(enrolled_faces.store(tx, self._engine, item))
                else:
                    results.append(enrolled_faces.foresee(tx, self._engine, item))
        return results


def _people_in_files(tx: ReadTransaction, entries: Iterable[Entry]) -> set[int]:
    """Return everybody who is confirmed in what these entries' files last held."""
    found: set[int] = set()
    for entry in entries:
        file = files.get(tx, os.path.abspath(entry.label)) if entry.label else None  # noqa: PTH100
        if file and file.version_id:
            said = statements.of_faces(tx, faces.in_version(tx, file.version_id))
            found.update(of_face.person for of_face in said.values() if of_face.person)
    return found
