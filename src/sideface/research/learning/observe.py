"""Locate and describe a data set's photos once, for all that is then learned or measured."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.arrays import Matrix
from sideface.core.errors import FaceError, PhotoError, UsageError
from sideface.core.faces import Face
from sideface.core.geometry import PROFILE_YAW
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.detection.quality import flaw_of
from sideface.media.photos import Photo
from sideface.recognition.calibration import turn_of
from sideface.recognition.engine import Engine
from sideface.recognition.matcher import Probe
from sideface.recognition.roster import ArrayRoster
from sideface.research.datasets.dataset import FRONTAL, PROFILE, QUARTER, Sample


@dataclass(frozen=True, eq=False)
class Seen:
    """A photo's main face and its looks (in float16, to halve the memory that a large set takes).

    Without a face, `flaw` says why; `unreadable` if the file was at fault.
    """

    sample: Sample
    digest: str = ""
    face: Face | None = None
    looks: Matrix | None = None
    flaw: str | None = None
    unreadable: bool = False

    @property
    def person(self) -> str:
        return self.sample.person

    @property
    def pose(self) -> str:
        """The set's own label, or else the landmarker's. An unlabelled failure counts as a
        probe."""
        if self.sample.pose or self.face is None:
            return self.sample.pose or PROFILE
        if self.face.view == "frontal":
            return FRONTAL
        return PROFILE if abs(self.face.yaw) >= PROFILE_YAW else QUARTER

    @property
    def described(self) -> tuple[Matrix, Face]:
        assert self.looks is not None and self.face is not None
        return self.looks.astype(np.float32), self.face

    def probe(self, engine: Engine) -> Probe:
        return engine.probe_of(*self.described, self.flaw)


def observe(
    engine: Engine,
    samples: Sequence[Sample],
    *,
    landmarks: bool = False,
    progress: Progress = silent,
) -> list[Seen]:
    """With `landmarks`, the set's own points are used, and the landmarker fills in the rest."""
    engine.prepare()

    def see(sample: Sample) -> Seen:
        try:
            photo = Photo(sample.path)
            picture = photo.picture()
            faces = engine.locator.find(picture, sample.landmarks() if landmarks else None)
        except (PhotoError, UsageError) as error:
            return Seen(sample, flaw=str(error), unreadable=True)
        except FaceError:
            faces = []
        if not faces:
            return Seen(sample, photo.digest, flaw="no face found")
        looks = engine.looks(picture, faces[0]).astype(np.float16)
        return Seen(sample, photo.digest, faces[0], looks, flaw_of(picture, faces[0]))

    return list(progress(ordered_map(see, samples), len(samples), "Describing photos"))


def by_person(seen: Iterable[Seen]) -> dict[str, list[Seen]]:
    people = collections.defaultdict(list)
    for one in seen:
        people[one.person].append(one)
    return dict(people)


def roster_of(engine: Engine, enrolled: Iterable[Seen]) -> ArrayRoster:
    """The gallery of these photos, as `enroll` would make it. Those without a face are left out."""
    people = by_person(one for one in enrolled if one.face)
    vectors = [
        engine.pool([engine.templates(*s.described) for s in own]) for own in people.values()
    ]
    turns = [float(np.mean([turn_of(s.described[1].yaw) for s in own])) for own in people.values()]
    return ArrayRoster(list(people), np.array(vectors), turns)
