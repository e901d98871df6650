"""Erase a person, a face, or what was scanned of a folder. None of it can be undone."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from sideface.core.errors import NotEnrolledError, UsageError
from sideface.core.listed import Mark, Source
from sideface.core.progress import Progress
from sideface.library import persons
from sideface.library.changes import changing
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing, refreshing
from sideface.library.persons import Who
from sideface.library.queries import whereabouts
from sideface.library.sweeping import remember_names, sweep
from sideface.media.folders import PathLike
from sideface.media.photos import Photo
from sideface.storage import faces, files, groups, history, people, photos, retention, statements
from sideface.storage.files import File
from sideface.storage.history import Mentioned
from sideface.storage.transactions import ReadTransaction, WriteTransaction


def forget(context: Context, who: Who, photo: PathLike | int | None, progress: Progress) -> int:
    """Erase a person with all their faces, and return how many the gallery listed.

    With a `photo`, which is a path or a face's id, erase only that face. If it was their last
    confirmed one, the name goes too, and the faces that were guessed as them stay as a stranger's.
    """
    context.finish_erasing(progress)
    # A scan that was killed may have left faces that are yet to be guessed as this person.
    grouping.link_waiting(context)
    guessing.catch_up(context)
    with changing(context, erases=True, progress=progress) as tx:
        person = persons.require(tx, who, even_unlisted=True)
        confirmed = statements.confirmed_as(tx, person)
        erased = confirmed + groups.guessed_as(tx, [person])
        if photo is not None:
            erased = _faces_in_photo(tx, person, erased, photo)
        mentioned = [_erase_faces(tx, erased)]
        if set(confirmed) <= set(erased):
            away = statements.dropped_as(tx, person)
            if photo is None:
                mentioned.append(_erase_faces(tx, away))
            else:
                statements.set_dropped_as(tx, away, None)
                mentioned.append(Mentioned(set(away), set()))
            mentioned.append(_erase_person(tx, person))
        _sweep_mentioned(context, tx, mentioned)
    guessing.catch_up(context)
    return len(erased)


def drop_folder(context: Context, folder: PathLike, progress: Progress) -> int:
    """Erase what `scan` stored of a folder, but for the faces that the user named. Returns how many
    files that was."""
    root = os.path.realpath(Path(folder).expanduser())
    with changing(context, erases=True, progress=progress) as tx:
        folders = [each for each in files.folders(tx) if Path(each).is_relative_to(root)]
        scanned = [file for file in files.under(tx, root) if file.is_scanned]
        versions = {file.version_id for file in scanned if file.version_id}
        versions.update(files.versions_last_seen_under(tx, root))
        if not (folders or scanned or photos.is_any_from_a_scan(tx, versions)):
            raise UsageError(f"nothing in {root} was scanned; `sideface folders` lists what was")
        files.remove_folders(tx, folders)
        files.remove(tx, [file.path for file in scanned])
        # Nothing tells any more which folders the faces of vanished ones were in, so all go.
        vanished = Mentioned(set(groups.clear_last_groups(tx)), set())
        _sweep_mentioned(context, tx, [_drop_versions(tx, versions, scanned), vanished])
        sweep(
            tx, photo_ids={version.photo_id for version in photos.versions(tx, versions).values()}
        )
    guessing.catch_up(context)
    return len(scanned)


def _erase_faces(tx: WriteTransaction, erased: Sequence[int]) -> Mentioned:
    """A face of a scanned photo leaves its place behind, so that no scan stores it again."""
    records = faces.records(tx, erased)
    photo_ids = {record.photo_id for record in records.values()}
    scanned = photos.ever_scanned(tx, photo_ids)
    statements.take_back_all(tx, erased)
    statements.mark(tx, [face for face in erased if records[face].photo_id in scanned], Mark.ERASED)
    faces.set_tag(tx, erased, None)
    groups.take_out(tx, erased)
    retention.strip_faces(tx, erased)
    photos.remove_thumbnails(tx, [version.id for version in photos.versions_of(tx, photo_ids)])
    mentioned = history.erase_faces(tx, erased)
    mentioned.faces.update(erased)
    return mentioned


def _erase_person(tx: WriteTransaction, person: int) -> Mentioned:
    statements.unreject(tx, statements.rejected_as(tx, person), person)
    people.remove(tx, [person])
    return history.erase_people(tx, [person])


def _sweep_mentioned(context: Context, tx: WriteTransaction, mentioned: list[Mentioned]) -> None:
    refreshing.refresh(context, tx)  # Groups and vectors must let go before anything is deleted.
    for face_ids, person_ids in mentioned:
        sweep(tx, face_ids, person_ids)


def _faces_in_photo(
    tx: ReadTransaction, person: int, theirs: Sequence[int], photo: PathLike | int
) -> list[int]:
    """Pick faces by id, by the path of their photo, or by the content of a file that has moved."""
    if isinstance(photo, int):
        chosen = [face for face in theirs if face == photo]
    else:
        path = os.path.abspath(photo)  # noqa: PTH100
        located = whereabouts.of_faces(tx, theirs)
        chosen = [face for face, where in located.items() if path in (where.path, *where.paths)]
        if not chosen and Path(photo).is_file():
            same = photos.with_pixels_of(tx, Photo(photo).media)
            shown = {face for version in same for face in faces.in_version(tx, version.id)}
            chosen = [face for face in theirs if face in shown]
    if not chosen:
        name = people.name_of(tx, person)
        raise NotEnrolledError(
            f"{name!r} has no photo {photo}; see `sideface people GALLERY PERSON`"
        )
    return chosen


def _drop_versions(
    tx: WriteTransaction, version_ids: set[int], dropped: Sequence[File]
) -> Mentioned:
    """Erase the faces that only these versions showed, but for those that the user named."""
    shown = {version: faces.in_version(tx, version) for version in version_ids}
    face_ids = {face for in_version in shown.values() for face in in_version}
    only_here = face_ids - retention.in_scanned_files(tx, face_ids)
    said = statements.of_faces(tx, only_here)
    named = {face for face in only_here if said[face].source == Source.USER}

    with_named_faces = {version for version in version_ids if named.intersection(shown[version])}
    _unscan_versions(tx, version_ids, with_named_faces, dropped)
    mentioned = _drop_faces(tx, sorted(only_here - named))
    refreshing.update_grouping_queue(tx, sorted(face_ids))
    return mentioned


def _unscan_versions(
    tx: WriteTransaction, version_ids: set[int], enrolled: set[int], dropped: Sequence[File]
) -> None:
    """Let go of the versions that no scanned file holds now. The `dropped` files of the `enrolled`
    ones stay, as if the user had enrolled them."""
    holders = files.of_versions(tx, version_ids)
    unscanned = [v for v in version_ids if not any(file.is_scanned for file in holders[v])]
    staying = [file for file in dropped if file.version_id in enrolled]
    files.put(tx, [file._replace(is_scanned=False) for file in staying])
    retention.clear_paths(tx, [v for v in unscanned if v not in enrolled and not holders[v]])
    retention.set_unsearched(tx, unscanned)
    photos.remove_thumbnails(tx, unscanned)
    for version in version_ids.difference(unscanned):
        photos.set_path(tx, version, holders[version][0].path)


def _drop_faces(tx: WriteTransaction, face_ids: Sequence[int]) -> Mentioned:
    """Erase what these faces look like. Rejections, splits and marks stay with their places."""
    remember_names(tx, face_ids)
    statements.unname(tx, face_ids)
    statements.take_back_added(tx, face_ids)
    faces.set_tag(tx, face_ids, None)
    retention.strip_faces(tx, face_ids)
    mentioned = history.erase_faces(tx, face_ids)
    mentioned.faces.update(face_ids)
    return mentioned
