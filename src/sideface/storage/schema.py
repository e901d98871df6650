"""The tables: media ──< faces >── people.

Ids are never reused. A vector is never changed either: it is replaced by a row with a new id, so
that an id from a stale index finds the right vector or none.
"""

from __future__ import annotations

FORMAT = 2

FACES = (
    """CREATE TABLE media (
        id {id}, path {blob} NOT NULL, sha256 TEXT NOT NULL, content TEXT NOT NULL,
        orientation INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        scanned INTEGER NOT NULL DEFAULT 0, title TEXT NOT NULL DEFAULT '')""",
    "CREATE INDEX media_by_path ON media (path)",
    "CREATE INDEX media_by_sha256 ON media (sha256)",
    "CREATE INDEX media_by_content ON media (content)",
    "CREATE TABLE folders (path {blob} PRIMARY KEY)",
    # A file holds a medium or has an error. `mount` is the root of its drive, and `written` a hash
    # of the tags that its sidecar was last given.
    """CREATE TABLE files (
        path {blob} PRIMARY KEY, stamp TEXT NOT NULL,
        media_id BIGINT REFERENCES media ON DELETE CASCADE, error TEXT,
        mount {blob} NOT NULL, written TEXT NOT NULL, has_tags INTEGER NOT NULL)""",
    "CREATE INDEX files_by_media ON files (media_id)",
    # A face has at most one person, and `source` says who linked them. `former_name` is the name
    # that it was enrolled under, and `tag` a hash of the one that its file last gave it.
    # `group_id` is NULL outside the library, and 0 until the face is grouped. Of a face with
    # neither a person nor a group, nothing but its place is kept.
    """CREATE TABLE faces (
        id {id}, media_id BIGINT NOT NULL REFERENCES media ON DELETE CASCADE,
        page INTEGER NOT NULL, x {real} NOT NULL, y {real} NOT NULL, size {real} NOT NULL,
        start_time {real}, end_time {real}, moment {real},
        person_id BIGINT REFERENCES people, source TEXT, score {real}, former_name TEXT, tag BIGINT,
        group_id BIGINT, state TEXT, quality {real}, turn {real},
        placed TEXT NOT NULL DEFAULT '', flaw TEXT, face TEXT,
        halves INTEGER, template {blob}, refined {blob})""",
    "CREATE INDEX faces_by_media ON faces (media_id)",
    "CREATE INDEX faces_by_person ON faces (person_id, source) WHERE person_id IS NOT NULL",
    "CREATE INDEX faces_by_group ON faces (group_id) WHERE group_id IS NOT NULL",
    "CREATE INDEX faces_by_former_name ON faces (former_name) WHERE former_name IS NOT NULL",
    "CREATE INDEX loose_faces ON faces (id) WHERE person_id IS NULL AND group_id IS NULL",
    """CREATE TABLE crops (
        face_id BIGINT PRIMARY KEY REFERENCES faces ON DELETE CASCADE, level {real} NOT NULL,
        x {real} NOT NULL, y {real} NOT NULL, jpeg {blob} NOT NULL, checksum BIGINT NOT NULL)""",
    """CREATE TABLE rejections (
        face_id BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE,
        person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE,
        PRIMARY KEY (face_id, person_id))""",
    "CREATE INDEX rejections_by_person ON rejections (person_id)",
    # A face that stands alone is a group of one. A `fixed` group is never merged into another by
    # us. One that `is_open` has changed since grouping last finished. The rest follows from its
    # faces.
    """CREATE TABLE face_groups (
        id {id}, fixed INTEGER NOT NULL DEFAULT 0, is_open INTEGER NOT NULL DEFAULT 0,
        unmatched INTEGER NOT NULL DEFAULT 1, size INTEGER NOT NULL DEFAULT 0, cover BIGINT,
        aside INTEGER NOT NULL DEFAULT 0, person_id BIGINT)""",
    "CREATE INDEX groups_by_size ON face_groups (person_id, aside, size)",
    "CREATE INDEX open_groups ON face_groups (id) WHERE is_open = 1",
    "CREATE INDEX unmatched_groups ON face_groups (id) WHERE unmatched = 1",
    """CREATE TABLE group_vectors (
        id {id}, group_id BIGINT NOT NULL UNIQUE REFERENCES face_groups ON DELETE CASCADE,
        turn {real} NOT NULL, evidence INTEGER NOT NULL, vector {blob} NOT NULL)""",
    # Faces whose groups the user has said are two people.
    """CREATE TABLE partings (
        step_id BIGINT, first BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE,
        second BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE)""",
    "CREATE INDEX partings_by_first ON partings (first)",
    "CREATE INDEX partings_by_second ON partings (second)",
    # What each of the latest decisions found, so that it can be taken back.
    "CREATE TABLE history (id {id}, what TEXT NOT NULL)",
    """CREATE TABLE history_faces (
        step_id BIGINT NOT NULL REFERENCES history ON DELETE CASCADE,
        face_id BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE,
        person_id BIGINT, source TEXT, former_name TEXT, state TEXT, group_id BIGINT,
        rejected TEXT NOT NULL DEFAULT '', placed TEXT, face TEXT,
        PRIMARY KEY (step_id, face_id))""",
    "CREATE INDEX history_by_face ON history_faces (face_id)",
    """CREATE TABLE history_people (
        step_id BIGINT NOT NULL REFERENCES history ON DELETE CASCADE, person_id BIGINT NOT NULL,
        name TEXT NOT NULL, PRIMARY KEY (step_id, person_id))""",
)
PEOPLE_INDEXES = (
    "CREATE INDEX people_by_cohort_key ON people (cohort_key)",
    "CREATE INDEX people_by_spelling ON people (spelling)",
)
SCHEMA = (
    """CREATE TABLE sideface (
        format INTEGER NOT NULL, release TEXT NOT NULL, engine TEXT NOT NULL,
        fingerprint TEXT NOT NULL, people BIGINT NOT NULL, revision BIGINT NOT NULL,
        erasures BIGINT NOT NULL, scrubbed BIGINT NOT NULL)""",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, data {blob} NOT NULL)",
    """CREATE TABLE people (
        id {id}, name TEXT NOT NULL UNIQUE, cohort_key BIGINT NOT NULL, spelling BIGINT)""",
    *PEOPLE_INDEXES,
    """CREATE TABLE vectors (
        id {id}, person_id BIGINT NOT NULL UNIQUE REFERENCES people ON DELETE CASCADE,
        turn {real} NOT NULL, vector {vector} NOT NULL, checksum BIGINT)""",
    *FACES,
)
PERSONAL_TABLES = (
    *("people", "vectors", "media", "folders", "files", "faces", "crops", "rejections"),
    *("face_groups", "group_vectors", "partings", "history", "history_faces", "history_people"),
)
