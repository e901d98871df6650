"""Put made-up faces straight into a store, for the benchmarks that need very many."""

from __future__ import annotations

from sideface.core.described import DescribedFace
from sideface.core.media import Appearance, Media, MediaKind
from sideface.storage import faces, photos, schema
from sideface.storage.bulk import BulkInsert
from sideface.storage.faces import Description, StoredFace
from sideface.storage.photos import Version
from sideface.storage.transactions import Counter, WriteTransaction
from sideface.versions.transforms import IDENTITY


def add_photo(
    tx: WriteTransaction, rows: BulkInsert, media: Media, described: DescribedFace
) -> tuple[int, int]:
    """Add a photo of one face, as scanned if it has a path. Returns its face and version."""
    photo, version, face = map(tx.next_id, (Counter.PHOTOS, Counter.VERSIONS, Counter.FACES))
    is_scanned = bool(media.path)
    stored = Version(version, photo, MediaKind.STILL, media, IDENTITY, is_scanned, is_compared=True)
    description = {face: Description(version, described)}
    rows.add(schema.photos, photos.photo_row(photo, "", is_scanned))
    rows.add(schema.versions, photos.version_row(stored))
    rows.add(schema.faces, StoredFace(face, photo, is_scanned, None)._asdict())
    rows.add(schema.places, faces.place_row(face, version, Appearance.of(described.face)))
    rows.add_all(schema.crops, faces.crop_rows(description))
    rows.add_all(schema.templates, faces.template_rows(description))
    return face, version
