"""Read one file for a scan: its faces and its signature, unless they are known, and its tags."""

from __future__ import annotations

import dataclasses
import importlib.util
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sideface.core.crops import Crop
from sideface.core.errors import DataError, OutOfMemoryError, PhotoError
from sideface.core.faces import Face
from sideface.core.media import Appearance, Media, MediaKind, Place
from sideface.core.pictures import Picture
from sideface.detection.tagged import face_in
from sideface.library.context import Context
from sideface.library.ingest.seen import SeenFace, SeenPicture
from sideface.media import stamps, tags
from sideface.media.kinds import is_video, start_of
from sideface.media.photos import Photo, is_footage, within_memory
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.storage import faces, files, photos
from sideface.storage.photos import Version
from sideface.versions.signature import Signature, blank_signature, signature_of

if TYPE_CHECKING:
    from sideface.media.xmp import Region

_TURNED = 0.5  # A face that is turned less gains too little from a second variant.
# A clip of a frame or two has no tracks to speak of, but may show a face.
_SHORT_CLIP_SECONDS = 0.5


@dataclass
class Reading:
    """What became of one file. `tags` are names with their places, or None if they could not be
    read or are of an earlier picture; then `outdated_tags` is their hash. A transient error is not
    remembered."""

    path: str
    stamp: str
    picture: SeenPicture | None = None
    tags: list[tuple[str, Place]] | None = None
    error: str | None = None
    error_is_transient: bool = False
    outdated_tags: str = ""


def is_clip(path: str) -> bool:
    """Without the `video` extra, a GIF that is footage counts by its first frame."""
    start = start_of(path)
    if start.startswith(b"GIF8") and importlib.util.find_spec("av"):
        return is_footage(path)
    return is_video(path, start)


