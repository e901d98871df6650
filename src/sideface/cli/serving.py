"""The command for the web page."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sideface
from sideface.cli.options import (
    EngineOption,
    GalleryArgument,
    require,
)
from sideface.cli.terminal import say


def serve(
    gallery: GalleryArgument,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[
        str, Option(help="Anything but loopback opens it to the network.")
    ] = "127.0.0.1",
    folder: Annotated[
        list[Path] | None,
        Option(
            metavar="DIR", help="The page may scan only under these. Off loopback, by default none."
        ),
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
    require("server", "fastapi", "uvicorn", "python_multipart")
    from sideface.web.server import serve as run

    with sideface.Gallery(gallery, engine) as known:
        run(known, host, port, folder, (label, labels) if label else None, announce=say)
