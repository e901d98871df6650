"""Locate and describe a data set's photos once, for all that is then learned or measured."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sideface.core.described import DescribedFace
from sideface.core.errors import FaceError, PhotoError, UsageError
from sideface.core.faces import Face
from sideface.core.geometry import PROFILE_YAW
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.media.photos import Photo
from sideface.recognition.engine import PROBE_VARIANTS, Engine
from sideface.recognition.roster import ArrayRoster
from sideface.research.datasets.dataset import FRONTAL, PROFILE, QUARTER, Sample

_BATCH = 1000


@dataclass(frozen=True, eq=False)
class Observation:
    """A sample's face. Without one, `error` says why; `unreadable` if the file was at fault."""

    sample: Sample
    digest: str = ""
    described: DescribedFace | None = None
    error: str | None = None
    unreadable: bool = False

    @property
    def person(self) -> str:
        return self.sample.person

    @property
    def face(self) -> Face | None:
        return self.described.face if self.described else None

    @property
    def found(self) -> DescribedFace:
        assert self.described is not None
        return self.described

    @property
    def pose(self) -> str:
        """The set's own label, or else the landmarker's. An unlabelled failure is a probe."""
        if self.sample.pose or self.face is None:
            return self.sample.pose or PROFILE
        if self.face.view == "frontal":
            return FRONTAL
        return PROFILE if abs(self.face.yaw) >= PROFILE_YAW else QUARTER


def observe(
    engine: Engine,
    samples: Sequence[Sample],
    *,
    landmarks: bool = False,
    variants: int | None = None,
    faces: int = 1,
    progress: Progress = silent,
) -> list[Observation]:
    """The most prominent `faces` of each photo, from their first `variants`, by default all.

    With `landmarks`, the set's own points are used, and the landmarker fills in the rest.
    """
    engine.prepare(every_variant=variants is None)

    def look(sample: Sample) -> list[Observation]:
        try:
            photo = Photo(sample.path)
            picture = photo.picture()
            found = engine.locator.find(picture, sample.landmarks() if landmarks else None)
        except (PhotoError, UsageError) as error:
            return [Observation(sample, error=str(error), unreadable=True)]
        except FaceError:
            found = []
        each = (
            engine.describe(picture, f, range(variants) if variants else None)
            for f in found[:faces]
        )
        observed = [Observation(sample, photo.digest, _in_half_precision(d)) for d in each]
        return observed or [Observation(sample, photo.digest, error="no face found")]

    steps = progress(ordered_map(look, samples), len(samples), "Describing photos")
    return [one for each in steps for one in each]


def by_person(observed: Iterable[Observation]) -> dict[str, list[Observation]]:
    people = collections.defaultdict(list)
    for one in observed:
        people[one.person].append(one)
    return dict(people)


def as_enrolled(
    engine: Engine, observed: Sequence[Observation], variants: int | None = None
) -> list[DescribedFace]:
    """The faces with this engine's templates, from their first `variants`, by default all."""
    faces: list[DescribedFace] = []
    for start in range(0, len(observed), _BATCH):
        some = [one.found for one in observed[start : start + _BATCH]]
        means = np.array([np.mean(d.descriptors[:variants], 0, np.float32) for d in some])  # type: ignore[index]
        templates = engine.templates([each.face for each in some], means)
        faces += (dataclasses.replace(d, template=t) for d, t in zip(some, templates, strict=True))
    return faces


def as_probes(engine: Engine, observed: Sequence[Observation]) -> list[DescribedFace]:
    """The faces as `identify` has them."""
    first, more = (as_enrolled(engine, observed, count) for count in (1, PROBE_VARIANTS))
    return [a.refined_by(b.template) for a, b in zip(first, more, strict=True)]


def roster_of(engine: Engine, enrolled: Iterable[Observation]) -> ArrayRoster:
    """The gallery of these photos, as `enroll` would make it. Those without a face are left out."""
    found, people = [one for one in enrolled if one.face], collections.defaultdict(list)
    for one, face in zip(found, as_enrolled(engine, found), strict=True):
        people[one.person].append(face)
    return ArrayRoster.of(engine.scorer, people)


def _in_half_precision(described: DescribedFace) -> DescribedFace:
    """To halve the memory that a large set takes."""
    return dataclasses.replace(described, descriptors=np.asarray(described.descriptors, np.float16))
