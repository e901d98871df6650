"""Write the library's names to sidecars, where other tools find them."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sideface.core.errors import DataError, PhotoError
from sideface.core.listed import MATCH, ListedFace
from sideface.core.media import Media
from sideface.core.names import spelling_key
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library.reading import box_of, stamp_of
from sideface.library.session import Session
from sideface.media import tags
from sideface.media.outputs import replacing
from sideface.media.photos import Metadata, Photo, metadata_of
from sideface.media.xmp import Packet, Region
from sideface.storage.faces import StoredFace
from sideface.storage.files import File

WRITTEN, UNCHANGED, FAILED = "written", "unchanged", "failed"


@dataclass(frozen=True)
class Sidecar(Value):
    """`status` is "written", "unchanged" or "failed". `note` tells what another tool's tag says
    against the gallery, or why it failed."""

    path: str
    status: str
    people: tuple[str, ...]
    note: str | None = None


@dataclass(frozen=True)
class _Job:
    """A photo's file, its faces on the first page, and those of its faces that get a name."""

    file: File
    media: Media
    faces: list[StoredFace]
    named: dict[int, ListedFace]

    @property
    def digest(self) -> str:
        said = [(each.person, each.box, each.source == MATCH) for each in self.named.values()]
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def write_tags(session: Session, guesses: bool, dry_run: bool, progress: Progress) -> list[Sidecar]:
    with session.reading():
        media = session.store.listing.media_with_names()

    def write(media_id: int) -> list[Sidecar]:
        return [
            each
            for job in _jobs(session, media_id, guesses)
            for each in _done(session, job, dry_run)
        ]

    done = progress(ordered_map(write, media), len(media), "Writing tags")
    return [each for own in done for each in own]


def files_naming(session: Session, person: int) -> list[str]:
    """Of the photos in which this person was named or rejected, the sidecars and the photos
    themselves that hold their name."""
    store = session.store
    with session.reading():
        faces = store.listing.faces(
            [*store.faces.ids_of(person), *store.listing.rejected_ids(person)]
        )
        names = {store.name_of(person), *store.faces.former_names(person)}
    found = []
    for path in dict.fromkeys(
        p for f in faces if f.start is None for p in (f.path, *f.copies) if p
    ):
        for each in (path, *tags.sidecars(path)):
            with contextlib.suppress(DataError):
                packet = Packet(metadata_of(path).xmp) if each == path else tags.read_sidecar(each)
                found += [each] * any(map(packet.mentions, names))
    return list(dict.fromkeys(found))


def _jobs(session: Session, media_id: int, guesses: bool) -> Iterator[_Job]:
    store = session.store
    with session.reading():
        media, stored = store.faces.media(media_id), store.faces.of_media(media_id)
        files, listed = store.files.of_media(media_id), store.listing.faces([f.id for f in stored])
    if media and not any(face.span for face in stored):
        named = {f.id: f for f in listed if f.person and (guesses or f.source != MATCH)}
        enrolled = [File(media.path, "", None)] if Path(media.path).is_file() else []
        for file in files or enrolled:
            yield _Job(file, media, [face for face in stored if face.place.page == 1], named)


