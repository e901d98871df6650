"""Read a whole gallery as records."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence

from sideface.library.sweeping import needs_crop
from sideface.library.transfer import records
from sideface.library.transfer.records import (
    About,
    Contents,
    ExportedPhoto,
    FaceRecord,
    PhotoRecord,
    SignatureRecord,
    VersionRecord,
)
from sideface.storage import faces, files, groups, people, photos, schema, state, statements
from sideface.storage.photos import Version
from sideface.storage.queues import WAITING_FACES
from sideface.storage.statements import Said
from sideface.storage.transactions import ReadTransaction

_PHOTOS_AT_ONCE = 200


def contents_of(tx: ReadTransaction) -> Contents:
    """The photos can be gone through only while the transaction is open."""
    now = state.read(tx)
    about = About(
        records.FORMAT,
        now.engine,
        now.fingerprint,
        tx.count(schema.crops),
        tuple(files.folders(tx)),
        people.all_former_names(tx),
    )
    pages = tx.key_pages(schema.photos, _PHOTOS_AT_ONCE)
    exported = (photo for page in pages for photo in _Page(tx, page).photos())
    return Contents(about, state.attachment(tx, state.Attachment.MODEL), exported)


class _Page:
    """All that is stored of some photos. Faces that are kept only for `undo` are left out, and so
    are photos with no face."""

    def __init__(self, tx: ReadTransaction, photo_ids: Sequence[int]) -> None:
        self._photo_ids = photo_ids
        self._titles = photos.titles(tx, photo_ids)
        self._scanned = photos.ever_scanned(tx, photo_ids)
        self._versions: dict[int, list[Version]] = collections.defaultdict(list)
        for version in photos.versions_of(tx, photo_ids):
            self._versions[version.photo_id].append(version)
        version_ids = [version.id for each in self._versions.values() for version in each]
        self._files = files.of_versions(tx, version_ids)
        self._signatures = photos.signatures(tx, version_ids)

        ids = faces.of_photos(tx, photo_ids)
        self._faces = faces.records(tx, ids)
        self._said = statements.of_faces(tx, ids)
        self._appearances = faces.appearances(tx, ids)
        self._descriptions = faces.descriptions(tx, ids)
        self._group_of = groups.of_faces(tx, ids)
        self._groups = groups.records(tx, set(self._group_of.values()))
        self._in_library = {*self._group_of, *WAITING_FACES.among(tx, ids)}
        mentioned = (p for s in self._said.values() for p in (s.person, s.dropped_as, *s.rejected))
        self._names = people.names_of(tx, filter(None, mentioned))

    def photos(self) -> Iterator[ExportedPhoto]:
        faces_of = collections.defaultdict(list)
        for face, said in self._said.items():
            if face in self._in_library or said != Said():
                faces_of[self._faces[face].photo_id].append(face)
        for photo in filter(faces_of.__contains__, self._photo_ids):
            versions = self._versions[photo]
            record = PhotoRecord(
                len(faces_of[photo]),
                tuple(map(self._version, versions)),
                self._titles[photo],
                photo in self._scanned,
            )
            yield ExportedPhoto(record, [self._face(face, versions) for face in faces_of[photo]])

    def _version(self, version: Version) -> VersionRecord:
        signature = None
        if found := self._signatures.get(version.id):
            keypoints = found.keypoints.tobytes()
            signature = SignatureRecord(*found.size, keypoints, found.thumbnail, found.shot_time)
        to_photo = None if version.to_photo is None else version.to_photo.tolist()
        held = tuple(file._replace(version_id=None) for file in self._files[version.id])
        return VersionRecord(
            version.media,
            version.kind,
            to_photo,
            version.is_searched,
            held,
            signature,
            version.outdated_tags,
        )

    def _face(self, face: int, versions: list[Version]) -> FaceRecord:
        said = self._said[face]
        position = {version.id: number for number, version in enumerate(versions)}
        is_shown = face in self._in_library or needs_crop(said)
        description = self._descriptions.get(face) if is_shown else None
        places = {
            position[version]: where if description else where._replace(face=None)
            for version, where in self._appearances[face].items()
        }
        source = position[description.version_id] if description else 0
        group = self._group_of.get(face)
        record = FaceRecord(
            person=self._names.get(said.person or 0),
            path=versions[source].media.path,
            digest=versions[source].media.sha256,
            placed=said.points if description else "",
            source=said.source or FaceRecord.source,
            rejected=tuple(sorted(self._names[person] for person in said.rejected)),
            group=group,
            state=said.mark,
            tag=self._faces[face].tag,
            version=source,
            places=places,
            is_found=self._faces[face].is_found,
            is_added=said.is_added,
            is_group_pinned=group is not None and self._groups[group].is_pinned,
            must_link=said.must_link,
            sides=said.sides,
            dropped_as=self._names.get(said.dropped_as or 0),
        )
        if description is None:
            return record
        return records.with_description(record, description.described)
