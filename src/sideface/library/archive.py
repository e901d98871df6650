"""The half of a gallery that sorts an archive: scanning, listing, deciding and tagging."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sideface.core.errors import GalleryError, NotEnrolledError, UsageError
from sideface.core.faces import Face, Landmarks
from sideface.core.listed import MATCH, TAG, USER, AlikeGroups, Group, ListedFace, NamedPerson
from sideface.core.media import Media, Place
from sideface.core.names import clean_name
from sideface.core.pictures import Picture, Pixels
from sideface.core.progress import Progress, silent
from sideface.library import decisions, guessing
from sideface.library.changes import Change, deciding
from sideface.library.session import Session
from sideface.media.folders import PathLike
from sideface.storage.faces import StoredFace, at
from sideface.storage.groups import Member

if TYPE_CHECKING:
    from sideface.library.scanning import Scan
    from sideface.library.tagging import Sidecar

Who = str | int
"""A person's name, or their id."""
Ids = int | Iterable[int] | None

NEAR, REJECTED = "near", "rejected"
KINDS = (USER, TAG, MATCH, "confirmed", NEAR, REJECTED)


class Archive:
    """Each decision returns what it did, in words, and can be taken back with `undo`."""

    def __init__(self, session: Session) -> None:
        self._session, self._store = session, session.store

    def scan(self, *folders: PathLike, progress: Progress = silent) -> Scan:
        """Store every face of these folders' photos and clips, group them, and name those that
        match a person. With no folder, those that were scanned before."""
        from sideface.library.scanning import Scanner

        return Scanner(self._session, progress).run(folders)

    def folders(self) -> list[str]:
        with self._session.reading():
            return self._store.files.folders()

    def drop_folder(self, folder: PathLike) -> int:
        """Erase what `scan` stored of a folder, but for the faces that the user named. Returns how
        many files that was."""
        from sideface.library.scanning import drop

        return drop(self._session, folder)

    def faces(
        self,
        person: Who | None = None,
        group: int | None = None,
        *,
        kind: str | None = None,
        photo: int | None = None,
    ) -> list[ListedFace]:
        """`kind` is a source; "confirmed" for the first two sources; or, with a person, "rejected"
        or "near": the unnamed faces that fall just short of being named as them, best first."""
        return self.some_faces(person, group, kind=kind, photo=photo)[1]

    def some_faces(
        self,
        person: Who | None = None,
        group: int | None = None,
        *,
        kind: str | None = None,
        photo: int | None = None,
        part: slice = slice(None),
    ) -> tuple[int, list[ListedFace]]:
        """How many `faces` gives, and this part of them."""
        listing, scores = self._store.listing, {}
        if kind not in (None, *KINDS):
            raise UsageError(f"the kind of faces is one of {', '.join(KINDS)}")
        if kind in (NEAR, REJECTED) and person is None:
            raise UsageError(f"give the person whose {kind} faces to list")
        if kind == NEAR and person is not None:
            scores = guessing.near_misses(self._session, self._id_of(person))
        with self._session.reading():
            who = None if person is None else self._id_of(person)
            group = None if group is None else self.group(group).id
            if kind in (NEAR, REJECTED):
                ids = list(scores) if kind == NEAR else listing.rejected_ids(who or 0)
            else:
                sources = (USER, TAG) if kind == "confirmed" else (kind,)
                ids = sorted(i for s in sources for i in listing.face_ids(who, group, s, photo))
            found = listing.faces(ids[part])
        return len(ids), [
            dataclasses.replace(f, score=scores[f.id]) if scores else f for f in found
        ]

    def groups(self, *, unnamed: bool = False, aside: bool = False, least: int = 2) -> list[Group]:
        """Those of at least so many faces, largest first."""
        return self.some_groups(unnamed, aside, range(least, 2**31))[1]

    def some_groups(
        self, unnamed: bool, aside: bool, sizes: range, offset: int = 0, limit: int = 2**31
    ) -> tuple[int, list[Group]]:
        with self._session.reading():
            total, groups = self._store.listing.largest_groups(unnamed, aside, sizes, offset, limit)
            return total, self._store.listing.with_samples(groups)

    def group(self, group: int) -> Group:
        with self._session.reading():
            found = self._store.listing.groups([group]) if 0 < group < 2**63 else {}
        if not found:
            raise NotEnrolledError(f"there is no group {group}; see `sideface groups`")
        return found[group]

    def suggestions(self, groups: Sequence[int]) -> dict[int, str]:
        """For each of these groups that falls just short of a name, that name."""
        return guessing.suggestions(self._session, groups)

    def alike_groups(self, group: int | None = None, *, top: int = 50) -> list[AlikeGroups]:
        """Pairs of groups that may be one person: with this group, or among the largest."""
        return guessing.alike_groups(self._session, group and self.group(group).id, top)

    def named_people(self) -> list[NamedPerson]:
        with self._session.reading():
            return self._store.listing.people()

    def name(self, person: Who, *, group: Ids = None, face: Ids = None, new: bool = False) -> str:
        """Say who these faces are. A name that nobody has in any spelling makes the person. With
        `new`, any other is refused."""

        def decide(change: Change, faces: list[Member]) -> str:
            if isinstance(person, int):
                return decisions.name(change, self._id_of(person), faces)
            name = clean_name(person, visible=True)
            if new:
                self._check_distinct(name)
            who = self._store.find_spelling(name) or self._store.add_person(name)
            return decisions.name(change, who, faces)

        return self._decide(decide, face, group)

    def reject(self, face: Ids = None, *, group: Ids = None, person: Who | None = None) -> str:
        """Say that these faces are not this person; by default, not whom they are named as."""

        def decide(change: Change, faces: list[Member]) -> str:
            return decisions.reject(change, faces, None if person is None else self._id_of(person))

        return self._decide(decide, face, group)

    def split(self, face: Ids) -> str:
        """Move these faces to one new group."""
        return self._decide(decisions.split, face, None)

    def merge_groups(self, group: Ids, face: Ids = None) -> str:
        """Make one group of these groups and faces."""
        return self._decide(decisions.merge, face, group)

    def keep_apart(self, group: Ids) -> str:
        """Say that two groups are two people, so that they are not offered as one again."""
        return self._decide(decisions.part, None, group)

    def set_aside(self, face: Ids = None, *, group: Ids = None, aside: bool = True) -> str:
        """Faces that are set aside are neither offered nor guessed at."""
        return self._decide(functools.partial(decisions.set_aside, aside=aside), face, group)

    def dismiss(self, face: Ids = None, *, group: Ids = None) -> str:
        """Say that these are not faces."""
        return self._decide(decisions.dismiss, face, group)

    def add_face(self, photo: int, box: tuple[int, int, int, int], page: int = 1) -> str:
        """Add a face that was missed, in this box of the scanned photo with this id."""
        from sideface.detection.tagged import face_in

        with self._session.reading():
            if not self._store.files.of_media(photo):
                raise UsageError("a face can be added only to a scanned photo")
        picture = self.picture(photo, page)
        face = face_in(self._session.ready().locator, picture, box)
        if face is None or min(face.box[2:]) < 1:
            raise UsageError("draw a larger box, inside the photo")
        found = dataclasses.replace(face, page=page)
        return self._step(lambda change: decisions.place(change, photo, picture, found, None))

    def place_landmarks(self, face: int, landmarks: Landmarks | None) -> str:
        """Correct a face's landmarks; with None, find them anew."""
        from sideface.detection.tagged import face_in

        listed, locator = self.face(face), self._session.ready().locator
        if listed.start is not None:
            raise UsageError("a face in a clip has no single set of landmarks")
        picture = self.picture(listed.photo, listed.page)
        found = (
            locator.find(picture, landmarks)[0]
            if landmarks
            else face_in(locator, picture, listed.box)
        )
        if found is None:
            raise UsageError("the face is too small to be found anew")
        placed = dataclasses.replace(found, page=listed.page)
        return self._step(
            lambda change: decisions.place(change, listed.photo, picture, placed, face)
        )

    def undo(self, step: int | None = None) -> str:
        """Take back the last decision, and return it. With its `step`, only if it is still last."""
        with deciding(self._session, undoes=True) as change:
            return decisions.undo(change, step)

    def last_decision(self) -> tuple[int, str] | None:
        """Its step and its words."""
        with self._session.reading():
            return self._store.history.last()

    def write_tags(
        self, *, guesses: bool = False, dry_run: bool = False, progress: Progress = silent
    ) -> list[Sidecar]:
        """Write `photo.jpg.xmp` beside each photo with a confirmed name, or with `guesses` any."""
        from sideface.library import tagging

        return tagging.write_tags(self._session, guesses, dry_run, progress)

    def files_naming(self, person: Who) -> list[str]:
        """The sidecars and photos whose tags hold this person's name, which `forget` leaves."""
        from sideface.library import tagging

        return tagging.files_naming(self._session, self._id_of(person))

    def fill_folders(
        self, folder: PathLike, faces: Iterable[ListedFace], *, copy: bool = False
    ) -> int:
        """Link or copy these faces' photos into a folder for each person; returns how many."""
        from sideface.library import albums

        return albums.fill_folders(Path(folder).expanduser(), faces, self.folders(), copy)

    def face(self, face: int) -> ListedFace:
        with self._session.reading():
            found = self._store.listing.faces([face]) if 0 < face < 2**63 else []
        if not found:
            raise NotEnrolledError(f"there is no face {face}; see `sideface faces`")
        return found[0]

    def located(self, face: int) -> Face:
        """Its box and landmarks."""
        return self._stored(face).described.face

    def moment(self, face: int) -> float | None:
        """When it shows best, if it is in a clip."""
        span = self._stored(face).span
        return span and span.moment

    def portrait(self, photo: int) -> Pixels:
        """A small picture of the face with this id."""
        from sideface.media.drawing import portrait

        described = self._stored(photo).described
        assert described.crop
        return portrait(*described.crop.showing(described.face))

    def person_spelt(self, name: str) -> int | None:
        """The id of whoever has this name, whatever its letter case and spacing."""
        with self._session.reading(), contextlib.suppress(UsageError):
            return self._store.find_spelling(clean_name(name))
        return None

    def name_of(self, person: int) -> str:
        with self._session.reading():
            return self._store.name_of(person)

    def cover(self, person: int | None) -> int | None:
        """The id of their first confirmed face."""
        with self._session.reading():
            return next(iter(self._store.faces.ids_of(person or 0, guessed=False)), None)

    def stored_as(self, media: Media, faces: Sequence[Face]) -> list[StoredFace | None]:
        """What the gallery holds of each of a photo's faces."""
        with self._session.reading():
            stored = [
                each for each in self._store.faces.in_media(media) if each.person or each.group
            ]
        return [next(iter(at(stored, media, Place.of(face))), None) for face in faces]

    def alone(self) -> contextlib.AbstractContextManager[object]:
        """Keeps other threads out for several calls."""
        return self._session.database.lock

    def picture_with(self, face: int, time: float | None = None) -> Picture:
        """This face's whole page; in a clip, its best frame or the one at this time."""
        stored = self._stored(face)
        moment = stored.span and (stored.span.moment if time is None else time)
        return self.picture(stored.media_id, stored.place.page, moment)

    def picture(self, photo: int, page: int = 1, moment: float | None = None) -> Picture:
        """The stored photo with this id, or a clip's frame, from a file that still holds it."""
        from sideface.library.reading import picture_of

        with self._session.reading():
            media: Media | None = self._store.faces.media(photo)
            paths = [file.path for file in self._store.files.of_media(photo)]
        if media is None:
            raise NotEnrolledError("that photo is no longer in the gallery")
        return picture_of(media, paths, page, moment)

    def _stored(self, face: int) -> StoredFace:
        with self._session.reading():
            stored = self._store.faces.with_id(face) if 0 < face < 2**63 else None
        if not (stored and stored.description and stored.described.crop):
            raise NotEnrolledError(f"there is no face {face}; see `sideface faces`")
        return stored

    def _check_distinct(self, name: str, own: int | None = None) -> None:
        if (other := self._store.find_spelling(name)) not in (None, own):
            raise GalleryError(
                f"there already is somebody called {self._store.name_of(other or 0)}"
            )

    def _id_of(self, person: Who) -> int:
        with self._session.reading():
            if isinstance(person, int):
                self._store.name_of(person)
                return person
            return self._store.person_id(clean_name(person))

    def _decide(
        self, decide: Callable[[Change, list[Member]], str], faces: Ids, groups: Ids
    ) -> str:
        chosen = (_listed(faces), _listed(groups))
        return self._step(lambda change: decide(change, decisions.chosen(change, *chosen)))

    def _step(self, decide: Callable[[Change], str]) -> str:
        with deciding(self._session) as change:
            self._store.history.describe(what := decide(change))
        return what


def _listed(ids: Ids) -> Sequence[int]:
    return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)
