"""From format 1, in which each face belonged to a person, to the tables of format 2."""

from __future__ import annotations

import itertools

import msgspec
import sqlalchemy as sa
from sqlalchemy import BigInteger, Double, LargeBinary, Text

from sideface.core.faces import Face
from sideface.core.media import Appearance, Place
from sideface.storage.bulk import BulkInsert
from sideface.storage.columns import FilePath, Vector
from sideface.storage.migrations import old_checksums
from sideface.storage.migrations import old_tables as old
from sideface.storage.transactions import Counter, Row, WriteTransaction

_metadata = sa.MetaData()


def _table(name: str, /, **kinds: object) -> sa.Table:
    columns = (sa.Column(column, kind) for column, kind in kinds.items())  # type: ignore[arg-type, var-annotated]
    return sa.Table(name, _metadata, *columns)


_people = _table("people", id=BigInteger, name=Text, lot=BigInteger)
_vectors = _table("vectors", id=BigInteger, person_id=BigInteger, turn=Double, vector=Vector)
_faces = _table(
    "faces",
    id=BigInteger,
    person_id=BigInteger,
    digest=Text,
    path=FilePath,
    face=Text,
    placed=Text,
    crop_level=Double,
    crop_x=Double,
    crop_y=Double,
    crop=LargeBinary,
)
_templates = _table("templates", face_id=BigInteger, number=BigInteger, vector=LargeBinary)
_verdicts = _table("verdicts", person_id=BigInteger, face=Text, confirmed=BigInteger)


def to_format_2(tx: WriteTransaction) -> dict[Counter, int]:
    """Fill `old_tables`, and return the last ids given out. People and faces keep their ids."""
    last_ids = old.last_ids_of(tx, "people", "vectors", "faces")
    tx.create_tables(old.metadata, list(old.metadata.tables.values()))
    tx.execute(old.people.insert().from_select(list(old.people.c), _people.select()))
    for page in old.pages(tx, _vectors):
        tx.insert_unsealed(old.vectors, [_vector_row(row) for row in page])
    for page in old.pages(tx, _faces):
        _copy_faces(tx, page)
    last_face = _copy_rejections(tx, last_ids[Counter.FACES])
    for name in reversed(_metadata.tables):
        tx.execute(sa.text(f"DROP TABLE {name}"))
    # Each face has a photo of its own, with the same id.
    return last_ids | dict.fromkeys((Counter.FACES, Counter.PHOTOS, Counter.VERSIONS), last_face)


def place_of_key(key: str) -> tuple[str, Place] | None:
    """Return the file's hash and the place of a face that format 1 named as "SHA-256:page:x:y"."""
    sha256, *numbers = key.split(":")
    if len(numbers) != 3 or not all(map(str.isdecimal, numbers)):
        return None
    page, x, y = map(int, numbers)
    return sha256, Place(page, x, y, 0)


def _vector_row(row: Row) -> dict[str, object]:
    checksum = old_checksums.of_vector(row.person_id, row.turn, row.vector)
    return {**row._asdict(), "checksum": checksum}


def _copy_faces(tx: WriteTransaction, page: list[Row]) -> None:
    of_page = _templates.select().where(_templates.c.face_id.between(page[0].id, page[-1].id))
    halves = tx.query(of_page.order_by(_templates.c.face_id, _templates.c.number))
    templates = {
        face: [half.vector for half in rows]
        for face, rows in itertools.groupby(halves, lambda half: half.face_id)
    }
    faces = []
    crops = []
    for row in page:
        face = msgspec.json.decode(row.face, type=Face)
        template = templates.get(row.id, [b""])
        faces.append(
            _face_row(row.id, Place.of(face))
            | {"person_id": row.person_id, "source": "user", "placed": row.placed}
            | {"face": row.face, "quality": 1.0, "turn": face.turn, "halves": len(template)}
            | {"template": old_checksums.sealed(b"".join(template))}
        )
        crop = {"level": row.crop_level, "x": row.crop_x, "y": row.crop_y, "jpeg": row.crop}
        crops.append(
            {"face_id": row.id, **crop, "checksum": old_checksums.of_crop(row.face, **crop)}
        )
    tx.insert(old.media, [_media_row(row.id, row.path, row.digest) for row in page])
    tx.insert(old.faces, faces)
    tx.insert_unsealed(old.crops, crops)


def _copy_rejections(tx: WriteTransaction, last_face: int) -> int:
    """A confirmed face was also enrolled, so only rejections are carried. Returns the last id."""
    verdicts = tx.query(_verdicts.select().where(_verdicts.c.confirmed == 0))
    known: dict[str, dict[int, Appearance]] = {}
    if verdicts:
        places = sa.select(old.media.c.sha256, *old.faces.c["id", "page", "x", "y", "size"])
        for row in tx.query(places.where(old.media.c.id == old.faces.c.media_id)):
            place = Place(row.page, row.x, row.y, row.size)
            known.setdefault(row.sha256, {})[row.id] = Appearance(place)
    rows = BulkInsert(tx)
    rejections = set()
    for verdict in verdicts:
        if (found := place_of_key(verdict.face)) is None:
            continue
        sha256, place = found
        in_photo = known.setdefault(sha256, {})
        same = [face for face, where in in_photo.items() if where.place.holds(place)]
        if not same:
            last_face += 1
            same = [last_face]
            in_photo[last_face] = Appearance(place)
            rows.add(old.media, _media_row(last_face, "", sha256))
            rows.add(old.faces, _face_row(last_face, place))
        rejections.add((same[0], verdict.person_id))
    rows.add_all(old.rejections, ({"face_id": f, "person_id": p} for f, p in rejections))
    rows.flush()
    return last_face


def _media_row(media_id: int, path: str, sha256: str) -> dict[str, object]:
    unknown = {"content": "", "orientation": 0, "width": 0, "height": 0}
    return {"id": media_id, "path": path, "sha256": sha256, "scanned": 0, "title": "", **unknown}


def _face_row(face_id: int, place: Place) -> dict[str, object]:
    return {"id": face_id, "media_id": face_id, "placed": "", **vars(place)}
