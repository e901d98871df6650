"""The commands that learn from labelled photos and measure on them."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import sideface
from sideface.cli.galleries import opened
from sideface.cli.options import (
    DatasetArgument,
    EngineOption,
    FpirOption,
    SetLandmarksOption,
)
from sideface.cli.terminal import print_json, print_table, progress, safe, say
from sideface.core.defaults import DEFAULT_FPIR
from sideface.core.errors import UsageError
from sideface.core.words import counted

if TYPE_CHECKING:
    from sideface.research.datasets.dataset import Dataset
    from sideface.research.evaluation.report import Section
    from sideface.research.learning.fitting import Fitted

OneJsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
PairsOption = Annotated[
    int | None,
    Option(min=4, help="Test the first N people, on one frontal and one profile each."),
]
FolderOption = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]


def _own(what: str) -> Any:
    return Option(metavar="[NAME=]FILE", help=f"Your own method's {what}. May be repeated.")


def demo(out: FolderOption = Path("demo")) -> None:
    """Name profiles and sort an archive, on drawn heads: no download, no data."""
    from sideface.research.demo import SYNTHETIC, run_demo

    result = run_demo(out, progress)
    print(
        f"From the side, {result.first} of {result.probes} made-up people came first among "
        f"{result.probes} fronts, and {result.named} scored high enough for a name.",
        result.sorted,
        SYNTHETIC,
        f"Report: {safe(result.report)}",
        f"To see it in the page: sideface serve {safe(shlex.quote(str(result.gallery)))}",
        "\nFor your own photos:",
        "  sideface enroll people.db fronts/\n  sideface identify people.db side.jpg",
        "  sideface scan people.db ~/Pictures",
        sep="\n",
    )


def fit(
    dataset: DatasetArgument,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    engine: EngineOption = None,
    set_landmarks: SetLandmarksOption = False,
) -> None:
    """Learn a bridge from your own frontal and profile pairs."""
    read = _dataset_for(dataset, out, engine)
    fitted = sideface.fit(read, engine, landmarks=set_landmarks, progress=progress)
    fitted.save(out)
    choice = fitted.choice
    assert choice is not None and fitted.rank1 is not None
    kernel = (
        f"rbf, σ {choice.sigma:g} × the median distance"
        if choice.kernel == "rbf"
        else choice.kernel
    )
    print_table(
        ("setting", "chosen"),
        [
            ("people", fitted.people),
            ("kernel", kernel),
            ("dimensions", f"up to {choice.dimensions}"),
            ("ridge", f"{choice.ridge:g}"),
            ("regions", ", ".join(map(str, choice.regions))),
            (
                "weight",
                f"{choice.weight:g}"
                if choice.weight
                else "0 (no bridge helped; only the thresholds are new)",
            ),
            (
                "rank-1",
                f"{fitted.rank1:.1%} in galleries of {fitted.gallery_size}, on the folds that "
                "chose these",
            ),
        ],
    )
    _finish(fitted, out)


def calibrate(
    dataset: DatasetArgument,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a model file.")] = None,
    gallery: Annotated[
        str | None,
        Option("--gallery", metavar="GALLERY", help="Keep the thresholds in this gallery."),
    ] = None,
    engine: EngineOption = None,
    set_landmarks: SetLandmarksOption = False,
) -> None:
    """Measure the thresholds for "unknown" on your own photos, labelled or not."""
    if out is None and gallery is None:
        raise UsageError("say where the thresholds go: --out FILE, --gallery GALLERY, or both")
    read = _dataset_for(dataset, out, engine, lone_photos=True)
    known = opened(gallery, engine) if gallery else None
    fitted = sideface.calibrate(
        read, engine if known is None else known.engine, landmarks=set_landmarks, progress=progress
    )
    if out:
        fitted.save(out)
    if known is not None:
        with known:
            known.use_thresholds(fitted.engine)
    threshold = fitted.engine.model.calibration.threshold
    print_table(
        ("enrolled", "frontal probe needs", "profile probe needs"),
        [
            (f"{size:,}", *(f"{threshold(DEFAULT_FPIR, size, turn, 0):.2f}" for turn in (0, 1)))
            for size in (1, 100, 10_000)
        ],
    )
    people = counted(fitted.people, "person", "people")
    say(
        f"Measured on {people}."
        if fitted.labelled
        else f"Measured without labels, on about {people}."
    )
    _finish(fitted, out)


def evaluate(
    dataset: DatasetArgument,
    protocol: Annotated[
        str, Option(help="closed, open, loolp, verification or grouping.")
    ] = "closed",
    engine: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]ENGINE", help="sface (the default), paper or a file. May be repeated."
        ),
    ] = None,
    pairs: PairsOption = None,
    folds: Annotated[int | None, Option(min=2, help="Of people; 3, or 2 for a small set.")] = None,
    refit: Annotated[
        bool | None,
        Option(
            "--refit/--as-is",
            help="Learn the bridge anew on each training fold; the default only for `paper`.",
        ),
    ] = None,
    fpir: FpirOption = DEFAULT_FPIR,
    set_landmarks: SetLandmarksOption = False,
    embeddings: Annotated[list[str] | None, _own("vectors, compared by cosine")] = None,
    scores: Annotated[list[str] | None, _own("scores; higher is more alike")] = None,
    distances: Annotated[list[str] | None, _own("distances; lower is more alike")] = None,
    groups: Annotated[list[str] | None, _own("groups, for the grouping protocol")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report, the splits and all scores.")
    ] = None,
    as_json: OneJsonOption = False,
) -> None:
    """Measure and compare methods on a data set, with a shuffled-pairs control."""
    from sideface.research.evaluation.evaluation_report import sections_of, write_evaluation
    from sideface.research.evaluation.methods import named
    from sideface.research.evaluation.report import check_folder

    if out:
        files = (
            Path(file)
            for each in (embeddings, scores, distances, groups)
            for _, file in named(each)
        )
        check_folder(out, [dataset, *files])
    result = sideface.evaluate(
        dataset,
        engine,
        protocol,
        pairs=pairs,
        folds=folds,
        refit=refit,
        fpir=fpir,
        landmarks=set_landmarks,
        embeddings=embeddings,
        scores=scores,
        distances=distances,
        groups=groups,
        progress=progress,
    )
    report = write_evaluation(out, result) if out else None  # First, as `head` may stop us.
    if as_json:
        print_json(result.summary)
    else:
        _print_sections(sections_of(result))
    for note in result.summary["notes"]:
        say(note)
    if report:
        say(f"Report: {report}")
    raise Exit(_report_unreadable(result.unreadable))


def study(
    dataset: DatasetArgument,
    out: FolderOption = Path("study"),
    pairs: PairsOption = None,
    grid: Annotated[int, Option(min=2, max=100, help="Steps of σ for each view.")] = 100,
    set_landmarks: SetLandmarksOption = False,
    as_json: OneJsonOption = False,
) -> None:
    """Make every table and plot of the paper's results. Run it again to resume."""
    from sideface.research.evaluation.study import run_study
    from sideface.research.evaluation.study_report import sections_of, write_study

    result = run_study(
        dataset, out, pairs=pairs, grid=grid, landmarks=set_landmarks, progress=progress
    )
    report = write_study(out, result)
    if as_json:
        print_json(result.summary)
    else:
        _print_sections(sections_of(result))
    say(f"Report: {report}")
    raise Exit(_report_unreadable(result.unreadable))


