"""From format 2, in which one row held all about a face, to today's tables.

Each medium becomes a photo with one version. People, faces, photos and groups keep their ids.
"""

from __future__ import annotations

import sqlalchemy as sa

from sideface.core.listed import Source
from sideface.core.media import MediaKind
from sideface.core.names import cohort_key
from sideface.storage import people, schema
from sideface.storage.bulk import BulkInsert
from sideface.storage.migrations import from_format_2_history, old_checksums
from sideface.storage.migrations import old_tables as old
from sideface.storage.transactions import Counter, Row, WriteTransaction
from sideface.versions.transforms import IDENTITY

_MATCHED = "matched"  # The attachment that held what is now `Counter.GUESSED_UP_TO`.


def create_tables(tx: WriteTransaction) -> None:
    kept = (schema.state, schema.attachments)
    tx.create_tables(schema.metadata, [t for t in schema.metadata.tables.values() if t not in kept])


def to_format_3(tx: WriteTransaction, last_ids: dict[Counter, int]) -> None:
    for counter, last_id in last_ids.items():
        tx.set_counter(counter, last_id)
    for matched in tx.rows(schema.attachments, [_MATCHED]):
        tx.set_counter(Counter.GUESSED_UP_TO, int(matched.data))
    tx.delete(schema.attachments, [_MATCHED])

    copier = _Copier(tx)
    copier.copy_people()
    copier.copy_media()
    copier.copy_faces()
    copier.copy_groups()
    copier.rows.flush()
    from_format_2_history.convert(tx)
    if copier.needs_rebuild:
        # No engine has this fingerprint, so the first comparison makes all templates anew.
        tx.execute(schema.state.update().values(fingerprint=""))


