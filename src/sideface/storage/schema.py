"""The tables of a gallery.

    file >── version >── photo ──< face >── person

Every fact is *said* by the user, *seen* in a file, or *derived* from those two, and each kind has
its own tables. A table's first column is the key by which its rows are read and replaced.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

from sideface.core.listed import Mark, Source
from sideface.core.media import MediaKind
from sideface.storage.columns import (
    FilePath,
    Id,
    Vector,
    checksum,
    choice,
    key,
    optional,
    reference,
    required,
)

FORMAT = 3

metadata = sa.MetaData()


def _table(name: str, *columns: Any) -> sa.Table:
    return sa.Table(name, metadata, *columns)


def _face_key() -> sa.Column[Any]:
    return reference("face_id", "faces", primary_key=True)


# About the gallery itself.

# Its one row has had these columns in every format, so that any release can name a newer one.
state = _table(
    "sideface",
    required("format", Integer),
    required("release", Text),
    required("engine", Text),
    required("fingerprint", Text),
    required("people", BigInteger),
    required("revision", BigInteger),
    required("erasures", BigInteger),
    required("scrubbed", BigInteger),
)
attachments = _table("attachments", key("name", Text), required("data", LargeBinary))
counters = _table("counters", key("name", Text), required("value", BigInteger))

# Seen: it goes when its file is gone and nothing was said of it.

folders = _table("folders", key("path", FilePath))
photos = _table(
    "photos",
    key("id"),
    required("title", Text),
    required("was_scanned", Boolean),
)
versions = _table(
    "versions",
    key("id"),
    reference("photo_id", "photos", index=True),
    choice("kind", MediaKind),
    required("path", FilePath),
    required("sha256", Text, index=True),
    required("content", Text, index=True),
    required("orientation", Integer),
    required("width", Integer),
    required("height", Integer),
    optional("to_photo", LargeBinary),
    required("is_searched", Boolean),
    required("is_compared", Boolean),
    required("outdated_tags", Text),
)
signatures = _table(
    "signatures",
    reference("version_id", "versions", primary_key=True),
    required("width", Integer),
    required("height", Integer),
    required("shot_time", Text),
    required("keypoints", LargeBinary),
    checksum(),
)
thumbnails = _table(
    "thumbnails",
    reference("version_id", "versions", primary_key=True),
    required("jpeg", LargeBinary),
    checksum(),
)
files = _table(
    "files",
    key("path", FilePath),
    required("stamp", Text),
    reference("version_id", "versions", nullable=True, index=True),
    optional("error", Text),
    required("mount", FilePath),
    required("written", Text),
    required("has_tags", Boolean),
    required("is_scanned", Boolean),
)
faces = _table(
    "faces",
    key("id"),
    reference("photo_id", "photos", index=True),
    required("is_found", Boolean),
    optional("tag", BigInteger),
)
places = _table(
    "places",
    _face_key(),
    reference("version_id", "versions", primary_key=True, index=True),
    required("page", Integer),
    required("x", Double),
    required("y", Double),
    required("size", Double),
    optional("start_time", Double),
    optional("end_time", Double),
    optional("moment", Double),
    optional("landmarks", Text),
    checksum(),
)
crops = _table(
    "crops",
    _face_key(),
    reference("version_id", "versions", index=True),
    required("landmarks", Text),
    optional("flaw", Text),
    required("quality", Double),
    required("level", Double),
    required("x", Double),
    required("y", Double),
    required("jpeg", LargeBinary),
    checksum(),
)

# Said: it goes only when the user decides otherwise, or erases it.

people = _table(
    "people",
    key("id"),
    required("name", Text, unique=True),
    required("spelling", BigInteger, index=True),
    checksum(),
)
former_names = _table(
    "former_names",
    reference("person_id", "people", primary_key=True),
    key("name", Text),
    required("spelling", BigInteger, index=True),
    checksum(),
)
names = _table(
    "names",
    _face_key(),
    reference("person_id", "people", index=True),
    choice("source", Source),
    checksum(),
)
rejections = _table(
    "rejections",
    _face_key(),
    reference("person_id", "people", primary_key=True, index=True),
    checksum(),
)
marks = _table("marks", _face_key(), choice("mark", Mark), checksum())
added_faces = _table("added_faces", _face_key())
placed_points = _table("placed_points", _face_key(), required("points", Text), checksum())
# Faces with one `link_id` are one person.
must_links = _table("must_links", _face_key(), required("link_id", Id, index=True), checksum())
# Faces with one `link_id` and different sides are two people.
cannot_links = _table(
    "cannot_links", _face_key(), key("link_id"), required("side", Integer), checksum()
)
# Whom a face was taken for when its folder was dropped or vanished, so that `forget` reaches it.
dropped_names = _table(
    "dropped_names", _face_key(), reference("person_id", "people", index=True), checksum()
)

steps = _table(
    "steps",
    key("id"),
    required("what", Text),
    required("is_undone", Boolean),
    required("other_changes", BigInteger),
)
# The rows that a table had under a key before a step; once it is undone, those that it had after.
step_rows = _table(
    "step_rows",
    reference("step_id", "steps", primary_key=True),
    key("table_name", Text),
    sa.Column("row_key", Id, primary_key=True, index=True),
    required("saved", LargeBinary),
    checksum(),
)
step_people = _table(
    "step_people",
    reference("step_id", "steps", primary_key=True),
    sa.Column("person_id", Id, primary_key=True, index=True),
)

# Derived: it can be made anew at any time. A track's template is then made from its best frame.

templates = _table(
    "templates",
    _face_key(),
    required("turn", Double),
    required("quality", Double),
    required("is_flawed", Boolean),
    required("halves", Integer),
    required("template", LargeBinary),
    checksum(),
)
# A vector is never changed, but replaced by one with a new id. An id from an index that has fallen
# behind then finds the right vector or none.
person_vectors = _table(
    "person_vectors",
    key("id"),
    reference("person_id", "people", unique=True),
    required("cohort_key", BigInteger, index=True),
    required("turn", Double),
    required("vector", Vector),
    checksum(),
)
waiting_faces = _table("waiting_faces", _face_key())
memberships = _table("memberships", _face_key(), required("group_id", Id, index=True), checksum())
# The groups of faces whose whole folder has gone, as it may only be away for a while.
last_groups = _table(
    "last_groups", _face_key(), required("group_id", Id), required("is_pinned", Boolean), checksum()
)
guesses = _table(
    "guesses",
    _face_key(),
    reference("person_id", "people", index=True),
    required("score", Double),
    checksum(),
)
groups = _table(
    "face_groups",
    key("id"),
    required("size", Integer),
    required("cover", Id),
    required("is_aside", Boolean),
    required("is_pinned", Boolean),
    optional("person_id", Id),
    checksum(),
    sa.Index("ix_face_groups_listing", "person_id", "is_aside", "size"),
)
group_vectors = _table(
    "group_vectors",
    key("id"),
    required("group_id", Id, unique=True),
    required("turn", Double),
    required("evidence", Integer),
    required("vector", LargeBinary),
    checksum(),
)
# Groups that have changed since grouping last finished, and since guessing last did.
open_groups = _table("open_groups", key("group_id"))
unjudged_groups = _table("unjudged_groups", key("group_id"))

SAID_OF_FACES = (
    names,
    rejections,
    marks,
    added_faces,
    placed_points,
    must_links,
    cannot_links,
    dropped_names,
)
SEEN_OF_FACES = (places, crops)
DERIVED_OF_FACES = (templates, waiting_faces, memberships, last_groups, guesses)
FACE_TABLES = (*SAID_OF_FACES, *SEEN_OF_FACES, *DERIVED_OF_FACES)

MADE_FROM_CROPS = (templates, person_vectors, group_vectors)
MADE_BY_GROUPING = (
    waiting_faces,
    memberships,
    last_groups,
    guesses,
    groups,
    open_groups,
    unjudged_groups,
)

# A damaged signature or thumbnail is simply done without.
CHECKED = tuple(
    table
    for table in metadata.tables.values()
    if "checksum" in table.c and table not in (signatures, thumbnails)
)
