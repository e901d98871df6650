"""Decisions about who a face or a person is. Each returns what it did, in words."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from sideface.clustering.clusters import Member
from sideface.core.errors import GalleryError, UsageError
from sideface.core.listed import Source
from sideface.core.names import clean_name
from sideface.core.words import counted
from sideface.library import persons
from sideface.library.editing.choosing import Choice, chosen_faces
from sideface.library.editing.regrouping import pin_groups_of, prepare_split
from sideface.library.persons import Who
from sideface.storage import groups, people, statements
from sideface.storage.transactions import WriteTransaction


def name(tx: WriteTransaction, choice: Choice, who: Who, *, must_be_new: bool) -> str:
    faces = [face.id for face in chosen_faces(tx, choice)]
    if isinstance(who, int):
        person = persons.require(tx, who)
    else:
        if must_be_new:
            persons.check_unused(tx, who)
        person = persons.find_or_add(tx, who)
    statements.name(tx, faces, person)
    pin_groups_of(tx, faces)
    return f"Named {counted(len(faces), 'face')} {people.name_of(tx, person)}"


def reject(tx: WriteTransaction, choice: Choice, who: Who | None) -> str:
    """Without `who`, each face is not the one whom it is named as."""
    faces = chosen_faces(tx, choice)
    given = None if who is None else persons.require(tx, who)
    by_person = collections.defaultdict(list)
    for face in faces:
        person = given or face.named_as
        if person is None:
            raise UsageError(f"face {face.id} has no name to reject; give the person")
        by_person[person].append(face)
    for person, rejected in by_person.items():
        _reject(tx, rejected, person)
    names = sorted(people.names_of(tx, by_person).values())
    return f"Rejected {counted(len(faces), 'face')} as {', '.join(names)}"


def rename(tx: WriteTransaction, who: Who, new_name: str) -> str:
    new_name = clean_name(new_name, visible=True)
    person = persons.require(tx, who)
    old_name = people.name_of(tx, person)
    persons.check_unused(tx, new_name, but_for=person)
    # What was said under the new name, when it had faces, was said of this person.
    unlisted = persons.find(tx, new_name, even_unlisted=True)
    if unlisted is not None and unlisted != person:
        _merge(tx, unlisted, person)
    people.add_former_names(tx, person, [old_name])
    people.set_name(tx, person, new_name)
    return f"Renamed {old_name} to {new_name}"


def merge(tx: WriteTransaction, who: Who, into: Who) -> str:
    source = persons.require(tx, who)
    target = persons.require(tx, into)
    if source == target:
        raise GalleryError("a person cannot be merged into themselves")
    what = f"Merged {people.name_of(tx, source)} into {people.name_of(tx, target)}"
    _merge(tx, source, target)
    return what


def _merge(tx: WriteTransaction, source: int, target: int) -> None:
    """Give all that is said of one person to another. Being either outweighs a rejection."""
    said = statements.of_faces(tx, statements.confirmed_as(tx, source))
    for kind in (Source.USER, Source.TAG):
        statements.name(tx, [face for face in said if said[face].source == kind], target, kind)

    rejected = statements.rejected_as(tx, source)
    statements.unreject(tx, rejected, source)
    confirmed = set(statements.confirmed_as(tx, target))
    rejected = [face for face in rejected if face not in confirmed]
    statements.reject(tx, rejected, target)
    _take_name_from(tx, list(groups.members(tx, rejected).values()), target)

    statements.set_dropped_as(tx, statements.dropped_as(tx, source), target)
    names = [people.name_of(tx, source), *people.former_names(tx, source)]
    people.add_former_names(tx, target, names)
    people.remove(tx, [source])


def _reject(tx: WriteTransaction, faces: Sequence[Member], person: int) -> None:
    statements.reject(tx, [face.id for face in faces], person)
    _take_name_from(tx, faces, person)


def _take_name_from(tx: WriteTransaction, faces: Sequence[Member], person: int) -> None:
    """Those of these faces that bear the person's name lose it, and leave their groups."""
    named = [face.id for face in faces if face.named_as == person]
    statements.unname(tx, named)
    groups.remove_guesses(tx, named)
    for leaving, _ in prepare_split(tx, named):
        for face in leaving:
            groups.split_off(tx, [face])
