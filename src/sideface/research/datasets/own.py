"""A user's own labelled photos: a folder for each person, or a CSV."""

from __future__ import annotations

import re
from pathlib import Path

from sideface.core.names import clean_name
from sideface.media.sources import Entry, read_entries
from sideface.research.datasets.dataset import FRONTAL, PROFILE, QUARTER, Dataset, Sample

FOLDERS, UNLABELLED = "folders", "unlabelled"
FOLDER_LAYOUT = (
    "a folder for each person: <person>/*.jpg; or fronts/<person>.jpg and sides/<person>.jpg"
)
CSV_LAYOUT = "a CSV with the columns person and photo, and perhaps pose, group and landmarks"

_POSE_WORDS = {
    QUARTER: {"quarter", "3quarter"},
    PROFILE: {"profile", "profiles", "side", "sides"},
    FRONTAL: {"front", "fronts", "frontal", "frontals"},
}
_GROUP_COLUMNS = ("group", "gender", "sex", "ethnicity", "age_group")


def read_folders(root: Path, photos: list[Path]) -> Dataset | None:
    """The pose is taken from words such as "front" and "profile" in a photo's path."""
    inner = [(photo, photo.relative_to(root).parts) for photo in photos]
    inner = [(photo, parts) for photo, parts in inner if len(parts) > 1]
    tops = {parts[0] for _, parts in inner}
    if len(tops) < 2:
        return None
    if all(_pose_in(top) for top in tops):
        named = [(p, p.stem if len(parts) == 2 else parts[1], parts[0]) for p, parts in inner]
    else:
        named = [(p, parts[0], " ".join(parts[1:])) for p, parts in inner]
    samples = [Sample(clean_name(person), str(p), _pose_in(hint)) for p, person, hint in named]
    return Dataset(FOLDERS, root, samples)


def read_csv(table: Path) -> Dataset:
    def sample(entry: Entry, pose: str, groups: dict[str, str]) -> Sample:
        pose = PROFILE if pose in ("left", "right") else _pose_in(pose) or pose
        return Sample(clean_name(entry.person), entry.label, pose, lambda: entry.landmarks, groups)

    samples = [
        sample(
            entry,
            (row.text("pose") or row.text("view")).lower(),
            {column: row.text(column).lower() for column in _GROUP_COLUMNS if row.text(column)},
        )
        for entry, row in read_entries(table)
    ]
    return Dataset("csv", table.parent, samples, placed=True, table=table)


def _pose_in(text: str) -> str:
    words = set(re.findall(r"3?[a-z]+", text.lower()))
    return next((pose for pose, hints in _POSE_WORDS.items() if words & hints), "")