class Reader:
    """Reads a file's faces, signature and tags. Threads may share one."""

    def __init__(self, context: Context, engine: Engine) -> None:
        self._context = context
        self._engine = engine

    def read(self, path: str) -> Reading:
        stamp = stamps.stamp_of(path)
        try:
            with within_memory():
                if is_clip(path):
                    return self._read_clip(path, stamp)
                return self._read_photo(path, stamp)
        except PhotoError as error:
            is_transient = _is_transient(error, path, stamp)
            return Reading(path, stamp, error=str(error), error_is_transient=is_transient)

    def _stored_version(self, media: Media) -> Version | None:
        with self._context.read() as tx:
            return photos.find_version(tx, media)

    def _read_photo(self, path: str, stamp: str) -> Reading:
        photo = Photo(path)
        stored = self._stored_version(photo.media)
        version = stored if stored and stored.is_searched else None
        picture = self._known(photo, version) if version else self._search(photo)
        reading = Reading(path, stamp, picture)
        try:
            regions = tags.named_regions(path, photo.metadata)
        except DataError as error:
            reading.error = str(error)
            return reading
        if not regions:
            reading.tags = []
            return reading
        # An earlier picture's regions may lie on other faces now, so they name nobody.
        digest = tags.digest_of(regions)
        are_outdated = stored is not None and stored.outdated_tags == digest
        if are_outdated or self._has_changed_without_sidecars(photo.media, stamp):
            reading.outdated_tags = digest
        else:
            self._add_tags(reading, photo, regions, version)
        return reading

    def _search(self, photo: Photo) -> SeenPicture:
        seen: list[SeenFace] = []
        signature = None
        for picture, found in self._engine.located(photo):
            seen += [self._described(picture, face) for face in found]
            signature = signature or signature_of(picture, photo.metadata.shot_time)
        return SeenPicture(photo.media, photo.kind, signature, seen, is_searched=True)

    def _known(self, photo: Photo, version: Version) -> SeenPicture:
        if self._has_signature(version):
            return SeenPicture(photo.media, version.kind)
        return SeenPicture(
            photo.media, photo.kind, signature_of(photo.picture(), photo.metadata.shot_time)
        )

    def _has_signature(self, version: Version) -> bool:
        with self._context.read() as tx:
            return photos.has_signature(tx, version.id)

    def _has_changed_without_sidecars(self, media: Media, stamp: str) -> bool:
        """Tell whether the file holds another picture than at the last scan, while its sidecars
        are the same."""
        with self._context.read() as tx:
            earlier = files.get(tx, media.path)
            if earlier is None or earlier.version_id is None:
                return False
            has_changed = not photos.version(tx, earlier.version_id).media.is_same(media)
        sidecars = stamps.of_sidecars(stamp)
        return has_changed and bool(sidecars) and sidecars == stamps.of_sidecars(earlier.stamp)

    def _add_tags(
        self,
        reading: Reading,
        photo: Photo,
        regions: list[list[Region]],
        version: Version | None,
    ) -> None:
        """Give each tag the place of its face. Where none was found, look for one in its box."""
        assert reading.picture is not None
        seen = list(reading.picture.faces)
        shown = [face.appearance for face in seen]
        if version:
            with self._context.read() as tx:
                shown = list(faces.in_version(tx, version.id).values())
        shown = [where for where in shown if where.place.page == 1]
        picture = photo.picture()
        size = (picture.width, picture.height)
        reading.tags = []
        for tag in tags.tags_of(regions, photo.metadata, size, [where.box for where in shown]):
            if tag.face is not None:
                place = shown[tag.face].place
            elif face := face_in(self._engine.locator, picture, tag.box):
                place = next(
                    (w.place for w in shown if w.place.holds(Place.of(face))), Place.of(face)
                )
                if all(place != where.place for where in shown):
                    seen.append(self._described(picture, face))
                    shown.append(Appearance.of(face))
            else:
                continue
            if all(place != taken for _, taken in reading.tags):
                reading.tags.append((tag.name, place))
        reading.picture = dataclasses.replace(reading.picture, faces=seen)

    def _described(self, picture: Picture, face: Face) -> SeenFace:
        variants = range(PROBE_VARIANTS if face.turn > _TURNED else 1)
        described = self._engine.describe(picture, face, variants)
        crop = Crop.small(picture, face)
        return SeenFace(dataclasses.replace(described, crop=crop, descriptors=None))

    def _read_clip(self, path: str, stamp: str) -> Reading:
        from sideface.media.clips import Video, media_of
        from sideface.recognition.clip_faces import follow, span_of

        media = media_of(path)
        version = self._stored_version(media)
        if version and version.is_searched:
            signature = None if self._has_signature(version) else _clip_signature(path)
            return Reading(path, stamp, SeenPicture(media, MediaKind.CLIP, signature))
        seen = []
        with Video(path) as video:
            for track in follow(self._engine, video, crops=True):
                best = track.best[1]
                if track.is_a_face or (not best.flaw and video.end < _SHORT_CLIP_SECONDS):
                    template = track.evidence.template
                    whole = dataclasses.replace(best, template=template, descriptors=None)
                    seen.append(SeenFace(whole, span_of(track, video)))
        seen.sort(key=lambda face: face.span or ())
        picture = SeenPicture(media, MediaKind.CLIP, _clip_signature(path), seen, True, video.end)
        return Reading(path, stamp, picture, error=video.error)


def _clip_signature(path: str) -> Signature:
    """A clip's thumbnail would never be compared, so it is left out."""
    from sideface.media.clips import Video

    with Video(path) as video:
        try:
            frame = video.frame_at(video.seconds / 2)
        except PhotoError:
            return blank_signature(0, 0)
        return dataclasses.replace(signature_of(frame.brightened()), thumbnail=None)


def _is_transient(error: PhotoError, path: str, stamp: str) -> bool:
    """Tell whether the fault lies with the disk or the memory, and not with the file's content."""
    if isinstance(error, OutOfMemoryError):
        return True
    if is_clip(path) and start_of(path):  # FFmpeg's own errors have numbers too.
        return False
    # The disk's errors have a number, and a decoder's have none.
    return not stamp or getattr(error.__cause__, "errno", None) is not None
