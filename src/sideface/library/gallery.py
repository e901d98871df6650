"""The gallery as its users see it. Each method only hands over to the module that does its job."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import UsageError
from sideface.core.faces import Decision, Face, Identification, Landmarks, PhotoResult
from sideface.core.listed import AlikeGroups, EnrolledPhoto, Group, ListedFace, NamedPerson, Person
from sideface.core.media import Media
from sideface.core.names import clean_name
from sideface.core.pictures import Picture, Pixels
from sideface.core.progress import Progress, silent
from sideface.library import albums, persons
from sideface.library.changes import decide
from sideface.library.context import Context
from sideface.library.derived import remaking
from sideface.library.editing import erasing, naming, placing, regrouping, undoing
from sideface.library.editing.choosing import Choice, Ids
from sideface.library.ingest.enrolling import Enroller
from sideface.library.ingest.enrolment import Enrolment
from sideface.library.persons import Who
from sideface.library.queries import known_faces, pictures, suggestions, whereabouts
from sideface.library.queries.faces import (
    FaceQuery,
    confirmed_photos,
    find_faces,
    listed_as_stored,
    one_face,
)
from sideface.library.queries.groups import listed_groups, require_group
from sideface.library.queries.identifying import Identifier
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import PhotoLike
from sideface.media.sources import Entry
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike
from sideface.storage import files, history, listing, people, state, statements
from sideface.storage.history import Step
from sideface.storage.locations import open_database

if TYPE_CHECKING:  # These are imported when they are used, as every command would wait for them.
    from sideface.library.ingest.scanning import Scan
    from sideface.library.queries.checking import Finding
    from sideface.library.tags.writing import Sidecar

_ALL = 2**31 - 1


class Gallery:
    """The known people and the scanned photos, in a SQLite file or at a postgresql:// URL.

    Threads may share one. Nothing is made until the first enrolment or scan. `engine` matters only
    then: a gallery remembers its engine, and refuses another. With `must_exist`, a gallery that is
    not there is an error at once.
    """

    def __init__(
        self, location: PathLike, engine: EngineLike | None = None, *, must_exist: bool = False
    ) -> None:
        self._context = Context(open_database(location), engine)
        self._database = self._context.database
        if must_exist:
            self._database.require()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        if not self._database.exists():
            return 0
        with self._database.read() as tx:
            return state.read(tx).people

    def __repr__(self) -> str:
        return f"Gallery({self.label!r})"

    def close(self) -> None:
        self._context.close()

    def create(self) -> None:
        """Make an empty gallery, unless one is there."""
        self._context.create()

    def locked(self) -> contextlib.AbstractContextManager[object]:
        """Keep other threads out for several calls."""
        return self._database.lock

    @property
    def label(self) -> str:
        """The path, or the URL without its password."""
        return self._database.label

    @property
    def engine(self) -> Engine:
        return self._context.engines.current()

    @property
    def revision(self) -> int:
        """A number that grows whenever anyone changes the gallery."""
        with self._database.read() as tx:
            return state.read(tx).revision

    # Bringing photos in.

    def enroll(
        self,
        person: str,
        photo: PhotoLike,
        landmarks: Landmarks | None = None,
        *,
        face: int | None = None,
        allow_mixed: bool = False,
    ) -> Enrolment:
        """Add the photo's main face, the one with these landmarks, or the one that `locate_faces`
        lists as number `face`, from 1. Raises if it is refused."""
        entry = Entry(clean_name(person), photo, landmarks, number=face)
        return self.enroll_entry(entry, allow_mixed=allow_mixed)

    def enroll_entry(self, entry: Entry, *, allow_mixed: bool = False) -> Enrolment:
        (result,) = self.enroll_many([entry], allow_mixed=allow_mixed)
        if result.cause is not None:
            where = f"{result.image}: " if result.image else ""
            raise type(result.cause)(f"{where}{result.error}") from None
        return result

    def enroll_many(
        self,
        entries: Iterable[Entry | tuple[str, PhotoLike]],
        *,
        dry_run: bool = False,
        allow_mixed: bool = False,
        progress: Progress = silent,
    ) -> list[Enrolment]:
        """Enrol on all cores. A photo that is refused gets a result too, and the rest go on.

        A face that is plainly not that of the name's other photos is refused, unless `allow_mixed`.
        """
        listed = [entry if isinstance(entry, Entry) else Entry(*entry) for entry in entries]
        enroller = Enroller(self._context, dry_run=dry_run, allow_mixed=allow_mixed)
        return list(progress(enroller.run(listed), len(listed), "Enrolling"))

    def scan(self, *folders: PathLike, progress: Progress = silent) -> Scan:
        """Store every face of these folders' photos and clips, group them, and name those that
        match a person. With no folder, scan those that were scanned before."""
        from sideface.library.ingest.scanning import scan

        return scan(self._context, folders, progress)

    def import_from(self, source: PathLike, *, progress: Progress = silent) -> int:
        """Add the faces of an export or of another gallery, and return how many were new."""
        from sideface.library.transfer.importing import import_into

        return import_into(self._context, source, progress)

    # Naming the faces of photos that are not stored.

    def identify(
        self,
        photo: PhotoLike,
        landmarks: Landmarks | None = None,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
    ) -> list[Identification]:
        """Name each face, most prominent first. A share `fpir` of strangers gets a name."""
        return self.identifier(top=top, fpir=fpir).identify(photo, landmarks)

    def identify_many(
        self,
        photos: Iterable[PhotoLike] | PathLike,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
        landmarks: Mapping[Path, Landmarks] | None = None,
    ) -> Generator[PhotoResult]:
        """Identify photos or a folder on all cores, in order. A bad photo gets an `error`."""
        identifier = self.identifier(top=top, fpir=fpir)
        identifier.engine.prepare()
        return for_each_photo(identifier.identify, photos, landmarks)

    def identifier(self, *, top: int = DEFAULT_TOP, fpir: float = DEFAULT_FPIR) -> Identifier:
        """Return the engine and the matcher for probes, for a caller that describes them itself."""
        return Identifier(self._context, top, fpir)

    def decisions(self, media: Media, faces: Sequence[Face]) -> list[Decision]:
        """Return what the user has said of each of a photo's faces."""
        with self._database.read() as tx:
            return known_faces.decisions(tx, media, faces)

    def stored_faces(self, media: Media, faces: Sequence[Face]) -> list[ListedFace | None]:
        """Return each of a photo's faces as it is stored, if it is."""
        with self._database.read() as tx:
            return listed_as_stored(tx, media, faces)

    # People.

    def people(self) -> list[Person]:
        """Return everybody who has a confirmed face, by name."""
        named = self.named_people() if self._database.exists() else []
        named.sort(key=lambda each: (each.person.casefold(), each.person))
        return [Person(each.person, each.confirmed) for each in named]

    def named_people(self) -> list[NamedPerson]:
        """As `people`, with their ids, covers and guesses, and in no order."""
        with self._database.read() as tx:
            return listing.people(tx)

    def find_person(self, name: str) -> int | None:
        """Return the id of whoever has this name, whatever its letter case and spacing."""
        with self._database.read() as tx, contextlib.suppress(UsageError):
            return persons.find(tx, name)
        return None

    def name_of(self, person: Who) -> str:
        """Return a person's name as it is stored."""
        with self._database.read() as tx:
            return people.name_of(tx, persons.require(tx, person))

    def photos(self, person: Who) -> list[EnrolledPhoto]:
        """Return a person's confirmed faces."""
        with self._database.read() as tx:
            return confirmed_photos(tx, person)

    def cover(self, person: int | None) -> int | None:
        """Return the id of a person's first confirmed face."""
        with self._database.read() as tx:
            return next(iter(statements.confirmed_as(tx, person or 0)), None)

    # Faces and groups.

    def faces(
        self,
        person: Who | None = None,
        group: int | None = None,
        *,
        kind: str | None = None,
        photo: int | None = None,
    ) -> list[ListedFace]:
        """List faces. `kind` is a source; "confirmed" for the first two sources; or, with a person,
        "rejected" or "near": unnamed faces that fall just short of their name, best first."""
        return self.find_faces(FaceQuery(person, group, kind, photo))[1]

    def find_faces(
        self, query: FaceQuery, part: slice = slice(None)
    ) -> tuple[int, list[ListedFace]]:
        """Return how many faces a query finds, and this part of them."""
        return find_faces(self._context, query, part)

    def face(self, face: int) -> ListedFace:
        with self._database.read() as tx:
            return one_face(tx, face)

    def located(self, face: int) -> Face:
        """Return a face's box and landmarks in the file at its `path`."""
        with self._database.read() as tx:
            return whereabouts.of_face(tx, face).face

    def moment(self, face: int) -> float | None:
        """Return when a face shows best, if it is in a clip."""
        with self._database.read() as tx:
            span = whereabouts.of_face(tx, face).appearance.span
        return span.moment if span else None

    def portrait(self, photo: int) -> Pixels:
        """Return a small picture of the face with this id."""
        return pictures.portrait(self._context, photo)

    def picture_with(self, face: int, time: float | None = None) -> Picture:
        """Return a face's whole page; in a clip, its best frame or the one at this time."""
        return pictures.picture_with(self._context, face, time)

    def groups(self, *, unnamed: bool = False, aside: bool = False, least: int = 2) -> list[Group]:
        """Return the groups of at least so many faces, largest first."""
        return self.find_groups(range(least, _ALL), unnamed=unnamed, aside=aside)[1]

    def find_groups(
        self, sizes: range, offset: int = 0, limit: int = _ALL, *, unnamed: bool, aside: bool
    ) -> tuple[int, list[Group]]:
        """Return how many groups of these sizes there are, and some of them."""
        with self._database.read() as tx:
            total, ids = listing.largest_groups(
                tx, sizes, offset, limit, unnamed=unnamed, aside=aside
            )
            return total, listed_groups(tx, ids)

    def group(self, group: int) -> Group:
        with self._database.read() as tx:
            require_group(tx, group)
            return listed_groups(tx, [group])[0]

    def suggestions(self, groups: Sequence[int]) -> dict[int, str]:
        """Return, for each of these groups that falls just short of a name, that name."""
        return suggestions.nearest_people(self._context, groups)

    def alike_groups(self, group: int | None = None, *, top: int = 50) -> list[AlikeGroups]:
        """Return pairs of groups that may be one person: with this group, or among the largest."""
        return suggestions.alike_groups(self._context, group, top)

    def folders(self) -> list[str]:
        with self._database.read() as tx:
            return files.folders(tx)

    # Decisions. Each returns what it did, in words, and can be taken back with `undo`.

    def name(self, person: Who, *, group: Ids = None, face: Ids = None, new: bool = False) -> str:
        """Say who these faces are. A name that nobody has in any spelling makes the person. With
        `new`, any other is refused."""
        choice = Choice.of(face, group)
        return decide(self._context, lambda tx: naming.name(tx, choice, person, must_be_new=new))

    def reject(self, face: Ids = None, *, group: Ids = None, person: Who | None = None) -> str:
        """Say that these faces are not this person; by default, not whom they are named as."""
        choice = Choice.of(face, group)
        return decide(self._context, lambda tx: naming.reject(tx, choice, person))

    def rename(self, person: Who, name: str) -> str:
        """Give a person another name, which nobody else may have in any spelling."""
        return decide(self._context, lambda tx: naming.rename(tx, person, name))

    def merge(self, person: Who, into: Who) -> str:
        """Give all of one person's photos to another, whose name stays."""
        return decide(self._context, lambda tx: naming.merge(tx, person, into))

    def split(self, face: Ids) -> str:
        """Move these faces to one new group, which stays apart from their old ones."""
        choice = Choice.of(face)
        return decide(self._context, lambda tx: regrouping.split(tx, choice))

    def merge_groups(self, group: Ids, face: Ids = None) -> str:
        """Make one group of these groups and faces."""
        choice = Choice.of(face, group)
        return decide(self._context, lambda tx: regrouping.merge(tx, choice))

    def keep_apart(self, group: Ids) -> str:
        """Say that two groups are two people, so that they are not offered as one again."""
        choice = Choice.of(groups=group)
        return decide(self._context, lambda tx: regrouping.keep_apart(tx, choice))

    def set_aside(self, face: Ids = None, *, group: Ids = None, aside: bool = True) -> str:
        """Stop offering these faces and guessing at them; or, without `aside`, bring them back."""
        choice = Choice.of(face, group)
        decision = regrouping.set_aside if aside else regrouping.bring_back
        return decide(self._context, lambda tx: decision(tx, choice))

    def dismiss(self, face: Ids = None, *, group: Ids = None) -> str:
        """Say that these are not faces."""
        choice = Choice.of(face, group)
        return decide(self._context, lambda tx: regrouping.dismiss(tx, choice))

    def add_face(self, photo: int, box: tuple[int, int, int, int], page: int = 1) -> str:
        """Add a face that was missed, in this box of the scanned photo with this id."""
        return placing.add_face(self._context, photo, box, page)

    def place_landmarks(self, face: int, landmarks: Landmarks | None) -> str:
        """Correct a face's landmarks; with None, find them anew."""
        return placing.place_landmarks(self._context, face, landmarks)

    def undo(self, step: int | None = None) -> str:
        """Take back the last decision, and return it. With its `step`, only if it is still last."""
        return undoing.undo(self._context, step)

    def redo(self, step: int | None = None) -> str:
        """Do again what `undo` last took back, and return it. With a `step`, only that one."""
        return undoing.redo(self._context, step)

    def last_decision(self) -> tuple[int, str] | None:
        """Return the step and the words of what `undo` would take back."""
        with self._database.read() as tx:
            return _step_and_words(history.last_done(tx))

    def undone_decision(self) -> tuple[int, str] | None:
        """Return the step and the words of what `redo` would do again."""
        with self._database.read() as tx:
            return _step_and_words(history.first_undone(tx))

    # Erasing, which cannot be taken back.

    def forget(
        self, person: Who, photo: PathLike | int | None = None, *, progress: Progress = silent
    ) -> int:
        """Erase a person with all their faces, guessed ones too; or one of their photos, by its
        path or its face's id. Returns how many faces went."""
        return erasing.forget(self._context, person, photo, progress)

    def faces_to_forget(self, person: Who) -> int:
        """Return how many faces `forget` would erase with this person."""
        with self._database.read() as tx:
            return len(listing.face_ids(tx, persons.require(tx, person, even_unlisted=True)))

    def drop_folder(self, folder: PathLike, *, progress: Progress = silent) -> int:
        """Erase what `scan` stored of a folder, but for the faces that the user named. Returns how
        many files that was."""
        return erasing.drop_folder(self._context, folder, progress)

    # Taking names elsewhere.

    def write_tags(
        self, *, guesses: bool = False, dry_run: bool = False, progress: Progress = silent
    ) -> list[Sidecar]:
        """Write `photo.jpg.xmp` beside each photo with a confirmed name, or with `guesses` any."""
        from sideface.library.tags.writing import write_tags

        return write_tags(self._context, guesses, dry_run, progress)

    def files_naming(self, person: Who) -> list[str]:
        """Return the sidecars and photos that hold this person's name, which `forget` leaves."""
        from sideface.library.tags.writing import files_naming

        with self._database.read() as tx:
            return files_naming(tx, persons.require(tx, person, even_unlisted=True))

    def fill_folders(
        self, folder: PathLike, faces: Iterable[ListedFace], *, copy: bool = False
    ) -> int:
        """Link or copy these faces' photos into a folder for each person. Returns how many."""
        return albums.fill_folders(self._context, Path(folder).expanduser(), faces, copy)

    def export(self, path: PathLike | BinaryIO, *, progress: Progress = silent) -> int:
        """Write everything to a ZIP file, or a list of the photos to a .csv file."""
        from sideface.library.transfer.exporting import export

        return export(self._context, path, progress)

    # Upkeep.

    def check(self, *, progress: Progress = silent) -> list[Finding]:
        """Look for damage, one face under two names, and misfiled photos."""
        from sideface.library.queries.checking import check

        return check(self._context, progress)

    def rebuild(
        self,
        engine: EngineLike | None = None,
        *,
        regroup: bool = False,
        progress: Progress = silent,
    ) -> int:
        """Make all templates anew from the stored crops, all or nothing, and return how many faces.
        With `regroup`, make all groups and guesses anew too, obeying all that was said."""
        return remaking.rebuild(self._context, engine, regroup, progress)

    def use_thresholds(self, engine: EngineLike) -> None:
        """Keep the thresholds that `calibrate` measured for this gallery's engine."""
        remaking.use_thresholds(self._context, engine)


def _step_and_words(step: Step | None) -> tuple[int, str] | None:
    return (step.id, step.what) if step else None
