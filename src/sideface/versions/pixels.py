"""Compare two versions' thumbnails, or their crops of one face, pixel by pixel."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace
from sideface.core.faces import Face
from sideface.core.pictures import Pixels
from sideface.versions import transforms
from sideface.versions.policy import POLICY
from sideface.versions.resampling import blurred, for_opencv, from_opencv, resampled
from sideface.versions.signature import Signature
from sideface.versions.transforms import Size, Transform

# In pixels of the compared pictures. Detail is what lies between two blurs: finer than that is
# grain and compression, and coarser is light, which filters change.
_FINE_BLUR = 0.8
_COARSE_BLUR = 2.5
_MATCHING_BLURS = (0.9, 1.8)
_WINDOW = 11
_EDGE = 1
# In grey levels.
_NOISE = 1.5
_BLACK = 8
_WHITE = 245
# A face is compared in a square of so many face units, with at most so many pixels to a unit.
_FACE_SQUARE = 1.7
_FACE_UNIT = 36
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


class Agreement(NamedTuple):
    """How well two pictures' detail agrees, in its worst window and on average, from −1 to 1.

    `transform` is the map that fits them best, and `side` how many pixels across were compared.
    """

    worst: float
    mean: float
    transform: Transform
    side: int


class FaceCrop(NamedTuple):
    """A face to compare. `described` holds its crop, which was cut from a picture of `source_size`.

    That may be another version of the photo than the one compared. `to_picture` maps it to the
    compared one, in which the face is `face`.
    """

    described: DescribedFace
    source_size: Size
    to_picture: Transform
    face: Face

    @classmethod
    def of(cls, described: DescribedFace, size: Size) -> FaceCrop:
        return cls(described, size, transforms.IDENTITY, described.face)


class _View(NamedTuple):
    """Grey pixels, and their map into a picture."""

    grey: Pixels
    to_picture: Transform


class _Drawing(NamedTuple):
    """Grey levels, and where they are known: inside the picture, and not burnt out or black."""

    grey: Matrix
    is_known: NDArray[np.bool_]

    def blurred(self, sigma: float) -> _Drawing:
        return _Drawing(blurred(self.grey, sigma), self.is_known)


def compare_thumbnails(new: Signature, stored: Signature, transform: Transform) -> Agreement | None:
    """Compare what both show, starting from a rough `transform` from `new` to `stored`."""
    new_view, stored_view = _thumbnail_view(new), _thumbnail_view(stored)
    # The finer thumbnail is brought down to the coarser, which has no detail to spare.
    zoom = transforms.zoom_of(transform @ new_view.to_picture)
    if zoom <= transforms.zoom_of(stored_view.to_picture):
        grid, shape = stored_view.to_picture, stored_view.grey.shape
    else:
        grid, shape = transform @ new_view.to_picture, new_view.grey.shape
    return _compare(new_view, stored_view, transform, grid, (shape[1], shape[0]))


def compare_faces(new: FaceCrop, stored: FaceCrop, transform: Transform) -> Agreement | None:
    """Compare two crops of one face, starting from a rough map between their pictures."""
    frame = stored.face.frame
    middle = complex(frame(0.3j + 0.2 * math.sin(math.radians(stored.face.yaw))))
    unit = min(_FACE_UNIT, new.described.face.frame.scale, stored.described.face.frame.scale)
    side = round(_FACE_SQUARE * unit)
    step = frame.scale / unit
    corner = middle - side * step / 2 * (1 + 1j)
    grid = transforms.shifting(corner.real, corner.imag) @ transforms.scaling(step, step)
    views = (_crop_view(new), _crop_view(stored))
    first = _compare(*views, transform, grid, (side, side))
    if is_same_face(first):
        return first
    # For a small face the rough map may be too far off, and its own landmarks a better start.
    start, end = (complex(face.face.frame(0.3j)) + 0.5 + 0.5j for face in (new, stored))
    x, y = transforms.apply(transform, start.real, start.imag)
    by_landmarks = transforms.shifting(end.real - x, end.imag - y) @ transform
    second = _compare(*views, by_landmarks, grid, (side, side))
    return max(filter(None, (first, second)), key=lambda found: found.mean, default=None)


def is_same_face(agreement: Agreement | None) -> bool:
    """Tell whether two crops show one face at one instant."""
    if agreement is None:
        return False
    if agreement.side < _FACE_SQUARE * POLICY.small_face:
        return agreement.mean >= POLICY.near_face_agreement
    return (
        agreement.worst >= POLICY.min_face_agreement or agreement.mean >= POLICY.sure_face_agreement
    )


def _thumbnail_view(signature: Signature) -> _View:
    grey = _decoded(signature.thumbnail or b"")
    to_picture = transforms.scaling(signature.width / grey.shape[1], signature.height / len(grey))
    return _View(grey, to_picture)


def _crop_view(face: FaceCrop) -> _View:
    crop = face.described.crop
    assert crop is not None
    scale = 2**crop.level
    # A crop is black where it reaches past its picture, and partly so along that edge.
    width, height = face.source_size
    left, top = (max(math.ceil(1 - corner), 0) for corner in (crop.x, crop.y))
    right = max(math.floor(width / scale - crop.x) - 2, left + 1)
    bottom = max(math.floor(height / scale - crop.y) - 2, top + 1)
    to_source = transforms.scaling(scale, scale) @ transforms.shifting(crop.x + left, crop.y + top)
    return _View(_decoded(crop.jpeg)[top:bottom, left:right], face.to_picture @ to_source)


def _decoded(jpeg: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def _compare(
    new: _View, stored: _View, transform: Transform, grid: Transform, size: Size
) -> Agreement | None:
    """Draw both on a grid of this size, which `grid` maps into the stored picture. Returns None if
    they cannot be brought to fit at all."""
    if not (new.grey.size and stored.grey.size):
        return None
    target = _drawn(stored, grid, size)
    new_grid = np.linalg.inv(transform) @ grid
    source_detail, target_detail, is_known = _details(_drawn(new, new_grid, size), target)
    start = np.eye(2, 3, dtype=np.float32)
    try:
        _, warp = cv2.findTransformECC(
            target_detail, source_detail, start, cv2.MOTION_AFFINE, _ECC_STOP, is_known, 1
        )
    except cv2.error:  # This is how it says that it found no fit.
        return None
    new_grid = new_grid @ from_opencv(np.asarray(warp, float))
    source = _drawn(new, new_grid, size)
    if np.count_nonzero(source.is_known & target.is_known) < (_WINDOW + 2 * _EDGE) ** 2:
        return None
    mean, worst = _agreement(source, target)
    if mean < POLICY.sure_face_agreement:  # One of the two may have been sharpened or blurred.
        for sigma in _MATCHING_BLURS:
            for pair in ((source.blurred(sigma), target), (source, target.blurred(sigma))):
                softer_mean, softer_worst = _agreement(*pair)
                mean = max(mean, softer_mean)
                worst = max(worst, softer_worst)
    return Agreement(worst, mean, grid @ np.linalg.inv(new_grid), size[0])


def _agreement(first: _Drawing, second: _Drawing) -> tuple[float, float]:
    """Return the mean agreement, in which more detail counts for more, and the worst."""
    first_detail, second_detail, _ = _details(first, second)
    agreement = _local_agreement(first_detail, second_detail)
    texture = np.abs(first_detail) + np.abs(second_detail)
    mean = (agreement * texture).sum() / max(texture.sum(), 1e-6)
    return float(mean), float(agreement.min())


def _drawn(view: _View, grid: Transform, size: Size) -> _Drawing:
    """Draw a view on a grid of this size, which `grid` maps into the view's picture."""
    to_view = np.linalg.inv(view.to_picture) @ grid
    drawn = resampled(view.grey.astype(np.float32), to_view, size)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    covered = cv2.warpAffine(np.ones_like(view.grey), for_opencv(to_view), size, None, flags)
    return _Drawing(
        np.asarray(drawn, np.float32), (covered > 0) & (drawn > _BLACK) & (drawn < _WHITE)
    )


