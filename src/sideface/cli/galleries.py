"""The commands that fill a gallery and look after it."""

import collections
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

import sideface
from sideface.cli.options import EngineOption, GalleryArgument, JsonOption
from sideface.cli.terminal import print_json, print_table, progress, safe, say
from sideface.core.errors import MixedPeopleError, UsageError
from sideface.core.words import counted

if TYPE_CHECKING:
    from sideface.library.gallery import Gallery

PersonArgument = Annotated[str, Argument(metavar="PERSON")]


def opened(location: str, engine: str | None = None) -> "Gallery":
    return sideface.Gallery(location, engine, must_exist=True)


def enroll(
    gallery: GalleryArgument,
    sources: Annotated[
        list[Path],
        Argument(
            metavar="SOURCE",
            help="A folder of <person>.jpg or <person>/*.jpg, a CSV, or a photo with --name.",
        ),
    ],
    name: Annotated[str | None, Option(help="The person in all of these photos.")] = None,
    face: Annotated[
        int | None, Option(min=1, help="Which face of each photo, by its number in `locate`.")
    ] = None,
    engine: EngineOption = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would happen.")] = False,
    allow_mixed: Annotated[
        bool,
        Option("--allow-mixed", help="Accept faces that look unlike their name's other photos."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Add people to a gallery, making it if need be."""
    from sideface.media.folders import PassedOver, told
    from sideface.media.kinds import named_as_photo

    if named_as_photo(gallery) and not Path(gallery).exists():
        raise UsageError(f"the gallery comes first, as in: sideface enroll people.db {gallery} ...")
    passed_over = PassedOver()
    with sideface.Gallery(gallery, engine) as known:
        entries = [
            dataclasses.replace(e, number=face)
            for e in sideface.read_sources(sources, name, passed_over)
        ]
        results = known.enroll_many(
            entries, dry_run=dry_run, allow_mixed=allow_mixed, progress=progress
        )
        people, note = len(known), known.engine.model.note
    if as_json:
        for result in results:
            print_json(result.to_json())
    elif dry_run:
        print_table(
            ("photo", "person", "would be"), ((r.image, r.person, r.status) for r in results)
        )
    said = set()
    for result in results:
        remark = result.error or result.note
        # What holds for all of a name's photos is said once.
        is_shared = isinstance(result.cause, MixedPeopleError) or result.status == "unchanged"
        if remark and not (is_shared and (result.person, remark) in said):
            say(f"{result.status} {safe(result.image)}: {remark}")
        said.add((result.person, remark))
    counts = collections.Counter(result.status for result in results)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    state = (
        "Nothing was changed."
        if dry_run
        else f"{known.label} holds {counted(people, 'person', 'people')}."
    )
    say(f"{counted(len(results), 'photo')}: {summary}. {state}")
    say(told(passed_over), note)
    raise Exit(int("refused" in counts))


def people(
    gallery: GalleryArgument,
    person: Annotated[str | None, Argument(metavar="PERSON", help="List their photos.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the people in a gallery, or one person's photos."""
    with opened(gallery) as known:
        if person is None:
            rows = [vars(each) for each in known.people()]
        else:
            rows = [
                {
                    "id": p.id,
                    "image": p.image,
                    "view": p.face.view,
                    "hand_placed": p.face.hand_placed,
                }
                for p in known.photos(person)
            ]
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        say("Nobody is enrolled.")


def forget(
    gallery: GalleryArgument,
    person: PersonArgument,
    photo: Annotated[str | None, Option(metavar="PATH_OR_ID", help="Only this photo.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Erase a person, or one of their photos, for good."""
    with opened(gallery) as known:
        if not yes:
            what = f"the photo {photo}" if photo else counted(known.faces_to_forget(person), "face")
            if not sys.stdin.isatty():
                raise UsageError(f"this erases {what} of {person} for good; add --yes")
            confirm(safe(f"Erase {what} of {person} for good?"), abort=True, err=True)
        files = [] if photo else known.files_naming(person)
        chosen = int(photo) if photo and photo.isdecimal() else photo
        erased = known.forget(person, chosen, progress=progress)
    say(f"Erased {counted(erased, 'face')}.")
    if files:
        say(
            "These files still hold the name; `write-tags` removes what it wrote:",
            *map(safe, files),
        )


def rename(
    gallery: GalleryArgument,
    person: PersonArgument,
    name: Annotated[str, Argument(metavar="NEW_NAME")],
) -> None:
    """Give a person another name."""
    with opened(gallery) as known:
        say(f"{known.rename(person, name)}.")


def merge(
    gallery: GalleryArgument, person: PersonArgument, into: Annotated[str, Argument(metavar="INTO")]
) -> None:
    """Give all of one person's photos to another, whose name stays."""
    with opened(gallery) as known:
        done = known.merge(person, into)
        say(f"{done}, who now has {counted(len(known.photos(into)), 'photo')}.")


def check(gallery: GalleryArgument, as_json: JsonOption = False) -> None:
    """Look for damage, one face under two names, and misfiled photos."""
    with opened(gallery) as known:
        findings = known.check(progress=progress)
    for finding in findings:
        if as_json:
            print_json(finding.to_json())
        else:
            print(safe(f"{finding.kind}: {finding.message}"))
    say(f"{counted(len(findings), 'finding')}." if findings else "No problem found.")
    raise Exit(int(bool(findings)))


def rebuild(
    gallery: GalleryArgument,
    engine: EngineOption = None,
    regroup: Annotated[
        bool, Option("--regroup", help="Make all groups and guesses anew too. Group ids change.")
    ] = False,
) -> None:
    """Make all templates anew from the stored faces, perhaps with another engine."""
    with opened(gallery) as known:
        faces = known.rebuild(engine, regroup=regroup, progress=progress)
        say(f"Rebuilt {counted(faces, 'face')} with the engine {known.engine.name}.")


def export(
    gallery: GalleryArgument,
    out: Annotated[Path, Argument(metavar="OUT", help="A .zip for all of it; a .csv for a list.")],
) -> None:
    """Write a gallery to one file."""
    with opened(gallery) as known:
        say(f"Wrote {counted(known.export(out, progress=progress), 'face')} to {out}.")


def import_(
    gallery: GalleryArgument,
    source: Annotated[str, Argument(metavar="SOURCE", help="An export, or another gallery.")],
) -> None:
    """Add the people of an export or of another gallery."""
    with sideface.Gallery(gallery) as known:
        added = known.import_from(source, progress=progress)
        say(
            f"Added {counted(added, 'face')}. {known.label} holds "
            f"{counted(len(known), 'person', 'people')}."
        )
