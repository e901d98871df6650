"""Read one file for the library: its faces, unless they are known, and its tags."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from sideface.core.crops import Crop
from sideface.core.described import DescribedFace
from sideface.core.errors import DataError, OutOfMemoryError, PhotoError
from sideface.core.faces import Face
from sideface.core.media import Media, Place, Span
from sideface.core.pictures import Picture
from sideface.detection.tagged import face_in
from sideface.library.session import Session
from sideface.media import tags
from sideface.media.kinds import is_video, start_of
from sideface.media.photos import Photo, is_footage, within_memory
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.storage.faces import StoredFace

_TURNED = 0.5  # A face that is turned less gains too little from a second variant.


@dataclass
class Reading:
    """`is_new` if all its faces were looked for; else `faces` are only those that a tag led to.
    `tags` is None if they could not be read. An `error` that is `passing` is not remembered."""

    path: str
    stamp: str
    media: Media | None = None
    is_new: bool = False
    faces: list[tuple[DescribedFace, Span | None]] = field(default_factory=list)
    tags: list[tuple[str, Place]] | None = None
    error: str | None = None
    passing: bool = False


def stamp_of(path: str) -> str:
    """Changes when the file or a sidecar does, even if its size and modification time are kept."""
    try:
        statuses = [os.stat(each) for each in (path, *tags.sidecars(path))]  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    return " ".join(f"{s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for s in statuses)


def is_clip(path: str) -> bool:
    """Without the `video` extra, a GIF that is footage counts by its first frame."""
    start = start_of(path)
    if start.startswith(b"GIF8") and importlib.util.find_spec("av"):
        return is_footage(path)
    return is_video(path, start)


def box_of(face: StoredFace) -> tags.Box:
    if face.description:
        return face.described.face.box
    x, y, size = face.place.x, face.place.y, face.place.size
    return round(x - size / 2), round(y - size / 2), round(size), round(size)


def picture_of(media: Media, paths: Sequence[str], page: int, moment: float | None) -> Picture:
    """A medium's page, or its frame at a moment, from the first file that still holds it."""
    for path in filter(os.path.isfile, (media.path, *paths)):
        if moment is not None and is_clip(path):
            from sideface.media.clips import Video

            with Video(path) as video:
                return Picture.from_pixels(video.frame_at(moment).level(0)).brightened()
        now = (photo := Photo(path)).media
        if now.is_same(media) and media.orientation in (0, now.orientation):
            return photo.picture(page)
    raise PhotoError(
        f"{media.path or 'the photo'} is not there, or has changed since it was stored"
    )


class Reader:
    def __init__(self, session: Session, engine: Engine) -> None:
        self._session, self._engine = session, engine

    def read(self, path: str) -> Reading:
        reading = Reading(path, stamp_of(path))
        try:
            with within_memory():
                (self._clip if is_clip(path) else self._photo)(reading)
        except PhotoError as error:
            # The disk's errors have a number, and a decoder's have none.
            passing = not reading.stamp or getattr(error.__cause__, "errno", None) is not None
            passing &= not is_clip(path) or not start_of(path)
            passing |= isinstance(error, OutOfMemoryError)
            return Reading(path, reading.stamp, error=str(error), passing=passing)
        return reading

    def known(self, media: Media) -> tuple[int, Media] | None:
        """The scanned medium with this picture. If the file was tagged as turned another way, its
        faces are found anew, unless a copy of it still lies as it did."""
        store = self._session.store
        with self._session.reading():
            for media_id, each in store.faces.same_media(media, scanned=True).items():
                others = (f.path for f in store.files.of_media(media_id) if f.path != media.path)
                if each.orientation == media.orientation or any(map(os.path.exists, others)):
                    return media_id, each
        return None

    def _photo(self, reading: Reading) -> None:
        photo = Photo(reading.path)
        media = reading.media = photo.media
        places: list[Place] = []
        boxes: list[tags.Box] = []
        if known := self.known(media):
            with self._session.reading():
                stored = [
                    f for f in self._session.store.faces.of_media(known[0]) if f.place.page == 1
                ]
            places, boxes = [each.place for each in stored], list(map(box_of, stored))
        else:
            reading.is_new = True
            for picture, faces in self._engine.located(photo):
                reading.faces += [(self._described(picture, face), None) for face in faces]
            first = [each.face for each, _ in reading.faces if each.face.page == 1]
            places, boxes = list(map(Place.of, first)), [face.box for face in first]
        try:
            self._tags(reading, photo, known[1] if known else media, places, boxes)
        except DataError as error:
            reading.error = str(error)

    def _tags(
        self,
        reading: Reading,
        photo: Photo,
        stored: Media,
        places: list[Place],
        boxes: Sequence[tags.Box],
    ) -> None:
        metadata, is_as_stored = photo.metadata, stored.orientation == photo.media.orientation
        regions, reading.tags = tags.named_regions(reading.path, metadata), []
        if not regions:
            return
        picture = photo.picture()
        size = (picture.width, picture.height) if is_as_stored else stored.upright
        metadata = metadata if is_as_stored else metadata._replace(orientation=stored.orientation)
        for tag in tags.tags_of(regions, metadata, size, boxes):
            if tag.face is not None:
                reading.tags.append((tag.name, places[tag.face]))
            elif is_as_stored and (face := face_in(self._engine.locator, picture, tag.box)):
                place = next((p for p in places if p.holds(Place.of(face))), None)
                if place is None:
                    reading.faces.append((self._described(picture, face), None))
                    places.append(place := Place.of(face))
                if all(place != taken for _, taken in reading.tags):
                    reading.tags.append((tag.name, place))

    def _described(self, picture: Picture, face: Face) -> DescribedFace:
        variants = range(PROBE_VARIANTS if face.turn > _TURNED else 1)
        described = self._engine.describe(picture, face, variants)
        return dataclasses.replace(described, crop=Crop.small(picture, face), descriptors=None)

    def _clip(self, reading: Reading) -> None:
        from sideface.library.following import follow, span_of
        from sideface.media.clips import Video, media_of

        reading.media = media_of(reading.path)
        if self.known(reading.media):
            return
        reading.is_new = True
        with Video(reading.path) as video:
            for each in follow(self._engine, video, crops=True):
                evidence, best = each.evidence, each.best[1]
                # A clip of one or two frames may still show a face well.
                if each.is_a_face or (not best.flaw and video.end < 0.5):
                    whole = dataclasses.replace(best, template=evidence.template, descriptors=None)
                    reading.faces.append((whole, span_of(each, video)))
        reading.faces.sort(key=lambda pair: pair[1] or ())
        reading.error = video.error
