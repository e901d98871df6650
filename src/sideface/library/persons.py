"""Turn a typed name or an id into a person. Every command, method and route does it here.

Names that differ only in letter case, spacing or their apostrophes are one name.
"""

from __future__ import annotations

from sideface.core.errors import GalleryError, NotEnrolledError
from sideface.core.names import clean_name
from sideface.storage import people
from sideface.storage.transactions import ReadTransaction, WriteTransaction

Who = str | int
"""A person's name, or their id."""

MAX_ID = 2**63 - 1


def find(tx: ReadTransaction, who: Who, *, even_unlisted: bool = False) -> int | None:
    """Return this person's id, or None. A person with no confirmed face is unlisted."""
    if isinstance(who, int):
        person = who if 0 < who <= MAX_ID and people.names_of(tx, [who]) else None
    else:
        person = people.with_spelling(tx, clean_name(who))
    if person is None or not (even_unlisted or people.is_listed(tx, person)):
        return None
    return person


def require(tx: ReadTransaction, who: Who, *, even_unlisted: bool = False) -> int:
    """As `find`, but raise if there is no such person."""
    person = find(tx, who, even_unlisted=even_unlisted)
    if person is not None:
        return person
    if isinstance(who, int):
        raise NotEnrolledError("that person is no longer in the gallery")
    name = clean_name(who)
    if renamed := people.names_of(tx, people.formerly_called(tx, name)):
        today = " or ".join(map(repr, sorted(renamed.values())))
        raise NotEnrolledError(f"{name!r} is now called {today}; give that name")
    raise NotEnrolledError(f"nobody called {name!r} is enrolled; see `sideface people`")


def find_or_add(tx: WriteTransaction, name: str) -> int:
    """Return the person with this name, who is new if need be.

    An unlisted person comes back with all that was said of them, and takes this spelling.
    """
    name = clean_name(name, visible=True)
    person = find(tx, name, even_unlisted=True)
    if person is None:
        return people.add(tx, name)
    if not people.is_listed(tx, person) and people.name_of(tx, person) != name:
        people.set_name(tx, person, name)
    return person


def check_unused(tx: ReadTransaction, name: str, *, but_for: int | None = None) -> None:
    """Raise if a listed person has this name."""
    holder = find(tx, name)
    if holder is not None and holder != but_for:
        raise GalleryError(
            f"there already is somebody called {people.name_of(tx, holder)}; merge the two if they "
            "are one person"
        )
