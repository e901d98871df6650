"""The library's faces and groups, as they are listed."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from sideface.core.faces import Face
from sideface.core.values import Value


class Source(enum.StrEnum):
    """Who linked a face to its person. Only the first two are evidence of what they look like."""

    USER = "user"
    TAG = "tag"
    MATCH = "match"


class Mark(enum.StrEnum):
    """Why a face is not to be named."""

    ASIDE = "aside"
    """It is of no interest. It stays in its group, and is neither offered nor guessed at."""
    DISMISSED = "dismissed"
    """It is no face."""
    ERASED = "erased"
    """It was forgotten. Only its place is kept, so that no scan stores it again."""


@dataclass(frozen=True)
class ListedFace(Value):
    """`start` and `end` are seconds in a clip. `group` is None for a face that stands alone.
    `score` is a guess's. `photo` is the id of its photo or clip, and `copies` are the other files
    that show it. If no file does, it is `missing`, and `path` is where it last was.
    """

    id: int
    path: str
    page: int
    start: float | None
    end: float | None
    box: tuple[int, int, int, int]
    view: str
    group: int | None
    person: str | None
    source: str | None
    score: float | None
    person_id: int | None
    photo: int
    aside: bool
    title: str
    copies: tuple[str, ...] = ()
    missing: bool = False


@dataclass(frozen=True)
class Group(Value):
    """Faces that seem to be of one person. `cover` is the id of the best of them, and
    `sample` has that and up to three more."""

    id: int
    size: int
    cover: int
    person: str | None
    person_id: int | None
    aside: bool
    sample: tuple[int, ...] = ()


@dataclass(frozen=True)
class AlikeGroups(Value):
    """Two groups that may be one person."""

    first: Group
    second: Group
    score: float


@dataclass(frozen=True)
class NamedPerson(Value):
    id: int
    person: str
    confirmed: int
    guessed: int
    cover: int


@dataclass(frozen=True)
class Person(Value):
    """A person, and how many faces are confirmed as them."""

    person: str
    photos: int


@dataclass(frozen=True)
class EnrolledPhoto(Value):
    """A confirmed face. `placed` holds its hand-placed landmarks as JSON, or is ""."""

    id: int
    person: str
    image: str
    sha256: str
    face: Face
    placed: str
