"""Write the library's names to sidecars, where other tools find them."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sideface.core.errors import DataError, PhotoError
from sideface.core.media import Media, MediaKind
from sideface.core.names import spelling_key
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress
from sideface.core.values import Value
from sideface.library.context import Context
from sideface.library.queries import whereabouts
from sideface.media import tags
from sideface.media.outputs import replacing
from sideface.media.photos import Metadata, Photo, metadata_of
from sideface.media.stamps import stamp_of
from sideface.media.xmp import Packet, Region
from sideface.storage import faces, files, groups, listing, people, photos, statements
from sideface.storage.files import File
from sideface.storage.transactions import ReadTransaction

WRITTEN = "written"
UNCHANGED = "unchanged"
FAILED = "failed"


@dataclass(frozen=True)
class Sidecar(Value):
    """`status` is "written", "unchanged" or "failed". `note` tells what another tool's tag says
    against the gallery, or why it failed."""

    path: str
    status: str
    people: tuple[str, ...]
    note: str | None = None


class _Face(NamedTuple):
    """A face in one version. `name` is the one to write, and `tag` the `spelling_key` of the name
    that its files last gave it."""

    id: int
    page: int
    box: tags.Box
    name: str | None
    is_guess: bool
    tag: int | None


@dataclass(frozen=True)
class _Job:
    """A file, the picture that it should hold, and that one's faces."""

    file: File
    media: Media
    faces: list[_Face]

    @property
    def digest(self) -> str:
        said = [(face.name, face.box, face.is_guess) for face in self.faces if face.name]
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def write_tags(context: Context, guesses: bool, dry_run: bool, progress: Progress) -> list[Sidecar]:
    with context.read() as tx:
        versions = listing.versions_to_tag(tx)

    def write(version: int) -> list[Sidecar]:
        with context.read() as tx:
            jobs = _jobs(tx, version, guesses)
        return [sidecar for job in jobs if (sidecar := _write_sidecar(context, job, dry_run))]

    done = progress(ordered_map(write, versions), len(versions), "Writing tags")
    return [sidecar for sidecars in done for sidecar in sidecars]


def files_naming(tx: ReadTransaction, person: int) -> list[str]:
    """Of the photos in which this person was named or rejected, return the sidecars and the photos
    themselves that hold their name."""
    theirs = [*statements.confirmed_as(tx, person), *groups.guessed_as(tx, [person])]
    located = whereabouts.of_faces(tx, [*theirs, *statements.rejected_as(tx, person)]).values()
    names = {people.name_of(tx, person), *people.former_names(tx, person)}
    stills = (where for where in located if where.paths and where.appearance.span is None)
    paths = dict.fromkeys(path for where in stills for path in (where.path, *where.copies))
    return list(dict.fromkeys(found for path in paths for found in _holding(path, names)))


def _holding(photo: str, names: set[str]) -> Iterator[str]:
    """Yield the photo and each of its sidecars, if it holds any of these names."""
    for path in (photo, *tags.sidecars(photo)):
        with contextlib.suppress(DataError):
            packet = Packet(metadata_of(photo).xmp) if path == photo else tags.read_sidecar(path)
            if any(map(packet.mentions, names)):
                yield path


def _jobs(tx: ReadTransaction, version_id: int, with_guesses: bool) -> list[_Job]:
    version = photos.versions(tx, [version_id]).get(version_id)
    if version is None or version.kind == MediaKind.CLIP:
        return []
    shown = faces.in_version(tx, version_id)
    guessed = groups.guesses(tx, shown) if with_guesses else {}
    person_of = {
        face: person for face, (person, _) in statements.confirmed_people(tx, shown).items()
    }
    person_of |= {face: guess.person for face, guess in guessed.items()}
    names = people.names_of(tx, person_of.values())
    name_of = {face: names[person] for face, person in person_of.items()}
    records = faces.records(tx, shown)
    its_faces = [
        _Face(
            face, where.place.page, where.box, name_of.get(face), face in guessed, records[face].tag
        )
        for face, where in shown.items()
    ]
    held = files.of_versions(tx, [version_id])[version_id]
    present = [file for file in held if file.is_scanned or Path(file.path).is_file()]
    return [_Job(file, version.media, its_faces) for file in present]