def _dataset_for(
    source: Path, out: Path | None, engine: str | None, lone_photos: bool = False
) -> "Dataset":
    from sideface.media.outputs import MODEL, check_outputs
    from sideface.recognition.loading import split_engine
    from sideface.research.datasets.reading import read_dataset

    dataset = read_dataset(source, lone_photos=lone_photos)
    network = split_engine(engine or "")[1]
    check_outputs([(out, MODEL)], [source, network, *(sample.path for sample in dataset.samples)])
    if out and out.suffix.lower() == ".onnx":
        raise UsageError("a model file is no network; name it *.safetensors")
    return dataset


def _finish(fitted: "Fitted", out: Path | None) -> None:
    for one in fitted.skipped:
        say(f"skipped {safe(one.sample.path)}: {one.error}")
    if out:
        say(f"Use it with: sideface enroll people.db fronts/ --engine {shlex.quote(str(out))}")
    raise Exit(int(any(one.unreadable for one in fitted.skipped)))


def _report_unreadable(photos: dict[str, str]) -> int:
    for path, problem in photos.items():
        say(f"counted as a miss: {safe(path)}: {problem}")
    return int(bool(photos))


def _print_sections(sections: "list[Section]") -> None:
    for section in sections:
        if section.rows:
            print(safe(section.title))
            print_table(section.header, section.rows)
            print()
