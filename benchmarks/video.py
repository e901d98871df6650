"""Tracking speed, memory and accuracy, on clips built from London's five views:
python -m benchmarks.video [--minutes 30]"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import sideface
from benchmarks import clips
from benchmarks.common import SIDEFACE, fold_weights, print_table, run, unseen
from sideface.core.pictures import Pixels
from sideface.media.clips import Video
from training.people import LONDON, SHARED

_TURN = ("left_profile", "left_3quarter", "front", "right_3quarter", "right_profile")


def views(person: str) -> list[Pixels]:
    """Smiling, since the neutral front is the enrolled photo."""
    paths = (next(LONDON.glob(f"smiling_{view}/{person[-3:]}_*.jpg")) for view in _TURN)
    return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]


def speed_rows(scratch: Path, people: list[str], minutes: float) -> Iterator[tuple[object, ...]]:
    actors = [
        clips.Actor(views(people[0]), 0, 10, 0, 0.35, 700),
        clips.Actor(views(people[1]), 0, 10, 1, 0.7, 600),
    ]
    clip = clips.write(
        scratch / "hd.mp4", clips.scene(actors, np.arange(300) / 30, (1920, 1080), 5), quality=20
    )
    for times in (1, 6, round(6 * minutes)):
        long = clips.repeat(clip, scratch / "long.mp4", 10, times)
        ran = run(*SIDEFACE, "track", scratch / "people.db", long, "--json")
        assert {track["match"] for track in ran.lines} == set(people[:2])
        yield f"{10 * times} s", f"{10 * times / ran.seconds:.1f}×", f"{ran.megabytes:.0f} MB"


def accuracy_rows(
    scratch: Path, gallery: sideface.Gallery, people: list[str]
) -> Iterator[tuple[object, ...]]:
    """Each person turns their head for a second, and a cut leads to the next."""
    known = {each.person for each in gallery.people()}
    for label, size, blur, quality in (
        ("110 px, light blur", 240, 5, 28),
        ("45 px, heavy blur and compression", 100, 4, 33),
    ):
        actors = [clips.Actor(views(p), i, i + 1, 0.3, 0.6, size) for i, p in enumerate(people)]
        frames = clips.scene(actors, np.arange(30 * len(people)) / 30, (480, 270), blur)
        clip = clips.write(scratch / "small.mp4", frames, quality=quality)
        tracks = sideface.track(gallery, clip).tracks
        with Video(clip) as video:
            stills = [frame.picture.level(0) for frame in video.frames()][1::3]
        names = np.array(
            [next((f.match for f in r.faces), None) for r in gallery.identify_many(stills)]
        ).reshape(len(people), -1)
        tracked = [
            {t.match for t in tracks if t.match and t.start < i + 0.95 and t.end > i + 0.05}
            for i in range(len(people))
        ]
        mine = [i for i, person in enumerate(people) if person in known]
        others = [i for i, person in enumerate(people) if person not in known]
        yield (
            label,
            f"{np.mean([people[i] in tracked[i] for i in mine]):.0%}",
            f"{np.mean([names[i] == people[i] for i in mine]):.0%}",
            f"{sum(bool(tracked[i]) for i in others)} of {len(others)}",
            f"{np.mean(names[others].astype(bool)):.1%}",
            sum(len(tracked[i] - {people[i]}) for i in mine),
        )


def footage_rows(gallery: sideface.Gallery) -> Iterator[tuple[object, ...]]:
    for clip in sorted((SHARED / "data/clips").iterdir()):
        tracks = sideface.track(gallery, clip).tracks
        yield clip.name, len(tracks), sum(track.match is not None for track in tracks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    fronts, _ = unseen("3", "london")
    with tempfile.TemporaryDirectory() as folder:
        scratch, enrolled = Path(folder), [(shot.person, shot.path) for shot in fronts[::2]]
        os.environ["SIDEFACE_WEIGHTS"] = str(fold_weights("3"))
        with sideface.Gallery(scratch / "people.db") as gallery:
            gallery.enroll_many(enrolled)
            header = (
                "Faces",
                "Tracks named",
                "Frames named",
                "Strangers' tracks named",
                "Their frames",
                "Wrong names",
            )
            print_table(header, accuracy_rows(scratch, gallery, [shot.person for shot in fronts]))
            print_table(("Real footage", "Tracks", "Named"), footage_rows(gallery))
        rows = speed_rows(scratch, [person for person, _ in enrolled], args.minutes)
        print_table(("1080p, 30 frames a second, two faces", "Real time", "Memory"), rows)


if __name__ == "__main__":
    main()
