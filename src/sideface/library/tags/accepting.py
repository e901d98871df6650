"""Let a file's face tags name its faces."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.listed import Mark, Source
from sideface.core.media import Appearance, Place, pair_places
from sideface.core.names import spelling_key
from sideface.library import persons
from sideface.storage import faces, people, statements
from sideface.storage.statements import Said
from sideface.storage.transactions import WriteTransaction


def accept_tags(
    tx: WriteTransaction, version: int, tags: Sequence[tuple[str, Place]], *, removes: bool
) -> None:
    """Apply names to the faces at their places. With `removes`, the other faces lose their tags.

    A tag counts only when it is new, so it never overrules what the user has done since.
    """
    shown = faces.in_version(tx, version)
    ids = list(shown)
    pairs = pair_places([Appearance(place) for _, place in tags], list(shown.values()))
    name_of = {ids[j]: tags[i][0] for i, j in pairs.items()}
    nameable = faces.with_templates(tx, ids if removes else name_of)
    records = faces.records(tx, nameable)
    for face, said in statements.of_faces(tx, nameable).items():
        name = name_of.get(face)
        key = spelling_key(name) if name else None
        if key != records[face].tag and said.mark != Mark.DISMISSED:
            faces.set_tag(tx, [face], key)
            if said.source != Source.USER:
                _retag(tx, face, said, name)


def _retag(tx: WriteTransaction, face: int, said: Said, name: str | None) -> None:
    statements.unname(tx, [face])
    if name is None or said.mark == Mark.ASIDE:
        return
    renamed = people.formerly_called(tx, name)
    person = persons.find(tx, name) or (renamed[0] if renamed else persons.find_or_add(tx, name))
    if person not in said.rejected:
        statements.name(tx, [face], person, Source.TAG)
