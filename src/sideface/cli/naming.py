"""The commands that look at photos."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import sideface
from sideface.cli.galleries import opened
from sideface.cli.options import (
    CsvOption,
    EngineOption,
    FpirOption,
    GalleryArgument,
    JsonOption,
    LandmarksOption,
    PhotosArgument,
    TopOption,
)
from sideface.cli.terminal import Table, outlast_the_reader, print_json, progress, safe, say, widest
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import UsageError
from sideface.core.words import counted

if TYPE_CHECKING:
    from sideface.core.faces import Candidate, Landmarks, PhotoResult


def identify(
    gallery: GalleryArgument,
    photos: PhotosArgument,
    top: TopOption = DEFAULT_TOP,
    fpir: FpirOption = DEFAULT_FPIR,
    person: Annotated[str | None, Option(help="Show only the faces named as this person.")] = None,
    sheet: Annotated[
        Path | None, Option(metavar="OUT.png", help="Draw each face beside its candidates.")
    ] = None,
    csv: CsvOption = None,
    cache: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the faces found, so no photo is read twice.")
    ] = None,
    landmarks: LandmarksOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name each face in photos, or say that it is unknown."""
    from sideface.media.folders import PassedOver, expand, told
    from sideface.media.outputs import DRAWING, TEXT, check_outputs
    from sideface.reports.summaries import Tally, write_faces_csv

    if cache and landmarks:
        raise UsageError("--cache keeps the faces that were found; leave it out with --landmarks")
    with opened(gallery, engine) as known, contextlib.ExitStack() as stack:
        paths = expand(photos, passed_over := PassedOver())
        check_outputs(
            [(sheet, DRAWING), (csv, TEXT)],
            [*paths, *(str(each) for each in (landmarks, cache, engine) if each)],
        )
        if sheet:
            from sideface.reports import sheets

            sheets.check_sheet(sheet, 0 if person else len(paths))
        wanted = None if person is None else known.name_of(person)
        if cache:
            from sideface.library.cache import Cache

            results = stack.enter_context(Cache(cache)).identify(known, paths, top=top, fpir=fpir)
        else:
            placed = _placed(landmarks, paths)
            results = known.identify_many(paths, top=top, fpir=fpir, landmarks=placed)
        stack.callback(results.close)

        outlast_the_reader(csv or sheet)
        tally, kept = Tally(fpir, wanted), []
        table = Table(
            ("photo", "view", "name", "score", "needs", "candidates"), (widest(paths), 7, 16)
        )
        for result in _only(wanted, map(tally.add, progress(results, len(paths), "Identifying"))):
            if as_json:
                print_json(result.to_json())
            else:
                _print_names(table, result)
            if sheet or csv:
                kept.append(result)
        if csv:
            write_faces_csv(csv, kept)
        if sheet:
            sheets.write_sheet(sheet, known, kept)
        say(told(passed_over), tally.summary(), known.engine.model.note)
    raise Exit(int(tally.failed > 0))


def verify(
    first: Annotated[str, Argument(metavar="PHOTO")],
    second: Annotated[str, Argument(metavar="OTHER_PHOTO")],
    fpir: FpirOption = DEFAULT_FPIR,
    landmarks: LandmarksOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether two photos show the same person."""
    from sideface.core.faces import CAUTION

    placed, loaded = _placed(landmarks, [first, second]), sideface.load_engine(engine)
    own = (placed.get(Path(first).resolve()), placed.get(Path(second).resolve()))
    result = sideface.verify(first, second, engine=loaded, fpir=fpir, landmarks=own)
    if as_json:
        print_json(result.to_json())
    else:
        verdict = "same person" if result.same else f"no match: {result.reason}"
        print(f"{verdict} (score {result.score:.2f}, needs {number(result.threshold)})")
    say(CAUTION, loaded.model.note)


def locate(
    photos: PhotosArgument,
    draw: Annotated[Path | None, Option(metavar="OUT.png", help="Draw what was found.")] = None,
    landmarks: LandmarksOption = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the faces in photos: boxes, views and landmarks."""
    from sideface.media.batches import for_each_photo
    from sideface.media.folders import PassedOver, expand, told
    from sideface.media.outputs import DRAWING, check_outputs
    from sideface.reports import sheets

    paths, loaded = expand(photos, passed_over := PassedOver()), sideface.load_engine(engine)
    if draw:
        check_outputs([(draw, DRAWING)], paths)
        sheets.check_sheet(draw, len(paths))
    found = for_each_photo(
        lambda photo, own: sideface.locate_faces(photo, own, engine=loaded),
        paths,
        _placed(landmarks, paths),
    )
    table = Table(
        ("photo", "view", "yaw", "confidence", "box", "face", "landmarks"),
        (widest(paths), 7, 4, 0, 19),
    )
    outlast_the_reader(draw)
    results = []
    for result in progress(found, len(paths), "Locating"):
        results.append(result)
        if as_json:
            print_json(result.to_json())
        elif not _print_nothing_found(table, result):
            for number, face in enumerate(result.faces, 1):
                main = {n: p for n, p in face.landmarks.items() if "_" not in n or "eye" in n}
                points = "  ".join(f"{name} {x:.0f},{y:.0f}" for name, (x, y) in main.items())
                box = ",".join(map(str, face.box))
                table.row(
                    result.image,
                    face.view,
                    f"{face.yaw:.0f}°",
                    f"{face.confidence:.2f}",
                    box,
                    number,
                    points,
                )
    if draw:
        sheets.write_landmarks(draw, results)
    failed = sum(result.error is not None for result in results)
    say(told(passed_over), f"{counted(failed, 'photo')} could not be read." if failed else "")
    raise Exit(int(failed > 0))


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def ranking(candidates: "Iterable[Candidate]", reason: str | None) -> str:
    listed = ", ".join(f"{each.person} {each.score:.1f}" for each in candidates)
    return f"{listed} ({reason})".strip() if reason else listed


def _placed(table: Path | None, photos: list[str]) -> "dict[Path, Landmarks]":
    if table is None:
        return {}
    from sideface.media.sources import read_landmarks

    placed = read_landmarks(table)
    if not any(Path(photo).resolve() in placed for photo in photos):
        raise UsageError(f"{table} names none of these photos; its paths start at its own folder")
    return placed


def _only(person: str | None, results: "Iterable[PhotoResult]") -> "Iterator[PhotoResult]":
    """With a person, only their faces, and the photos that failed and so may have held them."""
    for result in results:
        if person is None or result.error:
            yield result
        elif faces := [face for face in result.faces if face.match == person]:
            yield dataclasses.replace(result, faces=faces)


def _print_names(table: Table, result: "PhotoResult") -> None:
    if not _print_nothing_found(table, result):
        for face in result.faces:
            best = face.candidates[0].score if face.candidates else None
            photo = result.image if face.page == 1 else f"{result.image} (page {face.page})"
            scores = (number(best), number(face.threshold), ranking(face.candidates, face.reason))
            table.row(photo, face.view, face.match or "(unknown)", *scores)


def _print_nothing_found(table: Table, result: "PhotoResult") -> bool:
    if not result.faces:
        table.row(result.image, f"error: {safe(result.error)}" if result.error else "no face found")
    return not result.faces
