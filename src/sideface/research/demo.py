"""Both jobs on drawn heads, with no download and no data: naming profiles, sorting an archive."""

from __future__ import annotations

import collections
from collections.abc import Iterable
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
from sideface.media.outputs import DRAWING, kind_of, write_bytes
from sideface.research.datasets.dataset import FRONTAL, PROFILE, Sample
from sideface.research.drawn_heads import draw_head
from sideface.research.evaluation import illustrations, metrics
from sideface.research.evaluation.evaluation_report import (
    cmc_section,
    mistakes_section,
    regions_section,
)
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.report import Section, check_folder, percent, write_report
from sideface.research.learning.observations import Observation

SYNTHETIC = "These faces are synthetic drawings, and are no evidence of accuracy on real photos."

MODEL = Path(__file__).parent.parent / "weights/demo.safetensors"
TRAINING = range(1000, 1600)
"""The made-up people whom that model was fitted on."""

_ENROLLED, _STRANGERS = 30, 20
_MARK = ".sideface-demo"
_FOLDERS = ("fronts", "sides", "archive")
# The archive shows so many people at these yaws; half of them are enrolled.
_IN_ARCHIVE, _YAWS = 10, (0, 0, 0, 0, 90, 90, 90)


@dataclass(frozen=True)
class Demo:
    probes: int
    first: int
    named: int
    report: Path
    sorted: str
    gallery: Path


def run_demo(out: Path, progress: Progress = silent) -> Demo:
    _claim(out)
    unseen = range(_ENROLLED + _STRANGERS)
    jobs = [(n, 0, 0, out / "fronts" / f"{_name(n)}.jpg") for n in unseen[:_ENROLLED]]
    jobs += [(n, -90 * (-1) ** n, 0, out / "sides" / f"{_name(n)}.jpg") for n in unseen]
    jobs += [
        (n, yaw * (-1) ** shot, shot, out / "archive" / f"{_name(n)}_{shot}.jpg")
        for n in unseen[_ENROLLED - _IN_ARCHIVE // 2 :][:_IN_ARCHIVE]
        for shot, yaw in enumerate(_YAWS, 1)
    ]
    draw_all(jobs, progress)

    model = out / "model.safetensors"
    write_bytes(model, MODEL.read_bytes())
    (out / "people.db").unlink(missing_ok=True)
    with Gallery(out / "people.db", model) as gallery:
        fronts = sorted((out / "fronts").iterdir())
        gallery.enroll_many((path.stem, path) for path in fronts)
        enrolled = [
            Observation(Sample(each.person, photo.image, FRONTAL), described=_shown(photo.face))
            for each in gallery.people()
            for photo in gallery.photos(each.person)
        ]
        results = list(gallery.identify_many(out / "sides", top=_ENROLLED))
        gallery.scan(out / "archive", progress=progress)
        archive = _archive_section(gallery)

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
            "results",
            "Results",
            f"A bridge of local binary patterns and kernel CCA was fitted on {len(TRAINING)} "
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
            "candidates",
            "Probes and their candidates",
            "The right person is framed in green.",
            picture=lambda: illustrations.first_matches(outcomes),
        ),
        archive,
        cmc_section(
            "cmc",
            "Cumulative match characteristic",
            {"made-up people": metrics.cmc([o.rank for o in outcomes], len(enrolled))},
        ),
        regions_section(outcomes),
        mistakes_section(outcomes),
    ]
    report = write_report(out, "sideface demo", [SYNTHETIC], sections, numbers, for_print=False)
    return Demo(
        len(outcomes), numbers["first"], numbers["named"], report, archive.text, out / "people.db"
    )


def draw_all(heads: Iterable[tuple[int, int, int, Path]], progress: Progress = silent) -> None:
    """Each as its person, yaw, shot and file."""
    jobs = list(heads)
    for _ in progress(ordered_map(lambda job: _draw(*job), jobs), len(jobs), "Drawing heads"):
        pass


def _claim(out: Path) -> None:
    """Use a folder only if the demo made what it is about to replace."""
    check_folder(out)
    taken = [
        name
        for name in (*_FOLDERS, "model.safetensors", "report.html", "people.db")
        if (out / name).exists()
    ]
    if taken and not (out / _MARK).exists():
        raise UsageError(f"{out} already holds {taken[0]}; give --out a new folder")
    earlier = [path for name in _FOLDERS for path in sorted((out / name).rglob("*"))]
    earlier = [path for path in earlier if path.is_file() and path.suffix != ".xmp"]
    for path in earlier:
        if not path.name.startswith(".") and kind_of(path) != DRAWING:
            raise UsageError(f"the demo did not draw {path}; move it, or give --out a new folder")
    if "people.db" in taken and not _holds_only_drawings(out / "people.db"):
        raise UsageError(f"{out}/people.db holds photos of your own; give --out a new folder")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    for path in earlier:  # An earlier release drew other heads, which would be counted too.
        if kind_of(path) == DRAWING:
            path.unlink()


def _holds_only_drawings(location: Path) -> bool:
    """Tell whether each face is in one of the demo's folders, in a drawing if its file is there."""
    folders = {(location.parent / name).resolve() for name in _FOLDERS}
    with Gallery(location) as gallery:
        return all(
            Path(face.path).parent.resolve() in folders
            and (face.missing or kind_of(Path(face.path)) == DRAWING)
            for face in gallery.faces()
        )


def _shown(face: Face) -> DescribedFace:
    """Only to be drawn."""
    return DescribedFace(face, np.zeros(0))


def _name(person: int) -> str:
    return f"head-{person + 1:03}"


def _draw(person: int, yaw: int, shot: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, drawing.encoded(draw_head(person, yaw, shot, size=256).pixels))


def _archive_section(gallery: Gallery) -> Section:
    faces = [face for face in gallery.faces() if Path(face.path).parent.name == "archive"]
    whose = {face.id: Path(face.path).stem.split("_")[0] for face in faces}
    groups = collections.defaultdict(list)
    for face in faces:
        groups[face.group].append(face)
    alone = groups.pop(None, [])
    mixed = sum(len({whose[face.id] for face in own}) > 1 for own in groups.values())
    right, wrong = (
        sum(bool(face.person) and (face.person == whose[face.id]) == is_right for face in faces)
        for is_right in (True, False)
    )
    rows: list[list[drawing.Tile]] = [
        [(gallery.portrait(f.id), f.person or "unnamed", whose[f.id], drawing.INK) for f in own]
        for own in groups.values()
    ]
    return Section(
        "archive",
        "An archive, sorted",
        f"An archive's {len(faces)} faces of {_IN_ARCHIVE} people, half of them enrolled, fell "
        f"into {len(groups)} groups, of which {mixed} mix people; {len(alone)} stayed alone. "
        f"{right} got the right name, and {wrong} a wrong one.",
        picture=lambda: drawing.encoded(drawing.tiled(rows[:6], first_apart=False)),
    )


def _outcome(result: PhotoResult, enrolled: list[Observation]) -> Outcome:
    person, face = Path(result.image).stem, next(iter(result.faces), None)
    found = {candidate.person: candidate.score for candidate in face.candidates} if face else {}
    scores = np.array([found.get(one.person, -np.inf) for one in enrolled])
    probe = Observation(Sample(person, result.image, PROFILE), described=face and _shown(face))
    return Outcome("demo", probe, enrolled, scores, named=bool(face and face.match == person))
