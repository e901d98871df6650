"""Decisions about which faces belong together, or matter at all. Each returns what it did."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from sideface.clustering.clusters import Member, minority_sides
from sideface.core.errors import GalleryError, UsageError
from sideface.core.listed import Mark
from sideface.core.words import counted
from sideface.library.editing.choosing import Choice, chosen_faces
from sideface.storage import groups, people, statements
from sideface.storage.queues import WAITING_FACES
from sideface.storage.transactions import ReadTransaction, WriteTransaction


def split(tx: WriteTransaction, choice: Choice) -> str:
    """The faces become one new group, apart from the rest of their old ones."""
    members = chosen_faces(tx, choice)
    faces = _library_faces(tx, members)
    _check_one_person(tx, members)
    staying = [face for _, rest in prepare_split(tx, faces) for face in rest]
    _say_one_person(tx, members)
    if staying:
        statements.cannot_link(tx, staying, faces)
    groups.remove_guesses(tx, faces)
    group = groups.split_off(tx, faces)
    return f"Moved {counted(len(faces), 'face')} to the new group {group}"


def merge(tx: WriteTransaction, choice: Choice) -> str:
    """The largest of the faces' groups keeps its id, and gains the others."""
    members = chosen_faces(tx, choice)
    faces = _library_faces(tx, members)
    sizes = collections.Counter(sorted(groups.of_faces(tx, faces).values()))
    count = len(sizes) + len(faces) - sizes.total()  # A face that waits for a group is one.
    if count < 2 or not sizes:
        raise UsageError("give two or more different groups to merge")
    ((group, _),) = sizes.most_common(1)
    members = chosen_faces(tx, Choice(faces, [group]))
    _check_one_person(tx, members)
    _say_one_person(tx, members)
    groups.remove_guesses(tx, [member.id for member in members])
    groups.move(tx, dict.fromkeys(faces, group))
    groups.pin(tx, [group])
    return f"Merged {count} groups into group {group}, of {len(members):,} faces"


def keep_apart(tx: WriteTransaction, choice: Choice) -> str:
    """The two groups are no longer offered as one person."""
    chosen_faces(tx, choice)
    pair = sorted(set(choice.groups))
    if len(pair) != 2:
        raise UsageError("give two different groups")
    faces_of = groups.face_ids(tx, pair)
    statements.cannot_link(tx, faces_of[pair[0]], faces_of[pair[1]])
    groups.pin(tx, pair)
    return f"Said that groups {pair[0]} and {pair[1]} are two people"


def set_aside(tx: WriteTransaction, choice: Choice) -> str:
    faces = _library_faces(tx, chosen_faces(tx, choice))
    statements.unname(tx, faces)
    groups.remove_guesses(tx, faces)
    for leaving, staying in prepare_split(tx, faces):
        statements.cannot_link(tx, staying, leaving)
        groups.split_off(tx, leaving)
    statements.mark(tx, faces, Mark.ASIDE)
    return f"Set aside {counted(len(faces), 'face')}"


def bring_back(tx: WriteTransaction, choice: Choice) -> str:
    faces = [face.id for face in chosen_faces(tx, choice)]
    statements.mark(tx, faces, None)
    return f"Brought back {counted(len(faces), 'face')}"


def dismiss(tx: WriteTransaction, choice: Choice) -> str:
    faces = [face.id for face in chosen_faces(tx, choice)]
    statements.unname(tx, faces)
    statements.mark(tx, faces, Mark.DISMISSED)
    return f"Dismissed {counted(len(faces), 'box', 'boxes')} as no face"


def pin_groups_of(tx: WriteTransaction, faces: Sequence[int]) -> None:
    """Pin these faces' groups. A group keeps its id once the user has decided about it."""
    groups.pin(tx, set(groups.of_faces(tx, faces).values()))


def prepare_split(tx: WriteTransaction, faces: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """Pin the groups that these faces are about to leave, and cut their links to those who stay.

    Returns, for each group that this divides, the faces that leave and those that stay.
    """
    pin_groups_of(tx, faces)
    group_of = groups.of_faces(tx, faces)
    parts = []
    for members in groups.face_ids(tx, set(group_of.values())).values():
        leaving = [face for face in members if face in group_of]
        staying = [face for face in members if face not in group_of]
        if staying:
            statements.remove_must_links(tx, leaving)
            parts.append((leaving, staying))
    return parts


def _say_one_person(tx: WriteTransaction, members: Sequence[Member]) -> None:
    """Link these faces, and take back any earlier word that some of them are two people."""
    faces = {member.id for member in members}
    # Faces whose files are gone for now follow those that they were linked with.
    for link in statements.must_links_of(tx, faces):
        others = set(statements.with_must_links(tx, [link])) - faces
        if not groups.of_faces(tx, others):
            faces |= others
    statements.must_link(tx, sorted(faces))
    sides = {face: said.sides for face, said in statements.of_faces(tx, faces).items()}
    overruled = set(minority_sides(sides.values()))
    changed = {
        face: dict(links.items() - overruled)
        for face, links in sides.items()
        if links.items() & overruled
    }
    statements.set_sides(tx, changed)


def _library_faces(tx: ReadTransaction, members: Sequence[Member]) -> list[int]:
    """Return the ids of faces, all of which must be in the library."""
    faces = [member.id for member in members]
    in_library = {*groups.of_faces(tx, faces), *WAITING_FACES.among(tx, faces)}
    for face in faces:
        if face not in in_library:
            raise UsageError(f"face {face} is in no scanned photo, and so in no group")
    return faces


def _check_one_person(tx: ReadTransaction, members: Sequence[Member]) -> None:
    names = sorted(people.names_of(tx, {m.person for m in members if m.person}).values())
    if len(names) > 1:
        raise GalleryError(
            f"these faces are confirmed as {names[0]} and as {names[1]}; merge the two people, "
            "or name the faces anew"
        )
