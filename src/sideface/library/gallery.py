"""The gallery as its users see it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.described import DescribedFace
from sideface.core.errors import GalleryError, NotEnrolledError
from sideface.core.faces import Decision, Face, Identification, Landmarks, PhotoResult
from sideface.core.media import Media, Place
from sideface.core.names import clean_name
from sideface.core.pictures import Pixels
from sideface.core.progress import Progress, silent
from sideface.core.values import Value
from sideface.library import checking, transfer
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


class Gallery:
    """The known people, in a SQLite file or at a postgresql:// URL. Threads may share one.

    Nothing is made until the first enrolment. `engine` matters only then: a gallery remembers its
    engine, and refuses another. With `must_exist`, a gallery that is not there is an error at once.
    """

    def __init__(
        self, location: PathLike, engine: EngineLike | None = None, *, must_exist: bool = False
    ) -> None:
        self._session = Session(open_database(location), engine)
        self._store = self._session.store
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

    def portrait(self, photo: int) -> Pixels:
        """A small picture of the enrolled face with this id."""
        from sideface.media.drawing import portrait

        with self._session.reading():
            stored = self._store.faces.with_id(photo)
        if stored is None or stored.described.crop is None:
            raise NotEnrolledError(f"no photo {photo} is enrolled")
        return portrait(*stored.described.crop.showing(stored.described.face))

    def forget(self, person: str, photo: PathLike | int | None = None) -> int:
        """Erase a person, or one of their photos by path or id. Returns how many photos went."""
        self._session.finish_erasing()
        with self._session.writing(erases=True):
            person_id = self._store.person_id(clean_name(person))
            if photo is None:
                return self._store.delete_person(person_id)
            chosen = _chosen(self._store.faces.of_person(person_id), photo)
            self._unlink(person_id, chosen)
            return len(chosen)

    def withdraw(self, person: str, media: Media, face: Face, *, reject: bool) -> None:
        """Take back what was said of this face and person; with `reject`, say it is not them."""
        faces, name, place = self._store.faces, clean_name(person), Place.of(face)
        with self._session.writing():
            person_id, same = self._store.person_id(name), faces.at(media, place)
            for each in same:
                faces.set_rejected(each.id, person_id, False)
            if reject:
                faces.set_rejected(faces.id_at(media, place), person_id, True)
            self._unlink(person_id, [each for each in same if each.person == name])

    def _unlink(self, person: int, faces: Sequence[StoredFace]) -> None:
        for each in faces:
            self._store.faces.unlink(each.id)
        self._store.faces.sweep()
        self._session.pool([person] if faces else [])

    def rename(self, person: str, name: str) -> None:
        name = clean_name(name)
        with self._session.writing():
            person_id = self._store.person_id(clean_name(person))
            if self._store.find_person(name) not in (None, person_id):
                raise GalleryError(
                    f"{name!r} is already enrolled; merge the two if they are one person"
                )
            self._store.rename_person(person_id, name)

    def merge(self, person: str, into: str) -> None:
        """Give all of one person's photos to another, whose name stays."""
        with self._session.writing():
            source, target = (self._store.person_id(clean_name(name)) for name in (person, into))
            if source == target:
                raise GalleryError("a person cannot be merged into themselves")
            faces = self._store.faces
            for each in faces.of_person(source):  # Release 0.1 could store a face under both names.
                if any(
                    same.person == clean_name(into) for same in faces.at(each.media, each.place)
                ):
                    faces.unlink(each.id)
            self._store.merge_person(source, target)
            self._session.pool([target])

    def rebuild(self, engine: EngineLike | None = None, *, progress: Progress = silent) -> int:
        """Make all templates anew from the stored crops, all or nothing; returns how many faces."""
        new = self._session.stored_engine() if engine is None else load_engine(engine)
        return self._session.rebuild(new, progress)

    def use_thresholds(self, engine: EngineLike) -> None:
        """Keep the thresholds that `calibrate` measured for this gallery's engine."""
        calibrated, session = load_engine(engine), self._session
        if calibrated.fingerprint != session.ready().fingerprint:
            raise GalleryError(f"those thresholds are for another engine than that of {self.label}")
        with session.writing(calibrated, erases=True):
            before = session.stored_engine().model.population_digest
            session.adopt(calibrated, keep_vectors=before == calibrated.model.population_digest)
        session.wanted = None

    def check(self, *, progress: Progress = silent) -> list[checking.Finding]:
        return checking.check(self._session, progress)

    def export(self, path: PathLike, *, progress: Progress = silent) -> int:
        """Write everything to a ZIP file, or a list of the photos to a .csv file."""
        return transfer.export(self._session, Path(path), progress)

    def import_from(self, source: PathLike, *, progress: Progress = silent) -> int:
        """Add the faces of an export or of another gallery; returns how many were new."""
        return transfer.import_into(self._session, source, progress)


def _chosen(faces: list[StoredFace], wanted: PathLike | int) -> list[StoredFace]:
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
            f"{faces[0].person!r} has no photo {wanted}; see `sideface people GALLERY PERSON`"
        )
    return chosen
