"""Decide whether a new picture and a stored one are versions of one shot.

Keypoints lay one over the other. Then their thumbnails, and the crops of the faces that both show,
must agree pixel by pixel. Faces alone cannot decide, as two shots from one sitting have nearly the
same templates. When in doubt, the two are different photos.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sideface.core.arrays import unit
from sideface.core.described import DescribedFace
from sideface.core.geometry import Similarity
from sideface.core.media import Appearance, Place, one_to_one, pair_places
from sideface.versions import transforms
from sideface.versions.alignment import Alignment, align, drift
from sideface.versions.pixels import (
    Agreement,
    FaceCrop,
    compare_faces,
    compare_thumbnails,
    is_same_face,
)
from sideface.versions.policy import POLICY
from sideface.versions.signature import Signature
from sideface.versions.transforms import Size, Transform


class Shot(NamedTuple):
    """A picture to compare."""

    signature: Signature
    faces: Sequence[FaceCrop]


class Edit(NamedTuple):
    """The map from a file's new picture to its old one. `replaced` are the positions of the old
    faces in whose places somebody else now shows."""

    transform: Transform
    replaced: frozenset[int] = frozenset()


class _FacePair(NamedTuple):
    """The positions of two faces at one place, and how well their crops agree."""

    new: int
    stored: int
    agreement: Agreement | None


def align_copy(new: Signature, stored: Signature) -> Alignment | None:
    """Return how two pictures lie over each other, if they may be one shot. This is the quick
    first half of the comparison, and `confirm_copy` the second."""
    if _are_shot_at_different_times(new, stored):
        return None
    alignment = align(new, stored)
    if (
        alignment is None
        or _overlap(new.size, stored.size, alignment.transform) < POLICY.min_overlap
    ):
        return None
    if _is_reframed(new, stored, alignment.transform, POLICY.max_rough_shift):
        return None
    if not (new.thumbnail and stored.thumbnail):
        return alignment
    agreement = compare_thumbnails(new, stored, alignment.transform)
    if agreement is None or agreement.worst < POLICY.min_agreement:
        return None
    if agreement.mean < POLICY.min_mean_agreement:
        return None
    if _is_reframed(new, stored, agreement.transform, POLICY.max_shift):
        return None
    return alignment._replace(transform=agreement.transform)


def confirm_copy(new: Shot, stored: Shot, alignment: Alignment, *, needs_pixels: bool) -> bool:
    """Tell whether the faces of two aligned pictures are the very same too.

    No face keeps still between two shots. So one must be the very same, and the others nearly.
    Where an erasure has left nothing to compare, the keypoints decide, unless it `needs_pixels`.
    """
    pairs = _compared_faces(new, stored, alignment.transform)
    if compared := list(itertools.islice(pairs, POLICY.faces_compared)):
        is_any_same = any(is_same_face(pair.agreement) for pair in compared)
        return is_any_same and all(map(_is_nearly_same, compared))
    if new.signature.thumbnail and stored.signature.thumbnail:
        return True
    if needs_pixels or not _keypoints_suffice(alignment):
        return False
    return not _has_moved(new.signature, stored.signature, alignment)


def compare_edit(new: Shot, old: Shot) -> Edit | None:
    """Compare what a file holds now with what it held. Its path is evidence too, so a part of it
    may be retouched, and any share of it cut away."""
    if _are_shot_at_different_times(new.signature, old.signature):
        return None
    alignment = align(new.signature, old.signature)
    proposals = itertools.chain([alignment] if alignment else [], _alignments_by_faces(new, old))
    for proposal in proposals:
        if edit := _confirmed_edit(new, old, proposal):
            return edit
    return None


def pair_templates(new: Sequence[DescribedFace], stored: Sequence[DescribedFace]) -> dict[int, int]:
    """Pair the faces of two versions of one photo by their templates, most alike first."""
    ranked = _by_likeness(new, stored)
    return one_to_one([(i, j) for cosine, i, j in ranked if cosine >= POLICY.same_face_cosine])


def _confirmed_edit(new: Shot, old: Shot, alignment: Alignment) -> Edit | None:
    transform = alignment.transform
    has_thumbnails = bool(new.signature.thumbnail and old.signature.thumbnail)
    if has_thumbnails:
        whole = compare_thumbnails(new.signature, old.signature, transform)
        # A small cut from a large picture has too few pixels in the old thumbnail to be compared.
        is_small_cut = (
            _overlap(new.signature.size, old.signature.size, transform) < POLICY.min_overlap
        )
        if whole and whole.mean >= POLICY.min_edited_agreement:
            transform = whole.transform
        elif is_small_cut:
            has_thumbnails = False
        else:
            return None
    compared = list(_compared_faces(new, old, transform))
    if not compared:
        return Edit(transform) if has_thumbnails or _keypoints_suffice(alignment) else None
    is_reframed = _is_reframed(new.signature, old.signature, transform, POLICY.max_shift)
    is_retouched = not is_reframed and any(map(_is_nearly_same, compared))
    if not (is_retouched or any(is_same_face(pair.agreement) for pair in compared)):
        return None
    replaced = (pair.stored for pair in compared if _is_somebody_else(new, old, pair))
    return Edit(transform, frozenset(replaced))


def _is_nearly_same(pair: _FacePair) -> bool:
    return pair.agreement is not None and pair.agreement.mean >= POLICY.near_face_agreement


def _is_somebody_else(new: Shot, old: Shot, pair: _FacePair) -> bool:
    """A face whose pixels have changed stays the same face if it still looks like itself."""
    if _is_nearly_same(pair):
        return False
    likeness = _by_likeness([new.faces[pair.new].described], [old.faces[pair.stored].described])
    return not likeness or likeness[0][0] < POLICY.min_kept_face_cosine


def _alignments_by_faces(new: Shot, old: Shot) -> Iterator[Alignment]:
    """Propose the maps that lay a new face on the old one that it looks most like."""
    described = ([face.described for face in shot.faces] for shot in (new, old))
    for _, i, j in _by_likeness(*described)[: POLICY.faces_compared]:
        # Frames count from the middle of the first pixel.
        to_corner = Similarity(1, 0.5 + 0.5j)
        from_new = np.linalg.inv(transforms.of_similarity(to_corner @ new.faces[i].face.frame))
        for is_mirrored in (False, True):
            to_old = to_corner @ old.faces[j].face.frame
            rough = transforms.of_similarity(to_old, mirrored=is_mirrored) @ from_new
            if fitted := compare_faces(new.faces[i], old.faces[j], rough):
                yield Alignment(fitted.transform)


def _by_likeness(
    new: Sequence[DescribedFace], stored: Sequence[DescribedFace]
) -> list[tuple[float, int, int]]:
    """Return the cosine and the positions of each new face and its few most alike stored ones,
    most alike first. Templates of different engines have none."""
    if not (new and stored) or len({face.template.shape for face in (*new, *stored)}) > 1:
        return []
    rows, columns = (unit(np.array([f.template.ravel() for f in fs])) for fs in (new, stored))
    found = []
    for i, row in enumerate(rows):
        cosines = columns @ row
        nearest = np.argsort(-cosines)[: POLICY.max_template_neighbours].tolist()
        found += [(float(cosines[j]), i, j) for j in nearest]
    return sorted(found, reverse=True)


def _compared_faces(new: Shot, stored: Shot, transform: Transform) -> Iterator[_FacePair]:
    """Compare the faces that lie at one place in both, largest first, unless they are too small."""
    moved = [Appearance(transforms.moved_place(Place.of(f.face), transform)) for f in new.faces]
    pairs = pair_places(moved, [Appearance.of(face.face) for face in stored.faces])
    scales = {
        i: min(face.described.face.frame.scale for face in (new.faces[i], stored.faces[j]))
        for i, j in pairs.items()
    }
    for i in sorted(pairs, key=lambda i: -scales[i]):
        if scales[i] >= POLICY.min_compared_face:
            j = pairs[i]
            yield _FacePair(i, j, compare_faces(new.faces[i], stored.faces[j], transform))


def _keypoints_suffice(alignment: Alignment) -> bool:
    """After an erasure, no pixels are left to compare."""
    is_close = alignment.code_distance <= POLICY.max_code_distance_alone
    return is_close and alignment.matches >= POLICY.min_keypoints_alone


def _is_reframed(new: Signature, stored: Signature, transform: Transform, limit: float) -> bool:
    """Tell whether two pictures of one size have different middles, as when a camera has moved. An
    edit that keeps the size, such as straightening, keeps the middle too."""
    if new.size != stored.size:
        return False
    middle = (new.width / 2, new.height / 2)
    shift = math.dist(transforms.apply(transform, *middle), middle)
    return shift > limit * math.sqrt(new.width * new.height)


def _has_moved(new: Signature, stored: Signature, alignment: Alignment) -> bool:
    """Tell whether two pictures are framed alike while what they show has moved a little, as
    between two shots from a tripod."""
    corners = np.array([[0, new.width, 0], [0, 0, new.height], [1, 1, 1]])
    landed = (alignment.transform @ corners)[:2]
    sides = np.array(stored.size)[:, None]
    nearest_corners = np.round(landed / sides) * sides
    if np.abs(landed - nearest_corners).max() > POLICY.max_framing_difference * sides.max():
        return False
    corner_on_corner = np.vstack([nearest_corners, corners[2]]) @ np.linalg.inv(corners)
    return drift(new, stored, corner_on_corner) > POLICY.max_drift


def _are_shot_at_different_times(first: Signature, second: Signature) -> bool:
    """A burst's frames can look alike, but the camera tells them apart. An editor may drop the
    fraction of a second, or the whole time."""
    shorter, longer = sorted((first.shot_time, second.shot_time), key=len)
    return not longer.startswith(shorter)


def _overlap(new: Size, stored: Size, transform: Transform) -> float:
    """Return the area that both pictures show, as a share of the one that shows more."""

    def outline(size: Size, move: Transform) -> np.ndarray:
        corners = ((0, 0), (size[0], 0), size, (0, size[1]))
        return np.array([transforms.apply(move, *corner) for corner in corners], np.float32)

    outlines = (outline(new, transform), outline(stored, transforms.IDENTITY))
    shared, _ = cv2.intersectConvexConvex(*outlines)
    return shared / max(cv2.contourArea(each) for each in outlines)
