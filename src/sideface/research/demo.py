"""The main job on drawn heads: fit, enrol, identify and report, with no download and no data."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sideface.core.described import DescribedFace
from sideface.core.errors import UsageError
from sideface.core.faces import Face, PhotoResult
from sideface.core.parallel import ordered_map
from sideface.core.progress import Progress, silent
from sideface.library.gallery import Gallery
from sideface.media import drawing
from sideface.media.outputs import write_bytes
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Sample
from sideface.research.drawn_heads import draw_head
from sideface.research.evaluation import illustrations, metrics
from sideface.research.evaluation.evaluation_report import cmc_section, face_sections
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.report import Section, check_folder, percent, write_report
from sideface.research.learning.fitting import fit
from sideface.research.learning.observations import Observation

SYNTHETIC = "These faces are synthetic drawings, and are no evidence of accuracy on real photos."

_TRAINING, _ENROLLED, _STRANGERS = 150, 30, 20
_MARK = ".sideface-demo"
_FOLDERS = ("training", "fronts", "sides")


@dataclass(frozen=True)
class Demo:
    probes: int
    first: int
    named: int
    report: Path


def run_demo(out: Path, progress: Progress = silent) -> Demo:
    _claim(out)
    unseen = range(_TRAINING, _TRAINING + _ENROLLED + _STRANGERS)
    jobs = [
        (n, view, out / "training" / _name(n) / f"{view}.jpg")
        for n in range(_TRAINING)
        for view in (FRONTAL, PROFILE)
    ]
    jobs += [(n, FRONTAL, out / "fronts" / f"{_name(n)}.jpg") for n in unseen[:_ENROLLED]]
    jobs += [(n, PROFILE, out / "sides" / f"{_name(n)}.jpg") for n in unseen]
    for _ in progress(ordered_map(lambda job: _draw(*job), jobs), len(jobs), "Drawing heads"):
        pass

    model = out / "model.safetensors"
    fit(out / "training", "paper", progress=progress).save(model)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Gallery(Path(scratch, "people.db"), model) as gallery,
    ):
        fronts = sorted((out / "fronts").iterdir())
        gallery.enroll_many((path.stem, path) for path in fronts)
        enrolled = [
            Observation(Sample(each.person, photo.image, FRONTAL), described=_shown(photo.face))
            for each in gallery.people()
            for photo in gallery.photos(each.person)
        ]
        results = list(gallery.identify_many(out / "sides", top=_ENROLLED))

    known = {one.person for one in enrolled}
    outcomes = [
        _outcome(result, enrolled) for result in results if Path(result.image).stem in known
    ]
    strangers = [result for result in results if Path(result.image).stem not in known]
    numbers = {
        "synthetic": True,
        "probes": len(outcomes),
        "first": sum(outcome.rank == 1 for outcome in outcomes),
        "named": sum(outcome.named for outcome in outcomes),
        "strangers": len(strangers),
        "strangers_named": sum(face.match is not None for each in strangers for face in each.faces),
    }
    sections = [
        Section(
            "Results",
            f"A bridge of local binary patterns and kernel CCA was fitted on {_TRAINING} "
            "made-up people. "
            f"{len(enrolled)} others were enrolled from the front, and then looked for from "
            "the side.",
            ("measure", "count", "share"),
            [
                (
                    label,
                    f"{numbers[part]} of {numbers[whole]}",
                    percent(numbers[part] / numbers[whole]),
                )
                for label, part, whole in (
                    ("the right person came first", "first", "probes"),
                    ("and passed the threshold for a name", "named", "probes"),
                    ("strangers who got a name", "strangers_named", "strangers"),
                )
            ],
        ),
        Section(
            "Probes and their candidates",
            "The right person is framed in green.",
            picture=lambda: illustrations.first_matches(outcomes),
        ),
        cmc_section(
            "Cumulative match characteristic",
            {"made-up people": metrics.cmc([o.rank for o in outcomes], len(enrolled))},
        ),
        *face_sections(outcomes),
    ]
    report = write_report(out, "sideface demo", [SYNTHETIC], sections, numbers)
    return Demo(len(outcomes), numbers["first"], numbers["named"], report)


def _claim(out: Path) -> None:
    """Use a folder only if the demo made what it is about to replace."""
    check_folder(out)
    taken = [
        name for name in (*_FOLDERS, "model.safetensors", "report.html") if (out / name).exists()
    ]
    if taken and not (out / _MARK).exists():
        raise UsageError(f"{out} already holds {taken[0]}; give --out a new folder")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()


def _shown(face: Face) -> DescribedFace:
    """Only to be drawn."""
    return DescribedFace(face, np.zeros(0))


def _name(person: int) -> str:
    return f"head-{person + 1:03}"


def _draw(person: int, view: str, path: Path) -> None:
    yaw = 0 if view == FRONTAL else 90 * (-1) ** (person + 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, drawing.encoded(draw_head(person, yaw, size=256).pixels))


def _outcome(result: PhotoResult, enrolled: list[Observation]) -> Outcome:
    person, face = Path(result.image).stem, next(iter(result.faces), None)
    found = {candidate.person: candidate.score for candidate in face.candidates} if face else {}
    scores = np.array([found.get(one.person, -np.inf) for one in enrolled])
    probe = Observation(Sample(person, result.image, PROFILE), described=face and _shown(face))
    return Outcome("demo", probe, enrolled, scores, named=bool(face and face.match == person))
