"""Photos, their versions, and the signatures by which further versions are known."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from sideface.core.media import Media, MediaKind
from sideface.storage import checksums, schema
from sideface.storage.transactions import Counter, ReadTransaction, Row, WriteTransaction
from sideface.versions.signature import KEYPOINT, Keypoints, Signature
from sideface.versions.transforms import Transform

_MAX_TITLE = 255  # characters

_ANY_SIDE = 100_000  # pixels


@dataclass(frozen=True, eq=False)
class Version:
    """One picture of a photo, which any number of files may hold.

    `media.path` is where it was last seen. `to_photo` maps its pixels to those of the photo's first
    version, if that is known. It `is_searched` while all its faces are stored, and `is_compared`
    once it has been compared with the other photos, of which it might be a version.
    `outdated_tags` is the hash of tags that its file took over from an earlier picture.
    """

    id: int
    photo_id: int
    kind: MediaKind
    media: Media
    to_photo: Transform | None
    is_searched: bool = False
    is_compared: bool = False
    outdated_tags: str = ""

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height. Where they were never recorded, nothing lies outside."""
        width, height = self.media.upright
        return width or _ANY_SIDE, height or _ANY_SIDE


def add_photo(tx: WriteTransaction, *, was_scanned: bool) -> int:
    photo = tx.next_id(Counter.PHOTOS)
    tx.insert(schema.photos, [photo_row(photo, "", was_scanned)])
    return photo


def photo_row(photo: int, title: str, was_scanned: bool) -> dict[str, object]:
    return {"id": photo, "title": _storable(title), "was_scanned": was_scanned}


def set_title(tx: WriteTransaction, photo: int, title: str) -> None:
    """Keep the name that an uploaded photo's file had."""
    tx.update(schema.photos, [photo], title=_storable(title))


def titles(tx: ReadTransaction, photos: Iterable[int]) -> dict[int, str]:
    return {row.id: row.title for row in tx.rows(schema.photos, photos)}


def set_scanned(tx: WriteTransaction, photo: int) -> None:
    tx.update(schema.photos, [photo], was_scanned=True)


def ever_scanned(tx: ReadTransaction, photos: Iterable[int]) -> set[int]:
    return {row.id for row in tx.rows(schema.photos, photos) if row.was_scanned}


def is_any_from_a_scan(tx: ReadTransaction, version_ids: Iterable[int]) -> bool:
    return bool(ever_scanned(tx, {found.photo_id for found in versions(tx, version_ids).values()}))


def versions(tx: ReadTransaction, ids: Iterable[int]) -> dict[int, Version]:
    return {row.id: _version(row) for row in tx.rows(schema.versions, set(ids))}


def version(tx: ReadTransaction, version_id: int) -> Version:
    return versions(tx, [version_id])[version_id]


def versions_of(tx: ReadTransaction, photos: Iterable[int]) -> list[Version]:
    """Return the versions of these photos, oldest first."""
    rows = tx.rows(schema.versions, photos, by="photo_id")
    return [_version(row) for row in sorted(rows, key=lambda row: row.id)]


def with_pixels_of(tx: ReadTransaction, media: Media) -> list[Version]:
    """Return the versions with this picture's pixels, however they are tagged as turned."""
    rows = tx.query(_SAME_PIXELS, sha256=media.sha256, content=media.content or None)
    return [_version(row) for row in sorted(rows, key=lambda row: row.id)]


def find_version(tx: ReadTransaction, media: Media) -> Version | None:
    """Return the version that is this very picture."""
    for found in with_pixels_of(tx, media):
        if found.media.is_same_picture(media):
            return found
    return None


def add_version(tx: WriteTransaction, new: Version) -> Version:
    """Store a version, and return it with its id."""
    added = dataclasses.replace(new, id=tx.next_id(Counter.VERSIONS))
    tx.insert(schema.versions, [version_row(added)])
    return added


def put_version(tx: WriteTransaction, changed: Version) -> None:
    tx.replace_untracked(schema.versions, [changed.id], [version_row(changed)])


