"""Store imported faces, with what was said of them."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence

from sideface.core.listed import Mark, Source
from sideface.library import persons
from sideface.library.context import Context
from sideface.library.derived import pooling, refreshing, summaries
from sideface.library.transfer.records import FaceRecord
from sideface.storage import faces, groups, history, people, schema, state, statements
from sideface.storage.bulk import BulkInsert
from sideface.storage.faces import Description
from sideface.storage.groups import GroupRecord
from sideface.storage.statements import Said
from sideface.storage.transactions import Counter, WriteTransaction


class FaceImporter:
    """An export's numbers for groups and links are turned into new ones of this gallery.

    `versions` always gives the id here of each version of the face's exported photo.
    """

    def __init__(self, tx: WriteTransaction, rows: BulkInsert) -> None:
        self._tx = tx
        self._rows = rows
        self._person = functools.cache(functools.partial(persons.find_or_add, tx))
        self._link: dict[int, int] = collections.defaultdict(lambda: tx.next_id(Counter.LINKS))
        self._groups: dict[int, GroupRecord] = {}
        self._new_faces: list[int] = []
        self._confirmed_people: set[int] = set()

    def add(self, photo: int, versions: Sequence[int], record: FaceRecord) -> bool:
        """Store a face that the gallery lacks. Returns whether more than its place is known."""
        face = self._tx.next_id(Counter.FACES)
        self._new_faces.append(face)
        rows = self._rows
        rows.add(schema.faces, faces.StoredFace(face, photo, record.is_found, record.tag)._asdict())
        for position, where in record.places.items():
            rows.add(schema.places, faces.place_row(face, versions[position], where))
        if described := record.described:
            description = {face: Description(versions[record.version], described)}
            rows.add_all(schema.crops, faces.crop_rows(description))
            rows.add_all(schema.templates, faces.template_rows(description))
        said = self._said(record)
        for table, said_rows in statements.rows_of(face, said).items():
            rows.add_all(table, said_rows)
        if said.person:
            self._confirmed_people.add(said.person)
        if record.group is not None and described:
            rows.add(
                schema.memberships, {"face_id": face, "group_id": self._group_of(face, record)}
            )
        return described is not None

    def merge(self, face: int, versions: Sequence[int], record: FaceRecord) -> bool:
        """Add to a stored face whatever does not go against what is said of it here. Returns
        whether it has gained a name."""
        tx = self._tx
        ours = statements.of_faces(tx, [face])[face]
        if ours.mark == Mark.ERASED:
            return False
        theirs = self._said(record)
        is_same_tag = faces.records(tx, [face])[face].tag == record.tag
        if ours.source == Source.TAG and (is_same_tag or _overrules(theirs, ours.person)):
            merged = _merged(dataclasses.replace(ours, person=None, source=None), theirs)
        else:
            merged = _merged(ours, theirs)
        described = record.described
        needs_crop = merged.points != ours.points or not faces.with_crops(tx, [face])
        if described and needs_crop and merged.mark != Mark.DISMISSED:
            faces.replace_descriptions(tx, {face: Description(versions[record.version], described)})
            known = faces.appearances(tx, [face])[face]
            exported = {versions[position]: where for position, where in record.places.items()}
            faces.set_appearances(tx, {face: known | exported})
        if record.is_found:
            faces.set_found(tx, [face])
        if merged != ours:
            statements.put(tx, face, merged)
        if merged.mark == Mark.ERASED:
            history.erase_faces(tx, [face])
            state.count_change(tx, erases=True)
        return merged.person not in (None, ours.person)

    def finish(self, context: Context, former_names: Mapping[str, Sequence[str]]) -> None:
        """Derive what follows from the new faces, once all their rows are inserted."""
        tx = self._tx
        for name, earlier in former_names.items():
            people.add_former_names(tx, self._person(name), earlier)
        engine = context.engines.stored()
        pooling.pool_people(tx, engine, self._confirmed_people)
        groups.put_records(tx, list(self._groups.values()))
        refreshing.update_grouping_queue(tx, self._new_faces)
        summaries.gather_faces(tx, self._new_faces)

    def _said(self, record: FaceRecord) -> Said:
        person = self._person(record.person) if record.person and record.face else None
        return Said(
            person=person,
            source=record.source if person else None,
            rejected={each for each in map(self._person, record.rejected) if each != person},
            mark=record.state,
            is_added=record.is_added,
            points=record.placed,
            must_link=record.must_link and self._link[record.must_link],
            sides={self._link[link]: side for link, side in record.sides.items()},
            dropped_as=self._person(record.dropped_as) if record.dropped_as else None,
        )

    def _group_of(self, face: int, record: FaceRecord) -> int:
        """Its size and cover are worked out at the end of the transaction."""
        assert record.group is not None
        if record.group not in self._groups:
            group = self._tx.next_id(Counter.GROUPS)
            self._groups[record.group] = GroupRecord(
                group, 1, face, False, record.is_group_pinned, None
            )
        return self._groups[record.group].id


def _overrules(said: Said, tagged_as: int | None) -> bool:
    """Tell whether the user has decided something that goes before a tag with this name."""
    return said.source == Source.USER or said.mark is not None or tagged_as in said.rejected


def _merged(ours: Said, theirs: Said) -> Said:
    """Return what is said here, and of the rest whatever does not go against it."""
    if ours == Said():
        return theirs
    takes_name = not (ours.person or ours.mark) and theirs.person not in ours.rejected
    named = theirs if takes_name else ours
    has_links = ours.must_link or ours.sides
    takes_mark = not named.person and theirs.mark != Mark.ERASED
    return Said(
        person=named.person,
        source=named.source,
        rejected={person for person in ours.rejected | theirs.rejected if person != named.person},
        mark=ours.mark or (theirs.mark if takes_mark else None),
        is_added=ours.is_added or theirs.is_added,
        points=ours.points or theirs.points,
        must_link=ours.must_link if has_links else theirs.must_link,
        sides=ours.sides if has_links else theirs.sides,
        dropped_as=ours.dropped_as,
    )
