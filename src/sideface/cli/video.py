"""The command for video."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sideface
from sideface.cli.galleries import opened
from sideface.cli.naming import number, ranking
from sideface.cli.options import (
    CsvOption,
    FpirOption,
    GalleryArgument,
    JsonOption,
    TopOption,
    require,
)
from sideface.cli.terminal import outlast_the_reader, print_json, print_table, progress, say
from sideface.core.defaults import DEFAULT_FPIR, DEFAULT_TOP
from sideface.core.words import clock, counted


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
    require("video", "av")
    from sideface.core.faces import CAUTION
    from sideface.media.outputs import TEXT, VIDEO, check_outputs
    from sideface.reports import track_outputs as outputs

    check_outputs([(csv, TEXT), (annotate, VIDEO)], [video])
    if annotate:
        outputs.check_video_name(annotate)
    with opened(gallery) as known:
        result = sideface.track(known, video, top=top, fpir=fpir, progress=progress)
    outlast_the_reader(csv or annotate)
    if as_json:
        for each in result.tracks:
            print_json(each.to_json())
    else:
        print_table(
            ("track", "from", "to", "name", "needs", "candidates"),
            (
                (
                    t.track,
                    clock(t.start),
                    clock(t.end),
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
