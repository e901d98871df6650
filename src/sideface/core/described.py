"""A face with its template: the one value that is compared, stored, tracked and learned from."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.crops import Crop
from sideface.core.faces import Face, yaw_of


@dataclass(frozen=True, eq=False)
class DescribedFace:
    """
    template: shape (halves, size). Most engines describe the face whole, in one row; a half that
        is out of sight is zeros.
    flaw: why the face is too poor to be judged, if it is.
    quality: larger for a face that tells more; only the order means anything.
    crop: what a gallery keeps of the photo.
    descriptors: shape (variants, halves, columns): what the describer gave for each aligned
        variant of the face, before the bridge.
    refine: gives a better template, at the cost of describing another variant.
    count: how many faces are pooled in this one.
    """

    face: Face
    template: Matrix
    flaw: str | None = None
    quality: float = 1.0
    crop: Crop | None = None
    descriptors: Matrix | None = None
    refine: Callable[[], Matrix] | None = None
    count: int = 1

    def refined(self) -> DescribedFace:
        if self.refine is None:
            return self
        return dataclasses.replace(self, template=self.refine(), refine=None)

    def refined_by(self, template: Matrix) -> DescribedFace:
        """With a better template that is already known."""
        return dataclasses.replace(self, refine=lambda: template)


def bare_face(
    template: Matrix, turn: float, count: int = 1, *, is_flawed: bool = False
) -> DescribedFace:
    """Return as much of a face as the scorer looks at."""
    face = Face((0, 0, 0, 0), "", yaw_of(turn), {}, 1.0, 0.0, False, 1)
    flaw = "the face is too poor to judge" if is_flawed else None
    return DescribedFace(face, template, flaw, count=count)


def pooled(faces: Sequence[DescribedFace]) -> DescribedFace:
    """Faces of one person as one, at their mean turn."""
    if len(faces) == 1:
        return faces[0]
    yaw = yaw_of(sum(each.face.turn for each in faces) / len(faces))
    template = np.mean([each.template for each in faces], axis=0)
    flaw = faces[0].flaw if all(each.flaw for each in faces) else None
    face = dataclasses.replace(faces[0].face, yaw=yaw)
    return DescribedFace(face, template, flaw, count=len(faces))
