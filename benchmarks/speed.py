"""Speed beside the tuned stock pipeline, in the same run: python -m benchmarks.speed

Every time is the median of several, and includes starting the process, except for REST, whose
server is already running. The networks have been compiled once before.
"""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from benchmarks.common import SIDEFACE, STOCK, print_table, run, timed
from benchmarks.rest import serving
from training.people import CFP, LONDON, SHARED

_PYTHON = """
import sys, sideface
with sideface.Gallery(sys.argv[1]) as gallery:
    gallery.enroll_many(sideface.read_sources([sys.argv[2]]))
    for result in gallery.identify_many(sys.argv[3]):
        print(len(result.faces))
"""

Maker = Callable[[Path, Path], object]


def _grainy(image: Image.Image, path: Path) -> None:
    """An enlargement is smoother than a camera's photo, and would decode too fast without grain."""
    grain = np.random.default_rng(0).integers(0, 7, (image.height, image.width, 1), np.uint8)
    Image.fromarray(np.minimum(np.asarray(image), 249) + grain).save(path, quality=90)


def _fill(folder: Path, sources: list[Path], count: int, make: Maker = shutil.copy) -> None:
    """Each source is made once, and then copied."""
    folder.mkdir(parents=True)
    for number in range(count):
        path = folder / f"{number:04}.jpg"
        if number < len(sources):
            make(sources[number], path)
        else:
            shutil.copy(folder / f"{number - len(sources):04}.jpg", path)