def _write_sidecar(context: Context, job: _Job, dry_run: bool) -> Sidecar | None:
    file = job.file
    usual = f"{file.path}.xmp"
    path = next((each for each in tags.sidecars(file.path) if each.lower() == usual.lower()), usual)
    names = tuple(dict.fromkeys(face.name for face in job.faces if face.name))
    is_there = Path(path).exists()
    if not (names or (file.written and is_there)):
        return None
    is_current = file.stamp == stamp_of(file.path)
    if is_current and file.written == job.digest and is_there:
        return Sidecar(path, UNCHANGED, names)
    try:
        packet, metadata, size = _starting_point(job)
        before = packet.to_bytes()
        new_tags, notes = _edit(packet, job, metadata, size, is_current)
        packet.set_people(names)
        is_changed = packet.to_bytes() != before or not is_there
        if is_changed and not dry_run:
            _replace(Path(path), packet.to_bytes(), Path(file.path))
    except (DataError, PhotoError, ValueError) as error:
        return Sidecar(path, FAILED, names, str(error))
    if not dry_run:
        _note_written(context, job, new_tags, is_current)
    return Sidecar(path, WRITTEN if is_changed else UNCHANGED, names, "; ".join(notes) or None)


def _note_written(
    context: Context, job: _Job, new_tags: dict[int, int | None], was_current: bool
) -> None:
    """Record what a sidecar now says, so that no scan takes it for news."""
    file = job.file
    with context.database.write() as tx:
        for face, key in new_tags.items():
            faces.set_tag(tx, [face], key)
        if files.get(tx, file.path) == file:
            stamp = stamp_of(file.path) if was_current else file.stamp
            has_tags = file.has_tags or any(new_tags.values())
            files.put(tx, [file._replace(stamp=stamp, written=job.digest, has_tags=has_tags)])


def _starting_point(job: _Job) -> tuple[Packet, Metadata, tuple[int, int]]:
    """A new sidecar hides a photo's other tags from some tools, so it starts as a copy of them."""
    photo = Photo(job.file.path)
    if not photo.media.is_same_picture(job.media):
        raise PhotoError("the photo has changed since it was stored; scan it again")
    picture = photo.picture()
    size = (picture.width, picture.height)
    if found := tags.sidecars(job.file.path):
        return tags.read_sidecar(found[0]), photo.metadata, size
    try:
        return Packet(photo.metadata.xmp), photo.metadata, size
    except DataError:
        return Packet(), photo.metadata, size


def _edit(
    packet: Packet, job: _Job, metadata: Metadata, size: tuple[int, int], is_current: bool
) -> tuple[dict[int, int | None], list[str]]:
    """Returns the tag that each face now has, where that changed, and what stands against it."""
    first_page = [face for face in job.faces if face.page == 1]
    new_tags: dict[int, int | None] = {}
    covered = set()
    notes = []
    # If this gallery wrote the sidecar and nobody has changed it, all our regions are known to it.
    is_as_written = is_current and bool(job.file.written)
    for region, face in _regions_with_faces(packet, first_page, metadata, size):
        if face is None:
            if region.is_ours and is_as_written:  # The picture has changed under it.
                packet.remove(region)
            continue
        is_read = face.tag == spelling_key(region.name)
        if region.is_guess:
            packet.remove(region)
        elif region.is_ours and (is_read or is_as_written or (is_current and not face.tag)):
            packet.remove(region)
            new_tags[face.id] = None
        elif face.name and not face.is_guess and (is_read or not region.name):
            packet.rename(region, face.name)
            new_tags[face.id] = spelling_key(face.name)
            covered.add(face.id)
        elif region.name:
            covered.add(face.id)
            if spelling_key(face.name or "") != spelling_key(region.name):
                notes.append(
                    f"another tool's tag {region.name!r} is kept, though the gallery says otherwise"
                )

    stored_size = size[::-1] if metadata.orientation > 4 else size
    for face in first_page:
        if face.name and face.id not in covered and min(face.box[2:]) > 0:
            area = tags.area_of(face.box, metadata.orientation, size)
            packet.add_region(face.name, area, stored_size, face.is_guess)
            if not face.is_guess:
                new_tags[face.id] = spelling_key(face.name)
    return new_tags, list(dict.fromkeys(notes))


def _regions_with_faces(
    packet: Packet, shown: list[_Face], metadata: Metadata, size: tuple[int, int]
) -> list[tuple[Region, _Face | None]]:
    """Each of the two schemas has its own region for a face."""
    pairs = []
    for is_microsoft in (False, True):
        regions = [region for region in packet.regions() if region.is_microsoft == is_microsoft]
        aligned = tags.aligned(regions, metadata, size, [face.box for face in shown])
        for region, (_, position) in zip(regions, aligned, strict=True):
            pairs.append((region, None if position is None else shown[position]))
    return pairs


def _replace(path: Path, data: bytes, photo: Path) -> None:
    """Whoever may read the photo may read its sidecar."""
    path = Path(os.path.realpath(path))
    with replacing(path) as scratch:
        scratch.write_bytes(data)
        with contextlib.suppress(OSError):  # Some drives have no permissions.
            mode = path.stat().st_mode if path.exists() else photo.stat().st_mode & 0o666 | 0o200
            scratch.chmod(mode)
