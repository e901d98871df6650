"""The queue of an archive's matches that the user has yet to confirm or reject."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from sideface.core.errors import NotEnrolledError, PhotoError
from sideface.core.faces import Face, Identification
from sideface.library.cache import Archive, face_key
from sideface.library.gallery import Gallery
from sideface.media.photos import Photo
from sideface.media.sources import Entry


@dataclass(frozen=True)
class Match:
    """`key` names the face in the archive."""

    key: str
    path: str
    person: str
    face: Identification

    def photo(self) -> Photo:
        photo = Photo(self.path)
        if not self.key.startswith(photo.digest):
            raise PhotoError(f"{self.path} has changed; run `sideface identify --cache` again")
        return photo


class Review:
    def __init__(self, gallery: Gallery, archive: Archive) -> None:
        self._gallery, self._archive = gallery, archive
        self._lock = threading.Lock()
        self._matches: dict[str, Match] = {}
        self._state: tuple[int, int] | None = None

    def waiting(self) -> list[Match]:
        """By person, and each person's best first. The photos are not read again."""
        with self._lock:
            state = (self._gallery.revision, self._archive.revision)
            if state != self._state:
                engine, matcher = self._gallery.matcher(top=1)
                found = (
                    Match(face_key(photo.digest, face), photo.path, face.match, face)
                    for photo in self._archive.scanned(engine)
                    for face in matcher.identify(photo.probes)
                    if face.match is not None
                )
                ordered = sorted(
                    found, key=lambda m: (m.person.casefold(), -m.face.candidates[0].score)
                )
                self._matches, self._state = {match.key: match for match in ordered}, state
        verdicts = self._gallery.verdicts()
        return [
            match for match in self._matches.values() if (match.person, match.key) not in verdicts
        ]

    def match(self, key: str) -> Match:
        if key not in self._matches:
            raise NotEnrolledError("that match is no longer in the queue; load the queue again")
        return self._matches[key]

    def decide(self, key: str, person: str, confirmed: bool | None) -> None:
        """A confirmed face is also enrolled. None takes a rejection back."""
        match = self.match(key)
        if confirmed:
            self._gallery.photos(person)  # Somebody forgotten meanwhile must not come back.
            match.photo()
            face = Face.from_json(match.face.to_json())
            self._gallery.enroll_entry(Entry(person, match.path, face=face))
        self._gallery.set_verdict(person, key, confirmed)
