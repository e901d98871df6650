"""Every tuned number that decides whether two pictures are one shot."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class VersionPolicy:
    """The numbers marked "measured" were set with `python -m benchmarks.versions`, on its copies
    and on the pairs of different shots that come closest to each other. The others were chosen.

    An agreement is a local correlation of two pictures' fine detail: 1 if they are the same, and
    about 0 if they are unrelated.
    """

    thumbnail_side: int = 112
    """Pixels. A thumbnail has the area of a square with this side. Measured."""

    thumbnail_quality: int = 80
    """Of the thumbnail's JPEG, from 1 to 100."""

    keypoints: int = 24
    """How many of a picture's strongest keypoints are kept. Measured."""

    patch_reach: float = 4.5
    """The side of the patch that is hashed around a keypoint, in diameters of it. Measured."""

    max_code_distance: int = 12
    """Bits, of 64, in which the hashes of one patch may differ. Measured."""

    max_keypoint_error: float = 0.025
    """How far a keypoint may lie from its match, as a share of the picture's side. Measured."""

    min_keypoints: int = 3
    """Matching keypoints that make two pictures worth comparing. Measured."""

    min_keypoints_alone: int = 4
    """Matching keypoints that suffice where an erasure has left no pixels to compare. Measured."""

    max_code_distance_alone: float = 7.5
    """Bits in which their hashes may then differ on average. Two people's differ more. Measured."""

    max_framing_difference: float = 0.04
    """Two pictures are framed alike if their corners are this near, as a share of the long side."""

    max_drift: float = 0.003
    """How far the keypoints of such pictures may then lie apart, as a share of a side. Measured."""

    max_rough_shift: float = 0.008
    """How far the middles of two pictures of one size may differ by their keypoints, likewise."""

    max_shift: float = 0.003
    """The same, by their thumbnails, which is more exact."""

    max_versions: int = 32
    """Of one photo. More look-alikes than this are a time-lapse, and no copies."""

    max_candidates: int = 3
    """How many stored pictures a new one is compared with."""

    keys: int = 5
    """Under how many keys the index files a keypoint. Measured."""

    key_bits: int = 20
    """Bits of a keypoint's hash in each key. Fewer would let strangers crowd a large index."""

    min_votes: int = 4
    """A candidate's least sum, over its matching keypoints, of `max_code_distance` minus the bits
    in which the two hashes differ. Measured."""

    max_bucket: int = 16
    """How many keypoints one key of the index gives. This keeps a search's time constant."""

    min_overlap: float = 0.35
    """The share of each picture that both show. Two thirds of the width and height are 0.44."""

    min_agreement: float = 0.4
    """In every part of the thumbnails of two files. Measured."""

    min_face_agreement: float = 0.85
    """In every part of a face that both files show. Measured."""

    sure_face_agreement: float = 0.99
    """On average over a face, which excuses a part that a filter has burnt out. Measured."""

    near_face_agreement: float = 0.9
    """On average over a face that is nearly the same: retouched, blurred or small. Measured."""

    small_face: float = 32.0
    """Pixels from the eyes to the chin, below which a face is small."""

    min_mean_agreement: float = 0.965
    """On average over the thumbnails of two files. Measured."""

    min_edited_agreement: float = 0.7
    """On average over the thumbnails of a file before and after an edit, which may be a retouch."""

    min_kept_face_cosine: float = 0.55
    """Between the templates of a face that an edit has changed more. Below it, it is another's."""

    faces_compared: int = 3
    """How many of the largest faces are compared pixel by pixel."""

    min_compared_face: float = 20.0
    """Pixels from the eyes to the chin, below which a face has too little detail to compare."""

    same_face_cosine: float = 0.75
    """Between the templates of one face in two versions that have no pixels in common, as a still
    and its clip. With SFace, an edit nearly always leaves 0.84, and strangers stay under 0.5."""

    max_template_neighbours: int = 20
    """With how many stored faces each new one may be paired by its template."""

    live_photo_seconds: float = 5.0
    """The longest clip that can be a still's companion. An iPhone records three seconds."""


POLICY = VersionPolicy()
