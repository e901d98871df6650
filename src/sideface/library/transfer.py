"""Export a gallery to one ZIP file, and import such a file or another gallery."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.errors import GalleryError
from sideface.core.faces import Face
from sideface.core.media import Media, Place
from sideface.core.names import clean_name
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.library.session import Session, engine_of, redescribed
from sideface.media.folders import PathLike
from sideface.media.outputs import EXPORT_INDEX, replacing, write_bytes
from sideface.media.sources import Entry, entries_csv
from sideface.storage.database import is_url
from sideface.storage.faces import StoredFace
from sideface.storage.migrations import place_of_key
from sideface.storage.store import open_database

FORMAT = 2

_LONGEST_LINE = 2**26
_log = logging.getLogger("sideface")


@dataclass(frozen=True)
class _Index:
    """gallery.json. Format 1 has `verdicts` in place of `rejections`."""

    format: int
    engine: str
    fingerprint: str
    faces: int
    rejections: tuple[tuple[str, Media, Place], ...] = ()
    verdicts: tuple[tuple[str, str, bool], ...] = ()


@dataclass(frozen=True)
class _Line:
    """A line of faces.jsonl. Format 1 lacks the fields that have a default."""

    person: str
    path: str
    digest: str
    face: Face
    placed: str
    crop_level: int
    crop_x: int
    crop_y: int
    crop: bytes
    templates: list[bytes]
    content: tuple[str, int, int, int] = ("", 0, 0, 0)
    former_name: str | None = None


_Contents = tuple[_Index, bytes | None, Iterable[StoredFace]]


def export(session: Session, path: Path, progress: Progress) -> int:
    """To a .csv path, only the list of people, photos, boxes and hand-placed landmarks."""
    with _of_gallery(session) as (index, model, faces):
        if path.suffix.lower() == ".csv":
            listed = [_entry(face) for face in faces if face.media.path]
            write_bytes(path, entries_csv(listed, boxes=True))
            if left_out := index.faces - len(listed):
                _log.warning(
                    "Left out, as they were not enrolled from a file: %d of %d faces. An export to "
                    "a .zip file holds them all.",
                    *(left_out, index.faces),
                )
            return len(listed)
        entries = []
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(EXPORT_INDEX, json.dumps(msgspec.to_builtins(index)))
            if model is not None:
                archive.writestr("model.safetensors", model)
            with archive.open("faces.jsonl", "w", force_zip64=True) as lines:
                for face in progress(faces, index.faces, "Exporting"):
                    lines.write(json.dumps(msgspec.to_builtins(_line(face))).encode() + b"\n")
                    entries.append(_entry(face))
            archive.writestr("faces.csv", entries_csv(entries, boxes=True))
        return index.faces


def import_into(session: Session, source: PathLike, progress: Progress) -> int:
    """Add the faces that the gallery lacks, all or none, and return how many there were.

    What the user has said of a face in this gallery stands.
    """
    with _opened(source, session) as (index, model, faces):
        if not session.database.exists():
            session.create(engine_of(index.engine, model, "the exported model"))
        engine, store = session.ready(), session.store
        same_engine = index.fingerprint == engine.fingerprint

        def comparable(face: StoredFace) -> tuple[StoredFace, DescribedFace]:
            fits = same_engine and face.described.template.shape[1:] == (engine.model.bridge.size,)
            return face, face.described if fits else redescribed(engine, face)

        added: dict[int, int] = {}
        with session.writing(engine):
            steps = (map if same_engine else ordered_map)(comparable, faces)
            for face, described in progress(steps, index.faces, "Importing"):
                name, same = clean_name(face.person or ""), store.faces.at(face.media, face.place)
                if any(s.person == name or (s.person and s.id not in added) for s in same):
                    continue
                if (
                    not same
                    or name not in store.faces.decisions(face.media, [described.face])[0].rejected
                ):
                    face_id = store.faces.add(store.faces.add_media(face.media), face.place)
                    added[face_id] = store.add_person(name)
                    store.faces.describe(face_id, described, face.placed)
                    store.faces.link(face_id, added[face_id], face.former_name)
            session.pool(set(added.values()))
            old = (
                (name, place_of_key(key)) for name, key, is_them in index.verdicts if not is_them
            )
            for name, media, place in (*index.rejections, *((n, *at) for n, at in old if at)):
                person = store.find_person(name)
                if person and all(s.person != name for s in store.faces.at(media, place)):
                    store.faces.set_rejected(store.faces.id_at(media, place), person, True)
    session.search.update_index()
    return len(added)


@contextlib.contextmanager
def _opened(source: PathLike, target: Session) -> Iterator[_Contents]:
    if not is_url(str(source)) and _starts_as_zip(Path(source)):
        with _of_export(Path(source)) as contents:
            yield contents
        return
    with contextlib.closing(open_database(source)) as database:
        if Path(database.label).resolve() == Path(target.database.label).resolve():
            raise GalleryError("a gallery cannot be imported into itself")
        database.spare_from_migration()
        with _of_gallery(Session(database)) as contents:
            yield contents


def _starts_as_zip(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        raise GalleryError(f"{path} only lists photos; enrol them with `sideface enroll`")
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


@contextlib.contextmanager
def _of_gallery(session: Session) -> Iterator[_Contents]:
    faces = session.store.faces
    with session.reading() as state:
        index = _Index(
            FORMAT, state.engine, state.fingerprint, faces.count(), (*faces.rejections(),)
        )
        yield index, session.store.attachment("model"), faces.enrolled()


@contextlib.contextmanager
def _of_export(path: Path) -> Iterator[_Contents]:
    unreadable = (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, EOFError, OSError)
    try:
        with zipfile.ZipFile(path) as archive, archive.open("faces.jsonl") as lines:
            about = json.loads(archive.read(EXPORT_INDEX))
            if about["format"] > FORMAT:
                raise GalleryError(f"{path} was exported by a newer sideface; upgrade sideface")
            has_model = "model.safetensors" in archive.namelist()
            yield (
                msgspec.convert(about, _Index),
                archive.read("model.safetensors") if has_model else None,
                map(_parsed, iter(lambda: lines.readline(_LONGEST_LINE), b"")),
            )
    except (*unreadable, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise GalleryError(
            f"{path} is damaged, or was not made by `sideface export`; nothing was imported"
        ) from error


def _entry(stored: StoredFace) -> Entry:
    face = stored.described.face
    landmarks = face.landmarks if face.hand_placed else None
    return Entry(stored.person or "", stored.media.path, landmarks, face.box, face.page)


def _line(stored: StoredFace) -> _Line:
    described, (path, sha256, *content) = stored.described, dataclasses.astuple(stored.media)
    assert described.crop and stored.person
    templates = [half.astype("<f4").tobytes() for half in described.template]
    crop = dataclasses.astuple(described.crop)
    head = (stored.person, path, sha256, described.face, stored.placed)
    return _Line(*head, *crop, templates, tuple(content), stored.former_name)  # type: ignore[call-arg]


def _parsed(text: bytes) -> StoredFace:
    line = msgspec.convert(json.loads(text), _Line)
    template = np.array([np.frombuffer(half, "<f4") for half in line.templates])
    crop = Crop(line.crop_level, line.crop_x, line.crop_y, line.crop)
    media, place = Media(line.path, line.digest, *line.content), Place.of(line.face)
    described = DescribedFace(line.face, template, crop=crop)
    return StoredFace(0, line.person, line.former_name, line.placed, place, media, described)
