"""Pick the face of a photo that an entry to be enrolled means."""

from __future__ import annotations

import dataclasses
import logging

from sideface.core.errors import DataError, FaceError
from sideface.core.faces import Face
from sideface.core.media import Place
from sideface.core.pictures import Picture
from sideface.detection.locator import Locator
from sideface.detection.prominence import main_face
from sideface.detection.tagged import face_in
from sideface.media import tags
from sideface.media.photos import Photo
from sideface.media.sources import Entry

_log = logging.getLogger("sideface")


def pick_face(locator: Locator, entry: Entry, photo: Photo, picture: Picture) -> Face:
    """Go by the entry's landmarks, box or number; else by tags; else take the main face."""
    found = locator.find(picture, entry.landmarks)
    faces = [dataclasses.replace(face, page=entry.page) for face in found]
    if entry.box and not entry.landmarks:
        place = Place.of_box(entry.page, entry.box)
        faces = [face for face in faces if place.holds(Place.of(face))][:1]
        if not faces:
            raise FaceError("no face is found at that box; has the photo changed?")
    elif entry.number is not None and faces:
        if not 0 < entry.number <= len(faces):
            raise FaceError(f"it has {len(faces)} faces, numbered from 1 by `sideface locate`")
        return faces[entry.number - 1]
    elif not entry.landmarks and entry.page == 1:
        return _tagged(locator, entry.person, photo, picture, faces) or main_face(picture, faces)
    return main_face(picture, faces)


def _tagged(
    locator: Locator, person: str, photo: Photo, picture: Picture, faces: list[Face]
) -> Face | None:
    """Return the face that a tag gives this person's name."""
    try:
        regions = tags.named_regions(photo.path, photo.metadata)
    except DataError as error:
        _log.warning("%s", error)
        return None
    size = (picture.width, picture.height)
    found = tags.tags_of(regions, photo.metadata, size, [face.box for face in faces])
    theirs = [tag for tag in found if tag.name == person]
    theirs = theirs or [tag for tag in found if tags.fits(person, tag.name)]
    if len({tag.name for tag in theirs}) != 1:
        return None
    if theirs[0].face is None:
        return face_in(locator, picture, theirs[0].box)
    return faces[theirs[0].face]
