"""Add the photos and faces of an export or of another gallery, all or none.

What the user has said of a face in this gallery stands. A name that only a tag gave it does not.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sideface.core.media import pair_places
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.library.changes import changing
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing, refreshing
from sideface.library.derived.rebuilding import ready_engine, redescribed
from sideface.library.engines import engine_of
from sideface.library.ingest import places
from sideface.library.transfer import records
from sideface.library.transfer.imported_faces import FaceImporter
from sideface.library.transfer.records import Contents, ExportedPhoto, FaceRecord, VersionRecord
from sideface.library.transfer.sources import open_source
from sideface.media.folders import PathLike
from sideface.recognition.engine import Engine
from sideface.storage import faces, files, photos, retention, schema, statements
from sideface.storage.bulk import BulkInsert
from sideface.storage.photos import Version
from sideface.storage.transactions import Counter, WriteTransaction
from sideface.versions.transforms import IDENTITY, Transform


def import_into(context: Context, source: PathLike, progress: Progress) -> int:
    """Returns how many faces the gallery has gained, or gained a name for."""
    with open_source(source, context.database) as contents:
        if not context.database.exists():
            context.create(engine_of(contents.about.engine, contents.model, "the exported model"))
        engine = ready_engine(context)
        with changing(context, engine, progress=progress) as tx:
            importer = _Importer(tx)
            added = importer.add_all(_comparable(contents, engine), contents.about.faces, progress)
            importer.finish(context, contents.about)
    context.search.update_index()
    grouping.link_waiting(context, progress=progress)
    guessing.catch_up(context)
    return added


def _comparable(contents: Contents, engine: Engine) -> Iterator[ExportedPhoto]:
    """Make the templates anew, unless they are this engine's."""
    is_same_engine = contents.about.fingerprint == engine.fingerprint

    def converted_face(face: FaceRecord) -> FaceRecord:
        described = face.described
        if described is None:
            return face
        if is_same_engine and described.template.shape[1:] == (engine.model.bridge.size,):
            return face
        return records.with_description(face, redescribed(engine, described, f"from {face.path}"))

    def converted(exported: ExportedPhoto) -> ExportedPhoto:
        return exported._replace(faces=list(map(converted_face, exported.faces)))

    return (
        map(converted, contents.photos)
        if is_same_engine
        else ordered_map(converted, contents.photos)
    )


