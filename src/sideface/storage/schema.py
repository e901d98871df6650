"""The tables: media ──< faces >── people.

Ids are never reused. A person's vector is never changed either: it is replaced by a row with a new
id, so that an id from a stale index finds the right vector or none.
"""

from __future__ import annotations

FORMAT = 2

# A face has at most one person, and `source` says who linked them. Of a face that was only
# rejected, nothing but its place is kept. `former_name` is the name that it was enrolled under.
FACES = (
    """CREATE TABLE media (
        id {id}, path {blob} NOT NULL, sha256 TEXT NOT NULL, content TEXT NOT NULL,
        orientation INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL)""",
    "CREATE INDEX media_by_path ON media (path)",
    "CREATE INDEX media_by_sha256 ON media (sha256)",
    "CREATE INDEX media_by_content ON media (content)",
    """CREATE TABLE files (
        path {blob} PRIMARY KEY, stamp TEXT NOT NULL,
        media_id BIGINT NOT NULL REFERENCES media ON DELETE CASCADE)""",
    "CREATE INDEX files_by_media ON files (media_id)",
    """CREATE TABLE faces (
        id {id}, media_id BIGINT NOT NULL REFERENCES media ON DELETE CASCADE,
        page INTEGER NOT NULL, x {real} NOT NULL, y {real} NOT NULL, size {real} NOT NULL,
        person_id BIGINT REFERENCES people, source TEXT, former_name TEXT,
        placed TEXT NOT NULL DEFAULT '', face TEXT, flaw TEXT,
        halves INTEGER, template {blob}, refined {blob})""",
    "CREATE INDEX faces_by_media ON faces (media_id)",
    "CREATE INDEX faces_by_person ON faces (person_id)",
    "CREATE INDEX faces_by_former_name ON faces (former_name) WHERE former_name IS NOT NULL",
    """CREATE TABLE crops (
        face_id BIGINT PRIMARY KEY REFERENCES faces ON DELETE CASCADE, level INTEGER NOT NULL,
        x INTEGER NOT NULL, y INTEGER NOT NULL, jpeg {blob} NOT NULL)""",
    """CREATE TABLE rejections (
        face_id BIGINT NOT NULL REFERENCES faces ON DELETE CASCADE,
        person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE,
        PRIMARY KEY (face_id, person_id))""",
    "CREATE INDEX rejections_by_person ON rejections (person_id)",
)
SCHEMA = (
    """CREATE TABLE sideface (
        format INTEGER NOT NULL, release TEXT NOT NULL, engine TEXT NOT NULL,
        fingerprint TEXT NOT NULL, people BIGINT NOT NULL, revision BIGINT NOT NULL,
        erasures BIGINT NOT NULL, scrubbed BIGINT NOT NULL)""",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, data {blob} NOT NULL)",
    "CREATE TABLE people (id {id}, name TEXT NOT NULL UNIQUE, cohort_key BIGINT NOT NULL)",
    "CREATE INDEX people_by_cohort_key ON people (cohort_key)",
    """CREATE TABLE vectors (
        id {id}, person_id BIGINT NOT NULL UNIQUE REFERENCES people ON DELETE CASCADE,
        turn {real} NOT NULL, vector {vector} NOT NULL)""",
    *FACES,
)
PERSONAL_TABLES = ("people", "vectors", "media", "files", "faces", "crops", "rejections")
