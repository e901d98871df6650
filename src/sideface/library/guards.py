"""Keep other people's faces from being enrolled under a name."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sideface.core.errors import MixedPeopleError
from sideface.recognition.scorer import Faces, Scorer

# Each is the share of pairs of different people that pass.
SAME_PERSON = 0.005
NOT_UNLIKE = 0.2

_MANY = 4


def check_for_many_people(scorer: Scorer, name: str, faces: Faces) -> None:
    """Raises if the faces fall into many groups of look-alikes, none of them a majority."""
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
    """Which new faces nothing ties to the known ones; with none known, to the largest group."""
    labels = groups(scorer, [*known, *new], NOT_UNLIKE)
    theirs = labels[: len(known)] if known else np.bincount(labels).argmax()
    return np.isin(labels[len(known) :], theirs, invert=True).tolist()


def groups(scorer: Scorer, faces: Faces, rate: float) -> NDArray[np.intp]:
    """A number for each face, shared by those that a chain of matches at `rate` joins."""
    margins = scorer.margins(faces, faces, rate)
    matches = margins + margins.T >= 0
    if matches.all(axis=1).any():  # The usual case, which spares the import.
        return np.zeros(len(faces), np.intp)
    from scipy.sparse.csgraph import connected_components

    return connected_components(matches, directed=False)[1]