def set_path(tx: WriteTransaction, version_id: int, path: str) -> None:
    tx.update(schema.versions, [version_id], path=path)


def set_outdated_tags(tx: WriteTransaction, version_id: int, digest: str) -> None:
    tx.update(schema.versions, [version_id], outdated_tags=digest)


def set_compared(tx: WriteTransaction, version_ids: Iterable[int]) -> None:
    tx.update(schema.versions, version_ids, is_compared=True)


def version_row(stored: Version) -> dict[str, object]:
    to_photo = None if stored.to_photo is None else stored.to_photo.astype("<f8").tobytes()
    return {**vars(stored), **vars(stored.media), "to_photo": to_photo}


def not_compared(tx: ReadTransaction) -> list[int]:
    """Return the versions that have a signature, and have not been compared by it yet."""
    columns = schema.versions.c
    statement = sa.select(columns.id).join(schema.signatures).where(~columns.is_compared)
    return sorted(tx.column(statement))


def without_signature(tx: ReadTransaction) -> set[int]:
    has_one = sa.exists().where(schema.signatures.c.version_id == schema.versions.c.id)
    return set(tx.column(sa.select(schema.versions.c.id).where(~has_one)))


def has_signature(tx: ReadTransaction, version_id: int) -> bool:
    return bool(tx.keys(schema.signatures, [version_id]))


def signatures(tx: ReadTransaction, version_ids: Sequence[int]) -> dict[int, Signature]:
    """Return these versions' signatures. A damaged one counts as none: it only finds copies."""
    thumbnails = {r.version_id: r.jpeg for r in tx.intact_rows(schema.thumbnails, version_ids)}
    return {
        row.version_id: Signature(
            row.width,
            row.height,
            np.frombuffer(row.keypoints, KEYPOINT),
            thumbnails.get(row.version_id),
            row.shot_time,
        )
        for row in tx.intact_rows(schema.signatures, version_ids)
    }


def signature(tx: ReadTransaction, version_id: int) -> Signature | None:
    return signatures(tx, [version_id]).get(version_id)


def add_signature(tx: WriteTransaction, version_id: int, new: Signature) -> None:
    row = {**vars(new), "version_id": version_id, "keypoints": new.keypoints.tobytes()}
    tx.insert(schema.signatures, [row])
    if new.thumbnail is not None:
        tx.insert(schema.thumbnails, [{"version_id": version_id, "jpeg": new.thumbnail}])


def remove_signatures(tx: WriteTransaction, version_ids: list[int]) -> None:
    tx.delete(schema.signatures, version_ids)
    remove_thumbnails(tx, version_ids)


def remove_thumbnails(tx: WriteTransaction, version_ids: Iterable[int]) -> None:
    tx.delete(schema.thumbnails, version_ids)


def keypoints_after(tx: ReadTransaction, version_id: int) -> list[tuple[int, Keypoints]]:
    """Return the ids and keypoints of the versions that are newer than this one."""
    newer = schema.signatures.select().where(schema.signatures.c.version_id > version_id)
    rows = filter(checksums.is_intact, tx.query(newer))
    return [(row.version_id, np.frombuffer(row.keypoints, KEYPOINT)) for row in rows]


def _version(row: Row) -> Version:
    media = Media(row.path, row.sha256, row.content, row.orientation, row.width, row.height)
    to_photo = None if row.to_photo is None else np.frombuffer(row.to_photo, "<f8").reshape(3, 3)
    return Version(
        row.id,
        row.photo_id,
        row.kind,
        media,
        to_photo,
        row.is_searched,
        row.is_compared,
        row.outdated_tags,
    )


def _storable(title: str) -> str:
    return title.encode(errors="replace").decode().replace("\0", "")[:_MAX_TITLE]


_SAME_PIXELS = schema.versions.select().where(
    (schema.versions.c.sha256 == sa.bindparam("sha256"))
    | (schema.versions.c.content == sa.bindparam("content"))
)
