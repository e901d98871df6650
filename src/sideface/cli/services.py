"""The commands for video, the web page and the weights."""

import importlib.util
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sideface
from sideface.cli.galleries import opened
from sideface.cli.naming import number, ranking
from sideface.cli.options import (
    CsvOption,
    EngineOption,
    FpirOption,
    GalleryArgument,
    JsonOption,
    TopOption,
)
from sideface.cli.terminal import counted, print_json, print_table, progress, say
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.errors import SidefaceError


def track(
    gallery: GalleryArgument,
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file on this machine.")],
    top: TopOption = DEFAULT_TOP,
    fpir: FpirOption = DEFAULT_FPIR,
    csv: CsvOption = None,
    annotate: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Write the video with boxes and names.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow the faces in a video, and say who appears from when to when."""
    _require("video", "av")
    from sideface.core.faces import CAUTION
    from sideface.library import track_outputs as outputs
    from sideface.media.outputs import check_outputs

    check_outputs([csv, annotate], [video])
    if annotate:
        outputs.check_video_name(annotate)
    with opened(gallery) as known:
        result = sideface.track(known, video, top=top, fpir=fpir, progress=progress)
    if as_json:
        for each in result.tracks:
            print_json(each.to_json())
    else:
        print_table(
            ("track", "from", "to", "name", "needs", "candidates"),
            (
                (
                    t.track,
                    _clock(t.start),
                    _clock(t.end),
                    t.match or "(unknown)",
                    number(t.threshold),
                    ranking(t.candidates, t.reason),
                )
                for t in result.tracks
            ),
        )
    if csv:
        outputs.write_tracks_csv(csv, result.tracks)
    if annotate:
        outputs.write_annotated(annotate, video, result.tracks, progress)
    named = sum(each.match is not None for each in result.tracks)
    say(f"{counted(len(result.tracks), 'track')}, {named:,} named. {CAUTION}")
    if result.error:
        say(f"error: {result.error}")
    raise Exit(int(result.error is not None))


def serve(
    gallery: GalleryArgument,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[
        str, Option(help="Anything but loopback opens it to the network.")
    ] = "127.0.0.1",
    cache: Annotated[
        Path | None, Option(metavar="FILE", help="Review the matches in this `identify --cache`.")
    ] = None,
    label: Annotated[
        Path | None, Option(metavar="DATASET", help="Place the landmarks of this data set.")
    ] = None,
    labels: Annotated[
        Path, Option(metavar="OUT.csv", help="Where --label keeps the landmarks.")
    ] = Path("landmarks.csv"),
    engine: EngineOption = None,
) -> None:
    """Open the web page and the REST API."""
    _require("server", "fastapi", "uvicorn", "python_multipart")
    from sideface.web.server import serve as run

    with sideface.Gallery(gallery, engine) as known:
        run(known, host, port, cache, (label, labels) if label else None, announce=say)


def pull() -> None:
    """Fetch the weights ahead of time, and check them."""
    from sideface.networks.downloads import SFACE, YUNET

    for weights in (YUNET, SFACE):
        print(weights.path())


def _require(extra: str, *modules: str) -> None:
    if not all(importlib.util.find_spec(module) for module in modules):
        raise SidefaceError(
            f'this needs the `{extra}` extra; in sideface\'s folder run: pip install ".[{extra}]"'
        )


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
