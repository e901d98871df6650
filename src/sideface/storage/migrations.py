"""Bring a gallery of an earlier format up to date, in one transaction."""

from __future__ import annotations

import os

import msgspec
import numpy as np

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.faces import Face
from sideface.core.media import Media, Place
from sideface.core.names import spelling_key
from sideface.storage.schema import FACES, FORMAT, PEOPLE_INDEXES
from sideface.storage.store import Store, vector_checksum

_PAGE = 200


def is_outdated(store: Store) -> bool:
    with store.database.transaction():
        return store.state().format < FORMAT


def migrate(store: Store) -> None:
    """A kill at any moment leaves the gallery as it was."""
    with store.database.transaction(write=True):
        if store.state().format == 1:  # Unless another process came first.
            _from_format_1(store)


def place_of_key(key: str) -> tuple[Media, Place] | None:
    """Format 1 named a face in an archive as "SHA-256:page:x:y"."""
    sha256, *numbers = key.split(":")
    if len(numbers) != 3 or not all(map(str.isdecimal, numbers)):
        return None
    page, x, y = map(int, numbers)
    return Media("", sha256), Place(page, x, y, 0)


def _from_format_1(store: Store) -> None:
    """Faces keep their ids. A confirmed face was also enrolled, so only rejections are carried."""
    database, faces, run = store.database, store.faces, store.database.run
    last_id = database.last_id("faces")
    for sql in (
        "DROP INDEX faces_by_person",
        "DROP INDEX people_by_lot",
        "ALTER TABLE faces RENAME TO faces_1",
        "ALTER TABLE people RENAME COLUMN lot TO cohort_key",
        "ALTER TABLE people ADD COLUMN spelling BIGINT",
        "ALTER TABLE vectors ADD COLUMN checksum BIGINT",
        *PEOPLE_INDEXES,
        *database.typed(FACES),
    ):
        run(sql)
    names = run("SELECT name, id FROM people")
    update = "UPDATE people SET spelling = ? WHERE id = ?"
    database.run_many(update, [(spelling_key(name), person) for name, person in names])
    after, query = 0, "SELECT id, person_id, turn, vector FROM vectors WHERE id > ? ORDER BY id"
    while rows := run(f"{query} LIMIT ?", (after, _PAGE)):
        vectors, after = database.unpack([row[3] for row in rows]), rows[-1][0]
        sums = [(vector_checksum(r[1], r[2], v), r[0]) for r, v in zip(rows, vectors, strict=True)]
        database.run_many("UPDATE vectors SET checksum = ? WHERE id = ?", sums)
    after = 0
    while rows := run("SELECT * FROM faces_1 WHERE id > ? ORDER BY id LIMIT ?", (after, _PAGE)):
        for after, person, sha256, path, text, placed, *crop in rows:
            halves = run("SELECT vector FROM templates WHERE face_id = ? ORDER BY number", (after,))
            with database.parsing():
                face = msgspec.json.decode(text, type=Face)
                template = np.array([np.frombuffer(row[0], "<f4") for row in halves], ndmin=2)
            faces.add(
                faces.insert_media(Media(os.fsdecode(path), sha256)), Place.of(face), None, after
            )
            faces.describe(after, DescribedFace(face, template, crop=Crop(*crop)), placed)
            faces.link([after], person)
    database.set_last_id("faces", last_id)
    for person, key in run("SELECT person_id, face FROM verdicts WHERE confirmed = 0"):
        if found := place_of_key(key):
            faces.set_rejected([faces.id_at(*found)], person, True)
    for table in ("verdicts", "templates", "faces_1"):
        run(f"DROP TABLE {table}")
    database.set_up()
    run("UPDATE sideface SET format = 2")
