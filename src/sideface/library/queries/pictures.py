"""Pictures of stored faces: their portraits, and their whole photos."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.errors import PhotoError, no_such_face
from sideface.core.media import MediaKind
from sideface.core.pictures import Picture, Pixels
from sideface.library.context import Context
from sideface.library.persons import MAX_ID
from sideface.library.queries import whereabouts
from sideface.media.photos import Photo
from sideface.storage import faces
from sideface.storage.photos import Version


def portrait(context: Context, face: int) -> Pixels:
    from sideface.media import drawing

    with context.read() as tx:
        found = faces.descriptions(tx, [face], templates=False) if 0 < face <= MAX_ID else {}
    if not found:
        raise no_such_face(face)
    described = found[face].described
    assert described.crop is not None
    return drawing.portrait(*described.crop.showing(described.face))


def picture_with(context: Context, face: int, time: float | None) -> Picture:
    """Return a face's whole page; in a clip, its best frame or the one at this time."""
    with context.read() as tx:
        where = whereabouts.of_face(tx, face)
    span = where.appearance.span
    moment = span.moment if span and time is None else time
    return read_picture(where.version, where.paths, where.face.page, moment or 0)


def read_picture(version: Version, paths: Sequence[str], page: int, moment: float = 0) -> Picture:
    """Read a version's page, or a clip's frame, from the first of its files that still holds it."""
    for path in paths:
        if version.kind == MediaKind.CLIP:
            from sideface.media.clips import Video

            with Video(path) as video:
                return Picture.from_pixels(video.frame_at(moment).level(0)).brightened()
        photo = Photo(path)
        if photo.media.is_same_picture(version.media):
            return photo.picture(page)
    where = version.media.path or "the photo"
    raise PhotoError(f"{where} is not there, or has changed since it was stored")
