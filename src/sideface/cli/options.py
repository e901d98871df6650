"""Arguments and options that several commands share."""

import importlib.util
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sideface.core.errors import SidefaceError

GalleryArgument = Annotated[
    str, Argument(metavar="GALLERY", help="A file such as people.db, or a postgresql:// URL.")
]
PhotosArgument = Annotated[
    list[str], Argument(metavar="PHOTO_OR_FOLDER", help="Folders are searched to any depth.")
]
DatasetArgument = Annotated[
    Path,
    Argument(
        metavar="DATASET",
        help="CFP, London, FERET, SCface, FEI, a folder for each person, or a CSV.",
    ),
]
EngineOption = Annotated[
    str | None,
    Option(
        "--engine",
        metavar="ENGINE",
        help="sface (the default), paper, a file made by `fit`, or a network's .onnx file.",
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, one line for each result.")]
TopOption = Annotated[int, Option("--top", min=1, help="How many candidates to give.")]
FpirOption = Annotated[
    float, Option("--fpir", help="The share of strangers who may get a name; 0.01 is 1%.")
]
LandmarksOption = Annotated[
    Path | None, Option("--landmarks", metavar="CSV", help="Hand-placed landmarks, by photo.")
]
SetLandmarksOption = Annotated[
    bool, Option("--set-landmarks", help="Use the data set's own landmarks where it has them.")
]
CsvOption = Annotated[Path | None, Option("--csv", metavar="OUT.csv", help="Also write a table.")]


def require(extra: str, *modules: str) -> None:
    if not all(importlib.util.find_spec(module) for module in modules):
        raise SidefaceError(
            f'this needs the `{extra}` extra; in sideface\'s folder run: pip install ".[{extra}]"'
        )
