"""The gallery as its users see it."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import Self

from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import GalleryError, NotEnrolledError
from sideface.core.faces import Identification, Landmarks, PhotoResult
from sideface.core.pictures import Pixels
from sideface.core.progress import Progress, silent
from sideface.library import checking, transfer
from sideface.library.enrolment import Enrolment, enrol
from sideface.library.session import Session
from sideface.media.batches import for_each_photo
from sideface.media.folders import PathLike
from sideface.media.photos import Photo, PhotoLike
from sideface.media.sources import Entry, clean_name
from sideface.recognition.engine import Engine
from sideface.recognition.loading import EngineLike, load_engine
from sideface.recognition.matcher import Matcher
from sideface.storage.store import EnrolledPhoto, Person


class Gallery:
    """The known people, in a SQLite file or at a postgresql:// URL. Threads may share one.

    Nothing is made until the first enrolment. `engine` matters only then: a gallery remembers its
    engine, and refuses another. With `must_exist`, a gallery that is not there is an error at once.
    """

    def __init__(
        self, location: PathLike, engine: EngineLike | None = None, *, must_exist: bool = False
    ) -> None:
        self._session = Session(location, engine)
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
        """A number that grows whenever anyone changes who is enrolled."""
        with self._session.reading() as state:
            return state.revision

    def create(self) -> None:
        """Make an empty gallery, unless one is there."""
        self._session.create()

    def enroll(
        self, person: str, photo: PhotoLike, landmarks: Landmarks | None = None
    ) -> Enrolment:
        """Add the photo's main face, or the one with these landmarks. Raises if it is refused."""
        return self.enroll_entry(Entry(clean_name(person), photo, landmarks))

    def enroll_entry(self, entry: Entry) -> Enrolment:
        (result,) = self.enroll_many([entry])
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

        Photos that plainly show many people under one name are refused, unless `allow_mixed`.
        """
        listed = [entry if isinstance(entry, Entry) else Entry(*entry) for entry in entries]
        steps = enrol(self._session, listed, dry_run=dry_run, allow_mixed=allow_mixed)
        return list(progress(steps, len(listed), "Enrolling"))

    def matcher(
        self, *, top: int = DEFAULT_TOP, fpir: float = DEFAULT_FPIR
    ) -> tuple[Engine, Matcher]:
        """The engine to describe probes with, and the matcher for them."""
        roster = self._session.roster()
        return roster.engine, Matcher(roster, roster.engine.model.calibration, fpir, top)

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
        return matcher.identify(engine.probes(Photo(photo), landmarks))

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
            lambda photo, own: matcher.identify(engine.probes(Photo(photo), own)), photos, landmarks
        )

    def people(self) -> list[Person]:
        if not self._session.database.exists():
            return []
        with self._session.reading():
            return self._store.people()

    def photos(self, person: str) -> list[EnrolledPhoto]:
        name = clean_name(person)
        with self._session.reading():
            self._store.person_id(name)
            return self._store.photos(name)

    def portrait(self, photo: int) -> Pixels:
        """A small picture of the enrolled face with this id."""
        from sideface.media.drawing import portrait

        with self._session.reading():
            record = self._store.record(photo)
        return portrait(*record.in_crop())

    def forget(self, person: str, photo: PathLike | int | None = None) -> int:
        """Erase a person, or one of their photos by path or id. Returns how many photos went."""
        self._session.finish_erasing()
        engine = None if photo is None else self.engine
        with self._session.writing(engine, erases=True):
            photos, person_id = self.photos(person), self._store.person_id(clean_name(person))
            if engine is None or photo is None:
                self._store.delete_person(person_id)
                return len(photos)
            chosen = _chosen(photos, photo)
            for enrolled in chosen:
                self._store.delete_face(enrolled.id)
            self._store.pool(person_id, engine)
            return len(chosen)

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
        engine = self.engine
        with self._session.writing(engine):
            source, target = (self._store.person_id(clean_name(name)) for name in (person, into))
            if source == target:
                raise GalleryError("a person cannot be merged into themselves")
            self._store.move_faces(source, target)
            self._store.delete_person(source)
            self._store.pool(target, engine)

    def rebuild(self, engine: EngineLike | None = None, *, progress: Progress = silent) -> int:
        """Make all templates anew from the stored crops, all or nothing; returns how many faces."""
        with self._session.reading() as state:
            new = self._session.stored_engine(state) if engine is None else load_engine(engine)
        return self._session.rebuild(new, progress)

    def use_thresholds(self, engine: EngineLike) -> None:
        """Keep the thresholds that `calibrate` measured for this gallery's engine."""
        calibrated = load_engine(engine)
        if calibrated.model.fingerprint != self.engine.model.fingerprint:
            raise GalleryError(f"those thresholds are for another engine than that of {self.label}")
        with self._session.writing(calibrated, erases=True):
            self._session.adopt(calibrated)

    def check(self, *, progress: Progress = silent) -> list[checking.Finding]:
        return checking.check(self._session, progress)

    def export(self, path: PathLike, *, progress: Progress = silent) -> int:
        """Write everything to a ZIP file, or a list of the photos to a .csv file."""
        return transfer.export(self._session, Path(path), progress)

    def import_from(self, source: PathLike, *, progress: Progress = silent) -> int:
        """Add the faces of an export or of another gallery; returns how many were new."""
        return transfer.import_into(self._session, source, progress)

    def verdicts(self) -> dict[tuple[str, str], bool]:
        """The matches in an archive that the user confirmed or rejected, by person and face key."""
        with self._session.reading():
            return self._store.verdicts()

    def set_verdict(self, person: str, face: str, confirmed: bool | None) -> None:
        with self._session.database.transaction(write=True):
            self._store.set_verdict(self._store.person_id(clean_name(person)), face, confirmed)


def _chosen(photos: list[EnrolledPhoto], wanted: PathLike | int) -> list[EnrolledPhoto]:
    """By id, by the path it was enrolled from, or by the content of a file that has moved."""
    if isinstance(wanted, int):
        chosen = [photo for photo in photos if photo.id == wanted]
    else:
        chosen = [photo for photo in photos if photo.image == os.path.abspath(wanted)]  # noqa: PTH100
        if not chosen and Path(wanted).is_file():
            digest = Photo(wanted).digest
            chosen = [photo for photo in photos if photo.sha256 == digest]
    if not chosen:
        raise NotEnrolledError(
            f"{photos[0].person!r} has no photo {wanted}; see `sideface people GALLERY PERSON`"
        )
    return chosen
