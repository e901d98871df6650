"""The commands that sort an archive."""

import collections
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import sideface
from sideface.cli.galleries import opened
from sideface.cli.options import CsvOption, EngineOption, GalleryArgument, JsonOption
from sideface.cli.terminal import print_json, print_table, progress, safe, say
from sideface.core.errors import UsageError
from sideface.core.words import clock, counted

if TYPE_CHECKING:
    from sideface.core.listed import Group, ListedFace

FacesOption = Annotated[
    list[int] | None, Option("--face", metavar="ID", help="A face; may be given many times.")
]
GroupsOption = Annotated[
    list[int] | None, Option("--group", metavar="G", help="A group; may be given many times.")
]


def scan(
    gallery: GalleryArgument,
    folders: Annotated[
        list[Path] | None, Argument(metavar="FOLDER", help="By default, those scanned before.")
    ] = None,
    engine: EngineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store, group and name every face in folders of photos and clips, strangers' too."""
    from sideface.media.folders import told

    with sideface.Gallery(gallery, engine) as known:
        done, note = known.scan(*folders or (), progress=progress), known.engine.model.note
    if as_json:
        print_json(done.to_json())
    say(*(f"error: {safe(path)}: {error}" for path, error in done.errors.items()))
    for path in done.away:
        say(f"{path} is missing or empty; its faces are kept until `sideface folders --drop`.")
    kinds = {
        "read": done.read,
        "known already": done.known,
        "unchanged": done.unchanged,
    }
    kinds |= {"gone": done.gone, "with errors": len(done.errors)}
    files = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count) or "none"
    say(
        told(collections.Counter(done.passed_over)),
        f"Files: {files}. New faces: {done.new_faces:,}.",
        f"{known.label} holds {counted(done.faces, 'scanned face')}, {done.named:,} of them named, "
        f"and {counted(done.groups, 'group')}. It stores strangers' faces too.",
        "Next: `sideface serve`, or `sideface groups` and `sideface name`." * bool(done.new_faces),
        note,
    )
    raise Exit(int(bool(done.errors)))


def folders(
    gallery: GalleryArgument,
    drop: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Erase its faces, but for those that you have named."),
    ] = None,
) -> None:
    """List the scanned folders, or drop one."""
    with opened(gallery) as known:
        if drop:
            files = counted(known.drop_folder(drop, progress=progress), "file")
            say(f"Dropped {files}. The faces that you named stay.")
        else:
            print(*map(safe, known.folders()), sep="\n")