def _in_studio(source: Path, side: int) -> Image.Image:
    """London has 68 people. CFP's tight crops stand in for more, at the size of London's heads."""
    photo = Image.open(source).convert("RGB")
    if source.is_relative_to(LONDON):
        return photo.resize((side, side))
    backdrop, head = (
        Image.new("RGB", (side, side), (225, 225, 225)),
        ImageOps.contain(photo, (side * 3 // 5,) * 2),
    )
    backdrop.paste(head, ((side - head.width) // 2, side // 6))
    return backdrop


def make_inputs(root: Path, wanted: list[str]) -> Iterator[tuple[str, Path, list[str]]]:
    """Each workload's name, its folder with fronts/ and probes/, and the stock script's options."""
    fronts, sides = (
        sorted(LONDON.glob("neutral_front/*.jpg")),
        sorted(LONDON.glob("*_profile/*.jpg")),
    )
    everyone = sorted(LONDON.glob("smiling_*/*.jpg"))

    def doubled(source: Path, path: Path) -> None:
        original = SHARED / "data/london-full-size" / source.parent.name / source.name
        if original.exists():
            shutil.copy(original, path)
        else:
            _grainy(_in_studio(source, 1350), path)

    def twelve_megapixels(source: Path, path: Path) -> None:
        _grainy(Image.open(source).resize((4000, 4000)).crop((0, 500, 4000, 3500)), path)

    def group(source: Path, path: Path) -> None:
        photo, rng = Image.new("RGB", (2025, 1350)), np.random.default_rng(int(path.stem))
        for place, member in enumerate(rng.choice(everyone, 6, replace=False)):
            photo.paste(Image.open(member), (place % 3 * 675, place // 3 * 675))
        photo.save(path, quality=90)

    crops = (
        sorted(CFP.glob("Data/Images/2*/frontal/01.jpg")),
        sorted(CFP.glob("Data/Images/2*/profile/*.jpg")),
    )
    workloads = {
        "1350": (
            "100 + 400 photos of 1350 px",
            (fronts + crops[0], 100, doubled),
            (sides[::2], 400, doubled),
        ),
        "crops": ("100 + 400 tight crops", (crops[0], 100), (crops[1], 400)),
        "12mp": (
            "20 + 80 photos of 12 megapixels",
            (fronts, 20, twelve_megapixels),
            (sides[:10], 80, twelve_megapixels),
        ),
        "groups": ("68 portraits + 100 groups of six", (fronts, 68), (everyone[:50], 100, group)),
    }
    for key in wanted:
        name, enrolled, probes = workloads[key]
        _fill(root / key / "fronts", *enrolled)
        _fill(root / key / "probes", *probes)
        yield name, root / key, ["--all-faces"] if key == "groups" else []


def workload_row(name: str, folder: Path, options: list[str], repeats: int) -> list[str]:
    fronts, probes, gallery = folder / "fronts", folder / "probes", folder / "people.db"
    faces = {}

    run(*SIDEFACE, "verify", *sorted(fronts.iterdir())[:2])  # to compile the networks

    def stock() -> float:
        ran = run(*STOCK, fronts, probes, *options)
        faces["stock"] = sum(len(line["faces"]) for line in ran.lines)
        return ran.seconds

    def command() -> float:
        enrolling, naming = (
            run(*SIDEFACE, "enroll", gallery, fronts),
            run(*SIDEFACE, "identify", gallery, probes, "--json"),
        )
        faces["ours"] = sum(len(line["faces"]) for line in naming.lines)
        return enrolling.seconds + naming.seconds

    def python() -> float:
        return run(sys.executable, "-c", _PYTHON, gallery, fronts, probes).seconds

    def rest() -> float:
        with serving(gallery) as server:
            enrol = [{"photo": p.read_bytes(), "person": p.stem.encode()} for p in fronts.iterdir()]
            identify = [{"photo": p.read_bytes()} for p in probes.iterdir()]
            seconds, answers = timed(
                lambda: server.post_all("enroll", enrol) + server.post_all("identify", identify)
            )
        assert {status for status, _ in answers} == {200}, "a failure is not speed"
        return seconds

    times: dict[Callable[[], float], list[float]] = {
        way: [] for way in (stock, command, python, rest)
    }
    for _ in range(repeats):
        for way, own in times.items():
            gallery.unlink(missing_ok=True)
            own.append(way())
    base, *ours = map(statistics.median, times.values())
    return [
        name,
        f"{base:.2f} s",
        *(f"{t:.2f} s ({base / t:.1f}×)" for t in ours),
        f"{faces['ours']} / {faces['stock']}",
    ]


def scene_rows(root: Path) -> Iterator[tuple[str, ...]]:
    """The stock script at full size with every face: at OpenCV's own score, and at the one that
    `benchmarks.faces` compares with."""
    _fill(root / "one", sorted(LONDON.glob("neutral_front/*.jpg")), 1)
    scenes = SHARED / "data/wider"
    for least in ("0.9", "0.7"):
        stock = run(*STOCK[:-1], root / "one", scenes, "--all-faces", "--least", least)
        ours = run(*SIDEFACE, "scan", root / f"scenes{least}.db", scenes, "--json")
        yield (
            f"`scan` of {len(stock.lines)} real scenes; stock's faces over {least}",
            f"{stock.seconds:.1f} s",
            f"{ours.seconds:.1f} s ({stock.seconds / ours.seconds:.1f}×)",
            *("", ""),
            f"{ours.lines[0]['faces']} / {sum(len(line['faces']) for line in stock.lines)}",
        )


def large_portraits(folder: Path) -> Path:
    """With heads from a quarter to a twelfth of the photo's width."""
    folder.mkdir()
    sides = sorted(LONDON.glob("*_profile/*.jpg"))[::20]
    for number, width in enumerate((4000, 6000, 8000) * 4):
        photo, side = (
            Image.new("RGB", (width, width * 3 // 4), "white"),
            width // (2, 4, 6)[number // 4],
        )
        photo.paste(Image.open(sides[number]).resize((side, side)), (width // 4, width // 8))
        _grainy(photo, folder / f"{number}.jpg")
    return folder


def large_crowds(folder: Path) -> Path:
    """Real scenes with small faces, enlarged to 12 to 48 megapixels; some are on their side."""
    folder.mkdir()
    scenes = sorted((SHARED / "data/wider").rglob("*.jpg"))[::17]
    for number, width in enumerate((4000, 6000, 8000) * 3):
        photo = ImageOps.fit(
            Image.open(scenes[number]), (width, width * 3 // 4 if width != 6000 else 4000), 2
        )
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6 if number % 2 else 1
        photo = photo.transpose(Image.Transpose.ROTATE_90) if number % 2 else photo
        photo.save(folder / f"{number}.jpg", quality=92, exif=exif)
    return folder


def small_rows(root: Path) -> Iterator[tuple[str, str, str]]:
    full = SHARED / "data/london-full-size"
    _fill(root / "fronts", sorted(full.glob("neutral_front/*.jpg")), 1)
    _fill(root / "probes", sorted(full.glob("neutral_left_profile/*.jpg")), 1)
    _fill(root / "many", sorted(CFP.glob("Data/Images/*/*/*.jpg")), 4000)
    gallery = root / "people.db"
    run(*SIDEFACE, "enroll", gallery, root / "fronts")

    def median(*command: object) -> str:
        return f"{statistics.median(run(*command).seconds for _ in range(7)):.2f} s"

    one = (*SIDEFACE, "identify", gallery, root / "probes")
    yield "One photo, cold command", median(*one), median(*STOCK, root / "fronts", root / "probes")
    first = run(*one, env={"SIDEFACE_CACHE": str(root / "empty")})
    yield "… the very first time, compiling the networks", f"{first.seconds:.2f} s", ""
    yield "`sideface --help`", median(*SIDEFACE, "--help"), ""
    yield (
        "Memory for a folder of 4,000 photos",
        f"{run(*SIDEFACE, 'identify', gallery, root / 'many').megabytes:.0f} MB",
        "",
    )
    for label, make in (("portraits", large_portraits), ("crowds", large_crowds)):
        peak = run(*SIDEFACE, "identify", gallery, make(root / label)).megabytes
        yield f"Memory for {label} of 12 to 48 megapixels", f"{peak:.0f} MB", ""


def main() -> None:
    keys, others = ["1350", "crops", "12mp", "groups"], ["scenes", "small"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*keys, *others], default=[*keys, *others])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--avx2", action="store_true", help="hold both to AVX2, as most laptops are"
    )
    args = parser.parse_args()
    if args.avx2:
        os.environ |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "OPENCV_CPU_DISABLE": "AVX512-SKX"}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = make_inputs(Path(scratch), [key for key in args.only if key in keys])
        header = (
            "Enrol + identify",
            "Tuned stock",
            "Command",
            "Python",
            "REST",
            "Faces, ours / stock",
        )
        rows = (workload_row(*each, args.repeats) for each in inputs)
        scenes = scene_rows(Path(scratch)) if "scenes" in args.only else ()
        print_table(header, itertools.chain(rows, scenes))
        if "small" in args.only:
            print_table(("", "sideface", "Tuned stock"), small_rows(Path(scratch)))


if __name__ == "__main__":
    main()
