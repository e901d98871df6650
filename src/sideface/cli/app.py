"""The commands, in the order in which `sideface --help` lists them."""

from typing import Annotated

import typer

from sideface.cli import galleries, library, models, naming, research, serving, video
from sideface.core.version import VERSION

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sideface {VERSION}")
        raise typer.Exit


@app.callback(epilog="Start with: sideface demo --out demo")
def sideface(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Name a person from a profile photo when only a frontal photo of them is known."""


for command in (
    research.demo,
    galleries.enroll,
    naming.identify,
    naming.verify,
    naming.locate,
    video.track,
    library.scan,
    serving.serve,
    library.groups,
    library.faces,
    library.name,
    library.reject,
    library.split,
    library.merge_groups,
    library.set_aside,
    library.dismiss,
    library.undo,
    library.redo,
    library.write_tags,
    library.folders,
    galleries.people,
    galleries.forget,
    galleries.rename,
    galleries.merge,
    galleries.check,
    galleries.rebuild,
    galleries.export,
    galleries.import_,
    research.fit,
    research.calibrate,
    research.evaluate,
    research.study,
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)

weights = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="The pretrained weights.")
weights.command()(models.pull)
app.add_typer(weights, name="models")
