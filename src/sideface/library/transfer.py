"""Export a gallery to one ZIP file, and import such a file or another gallery."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import msgspec
import numpy as np

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.errors import GalleryError
from sideface.core.faces import Face
from sideface.core.listed import USER
from sideface.core.media import Media, Place, Span
from sideface.core.names import clean_name
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.library import guessing
from sideface.library.changes import Change, changing
from sideface.library.session import Session, engine_of, redescribed
from sideface.media.folders import PathLike
from sideface.media.outputs import EXPORT_INDEX, replacing_unseen, write_bytes
from sideface.media.sources import Entry, entries_csv
from sideface.storage.database import is_url
from sideface.storage.faces import StoredFace
from sideface.storage.files import File
from sideface.storage.groups import WAITING
from sideface.storage.migrations import place_of_key
from sideface.storage.store import Store, open_database

FORMAT = 2

_LONGEST_LINE = 2**26
_log = logging.getLogger("sideface")


@dataclass(frozen=True)
class _Index:
    """gallery.json. `faces` counts those with a crop. Only format 1 has `verdicts`."""

    format: int
    engine: str
    fingerprint: str
    faces: int
    folders: tuple[str, ...] = ()
    verdicts: tuple[tuple[str, str, bool], ...] = ()


@dataclass(frozen=True)
class _Line:
    """A line of faces.jsonl. Format 1 ends at `templates`. Of a face that was only rejected,
    dismissed or erased, it holds the place alone."""

    person: str | None
    path: str
    digest: str
    face: Face | None = None
    placed: str = ""
    crop_level: float = 0
    crop_x: float = 0
    crop_y: float = 0
    crop: bytes = b""
    templates: tuple[bytes, ...] = ()
    content: tuple[str, int, int, int] = ("", 0, 0, 0)
    place: Place | None = None
    span: Span | None = None
    source: str = USER
    former_name: str | None = None
    rejected: tuple[str, ...] = ()
    group: int | None = None
    state: str | None = None
    tag: int | None = None
    flaw: str | None = None
    quality: float = 1.0
    files: tuple[File, ...] = ()

    @property
    def media(self) -> Media:
        return Media(self.path, self.digest, *self.content)

    @property
    def described(self) -> DescribedFace | None:
        if self.face is None:
            return None
        template = np.array([np.frombuffer(half, "<f4") for half in self.templates])
        crop = Crop(self.crop_level, self.crop_x, self.crop_y, self.crop)
        return DescribedFace(self.face, template, self.flaw, self.quality, crop)


_Contents = tuple[_Index, bytes | None, Iterable[_Line]]


def export(session: Session, path: PathLike | BinaryIO, progress: Progress) -> int:
    """To a .csv path, only the list of people, photos, boxes and hand-placed landmarks."""
    with _of_gallery(session) as (index, model, lines):
        path = Path(path) if isinstance(path, str | os.PathLike) else path
        if isinstance(path, Path) and path.suffix.lower() == ".csv":
            named = [line for line in lines if line.person]
            listed = [_entry(line) for line in named if line.path and not line.span]
            write_bytes(path, entries_csv(listed, boxes=True))
            if left_out := len(named) - len(listed):
                _log.warning(
                    "Left out, as they were not enrolled from a file: %d of %d faces. An export to "
                    "a .zip file holds them all.",
                    *(left_out, len(named)),
                )
            return len(listed)
        entries, faces = [], 0
        target = replacing_unseen(path) if isinstance(path, Path) else contextlib.nullcontext(path)
        with target as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(EXPORT_INDEX, json.dumps(msgspec.to_builtins(index)))
            if model is not None:
                archive.writestr("model.safetensors", model)
            with archive.open("faces.jsonl", "w", force_zip64=True) as file:
                for line in progress(lines, index.faces, "Exporting"):
                    file.write(json.dumps(msgspec.to_builtins(line)).encode() + b"\n")
                    entries += [_entry(line)] if line.person and not line.span else []
                    faces += line.face is not None
            archive.writestr("faces.csv", entries_csv(entries, boxes=True))
        return faces


def import_into(session: Session, source: PathLike, progress: Progress) -> int:
    """Add the faces that the gallery lacks, all or none, and return how many there were.

    What the user has said of a face in this gallery stands.
    """
    with _opened(source, session) as (index, model, lines):
        if not session.database.exists():
            session.create(engine_of(index.engine, model, "the exported model"))
        engine, store = session.ready(), session.store
        same_engine = index.fingerprint == engine.fingerprint

        def comparable(line: _Line) -> tuple[_Line, DescribedFace | None]:
            face = line.described
            if face is None or (
                same_engine and face.template.shape[1:] == (engine.model.bridge.size,)
            ):
                return line, face
            return line, redescribed(engine, face, line.path)

        with changing(session, engine) as change:
            importer = _Importer(change)
            steps = (map if same_engine else ordered_map)(comparable, lines)
            added = sum(importer.add(*step) for step in progress(steps, index.faces, "Importing"))
            for name, key, is_them in index.verdicts:
                if not is_them and (found := place_of_key(key)):
                    importer.rejections.append((name, *found, None))
            importer.finish()
            for folder in index.folders:
                store.files.set_folder(folder, True)
    session.search.update_index()
    guessing.catch_up(session)
    return added


class _Importer:
    def __init__(self, change: Change) -> None:
        self._change, self._store = change, change.store
        self._named: set[int] = set()
        self._groups = {WAITING: WAITING}
        self.rejections: list[tuple[str, Media, Place, Span | None]] = []

    def add(self, line: _Line, described: DescribedFace | None) -> bool:
        """Whether the gallery has gained a face, or a name for one."""
        faces, media = self._store.faces, line.media
        place = line.place or Place.of(cast(Face, line.face))
        self.rejections += [(name, media, place, line.span) for name in line.rejected]
        name, same = line.person and clean_name(line.person), faces.at(media, place, line.span)
        # Release 0.1 could store a face under two names, and `check` is to find both.
        is_new = all(each.id in self._named and name not in (None, each.person) for each in same)
        is_free = name and not any(
            e.person or e.state or name in faces.rejected(e.id) for e in same
        )
        if not (is_new or is_free):
            return False
        face_id = faces.add(faces.add_media(media), place, line.span) if is_new else same[0].id
        if described and (is_new or not same[0].description):
            faces.describe(face_id, described, line.placed)
        if name:
            person = self._store.add_person(name)
            faces.link([face_id], person, line.source, line.former_name)
            self._named.add(face_id)
            self._change.people.add(person)
            self._change.groups.update(each.group for each in same)
        if is_new and (line.state or line.files):
            self._shelve(face_id, line)
        return described is not None

    def finish(self) -> None:
        faces = self._store.faces
        for name, *where in self.rejections:
            person = self._store.find_person(name)
            if person and all(each.person != name for each in faces.at(*where)):  # type: ignore[arg-type]
                faces.set_rejected([face_id := faces.id_at(*where)], person, True)  # type: ignore[arg-type]
                self._change.touch(self._store.groups.faces([face_id]))

    def _shelve(self, face_id: int, line: _Line) -> None:
        store = self._store
        store.faces.set_state([face_id], line.state)
        store.faces.set_tag(face_id, line.tag)
        if line.files:
            store.faces.set_scanned(media_id := store.faces.add_media(line.media))
            for file in (file for file in line.files if not store.files.get(file.path)):
                store.files.put(file._replace(media_id=media_id))
        if line.group is not None and line.face:
            if line.group not in self._groups:
                self._groups[line.group] = store.groups.add()
            elif line.group != WAITING:
                store.groups.set_flag("fixed", [self._groups[line.group]])
            store.groups.move([face_id], self._groups[line.group])
            self._change.groups.add(self._groups[line.group])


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
    store = session.store
    with session.reading() as state:
        folders = tuple(store.files.folders())
        index = _Index(FORMAT, state.engine, state.fingerprint, store.faces.count(), folders)
        yield index, store.attachment("model"), (_line(store, face) for face in store.faces.every())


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


def _entry(line: _Line) -> Entry:
    assert line.face and line.person
    landmarks = line.face.landmarks if line.face.hand_placed else None
    return Entry(line.person, line.path, landmarks, line.face.box, line.face.page)


def _line(store: Store, stored: StoredFace) -> _Line:
    path, sha256, *content = vars(stored.media).values()
    line = _Line(
        stored.person,
        path,
        sha256,
        content=tuple(content),
        place=stored.place,
        span=stored.span,
        source=stored.source if stored.person and stored.source else USER,
        former_name=stored.former_name,
        rejected=tuple(store.faces.rejected(stored.id)),
        group=stored.group,
        state=stored.state,
        tag=stored.tag,
        files=tuple(store.files.of_media(stored.media_id)),
    )
    if stored.person is None and stored.group is None:
        return line
    described, crop = stored.described, stored.described.crop
    assert crop
    return dataclasses.replace(
        line,
        face=described.face,
        placed=stored.placed,
        crop_level=crop.level,
        crop_x=crop.x,
        crop_y=crop.y,
        crop=crop.jpeg,
        templates=tuple(half.astype("<f4").tobytes() for half in described.template),
        flaw=described.flaw,
        quality=described.quality,
    )


def _parsed(text: bytes) -> _Line:
    return msgspec.convert(json.loads(text), _Line)
