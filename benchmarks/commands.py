"""The other commands, at a usual size and at ten times that: python -m benchmarks.commands"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from benchmarks.common import SIDEFACE, print_table, run
from training.people import CFP


def times(root: Path, people: int) -> dict[str, float]:
    """With two frontals and a profile of each person."""
    for person in sorted(CFP.glob("Data/Images/*"))[:people]:
        (root / "set" / person.name).mkdir(parents=True)
        for photo in ("frontal/01.jpg", "frontal/02.jpg", "profile/01.jpg"):
            shutil.copyfile(person / photo, root / "set" / person.name / photo.replace("/", "-"))
    gallery, library, photos = root / "people.db", root / "library.db", root / "set"
    cached = ("identify", gallery, photos, "--cache", root / "cache")
    commands = {
        "enroll": ("enroll", gallery, photos),
        "enroll, again": ("enroll", gallery, photos),
        "locate": ("locate", photos),
        "identify --cache": cached,
        "identify --cache, again": cached,
        "people": ("people", gallery),
        "check": ("check", gallery),
        "rebuild": ("rebuild", gallery),
        "export": ("export", gallery, root / "all.zip"),
        "import": ("import", root / "copy.db", root / "all.zip"),
        "merge": ("merge", gallery, "001", "002"),
        "forget": ("forget", gallery, "002", "--yes"),
        "scan": ("scan", library, photos),
        "scan, again": ("scan", library),
        "groups": ("groups", library),
        "faces": ("faces", library),
        "name": ("name", library, "Ada", "--face", 1),
        "write-tags": ("write-tags", library, "--guesses"),
        "undo": ("undo", library),
        "calibrate": ("calibrate", photos, "--out", root / "model"),
        "fit": ("fit", photos, "--out", root / "model"),
        "evaluate": ("evaluate", photos, "--protocol", "open"),
    }
    return {name: run(*SIDEFACE, *command).seconds for name, command in commands.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (times(Path(scratch, str(people)), people) for people in (30, 300))
        rows = [(f"`{name}`", f"{small[name]:.1f} s", f"{large[name]:.1f} s") for name in small]
        demo = run(*SIDEFACE, "demo", "--out", Path(scratch, "demo"))
        rows.append(("`demo`", f"{demo.seconds:.0f} s", ""))
        print_table(("Command", "30 people, 90 photos", "300 people, 900 photos"), rows)


if __name__ == "__main__":
    main()
