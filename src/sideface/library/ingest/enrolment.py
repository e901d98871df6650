"""An entry on its way into a gallery, and what became of it."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any

from sideface.core.described import DescribedFace
from sideface.core.errors import SidefaceError
from sideface.library.ingest.seen import SeenPicture
from sideface.media.sources import Entry


class Status(enum.StrEnum):
    ENROLLED = "enrolled"
    UPDATED = "updated"
    """The face was theirs already, and has new landmarks."""
    REPLACED = "replaced"
    """The file held somebody else when it was last enrolled under this name."""
    UNCHANGED = "unchanged"
    REFUSED = "refused"


@dataclass(frozen=True)
class Enrolment:
    """What became of one photo. `status` is a `Status`, and `note` tells what may be unexpected."""

    image: str
    person: str
    status: str
    error: str | None = None
    note: str | None = None
    face_id: int | None = None
    cause: SidefaceError | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "cause"}


@dataclass(frozen=True, eq=False)
class Prepared:
    """An entry whose face is described. `name` is as it was given, and `person` is that name as it
    is today, after any rename."""

    entry: Entry
    name: str
    person: str
    picture: SeenPicture

    @property
    def described(self) -> DescribedFace:
        return self.picture.faces[0].described


def refusal(entry: Entry, error: SidefaceError) -> Enrolment:
    return Enrolment(entry.label, entry.person, Status.REFUSED.value, str(error), cause=error)
