"""Keep other people's faces from being enrolled under a name."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sideface.core.errors import FaceError, MixedPeopleError
from sideface.core.listed import Source
from sideface.core.names import spelling_key
from sideface.library import persons
from sideface.library.ingest import enrolled_faces
from sideface.library.ingest.enrolled_faces import SAME_PERSON
from sideface.library.ingest.enrolment import Prepared
from sideface.recognition.engine import Engine
from sideface.recognition.scorer import Faces, Scorer
from sideface.storage import faces as stored_faces
from sideface.storage import statements
from sideface.storage.transactions import ReadTransaction

LENIENT_FALSE_MATCH_RATE = 0.2
"""A face is refused if no chain of matches at this rate links it to the person's other faces."""

_MANY = 4  # people under one name, from which it is taken for a folder of people
_MAX_KNOWN = 200  # of a person's latest faces, which new ones are compared with


class Guard:
    """Judges the photos of one run of `enroll`, a name at a time."""

    def __init__(self, engine: Engine, *, allow_mixed: bool) -> None:
        self._engine = engine
        self._is_on = engine.tells_people_apart and not allow_mixed
        self._mixed_names: dict[int, MixedPeopleError] = {}

    def refusals(
        self, tx: ReadTransaction | None, items: Sequence[Prepared]
    ) -> dict[Prepared, FaceError]:
        """Return those of one name's entries that would add somebody else's face to it."""
        if not (items and self._is_on):
            return {}
        name = items[0].person
        known: Faces = []
        if tx is not None:
            items = [item for item in items if not _is_named_by_user(tx, item)]
            known = self._known_faces(tx, name, items)
        new = [item.described for item in items]
        if not known and spelling_key(name) not in self._mixed_names:
            try:
                check_for_many_people(self._engine.scorer, name, new)
            except MixedPeopleError as error:
                self._mixed_names[spelling_key(name)] = error
        if mixed := self._mixed_names.get(spelling_key(name)):
            return dict.fromkeys(items, mixed)
        if not new or len(known) + len(new) < 2:
            return {}
        advice = "if it is them, add --allow-mixed"
        refusal = FaceError(f"the face looks like none of {name}'s other photos; {advice}")
        return dict.fromkeys(
            itertools.compress(items, unlike(self._engine.scorer, known, new)), refusal
        )

    def _known_faces(self, tx: ReadTransaction, name: str, items: Sequence[Prepared]) -> Faces:
        """Return the person's faces, without those that these entries will replace."""
        person = persons.find(tx, name)
        if person is None or not enrolled_faces.is_comparable(tx, self._engine):
            return []
        known = set(statements.confirmed_as(tx, person)[-_MAX_KNOWN:])
        for item in items:
            known.difference_update(enrolled_faces.overwritten(tx, self._engine, item))
        return list(stored_faces.comparable(tx, known).values())


def _is_named_by_user(tx: ReadTransaction, item: Prepared) -> bool:
    face = enrolled_faces.stored_face(tx, item)
    return face is not None and statements.of_faces(tx, [face])[face].source == Source.USER


def check_for_many_people(scorer: Scorer, name: str, faces: Faces) -> None:
    """Raise if the faces fall into many groups of look-alikes, none of them a majority."""
    if len(faces) < _MANY:
        return
    sizes = np.bincount(groups(scorer, faces, SAME_PERSON))
    if len(sizes) >= _MANY and 2 * max(sizes) <= len(faces):
        raise MixedPeopleError(
            f"the photos under the name {name!r} show about {len(sizes)} or more different people. "
            "If that is a folder of <person>.jpg, enrol that folder itself; if it is one person, "
            "add --allow-mixed"
        )


def unlike(scorer: Scorer, known: Faces, new: Faces) -> list[bool]:
    """Tell which new faces nothing ties to the known ones, or with none to the largest group."""
    labels = groups(scorer, [*known, *new], LENIENT_FALSE_MATCH_RATE)
    theirs = labels[: len(known)] if known else np.bincount(labels).argmax()
    return np.isin(labels[len(known) :], theirs, invert=True).tolist()


def groups(scorer: Scorer, faces: Faces, rate: float) -> NDArray[np.intp]:
    """Return a number for each face, shared by those that a chain of matches at `rate` joins."""
    margins = scorer.margins(faces, faces, rate)
    matches = margins + margins.T >= 0
    if matches.all(axis=1).any():  # The usual case, which spares the import.
        return np.zeros(len(faces), np.intp)
    from scipy.sparse.csgraph import connected_components

    return connected_components(matches, directed=False)[1]
