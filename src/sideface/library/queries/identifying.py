"""Name the faces of photos, by the gallery's people and by what the user has said."""

from __future__ import annotations

from collections.abc import Sequence

from sideface.core.described import DescribedFace
from sideface.core.faces import Identification, Landmarks
from sideface.core.media import Media
from sideface.library.context import Context
from sideface.library.queries import known_faces
from sideface.library.rosters import current_roster
from sideface.media.photos import Photo, PhotoLike
from sideface.recognition.matcher import Matcher


class Identifier:
    """Threads may share one. `engine` is the one to describe its probes with."""

    def __init__(self, context: Context, top: int, fpir: float) -> None:
        self._context = context
        self.engine, roster = current_roster(context)
        self.matcher = Matcher(roster, self.engine.scorer, fpir, top)

    def identify(self, source: PhotoLike, landmarks: Landmarks | None) -> list[Identification]:
        photo = Photo(source)
        probes = self.engine.probes(photo, landmarks)
        return self.name(photo.media, probes) if probes else []

    def name(self, media: Media, probes: Sequence[DescribedFace]) -> list[Identification]:
        """What the user has said of a face is never overruled."""
        with self._context.read() as tx:
            decisions = known_faces.decisions(tx, media, [probe.face for probe in probes])
        return self.matcher.identify(probes, decisions)
