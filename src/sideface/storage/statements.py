"""What the user has said of faces."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from sideface.core.listed import Mark, Source
from sideface.storage import schema
from sideface.storage.transactions import Counter, ReadTransaction, WriteTransaction


@dataclass
class Said:
    """All that is said of one face.

    `person` is confirmed, by the user or by a tag, and `points` are hand-placed landmarks as they
    were given. `must_link` is shared by faces that are one person. `sides` gives, for each time
    that the user said "these are two people", on which side this face was.
    """

    person: int | None = None
    source: Source | None = None
    rejected: set[int] = field(default_factory=set)
    mark: Mark | None = None
    is_added: bool = False
    points: str = ""
    must_link: int | None = None
    sides: dict[int, int] = field(default_factory=dict)
    dropped_as: int | None = None

    @property
    def is_ruled_out(self) -> bool:
        """Whether it was dismissed as no face, or erased."""
        return self.mark in (Mark.DISMISSED, Mark.ERASED)


def of_faces(tx: ReadTransaction, faces: Iterable[int]) -> dict[int, Said]:
    said = {face: Said() for face in faces}
    for row in tx.rows(schema.names, said):
        said[row.face_id].person = row.person_id
        said[row.face_id].source = row.source
    for row in tx.rows(schema.rejections, said):
        said[row.face_id].rejected.add(row.person_id)
    for row in tx.rows(schema.marks, said):
        said[row.face_id].mark = row.mark
    for row in tx.rows(schema.added_faces, said):
        said[row.face_id].is_added = True
    for row in tx.rows(schema.placed_points, said):
        said[row.face_id].points = row.points
    for row in tx.rows(schema.must_links, said):
        said[row.face_id].must_link = row.link_id
    for row in tx.rows(schema.cannot_links, said):
        said[row.face_id].sides[row.link_id] = row.side
    for row in tx.rows(schema.dropped_names, said):
        said[row.face_id].dropped_as = row.person_id
    return said


def rows_of(face: int, said: Said) -> dict[sa.Table, list[dict[str, object]]]:
    """Return the rows that hold all that is said of a face."""
    values: dict[sa.Table, list[dict[str, object]]] = {
        schema.names: [{"person_id": said.person, "source": said.source}] if said.person else [],
        schema.rejections: [{"person_id": person} for person in said.rejected],
        schema.marks: [{"mark": said.mark}] if said.mark else [],
        schema.added_faces: [{}] if said.is_added else [],
        schema.placed_points: [{"points": said.points}] if said.points else [],
        schema.must_links: [{"link_id": said.must_link}] if said.must_link else [],
        schema.cannot_links: [{"link_id": link, "side": side} for link, side in said.sides.items()],
        schema.dropped_names: [{"person_id": said.dropped_as}] if said.dropped_as else [],
    }
    return {table: [{"face_id": face, **row} for row in rows] for table, rows in values.items()}


def put(tx: WriteTransaction, face: int, said: Said) -> None:
    for table, rows in rows_of(face, said).items():
        tx.replace_tracked(table, [face], rows)


def confirmed_people(tx: ReadTransaction, faces: Iterable[int]) -> dict[int, tuple[int, Source]]:
    """Return the person of each of these faces that is confirmed, and who said so."""
    return {row.face_id: (row.person_id, row.source) for row in tx.rows(schema.names, faces)}


def marked(tx: ReadTransaction, faces: Iterable[int], wanted: Mark) -> set[int]:
    return {row.face_id for row in tx.rows(schema.marks, faces) if row.mark == wanted}


def confirmed_as(tx: ReadTransaction, person: int) -> list[int]:
    return sorted(row.face_id for row in tx.rows(schema.names, [person], by="person_id"))


def rejected_as(tx: ReadTransaction, person: int) -> list[int]:
    return sorted(row.face_id for row in tx.rows(schema.rejections, [person], by="person_id"))


def dropped_as(tx: ReadTransaction, person: int) -> list[int]:
    return sorted(row.face_id for row in tx.rows(schema.dropped_names, [person], by="person_id"))


def name(
    tx: WriteTransaction, faces: Sequence[int], person: int, source: Source = Source.USER
) -> None:
    """Say who these faces are. That takes back any word that they are not, or do not matter."""
    rows = [{"face_id": face, "person_id": person, "source": source} for face in faces]
    tx.replace_tracked(schema.names, faces, rows)
    unreject(tx, faces, person)
    mark(tx, tx.keys(schema.marks, faces), None)


def unname(tx: WriteTransaction, faces: Sequence[int]) -> None:
    tx.replace_tracked(schema.names, tx.keys(schema.names, faces))


def reject(tx: WriteTransaction, faces: Sequence[int], person: int) -> None:
    pairs = {(row.face_id, row.person_id) for row in tx.rows(schema.rejections, faces)}
    pairs.update((face, person) for face in faces)
    rows = [{"face_id": face, "person_id": other} for face, other in sorted(pairs)]
    tx.replace_tracked(schema.rejections, faces, rows)


def unreject(tx: WriteTransaction, faces: Sequence[int], person: int) -> None:
    rows = tx.rows(schema.rejections, faces)
    changed = {row.face_id for row in rows if row.person_id == person}
    kept = [row._asdict() for row in rows if row.face_id in changed and row.person_id != person]
    tx.replace_tracked(schema.rejections, changed, kept)


def mark(tx: WriteTransaction, faces: Sequence[int], new_mark: Mark | None) -> None:
    rows = [{"face_id": face, "mark": new_mark} for face in faces] if new_mark else []
    tx.replace_tracked(schema.marks, faces, rows)


def add_face(tx: WriteTransaction, face: int) -> None:
    tx.replace_tracked(schema.added_faces, [face], [{"face_id": face}])


def take_back_added(tx: WriteTransaction, faces: Sequence[int]) -> None:
    tx.replace_tracked(schema.added_faces, tx.keys(schema.added_faces, faces))


def place_points(tx: WriteTransaction, face: int, points: str) -> None:
    """Keep a face's hand-placed landmarks; with "", take them back."""
    tx.replace_tracked(
        schema.placed_points, [face], [{"face_id": face, "points": points}] if points else []
    )


