"""The gallery as its users see it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.described import DescribedFace
from sideface.core.errors import GalleryError, NotEnrolledError
from sideface.core.faces import Decision, Face, Identification, Landmarks, PhotoResult
from sideface.core.media import Media
from sideface.core.names import clean_name
from sideface.core.progress import Progress, silent
from sideface.core.values import Value
from sideface.library import checking, guessing, transfer
from sideface.library.archive import Archive, Who
from sideface.library.changes import deciding
from sideface.library.enrolment import Enroller, Enrolment
from sideface.library.session import Session
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import Entry
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.matcher import Matcher
from sideface.storage.faces import StoredFace
from sideface.storage.store import Person, open_database


@dataclass(frozen=True)
class EnrolledPhoto(Value):
    id: int
    person: str
    image: str
    sha256: str
    face: Face
    placed: str


class Gallery(Archive):
    """The known people, in a SQLite file or at a postgresql:// URL. Threads may share one.

    Nothing is made until the first enrolment or scan. `engine` matters only then: a gallery
    remembers its engine, and refuses another. With `must_exist`, a gallery that is not there is an
    error at once.
    """

    def __init__(
        self, location: PathLike, engine: EngineLike | None = None, *, must_exist: bool = False
    ) -> None:
        super().__init__(Session(open_database(location), engine))
        if not self._session.database.exists() and must_exist:
            self._session.require()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        if not self._session.database.exists():
            return 0
        with self._session.reading() as state:
            return state.people

    def __repr__(self) -> str:
        return f"Gallery({self.label!r})"

    def close(self) -> None:
        self._session.close()

    @property
    def label(self) -> str:
        """The path, or the URL without its password."""
        return self._session.database.label

    @property
    def engine(self) -> Engine:
        return self._session.engine

    @property
    def revision(self) -> int:
        """A number that grows whenever anyone changes the gallery."""
        with self._session.reading() as state:
            return state.revision

    def create(self) -> None:
        """Make an empty gallery, unless one is there."""
        self._session.create()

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
        steps = Enroller(self._session, dry_run=dry_run, allow_mixed=allow_mixed).run(listed)
        return list(progress(steps, len(listed), "Enrolling"))

    def matcher(
        self, *, top: int = DEFAULT_TOP, fpir: float = DEFAULT_FPIR
    ) -> tuple[Engine, Matcher]:
        """The engine to describe probes with, and the matcher for them."""
        engine, roster = self._session.roster()
        return engine, Matcher(roster, engine.scorer, fpir, top)

    def decisions(self, media: Media, faces: Sequence[Face]) -> list[Decision]:
        """What the user has said of each of these faces."""
        with self._session.reading():
            decisions = self._store.faces.decisions(media, faces)
            said = any(each != Decision() for each in decisions)
            stored = self._store.faces.in_media(media) if said else []
        if not all(each.media.content for each in stored):
            # Release 0.1 knew a photo only by its file's hash, which any new tag would change.
            with contextlib.suppress(GalleryError), self._session.reading(write=True):
                self._store.faces.complete_media(media)
        return decisions

    def named(
        self, matcher: Matcher, media: Media, probes: Sequence[DescribedFace]
    ) -> list[Identification]:
        """What the user has said of a face is never overruled."""
        return matcher.identify(probes, self.decisions(media, [probe.face for probe in probes]))

    def identify(
        self,
        photo: PhotoLike,
        landmarks: Landmarks | None = None,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
    ) -> list[Identification]:
        """Each face, most prominent first. A share `fpir` of strangers gets a name."""
        engine, matcher = self.matcher(top=top, fpir=fpir)
        return self._identify(engine, matcher, photo, landmarks)

    def identify_many(
        self,
        photos: Iterable[PhotoLike] | PathLike,
        *,
        top: int = DEFAULT_TOP,
        fpir: float = DEFAULT_FPIR,
        landmarks: Mapping[Path, Landmarks] | None = None,
    ) -> Generator[PhotoResult]:
        """`identify` on all cores, for photos or a folder, in order. A bad photo gets an
        `error`."""
        engine, matcher = self.matcher(top=top, fpir=fpir)
        engine.prepare()
        return for_each_photo(
            lambda photo, own: self._identify(engine, matcher, photo, own), photos, landmarks
        )

    def _identify(
        self, engine: Engine, matcher: Matcher, source: PhotoLike, landmarks: Landmarks | None
    ) -> list[Identification]:
        photo = Photo(source)
        probes = engine.probes(photo, landmarks)
        return self.named(matcher, photo.media, probes) if probes else []

    def people(self) -> list[Person]:
        if not self._session.database.exists():
            return []
        with self._session.reading():
            return self._store.people()

    def photos(self, person: str) -> list[EnrolledPhoto]:
        name = clean_name(person)
        with self._session.reading():
            return [
                EnrolledPhoto(s.id, name, s.media.path, s.media.sha256, s.described.face, s.placed)
                for s in self._store.faces.of_person(self._store.person_id(name))
            ]

    def forget(self, person: Who, photo: PathLike | int | None = None) -> int:
        """Erase a person with all their faces, guessed ones too; or one of their photos, by its
        path or its face's id. Returns how many faces went."""
        self._session.finish_erasing()
        store = self._store
        with deciding(self._session, erases=True) as change:
            name = store.name_of(person) if isinstance(person, int) else clean_name(person)
            earlier = store.history.people_called(name) if photo is None else []
            faces = []
            if not earlier or store.find_person(name):
                person_id = store.person_id(name)
                faces = store.faces.ids_of(person_id)
                if photo is not None:
                    faces = _chosen(name, [f for f in map(store.faces.with_id, faces) if f], photo)
                change.people.add(person_id)
                if not set(store.faces.ids_of(person_id, guessed=False)).difference(faces):
                    earlier.append(person_id)
            store.history.erase_people(earlier)
            change.groups.update(store.faces.erase(faces))
        return len(faces)

    def rename(self, person: Who, name: str, *, distinct: bool = False) -> None:
        """If `distinct`, nobody else may have the name in any spelling."""
        name = clean_name(name, visible=True)
        with deciding(self._session):
            person_id = self._id_of(person)
            if distinct:
                self._check_distinct(name, person_id)
            if self._store.find_person(name) not in (None, person_id):
                raise GalleryError(
                    f"{name!r} is already enrolled; merge the two if they are one person"
                )
            self._store.history.describe(f"Renamed {self._store.name_of(person_id)} to {name}")
            self._store.rename_person(person_id, name)

    def merge(self, person: Who, into: Who) -> None:
        """Give all of one person's photos to another, whose name stays."""
        store = self._store
        with deciding(self._session) as change:
            source, target = self._id_of(person), self._id_of(into)
            if source == target:
                raise GalleryError("a person cannot be merged into themselves")
            name = store.name_of(target)
            store.history.describe(f"Merged {store.name_of(source)} into {name}")
            for each in store.faces.of_person(source):  # Release 0.1 could store a face twice.
                if any(
                    same.person == name
                    for same in store.faces.at(each.media, each.place, each.span)
                ):
                    store.faces.unlink([each.id])
            store.merge_person(source, target)
            change.people.add(target)

    def rebuild(self, engine: EngineLike | None = None, *, progress: Progress = silent) -> int:
        """Make all templates anew from the stored crops, all or nothing; returns how many faces."""
        new = self._session.stored_engine() if engine is None else load_engine(engine)
        faces = self._session.rebuild(new, progress)
        guessing.catch_up(self._session)
        return faces

    def use_thresholds(self, engine: EngineLike) -> None:
        """Keep the thresholds that `calibrate` measured for this gallery's engine."""
        calibrated, session = load_engine(engine), self._session
        if calibrated.fingerprint != session.ready().fingerprint:
            raise GalleryError(f"those thresholds are for another engine than that of {self.label}")
        with session.writing(calibrated, erases=True):
            before = session.stored_engine().model.population_digest
            session.adopt(calibrated, keep_vectors=before == calibrated.model.population_digest)
        session.wanted = None
        guessing.catch_up(session)

    def check(self, *, progress: Progress = silent) -> list[checking.Finding]:
        return checking.check(self._session, progress)

    def export(self, path: PathLike | BinaryIO, *, progress: Progress = silent) -> int:
        """Write everything to a ZIP file, or a list of the photos to a .csv file."""
        return transfer.export(self._session, path, progress)

    def import_from(self, source: PathLike, *, progress: Progress = silent) -> int:
        """Add the faces of an export or of another gallery; returns how many were new."""
        return transfer.import_into(self._session, source, progress)


def _chosen(person: str, faces: list[StoredFace], wanted: PathLike | int) -> list[int]:
    """By id, by the path it was enrolled from, or by the content of a file that has moved."""
    if isinstance(wanted, int):
        chosen = [face for face in faces if face.id == wanted]
    else:
        chosen = [face for face in faces if face.media.path == os.path.abspath(wanted)]  # noqa: PTH100
        if not chosen and Path(wanted).is_file():
            media = Photo(wanted).media
            chosen = [face for face in faces if face.media.is_same(media)]
    if not chosen:
        raise NotEnrolledError(
            f"{person!r} has no photo {wanted}; see `sideface people GALLERY PERSON`"
        )
    return [face.id for face in chosen]
