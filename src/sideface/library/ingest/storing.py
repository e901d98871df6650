"""Store a picture as a version of its photo, and its faces once for that photo."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from sideface.core.described import DescribedFace
from sideface.core.listed import Mark
from sideface.core.media import Appearance, MediaKind, pair_places
from sideface.library.ingest import places
from sideface.library.ingest.matching import Match, find_match
from sideface.library.ingest.seen import SeenFace, SeenPicture, has_enrolled_crop
from sideface.storage import faces, photos, statements
from sideface.storage.faces import Description
from sideface.storage.photos import Version
from sideface.storage.transactions import WriteTransaction
from sideface.versions import comparison, transforms
from sideface.versions.index import KeypointIndex
from sideface.versions.signature import Signature

# A face's crop is replaced by one of so many times its quality. A re-save changes it by less.
_MUCH_BETTER = 1.2


@dataclasses.dataclass(frozen=True)
class Stored:
    """A picture's version, the id of each of its faces, and which of those ids are new."""

    version: Version
    face_ids: list[int]
    new_face_ids: list[int]
    is_new_photo: bool = False


def store_scanned_picture(
    tx: WriteTransaction, picture: SeenPicture, index: KeypointIndex
) -> Stored:
    """Store a picture and the faces that a scan found in it. Copies are looked for in `index`."""
    return _store_picture(tx, picture, index, is_scan=True)


def store_enrolled_picture(tx: WriteTransaction, picture: SeenPicture) -> Stored:
    """Store a picture and the faces that the user pointed out. The next scan looks for copies."""
    return _store_picture(tx, picture, None, is_scan=False)


def _store_picture(
    tx: WriteTransaction, picture: SeenPicture, index: KeypointIndex | None, *, is_scan: bool
) -> Stored:
    version = photos.find_version(tx, picture.media)
    if version is not None:
        version = _update_version(tx, version, picture, index)
        return _store_faces(tx, version, picture.faces, is_scan)
    match = find_match(tx, picture, index)
    version = _add_version(tx, picture, match, is_scan)
    if picture.signature and index is not None:
        index.add(version.id, picture.signature.keypoints)
    if match is None:
        ids = _add_faces(tx, version, picture.faces, is_scan)
        return Stored(version, ids, ids, is_new_photo=True)
    places.complete(tx, version.photo_id, but_for=match.replaced)
    _hand_over_unmapped_faces(tx, version, picture.faces, match)
    return _store_faces(tx, version, picture.faces, is_scan)


def _add_version(
    tx: WriteTransaction, picture: SeenPicture, match: Match | None, is_scan: bool
) -> Version:
    if match is None:
        photo = photos.add_photo(tx, was_scanned=is_scan)
        to_photo = None if picture.kind == MediaKind.CLIP else transforms.IDENTITY
    else:
        photo = match.version.photo_id
        to_photo = None
        if match.transform is not None and match.version.to_photo is not None:
            to_photo = match.version.to_photo @ match.transform
    new = Version(
        0, photo, picture.kind, picture.media, to_photo, picture.is_searched, is_compared=is_scan
    )
    version = photos.add_version(tx, new)
    if picture.signature:
        signature = picture.signature if match is None else _allowed(tx, photo, picture.signature)
        photos.add_signature(tx, version.id, signature)
    return version


def _update_version(
    tx: WriteTransaction, stored: Version, picture: SeenPicture, index: KeypointIndex | None
) -> Version:
    """Note what was not known of a version yet. Its path stays while its files are scanned."""
    path = stored.media.path if stored.is_searched or not picture.media.path else picture.media.path
    version = dataclasses.replace(
        stored,
        media=dataclasses.replace(picture.media, path=path),
        kind=picture.kind if picture.signature else stored.kind,
        is_searched=stored.is_searched or picture.is_searched,
    )
    if vars(version.media) != vars(stored.media) or picture.signature:
        photos.put_version(tx, version)
    earlier = photos.signature(tx, version.id) if picture.signature else None
    if picture.signature and (earlier is None or picture.signature.thumbnail):
        photos.remove_signatures(tx, [version.id])
        photos.add_signature(tx, version.id, _allowed(tx, version.photo_id, picture.signature))
        if index is not None and earlier is None:
            index.add(version.id, picture.signature.keypoints)
    return version