def faces(
    gallery: GalleryArgument,
    person: Annotated[str | None, Option(help="Only this person's.")] = None,
    group: Annotated[int | None, Option(metavar="G", help="Only this group's.")] = None,
    kind: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="confirmed, user, tag or match; with --person, also near (misses) or rejected.",
        ),
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="OUT.png", help="Draw them.")] = None,
    csv: CsvOption = None,
    into: Annotated[
        Path | None, Option(metavar="DIR", help="Link their photos into a folder for each person.")
    ] = None,
    copy: Annotated[bool, Option("--copy", help="With --into: copies in place of links.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the stored faces, and say which are confirmed and which are guessed."""
    from sideface.media.outputs import DRAWING, TEXT, check_outputs
    from sideface.reports import sheets, summaries

    if copy and not into:
        raise UsageError("--copy needs --into, the folder to fill")
    with opened(gallery) as known:
        check_outputs([(sheet, DRAWING), (csv, TEXT)], [])
        found = known.faces(person, group, kind=kind)
        if sheet:
            sheets.write_faces(sheet, known, found)
        if csv:
            summaries.write_listed_csv(csv, found)
        if into:
            added = known.fill_folders(into, found, copy=copy)
            say(f"Added {counted(added, 'file')} to {into}.")
    if as_json:
        for face in found:
            print_json(face.to_json())
    elif not into:
        print_table(
            ("face", "group", "person", "source", "score", "view", "photo"), map(_row, found)
        )
    sources = collections.Counter(face.source for face in found)
    say(
        f"{counted(len(found), 'face')}: {sources['user'] + sources['tag']:,} confirmed, "
        f"{sources['match']:,} guessed, {sources[None]:,} unnamed."
    )
    missing = [face for face in found if face.missing and face.path]
    if missing:
        say(
            f"No file shows {len(missing):,} of them any more. If their photos have moved, "
            "`sideface scan` the new folder."
        )
    raise Exit(int(bool(into) and any(face.person for face in missing)))


def groups(
    gallery: GalleryArgument,
    unnamed: Annotated[bool, Option("--unnamed", help="Only those with no name.")] = False,
    aside: Annotated[bool, Option("--aside", help="Those that are set aside.")] = False,
    alike: Annotated[bool, Option("--alike", help="Pairs that may be one person.")] = False,
    sheet: Annotated[Path | None, Option(metavar="OUT.png", help="Draw the largest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the groups, largest first."""
    from sideface.media.outputs import DRAWING, check_outputs
    from sideface.reports import sheets

    with opened(gallery) as known:
        check_outputs([(sheet, DRAWING)], [])
        pairs = known.alike_groups() if alike else []
        found = (
            [g for p in pairs for g in (p.first, p.second)]
            if alike
            else known.groups(unnamed=unnamed, aside=aside, least=1 if aside else 2)
        )
        if sheet:
            sheets.write_groups(sheet, known, found)
    if as_json:
        for each in pairs if alike else found:
            print_json(each.to_json())
    elif alike:
        rows = ((*_cells(pair.first), *_cells(pair.second), pair.score) for pair in pairs)
        print_table((*("group", "faces", "person") * 2, "score"), rows)
    else:
        print_table(("group", "faces", "person"), map(_cells, found))
    say(f"{counted(len(pairs), 'pair') if alike else counted(len(found), 'group')}.")


def name(
    gallery: GalleryArgument,
    person: Annotated[str, Argument(metavar="NAME", help="A new name makes the person.")],
    group: GroupsOption = None,
    face: FacesOption = None,
) -> None:
    """Say who a group or a face is."""
    with opened(gallery) as known:
        say(f"{known.name(person, group=group, face=face)}.")


def reject(
    gallery: GalleryArgument,
    face: FacesOption = None,
    group: GroupsOption = None,
    person: Annotated[str | None, Option(help="By default, whom each is named as.")] = None,
) -> None:
    """Say that a face or a group is not the person whom it is named as."""
    with opened(gallery) as known:
        say(f"{known.reject(face, group=group, person=person)}.")


def split(gallery: GalleryArgument, face: FacesOption = None) -> None:
    """Move faces to a new group."""
    with opened(gallery) as known:
        say(f"{known.split(face)}.")


def merge_groups(
    gallery: GalleryArgument, group: GroupsOption = None, face: FacesOption = None
) -> None:
    """Make one group of several, or add faces to one."""
    with opened(gallery) as known:
        say(f"{known.merge_groups(group, face)}.")


def set_aside(
    gallery: GalleryArgument,
    face: FacesOption = None,
    group: GroupsOption = None,
    back: Annotated[bool, Option("--back", help="Bring them back instead.")] = False,
) -> None:
    """Stop offering faces that are of no interest, and guessing at them."""
    with opened(gallery) as known:
        say(f"{known.set_aside(face, group=group, aside=not back)}.")


def dismiss(gallery: GalleryArgument, face: FacesOption = None, group: GroupsOption = None) -> None:
    """Say that these are not faces."""
    with opened(gallery) as known:
        say(f"{known.dismiss(face, group=group)}.")


def undo(gallery: GalleryArgument) -> None:
    """Take back the last decision."""
    with opened(gallery) as known:
        say(f"Taken back: {known.undo()}.")


def redo(gallery: GalleryArgument) -> None:
    """Do again what `undo` took back."""
    with opened(gallery) as known:
        say(f"Done again: {known.redo()}.")


def write_tags(
    gallery: GalleryArgument,
    guesses: Annotated[bool, Option("--guesses", help="Write guessed names too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be written.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write the names to photo.jpg.xmp beside each photo. No photo is changed."""
    with opened(gallery) as known:
        sidecars = known.write_tags(guesses=guesses, dry_run=dry_run, progress=progress)
    if as_json:
        for each in sidecars:
            print_json(each.to_json())
    elif dry_run:
        rows = ((s.path, ", ".join(s.people)) for s in sidecars if s.status == "written")
        print_table(("would be written", "people"), rows)
    say(*(f"{each.status} {safe(each.path)}: {each.note}" for each in sidecars if each.note))
    counts = collections.Counter(each.status for each in sidecars)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    summary = summary.replace("written", "to write") if dry_run else summary
    say(f"Sidecars: {summary}." if counts else "No photo has a confirmed name yet.")
    raise Exit(int("failed" in counts))


def _row(face: "ListedFace") -> tuple[object, ...]:
    where = f"{face.path} (page {face.page})" if face.page > 1 else face.path
    if face.start is not None and face.end is not None:
        where += f" ({clock(face.start)} to {clock(face.end)})"
    if face.missing and face.path:
        where += " (missing)"
    source = "guess" if face.source == "match" else face.source
    cells = (face.id, face.group, face.person, source, face.score, face.view, where)
    return tuple("–" if cell is None else cell for cell in cells)


def _cells(group: "Group") -> tuple[object, ...]:
    return group.id, group.size, group.person or "–"
