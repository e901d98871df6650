"""The queue of an archive's matches that the user has yet to confirm or reject."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from sideface.core.errors import NotEnrolledError, PhotoError
from sideface.core.faces import Identification
from sideface.core.media import Media
from sideface.library.cache import Cache
from sideface.library.gallery import Gallery
from sideface.media.photos import Photo
from sideface.media.sources import Entry


@dataclass(frozen=True)
class Match:
    media: Media
    person: str
    face: Identification

    @property
    def key(self) -> str:
        """Names the face for as long as the server runs."""
        return ":".join(map(str, (self.media.content, self.face.page, *self.face.box)))

    def photo(self) -> Photo:
        photo = Photo(self.media.path)
        now = photo.media
        if (now.content, now.orientation) != (self.media.content, self.media.orientation):
            raise PhotoError(f"{photo.path} has changed; run `sideface identify --cache` again")
        return photo


class Review:
    def __init__(self, gallery: Gallery, cache: Cache) -> None:
        self._gallery, self._cache = gallery, cache
        self._lock = threading.Lock()
        self._shown: dict[str, Match] = {}
        self._waiting: list[Match] = []
        self._revisions: tuple[int, int] | None = None

    def waiting(self) -> list[Match]:
        """By person, and each person's best first."""
        gallery = self._gallery
        with self._lock:
            revisions = (gallery.revision, self._cache.revision)
            if revisions != self._revisions:
                engine, matcher = gallery.matcher()
                found = {}
                for media, probes in self._cache.photos(engine):
                    decisions = gallery.decisions(media, [probe.face for probe in probes])
                    for face, said in zip(
                        matcher.identify(probes, decisions), decisions, strict=True
                    ):
                        if face.match and not said.person:
                            match = Match(media, face.match, face)
                            found[match.key] = match
                self._waiting = sorted(
                    found.values(), key=lambda match: (match.person.casefold(), -match.face.score)
                )
                self._shown, self._revisions = self._shown | found, revisions
            return self._waiting

    def match(self, key: str) -> Match:
        if key not in self._shown:
            raise NotEnrolledError("that match is no longer in the queue; load the queue again")
        return self._shown[key]

    def decide(self, key: str, person: str, confirmed: bool | None) -> None:
        """A confirmed face is enrolled. The last word holds, and None takes it back."""
        match = self.match(key)
        if confirmed:
            self._gallery.photos(person)  # Somebody forgotten meanwhile must not come back.
            match.photo()
            entry = Entry(person, match.media.path, box=match.face.box, page=match.face.page)
            self._gallery.enroll_entry(entry, allow_mixed=True)
        else:
            self._gallery.withdraw(person, match.media, match.face, reject=confirmed is False)