def set_dropped_as(tx: WriteTransaction, faces: Sequence[int], person: int | None) -> None:
    rows = [{"face_id": face, "person_id": person} for face in faces] if person else []
    tx.replace_tracked(schema.dropped_names, faces, rows)


def must_link(tx: WriteTransaction, faces: Sequence[int], link: int | None = None) -> None:
    """Say that these faces are one person, as are any others that have this `link`."""
    link = link or tx.next_id(Counter.LINKS)
    tx.replace_tracked(
        schema.must_links, faces, [{"face_id": face, "link_id": link} for face in faces]
    )


def remove_must_links(tx: WriteTransaction, faces: Sequence[int]) -> None:
    tx.replace_tracked(schema.must_links, tx.keys(schema.must_links, faces))


def must_links_of(tx: ReadTransaction, faces: Iterable[int]) -> list[int]:
    return sorted({row.link_id for row in tx.rows(schema.must_links, faces)})


def with_must_links(tx: ReadTransaction, links: Iterable[int]) -> list[int]:
    return tx.keys(schema.must_links, links, by="link_id")


def set_sides(tx: WriteTransaction, sides: dict[int, dict[int, int]]) -> None:
    """Store the `Said.sides` of each of these faces."""
    rows = [
        {"face_id": face, "link_id": link, "side": side}
        for face, links in sides.items()
        for link, side in links.items()
    ]
    tx.replace_tracked(schema.cannot_links, sides, rows)


def cannot_link(tx: WriteTransaction, first: Sequence[int], second: Sequence[int]) -> None:
    """Say that no face of `first` is the person of any face of `second`."""
    link = tx.next_id(Counter.LINKS)
    sides = {face: {link: side} for side, faces in enumerate((first, second)) for face in faces}
    for row in tx.rows(schema.cannot_links, sides):
        sides[row.face_id][row.link_id] = row.side
    set_sides(tx, sides)


def take_back_all(tx: WriteTransaction, faces: Sequence[int]) -> None:
    for table in schema.SAID_OF_FACES:
        tx.replace_tracked(table, tx.keys(table, faces))
