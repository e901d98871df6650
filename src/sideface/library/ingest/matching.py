"""Find the stored photo of which a new picture is a version."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sideface.core.media import MediaKind
from sideface.library.ingest import places
from sideface.library.ingest.seen import SeenPicture
from sideface.media.kinds import is_raw
from sideface.storage import faces, files, photos
from sideface.storage.photos import Version
from sideface.storage.transactions import ReadTransaction
from sideface.versions import comparison, transforms
from sideface.versions.alignment import align
from sideface.versions.comparison import Shot
from sideface.versions.index import KeypointIndex
from sideface.versions.pixels import FaceCrop
from sideface.versions.policy import POLICY
from sideface.versions.signature import Signature, blank_signature
from sideface.versions.transforms import Transform


class Match(NamedTuple):
    """A stored version, and the map to it from the new picture, unless one of them is a clip.

    `replaced` are the stored faces in whose places the new picture shows somebody else.
    """

    version: Version
    transform: Transform | None
    replaced: frozenset[int] = frozenset()


def find_match(
    tx: ReadTransaction, picture: SeenPicture, index: KeypointIndex | None
) -> Match | None:
    """Try the surest kinds of evidence first. Copies elsewhere are found only with an `index`."""
    for turned in photos.with_pixels_of(tx, picture.media):
        return Match(turned, transforms.between_orientations(picture.media, turned.media))
    if picture.signature is None:
        return None
    size = picture.signature.size
    new = Shot(picture.signature, [FaceCrop.of(face.described, size) for face in picture.faces])
    for related in _related_by_path(tx, picture):
        if match := _match_related(tx, picture, new, related):
            return match
    if index is not None and picture.kind == MediaKind.STILL:
        for candidate in candidates(tx, index, picture.signature):
            if match := match_copy(tx, new, candidate):
                return match
    return None


def candidates(
    tx: ReadTransaction,
    index: KeypointIndex,
    signature: Signature,
    excluded: set[int] | None = None,
) -> Iterator[Version]:
    """Yield the stored stills that are most like a picture, leaving out these versions."""
    ids = index.candidates(signature.keypoints, excluded or ())
    versions = photos.versions(tx, ids)
    for version in (versions[each] for each in ids if each in versions):
        if version.kind == MediaKind.STILL:
            yield version


def match_copy(
    tx: ReadTransaction, new: Shot, version: Version, *, needs_pixels: bool = False
) -> Match | None:
    """Compare a picture with a stored one that has nothing to do with it but its looks.

    With `needs_pixels`, the keypoints that an erasure has left do not suffice.
    """
    signature = photos.signature(tx, version.id)
    alignment = signature and comparison.align_copy(new.signature, signature)
    if not (signature and alignment):
        return None
    if len(photos.versions_of(tx, [version.photo_id])) >= POLICY.max_versions:
        return None
    stored = Shot(signature, list(face_crops(tx, version).values()))
    if not comparison.confirm_copy(new, stored, alignment, needs_pixels=needs_pixels):
        return None
    return Match(version, alignment.transform)


def face_crops(tx: ReadTransaction, version: Version) -> dict[int, FaceCrop]:
    """Return the faces of a version's first page that have crops, by id."""
    shown = faces.in_version(tx, version.id)
    descriptions = faces.descriptions(tx, list(shown))
    sources = photos.versions(tx, [stored.version_id for stored in descriptions.values()])
    crops = {}
    for face, stored in descriptions.items():
        source = sources[stored.version_id]
        transform = places.between(source, version)
        crop = stored.described.crop
        if transform is not None and stored.described.face.page == 1 and crop and crop.jpeg:
            moved = transforms.moved_face(stored.described.face, transform, version.size)
            crops[face] = FaceCrop(stored.described, source.size, transform, moved)
    return crops


def _related_by_path(tx: ReadTransaction, picture: SeenPicture) -> Iterator[Version]:
    """Yield what the file held before; and beside it, a raw's JPEG or a Live Photo's still."""
    path = picture.media.path
    if not path:
        return
    earlier = files.get(tx, path)
    if earlier and earlier.version_id:
        yield photos.version(tx, earlier.version_id)
    is_live = picture.kind == MediaKind.CLIP and picture.seconds <= POLICY.live_photo_seconds
    if is_live or is_raw(path):
        companions = [file.version_id for file in files.beside(tx, path) if file.version_id]
        for version in photos.versions(tx, companions).values():
            if version.kind == MediaKind.STILL:
                yield version


def _match_related(
    tx: ReadTransaction, picture: SeenPicture, new: Shot, related: Version
) -> Match | None:
    signature = photos.signature(tx, related.id) or blank_signature(*related.size)
    if MediaKind.CLIP in (picture.kind, related.kind):
        is_same = align(new.signature, signature) or _share_a_track(tx, picture, related)
        return Match(related, None) if is_same else None
    crops = face_crops(tx, related)
    first_page = [face for face in new.faces if face.face.page == 1]
    edit = comparison.compare_edit(
        Shot(new.signature, first_page), Shot(signature, [*crops.values()])
    )
    if edit is None:
        return None
    replaced = frozenset(face for i, face in enumerate(crops) if i in edit.replaced)
    return Match(related, edit.transform, replaced)


def _share_a_track(tx: ReadTransaction, picture: SeenPicture, related: Version) -> bool:
    """A clip that was trimmed has another middle frame, but still shows some of its faces."""
    if picture.kind != related.kind:
        return False
    stored = faces.comparable(tx, faces.in_version(tx, related.id))
    new = [face.described for face in picture.faces]
    return bool(comparison.pair_templates(new, list(stored.values())))
