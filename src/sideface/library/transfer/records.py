"""What an export holds, as typed records. People are given by name, and nothing by its id."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.faces import Face
from sideface.core.listed import Mark, Source
from sideface.core.media import Appearance, Media, MediaKind
from sideface.storage.files import File

FORMAT = 3

MODEL_FILE = "model.safetensors"
PHOTOS_FILE = "photos.jsonl"
FACES_FILE = "faces.jsonl"


@dataclass(frozen=True)
class About:
    """gallery.json. `faces` counts those with a crop, and `former_names` is by today's name."""

    format: int
    engine: str
    fingerprint: str
    faces: int
    folders: tuple[str, ...] = ()
    former_names: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class SignatureRecord:
    width: int
    height: int
    keypoints: bytes
    thumbnail: bytes | None
    shot_time: str


@dataclass(frozen=True)
class VersionRecord:
    """`to_photo` is a matrix of three rows."""

    media: Media
    kind: MediaKind
    to_photo: list[list[float]] | None
    is_searched: bool
    files: tuple[File, ...]
    signature: SignatureRecord | None = None
    outdated_tags: str = ""


@dataclass(frozen=True)
class PhotoRecord:
    """A line of photos.jsonl. Its faces are the next `faces` lines of faces.jsonl."""

    faces: int
    versions: tuple[VersionRecord, ...]
    title: str = ""
    was_scanned: bool = False


@dataclass(frozen=True)
class FaceRecord:
    """A line of faces.jsonl.

    `places` are by the position of a version in its photo's line. `face` and the crop lie in the
    version at the position `version`, which `path` and `digest` are of too. A face that was
    dismissed or erased has neither. Groups and links are numbers that mean only "the same".
    """

    person: str | None
    path: str
    digest: str
    face: Face | None = None
    placed: str = ""
    crop_level: float = 0
    crop_x: float = 0
    crop_y: float = 0
    crop: bytes = b""
    templates: tuple[bytes, ...] = ()
    flaw: str | None = None
    quality: float = 1.0
    source: Source = Source.USER
    rejected: tuple[str, ...] = ()
    group: int | None = None
    state: Mark | None = None
    tag: int | None = None
    version: int = 0
    places: dict[int, Appearance] = field(default_factory=dict)
    is_found: bool = False
    is_added: bool = False
    is_group_pinned: bool = False
    must_link: int | None = None
    sides: dict[int, int] = field(default_factory=dict)
    dropped_as: str | None = None

    @property
    def described(self) -> DescribedFace | None:
        if self.face is None:
            return None
        template = np.array([np.frombuffer(half, "<f4") for half in self.templates])
        crop = Crop(self.crop_level, self.crop_x, self.crop_y, self.crop)
        return DescribedFace(self.face, template, self.flaw, self.quality, crop)


class ExportedPhoto(NamedTuple):
    photo: PhotoRecord
    faces: list[FaceRecord]


class Contents(NamedTuple):
    """All of a gallery. `model` is its fitted model's file, if it has one."""

    about: About
    model: bytes | None
    photos: Iterable[ExportedPhoto]


def with_description(record: FaceRecord, described: DescribedFace) -> FaceRecord:
    """Return a record that holds this crop and template."""
    crop = described.crop
    assert crop is not None
    return dataclasses.replace(
        record,
        face=described.face,
        crop_level=crop.level,
        crop_x=crop.x,
        crop_y=crop.y,
        crop=crop.jpeg,
        templates=tuple(half.astype("<f4").tobytes() for half in described.template),
        flaw=described.flaw,
        quality=described.quality,
    )