def _done(session: Session, job: _Job, dry_run: bool) -> Iterator[Sidecar]:
    file, own = job.file, f"{job.file.path}.xmp"
    path = next((each for each in tags.sidecars(file.path) if each.lower() == own.lower()), own)
    people = tuple(dict.fromkeys(face.person or "" for face in job.named.values()))
    is_current = file.stamp == stamp_of(file.path)
    if not (people or (file.written and Path(path).exists())):
        return
    if is_current and file.written == job.digest and Path(path).exists():
        yield Sidecar(path, UNCHANGED, people)
        return
    try:
        packet, metadata, size = _starting_point(job)
        before = packet.to_bytes()
        written, notes = _edit(packet, job, metadata, size, is_current)
        packet.set_people(people)
        is_changed = packet.to_bytes() != before or not Path(path).exists()
        if is_changed and not dry_run:
            _replace(Path(path), packet.to_bytes(), Path(file.path))
    except (DataError, PhotoError, ValueError) as error:
        yield Sidecar(path, FAILED, people, str(error))
        return
    if not dry_run:
        with session.reading(write=True):
            for face, key in written.items():
                session.store.faces.set_tag(face, key)
            if file.media_id and session.store.files.get(file.path) == file:
                stamp = stamp_of(file.path) if is_current else file.stamp
                has_tags = file.has_tags or any(written.values())
                session.store.files.put(
                    file._replace(stamp=stamp, written=job.digest, has_tags=has_tags)
                )
    yield Sidecar(path, WRITTEN if is_changed else UNCHANGED, people, "; ".join(notes) or None)


def _starting_point(job: _Job) -> tuple[Packet, Metadata, tuple[int, int]]:
    """A new sidecar hides a photo's other tags from some tools, so it starts as a copy of them."""
    photo = Photo(job.file.path)
    if not photo.media.is_same(job.media):
        raise PhotoError("the photo has changed since it was stored; scan it again")
    metadata, picture = photo.metadata, photo.picture()
    size = (picture.width, picture.height)
    if job.media.width:  # Its boxes are of the photo as it was turned then.
        metadata, size = metadata._replace(orientation=job.media.orientation), job.media.upright
    if found := tags.sidecars(job.file.path):
        return tags.read_sidecar(found[0]), metadata, size
    try:
        return Packet(metadata.xmp), metadata, size
    except DataError:
        return Packet(), metadata, size


def _edit(
    packet: Packet, job: _Job, metadata: Metadata, size: tuple[int, int], is_current: bool
) -> tuple[dict[int, int | None], list[str]]:
    """Returns the tag that each face now has, where that changed, and what stands against it."""
    boxes, regions = list(map(box_of, job.faces)), packet.regions()
    written: dict[int, int | None] = {}
    covered, notes = set[int](), list[str]()
    for schema in (
        [each for each in regions if each.is_microsoft == kind] for kind in (False, True)
    ):
        for region, (_, place) in zip(
            schema, tags.aligned(schema, metadata, size, boxes), strict=True
        ):
            if place is None:
                continue
            face = job.faces[place]
            named, is_read = job.named.get(face.id), face.tag == spelling_key(region.name)
            if region.is_guess or (region.is_ours and (is_read or (is_current and not face.tag))):
                packet.remove(region)
                written |= {} if region.is_guess else {face.id: None}
            elif named and named.source != MATCH and (is_read or not region.name):
                packet.rename(region, named.person or "")
                written[face.id] = spelling_key(named.person or "")
                covered.add(face.id)
            elif region.name:
                covered.add(face.id)
                notes += _dispute(region, named)
    stored = size[::-1] if metadata.orientation > 4 else size
    for each in job.named.values():
        name, is_guess = each.person or "", each.source == MATCH
        if each.page == 1 and each.id not in covered and min(each.box[2:]) > 0:
            area = tags.area_of(each.box, metadata.orientation, size)
            packet.add_region(name, area, stored, is_guess)
            written |= {} if is_guess else {each.id: spelling_key(name)}
    return written, list(dict.fromkeys(notes))


def _dispute(region: Region, named: ListedFace | None) -> list[str]:
    if named and spelling_key(named.person or "") == spelling_key(region.name):
        return []
    return [f"another tool's tag {region.name!r} is kept, though the gallery says otherwise"]


def _replace(path: Path, data: bytes, photo: Path) -> None:
    """Whoever may read the photo may read its sidecar."""
    path = Path(os.path.realpath(path))
    with replacing(path) as scratch:
        scratch.write_bytes(data)
        with contextlib.suppress(OSError):  # Some drives have no permissions.
            scratch.chmod(
                path.stat().st_mode if path.exists() else photo.stat().st_mode & 0o666 | 0o200
            )
