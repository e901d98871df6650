"""What reading a file gives, before anything of it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sideface.core.described import DescribedFace
from sideface.core.media import Appearance, Media, MediaKind, Span
from sideface.versions.signature import Signature


class SeenFace(NamedTuple):
    """A face with its crop and template; in a clip, a whole track."""

    described: DescribedFace
    span: Span | None = None

    @property
    def appearance(self) -> Appearance:
        return Appearance.of(self.described.face, self.span)


@dataclass(frozen=True)
class SeenPicture:
    """A photo or clip. If it `is_searched`, `faces` are all that it shows.

    `seconds` is a clip's length, and its `signature` is that of its middle frame. A picture that is
    stored already needs neither a signature nor its faces.
    """

    media: Media
    kind: MediaKind
    signature: Signature | None = None
    faces: Sequence[SeenFace] = ()
    is_searched: bool = False
    seconds: float = 0.0


def has_enrolled_crop(face: DescribedFace) -> bool:
    """Enrolling gives a face full weight, whereas a scan gives it its measured quality."""
    return face.quality == 1
