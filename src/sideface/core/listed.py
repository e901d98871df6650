"""The library's faces and groups, as they are listed."""

from __future__ import annotations

from dataclasses import dataclass

from sideface.core.values import Value

USER, TAG, MATCH = "user", "tag", "match"
"""Who linked a face to its person, in falling order of authority."""

ASIDE, DISMISSED, ERASED = "aside", "dismissed", "erased"
"""A face of no interest; a box that is no face; a face of somebody who was forgotten."""


@dataclass(frozen=True)
class ListedFace(Value):
    """`start` and `end` are seconds in a clip. `group` is None for a face that stands alone.
    `score` is a guess's. `photo` is the id of its photo or clip, and `copies` that one's other
    paths.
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