def _details(first: _Drawing, second: _Drawing) -> tuple[Matrix, Matrix, Pixels]:
    """Return the detail of two drawings where both are known, zero elsewhere, and that mask."""
    both = (first.is_known & second.is_known).view(np.uint8)
    kernel = np.ones((2 * _EDGE + 1,) * 2, np.uint8)
    mask = np.asarray(cv2.erode(both, kernel, borderValue=(0,)), np.uint8)
    # Unknown pixels take no part in either blur, or the edge of a picture would count as detail.
    weights = mask.astype(np.float32)
    fine, coarse = (
        weights / np.maximum(blurred(weights, blur), 1e-3) for blur in (_FINE_BLUR, _COARSE_BLUR)
    )

    def detail(drawing: _Drawing) -> Matrix:
        known = drawing.grey * weights
        return blurred(known, _FINE_BLUR) * fine - blurred(known, _COARSE_BLUR) * coarse

    return detail(first), detail(second), mask


def _local_agreement(first: Matrix, second: Matrix) -> Matrix:
    """Return the correlation in the window around each pixel. Two plain areas agree, and a plain
    one disagrees with a detailed one."""
    window = (_WINDOW, _WINDOW)
    shared = cv2.blur(first * second, window)
    energies = [np.maximum(cv2.blur(each * each, window), 0) for each in (first, second)]
    scale = 0.9 * np.sqrt(energies[0] * energies[1]) + 0.05 * (energies[0] + energies[1])
    return (shared + _NOISE**2) / (scale + _NOISE**2)