class _Importer:
    """Insert the new photos, which are most, in bulk, and merge those that the gallery has."""

    def __init__(self, tx: WriteTransaction) -> None:
        self._tx = tx
        self._rows = BulkInsert(tx)
        self._faces = FaceImporter(tx, self._rows)
        self._hashes: set[str] = set()
        self._paths: set[str] = set()
        self._last_earlier_face = tx.counter(Counter.FACES)

    def add_all(self, exported: Iterable[ExportedPhoto], total: int, progress: Progress) -> int:
        def each_face() -> Iterator[bool]:
            for photo in exported:
                yield from self._add(photo)

        return sum(progress(each_face(), total, "Importing"))

    def finish(self, context: Context, about: records.About) -> None:
        self._rows.flush()
        # A folder that is not on this machine is left out if all its photos are here already.
        for folder in about.folders:
            if Path(folder).is_dir() or files.is_any_under(self._tx, folder):
                files.add_folder(self._tx, folder)
        self._faces.finish(context, about.former_names)

    def _add(self, exported: ExportedPhoto) -> list[bool]:
        """Returns, for each face, whether it is a gain."""
        tx = self._tx
        record = exported.photo
        known = self._known_versions(record.versions)
        if not known:
            photo = tx.next_id(Counter.PHOTOS)
            self._rows.add(schema.photos, photos.photo_row(photo, record.title, record.was_scanned))
            versions = [self._add_version(photo, each, IDENTITY) for each in record.versions]
            return [self._faces.add(photo, versions, face) for face in exported.faces]

        self._rows.flush()
        position, anchor = next(iter(known.items()))
        to_ours = _map_to(anchor, record.versions[position])
        partners = self._partners(known, exported.faces)
        versions = [
            self._merge_version(known[number], each)
            if number in known
            else self._add_version(anchor.photo_id, each, to_ours)
            for number, each in enumerate(record.versions)
        ]
        gains = [
            self._faces.merge(partners[number], versions, face)
            if number in partners
            else self._faces.add(anchor.photo_id, versions, face)
            for number, face in enumerate(exported.faces)
        ]
        self._rows.flush()
        if record.was_scanned:
            photos.set_scanned(tx, anchor.photo_id)
        places.complete(tx, anchor.photo_id)
        retention.hide_erased_faces(tx, anchor.photo_id)
        refreshing.update_grouping_queue(tx, faces.of_photos(tx, [anchor.photo_id]))
        return gains

    def _known_versions(self, exported: Iterable[VersionRecord]) -> dict[int, Version]:
        """Return the stored versions by their positions, as far as they are of one photo."""
        known: dict[int, Version] = {}
        for position, record in enumerate(exported):
            hashes = {record.media.sha256, record.media.content} - {""}
            if hashes & self._hashes:
                self._rows.flush()
            self._hashes |= hashes
            found = photos.find_version(self._tx, record.media)
            if found and all(found.photo_id == other.photo_id for other in known.values()):
                known[position] = found
        return known

    def _partners(self, known: dict[int, Version], exported: list[FaceRecord]) -> dict[int, int]:
        """Return the stored face at the place of each exported one, by that one's position."""
        partners: dict[int, int] = {}
        for position, version in known.items():
            taken = set(partners.values())
            stored = {
                f: w for f, w in faces.in_version(self._tx, version.id).items() if f not in taken
            }
            shown = [
                n
                for n, face in enumerate(exported)
                if position in face.places and n not in partners
            ]
            pairs = pair_places(
                [exported[n].places[position] for n in shown], list(stored.values())
            )
            ids = list(stored)
            partners.update((shown[i], ids[j]) for i, j in pairs.items())
        # An export that names one face twice keeps both, for `check` to find.
        named = statements.confirmed_people(self._tx, partners.values())
        return {
            number: face
            for number, face in partners.items()
            if not (face > self._last_earlier_face and face in named and exported[number].person)
        }

    def _add_version(self, photo: int, record: VersionRecord, to_ours: Transform | None) -> int:
        to_photo = None
        if record.to_photo is not None and to_ours is not None:
            to_photo = to_ours @ np.array(record.to_photo)
        version_id = self._tx.next_id(Counter.VERSIONS)
        version = Version(
            version_id,
            photo,
            record.kind,
            record.media,
            to_photo,
            record.is_searched,
            outdated_tags=record.outdated_tags,
        )
        self._rows.add(schema.versions, photos.version_row(version))
        if record.signature:
            self._rows.add(schema.signatures, {"version_id": version_id, **vars(record.signature)})
            if record.signature.thumbnail:
                self._rows.add(
                    schema.thumbnails,
                    {"version_id": version_id, "jpeg": record.signature.thumbnail},
                )
        self._add_files(version_id, record)
        return version_id

    def _merge_version(self, stored: Version, record: VersionRecord) -> int:
        """Files that are not on this machine would only linger beside the ones that are."""
        if not stored.is_searched:
            photos.put_version(
                self._tx, dataclasses.replace(stored, is_searched=record.is_searched)
            )
            self._add_files(stored.id, record)
        return stored.id

    def _add_files(self, version: int, record: VersionRecord) -> None:
        for file in record.files:
            if file.path not in self._paths and files.get(self._tx, file.path) is None:
                self._paths.add(file.path)
                self._rows.add(schema.files, file._replace(version_id=version)._asdict())


def _map_to(stored: Version, exported: VersionRecord) -> Transform | None:
    """Return the map from an exported photo to ours, by a version that both have."""
    if stored.to_photo is None or exported.to_photo is None:
        return None
    return stored.to_photo @ np.linalg.inv(exported.to_photo)
