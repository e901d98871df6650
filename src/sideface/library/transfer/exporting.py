"""Write a gallery to one ZIP file, or a list of its confirmed faces to a CSV."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from sideface.core.progress import Progress
from sideface.library.context import Context
from sideface.library.queries import whereabouts
from sideface.library.transfer import records
from sideface.library.transfer.dumping import contents_of
from sideface.library.transfer.records import Contents
from sideface.media.folders import PathLike
from sideface.media.outputs import EXPORT_INDEX, replacing_unseen, write_bytes
from sideface.media.sources import Entry, entries_csv
from sideface.storage import people, schema, statements
from sideface.storage.transactions import ReadTransaction

_FACES_AT_ONCE = 2000
_log = logging.getLogger("sideface")


def export(context: Context, target: PathLike | BinaryIO, progress: Progress) -> int:
    """Returns how many faces it wrote."""
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    with context.read() as tx, contextlib.ExitStack() as stack:
        entries = list(_confirmed_faces(tx))
        if path and path.suffix.lower() == ".csv":
            return _write_list(path, entries, tx.count(schema.names))
        file = stack.enter_context(replacing_unseen(path)) if path else target
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        count = _write_contents(archive, contents_of(tx), progress)
        archive.writestr("faces.csv", entries_csv(entries, boxes=True))
    return count


def _write_contents(archive: zipfile.ZipFile, contents: Contents, progress: Progress) -> int:
    archive.writestr(EXPORT_INDEX, _line(contents.about))
    if contents.model is not None:
        archive.writestr(records.MODEL_FILE, contents.model)
    count = 0
    # A ZIP file is written one member at a time, so the photos' lines wait in a nameless file.
    with tempfile.TemporaryFile() as photo_lines:

        def faces() -> Iterator[records.FaceRecord]:
            for photo, its_faces in contents.photos:
                photo_lines.write(_line(photo))
                yield from its_faces

        with archive.open(records.FACES_FILE, "w", force_zip64=True) as member:
            for face in progress(faces(), contents.about.faces, "Exporting"):
                member.write(_line(face))
                count += face.face is not None
        photo_lines.seek(0)
        with archive.open(records.PHOTOS_FILE, "w", force_zip64=True) as member:
            shutil.copyfileobj(photo_lines, member)
    return count


def _write_list(path: Path, entries: list[Entry], confirmed: int) -> int:
    listed = [entry for entry in entries if entry.label]
    write_bytes(path, entries_csv(listed, boxes=True))
    if len(listed) < confirmed:
        _log.warning(
            "Left out, as they were not enrolled from a file: %d of %d faces. An export to a .zip "
            "file holds them all.",
            confirmed - len(listed),
            confirmed,
        )
    return len(listed)


def _confirmed_faces(tx: ReadTransaction) -> Iterator[Entry]:
    """Yield each confirmed face of a still as an entry that `enroll` would take."""
    for page in tx.key_pages(schema.names, _FACES_AT_ONCE):
        person_of = {
            face: person for face, (person, _) in statements.confirmed_people(tx, page).items()
        }
        names = people.names_of(tx, person_of.values())
        for face_id, where in sorted(whereabouts.of_faces(tx, page).items()):
            if where.appearance.span is None:
                face = where.face
                landmarks = face.landmarks if face.hand_placed else None
                yield Entry(names[person_of[face_id]], where.path, landmarks, face.box, face.page)


def _line(record: object) -> bytes:
    """Python's own encoder can also carry a file name that is not valid Unicode."""
    return json.dumps(msgspec.to_builtins(record)).encode() + b"\n"
