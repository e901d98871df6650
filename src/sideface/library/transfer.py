"""Export a gallery to one ZIP file, and import such a file or another gallery."""

from __future__ import annotations

import base64
import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Record
from sideface.core.errors import GalleryError
from sideface.core.faces import Face
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.library.session import Session
from sideface.media.folders import PathLike
from sideface.media.outputs import replacing, write_bytes
from sideface.media.sources import Entry, clean_name, entries_csv
from sideface.recognition.engine import Engine
from sideface.recognition.loading import load_engine
from sideface.recognition.model_file import Model
from sideface.storage.database import is_url

FORMAT = 1

_LONGEST_LINE = 2**26


@dataclass(frozen=True)
class _Contents:
    """`faces` gives each face's person, record and templates."""

    engine: str
    fingerprint: str
    model: bytes | None
    count: int
    faces: Iterable[tuple[str, Record, Matrix]]
    verdicts: dict[tuple[str, str], bool]


def export(session: Session, path: Path, progress: Progress) -> int:
    """To a .csv path, only the list of people, photos and hand-placed landmarks."""
    with _of_gallery(session) as contents:
        if path.suffix.lower() == ".csv":
            write_bytes(
                path, entries_csv(_entry(name, record) for name, record, _ in contents.faces)
            )
            return contents.count
        entries = []
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            about = {
                "format": FORMAT,
                "engine": contents.engine,
                "fingerprint": contents.fingerprint,
            }
            verdicts = [[*key, confirmed] for key, confirmed in contents.verdicts.items()]
            archive.writestr(
                "gallery.json", json.dumps({**about, "faces": contents.count, "verdicts": verdicts})
            )
            if contents.model is not None:
                archive.writestr("model.safetensors", contents.model)
            with archive.open("faces.jsonl", "w", force_zip64=True) as lines:
                for name, record, templates in progress(
                    contents.faces, contents.count, "Exporting"
                ):
                    lines.write(json.dumps(_line(name, record, templates)).encode() + b"\n")
                    entries.append(_entry(name, record))
            archive.writestr("faces.csv", entries_csv(entries))
        return contents.count


def import_into(session: Session, source: PathLike, progress: Progress) -> int:
    """Add the faces that the gallery lacks, all or none, and return how many there were."""
    with _opened(source, session) as contents:
        if not session.database.exists():
            session.create(_engine_of(contents))
        engine, store = session.engine, session.store
        same_engine = contents.fingerprint == engine.model.fingerprint
        width = sum(bridge.size for bridge in engine.model.bridges)

        def comparable(face: tuple[str, Record, Matrix]) -> tuple[str, Record, Matrix]:
            name, record, templates = face
            fits = same_engine and templates.shape[1:] == (width,)
            return clean_name(name), record, templates if fits else record.templates(engine)

        faces = (map if same_engine else ordered_map)(comparable, contents.faces)
        added: list[int] = []
        with session.writing(engine):
            for name, record, templates in progress(faces, contents.count, "Importing"):
                place = (record.face.page, record.face.box)
                if all(
                    (p.face.page, p.face.box) != place for p in store.photos(name, record.digest)
                ):
                    added.append(store.add_person(name))
                    store.add_face(added[-1], record, templates)
            for person in sorted(set(added)):
                store.pool(person, engine)
            for (name, face), confirmed in contents.verdicts.items():
                store.set_verdict(store.person_id(name), face, confirmed)
    session.database.update_index()
    return len(added)


def _engine_of(contents: _Contents) -> Engine:
    if contents.model is None:
        return load_engine(contents.engine)
    return Engine(contents.engine, Model.from_bytes(contents.model, "the exported model"))


@contextlib.contextmanager
def _opened(source: PathLike, target: Session) -> Iterator[_Contents]:
    if not is_url(str(source)) and _starts_as_zip(Path(source)):
        with _of_export(Path(source)) as contents:
            yield contents
        return
    with contextlib.closing(Session(source, None)) as other:
        labels = [Path(session.database.label).resolve() for session in (other, target)]
        if labels[0] == labels[1]:
            raise GalleryError("a gallery cannot be imported into itself")
        with _of_gallery(other) as contents:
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
        faces = ((name, record, store.face_templates(id_)) for id_, name, record in store.records())
        model = store.attachment("model")
        yield _Contents(
            state.engine, state.fingerprint, model, store.face_count(), faces, store.verdicts()
        )


@contextlib.contextmanager
def _of_export(path: Path) -> Iterator[_Contents]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("faces.jsonl") as lines:
            about = json.loads(archive.read("gallery.json"))
            if about["format"] > FORMAT:
                raise GalleryError(f"{path} was exported by a newer sideface; upgrade sideface")
            has_model = "model.safetensors" in archive.namelist()
            yield _Contents(
                about["engine"],
                about["fingerprint"],
                archive.read("model.safetensors") if has_model else None,
                about["faces"],
                map(_parsed, iter(lambda: lines.readline(_LONGEST_LINE), b"")),
                {(name, face): confirmed for name, face, confirmed in about["verdicts"]},
            )
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise GalleryError(
            f"{path} is damaged, or was not made by `sideface export`; nothing was imported"
        ) from error


def _entry(name: str, record: Record) -> Entry:
    return Entry(name, record.path, record.face.landmarks if record.face.hand_placed else None)


def _line(name: str, record: Record, templates: Matrix) -> dict[str, Any]:
    return {
        "person": name,
        **vars(record),
        "face": record.face.to_json(),
        "crop": base64.b64encode(record.crop).decode(),
        "templates": [base64.b64encode(row.astype("<f4").tobytes()).decode() for row in templates],
    }


def _parsed(line: bytes) -> tuple[str, Record, Matrix]:
    fields = json.loads(line)
    name, rows = fields.pop("person"), fields.pop("templates")
    fields |= {"face": Face.from_json(fields["face"]), "crop": base64.b64decode(fields["crop"])}
    return (
        name,
        Record(**fields),
        np.array([np.frombuffer(base64.b64decode(r), "<f4") for r in rows]),
    )