class _Copier:
    """`needs_rebuild` is set when a template or vector turns out to be damaged."""

    def __init__(self, tx: WriteTransaction) -> None:
        self.rows = BulkInsert(tx)
        self.needs_rebuild = False
        self._tx = tx

    def copy_people(self) -> None:
        tx = self._tx
        cohort_keys = {}
        for page in old.pages(tx, old.people):
            for row in page:
                if cohort_key(row.name) != row.cohort_key:
                    raise tx.damaged("a name is not as it was written")
                cohort_keys[row.id] = row.cohort_key
                self.rows.add(schema.people, people.person_row(row.id, row.name))
        for page in old.pages(tx, old.vectors):
            for row in page:
                checksum = old_checksums.of_vector(row.person_id, row.turn, row.vector)
                self.needs_rebuild |= checksum != row.checksum
                values = {**row._asdict(), "cohort_key": cohort_keys[row.person_id]}
                self.rows.add(schema.person_vectors, values)
        faces = old.faces.c
        former = sa.select(faces.person_id, faces.former_name).distinct()
        for row in tx.query(former.where(faces.former_name.is_not(None), faces.person_id > 0)):
            self.rows.add(
                schema.former_names, people.former_name_row(row.person_id, row.former_name)
            )

    def copy_media(self) -> None:
        tx = self._tx
        faces = old.faces.c
        clips = set(tx.column(sa.select(faces.media_id).where(faces.start_time.is_not(None))))
        marked = set(tx.column(sa.select(faces.media_id).where(faces.state.is_not(None))))
        named = set(tx.column(sa.select(faces.media_id).where(faces.source == Source.USER.value)))
        files = {
            row.path: {**row._asdict(), "version_id": row.media_id, "is_scanned": True}
            for row in tx.query(old.files.select())
        }
        scanned_paths = set(files)
        for page in old.pages(tx, old.media):
            for row in page:
                was_scanned = bool(row.scanned) or row.id in marked
                self.rows.add(schema.photos, {**row._asdict(), "was_scanned": was_scanned})
                # Only a clip has one hash for both its file and its content.
                is_clip = row.id in clips or (bool(row.scanned) and row.sha256 == row.content)
                self.rows.add(schema.versions, _version_row(row, is_clip))
                if row.id in named and row.path and row.path not in scanned_paths:
                    files[row.path] = _enrolled_file_row(row)  # The latest at a path holds it.
        self.rows.add_all(schema.files, files.values())
        self.rows.add_all(schema.folders, (row._asdict() for row in tx.query(old.folders.select())))

    def copy_faces(self) -> None:
        tx = self._tx
        crops_of = old.crops.select().where(
            old.crops.c.face_id.between(sa.bindparam("first"), sa.bindparam("last"))
        )
        for page in old.pages(tx, old.faces):
            crops = {c.face_id: c for c in tx.query(crops_of, first=page[0].id, last=page[-1].id)}
            for row in page:
                self._copy_what_was_seen(row, crops.get(row.id))
                self._copy_what_was_said(row)
                self._copy_what_was_derived(row)
        self.rows.add_all(
            schema.rejections, (r._asdict() for r in tx.query(old.rejections.select()))
        )

    def copy_groups(self) -> None:
        for page in old.pages(self._tx, old.groups):
            for row in page:
                flags = {"is_pinned": row.fixed, "is_aside": row.aside}
                self.rows.add(schema.groups, {**row._asdict(), **flags})
                if row.is_open:
                    self.rows.add(schema.open_groups, {"group_id": row.id})
                if row.unmatched:
                    self.rows.add(schema.unjudged_groups, {"group_id": row.id})
        for page in old.pages(self._tx, old.group_vectors):
            for row in page:
                self.rows.add(
                    schema.group_vectors, {**row._asdict(), "vector": self._unsealed(row.vector)}
                )

    def _copy_what_was_seen(self, row: Row, crop: Row | None) -> None:
        is_found = row.group_id is not None or row.state is not None
        self.rows.add(
            schema.faces,
            {"id": row.id, "photo_id": row.media_id, "is_found": is_found, "tag": row.tag},
        )
        keys = {"face_id": row.id, "version_id": row.media_id, "landmarks": row.face}
        self.rows.add(schema.places, {**row._asdict(), **keys})
        if row.face is not None and crop is not None:
            checksum = old_checksums.of_crop(row.face, crop.level, crop.x, crop.y, crop.jpeg)
            # A damaged crop stays one that cannot be shown, until the user forgets its photo.
            jpeg = crop.jpeg if checksum == crop.checksum else b""
            about = {"flaw": row.flaw, "quality": row.quality, "jpeg": jpeg}
            self.rows.add(schema.crops, {**crop._asdict(), **keys, **about})

    def _copy_what_was_said(self, row: Row) -> None:
        if row.person_id and row.source != Source.MATCH:
            name = {"face_id": row.id, "person_id": row.person_id, "source": row.source}
            self.rows.add(schema.names, name)
        if row.state:
            self.rows.add(schema.marks, {"face_id": row.id, "mark": row.state})
        if row.placed:
            self.rows.add(schema.placed_points, {"face_id": row.id, "points": row.placed})

    def _copy_what_was_derived(self, row: Row) -> None:
        values = {**row._asdict(), "face_id": row.id}
        if row.face is not None:
            template = {"template": self._unsealed(row.template), "is_flawed": bool(row.flaw)}
            self.rows.add(schema.templates, {**values, **template})
        if row.source == Source.MATCH:
            self.rows.add(schema.guesses, {**values, "score": row.score or 0})
        if row.group_id:
            self.rows.add(schema.memberships, values)
        elif row.group_id == 0:
            self.rows.add(schema.waiting_faces, values)

    def _unsealed(self, blob: bytes) -> bytes:
        data = old_checksums.unsealed(blob)
        self.needs_rebuild |= not data
        return data or b""


def _version_row(media: Row, is_clip: bool) -> dict[str, object]:
    """The next scan reads each file once more, for its signature, and then compares it."""
    return {
        **media._asdict(),
        "photo_id": media.id,
        "kind": MediaKind.CLIP if is_clip else MediaKind.STILL,
        "to_photo": None if is_clip else IDENTITY.astype("<f8").tobytes(),
        "is_searched": media.scanned,
        "is_compared": False,
        "outdated_tags": "",
    }


def _enrolled_file_row(media: Row) -> dict[str, object]:
    blank = {"stamp": "", "mount": "", "written": "", "has_tags": False}
    return {"path": media.path, "version_id": media.id, "is_scanned": False, **blank}
