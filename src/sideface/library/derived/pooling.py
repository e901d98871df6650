"""A person's vector, pooled from their confirmed faces."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from sideface.core.described import DescribedFace, pooled
from sideface.recognition.engine import Engine
from sideface.storage import faces, state, statements, vectors
from sideface.storage.transactions import ReadTransaction, WriteTransaction
from sideface.storage.vectors import PersonVector

MAX_POOLED = 256
"""How many of a person's faces their vector is made of. More would change it little."""


def pooled_face(tx: ReadTransaction, person: int) -> DescribedFace | None:
    """Return the mean of a person's confirmed faces, or None if they have none.

    Of very many it takes an even sample, and it leaves out flawed ones if there are others.
    """
    confirmed = statements.confirmed_as(tx, person)
    if not confirmed:
        return None
    sample = confirmed[:: (len(confirmed) - 1) // MAX_POOLED + 1]
    described = list(faces.comparable(tx, sample).values())
    if not described:
        raise vectors.damaged(tx, "a person has no template")
    return pooled([face for face in described if not face.flaw] or described)


def pool_people(tx: WriteTransaction, engine: Engine, people: Iterable[int]) -> list[int]:
    """Make these people's vectors anew. Returns those who have no confirmed face, and so none."""
    is_comparable = engine.fingerprint == state.read(tx).fingerprint
    new = []
    unlisted = []
    for person in sorted(people):
        face = pooled_face(tx, person)
        if face is None:
            unlisted.append(person)
        elif not is_comparable:  # A rebuild will come before anything is compared.
            new.append(PersonVector(person, face.face.turn, np.zeros(1)))
        else:
            (vector,) = engine.scorer.enrolled_vectors([face])
            # A face too poor to be judged must not put its name on others.
            new.append(PersonVector(person, face.face.turn, 0 * vector if face.flaw else vector))
    vectors.put(tx, new)
    vectors.remove(tx, unlisted)
    return unlisted