def _allowed(tx: WriteTransaction, photo: int, signature: Signature) -> Signature:
    """Leave out the thumbnail if it would show a face that was erased."""
    if statements.marked(tx, faces.of_photos(tx, [photo]), Mark.ERASED):
        return dataclasses.replace(signature, thumbnail=None)
    return signature


def _hand_over_unmapped_faces(
    tx: WriteTransaction, version: Version, seen: Sequence[SeenFace], match: Match
) -> None:
    """Tracks and the faces of later pages have no map between versions. They are paired by their
    templates, or by their places if they were erased and so have none."""
    placed = faces.in_version(tx, version.id)
    left = {
        face: where
        for face, where in faces.in_version(tx, match.version.id).items()
        if face not in placed and (version.to_photo is None or where.place.page > 1)
    }
    unmapped = [f for f in seen if version.to_photo is None or f.described.face.page > 1]
    comparable = faces.comparable(tx, left)
    pairs = comparison.pair_templates([f.described for f in unmapped], list(comparable.values()))
    ids = list(comparable)
    handed = {ids[j]: unmapped[i].appearance for i, j in pairs.items()}

    unpaired = [face.appearance for i, face in enumerate(unmapped) if i not in pairs]
    bare = [face for face in left if face not in comparable]
    for i, j in pair_places(unpaired, [left[face] for face in bare]).items():
        handed[bare[j]] = Appearance(unpaired[i].place, unpaired[i].span)
    faces.add_appearances(tx, version.id, handed)


def _store_faces(
    tx: WriteTransaction, version: Version, seen: Sequence[SeenFace], is_found: bool
) -> Stored:
    """A face that has a place in this version already keeps its id, and all that is said of it."""
    if not seen:
        return Stored(version, [], [])
    stored = faces.in_version(tx, version.id)
    stored_ids = list(stored)
    pairs = pair_places([face.appearance for face in seen], list(stored.values()))
    ids = {i: stored_ids[j] for i, j in pairs.items()}
    if is_found:
        _update_faces(tx, version, {face: seen[i] for i, face in ids.items()})
    unpaired = [i for i in range(len(seen)) if i not in pairs]
    new_ids = _add_faces(tx, version, [seen[i] for i in unpaired], is_found)
    ids.update(zip(unpaired, new_ids, strict=True))
    if new_ids:
        places.complete(tx, version.photo_id)
    return Stored(version, [ids[i] for i in range(len(seen))], new_ids)


def _add_faces(
    tx: WriteTransaction, version: Version, seen: Sequence[SeenFace], is_found: bool
) -> list[int]:
    ids = faces.add(tx, version.photo_id, len(seen), is_found=is_found)
    by_id = dict(zip(ids, seen, strict=True))
    faces.add_appearances(tx, version.id, {face: by_id[face].appearance for face in ids})
    faces.add_descriptions(
        tx, {face: Description(version.id, by_id[face].described) for face in ids}
    )
    return ids


def _update_faces(tx: WriteTransaction, version: Version, seen: dict[int, SeenFace]) -> None:
    """Give stored faces their exact places in this version, and its crops where those are better.
    What the user placed, dismissed or erased stays as it is."""
    faces.set_found(tx, seen)
    said = statements.of_faces(tx, seen)
    statements.set_dropped_as(tx, [face for face in seen if said[face].dropped_as], None)
    free = [face for face in seen if not (said[face].points or said[face].is_ruled_out)]
    known = faces.appearances(tx, free)
    faces.set_appearances(tx, {f: {**known[f], version.id: seen[f].appearance} for f in free})
    stored = faces.descriptions(tx, free)
    better = {
        face: Description(version.id, seen[face].described)
        for face in free
        if face not in stored or _is_much_better(seen[face], stored[face].described)
    }
    faces.replace_descriptions(tx, better)


def _is_much_better(new: SeenFace, stored: DescribedFace) -> bool:
    """A track's crop is of one frame, so it replaces no still's. Nor is an enrolled crop replaced,
    which is larger than a scan's."""
    if new.span or has_enrolled_crop(stored):
        return False
    return new.described.quality > _MUCH_BETTER * stored.quality
