"""Erase a person, a face, or what was scanned of a folder. None of it can be undone."""

from __future__ import annotations

import collections
import os
from collections.abc import Sequence
from pathlib import Path

from sideface.core.errors import NotEnrolledError, UsageError
from sideface.core.listed import Mark, Source
from sideface.core.progress import Progress
from sideface.library import persons
from sideface.library.changes import changing
from sideface.library.context import Context
from sideface.library.derived import guessing, refreshing
from sideface.library.persons import Who
from sideface.library.queries import whereabouts
from sideface.library.sweeping import sweep
from sideface.media.folders import PathLike
from sideface.media.photos import Photo
from sideface.storage import faces, files, groups, history, people, photos, retention, statements
from sideface.storage.files import File
from sideface.storage.history import Mentioned
from sideface.storage.transactions import ReadTransaction, WriteTransaction


def forget(context: Context, who: Who, photo: PathLike | int | None, progress: Progress) -> int:
    """Erase a person with all their faces, or one of their photos. Returns how many faces went."""
    context.finish_erasing(progress)
    with changing(context, erases=True, progress=progress) as tx:
        person = persons.require(tx, who, even_unlisted=True)
        confirmed = statements.confirmed_as(tx, person)
        erased = confirmed + groups.guessed_as(tx, [person])
        if photo is not None:
            erased = _faces_in_photo(tx, person, erased, photo)
        mentioned = [_erase_faces(tx, erased)]
        if set(confirmed) <= set(erased):
            mentioned.append(_erase_faces(tx, statements.dropped_as(tx, person)))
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
        vanished = Mentioned(set(groups.forget_last_groups(tx)), set())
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
    """Erase the faces that only these versions showed. One that the user named stays, and its file
    then counts as enrolled."""
    still_held = files.of_versions(tx, version_ids)
    shown = {version: faces.in_version(tx, version) for version in version_ids}
    face_ids = sorted({face for in_version in shown.values() for face in in_version})
    said = statements.of_faces(tx, face_ids)
    named = {face for face in face_ids if said[face].source == Source.USER}
    elsewhere = retention.in_scanned_files(tx, face_ids)
    leaving = [face for face in face_ids if face not in named and face not in elsewhere]

    unscanned = [v for v in version_ids if not any(file.is_scanned for file in still_held[v])]
    enrolled = {version for version in unscanned if named.intersection(shown[version]) - elsewhere}
    files.put(
        tx, [file._replace(is_scanned=False) for file in dropped if file.version_id in enrolled]
    )
    retention.forget_paths(tx, [v for v in unscanned if v not in enrolled and not still_held[v]])
    retention.set_unsearched(tx, unscanned)
    photos.remove_thumbnails(tx, unscanned)
    for version in set(version_ids).difference(unscanned):
        photos.set_path(tx, version, still_held[version][0].path)

    _remember_names(tx, leaving)
    statements.unname(tx, leaving)
    statements.take_back_added(tx, leaving)
    faces.set_tag(tx, leaving, None)
    retention.strip_faces(tx, leaving)
    refreshing.update_library(tx, face_ids)
    mentioned = history.erase_faces(tx, leaving)
    mentioned.faces.update(leaving)
    return mentioned


def _remember_names(tx: WriteTransaction, face_ids: Sequence[int]) -> None:
    """Keep whom these faces were tagged or guessed as, so that `forget` can still erase them."""
    by_person = collections.defaultdict(list)
    for member in groups.members(tx, face_ids).values():
        if person := member.person or (member.guess and member.guess.person):
            by_person[person].append(member.id)
    for person, theirs in by_person.items():
        statements.set_dropped_as(tx, theirs, person)
