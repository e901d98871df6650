"""What a batch of results comes to: its counts, and its table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sideface.core.faces import CAUTION, Candidate, PhotoResult
from sideface.core.listed import ListedFace
from sideface.media.outputs import csv_bytes, write_bytes
from sideface.recognition.matcher import BELOW_THRESHOLD

RANKING_COLUMNS = ("match", "reason", "threshold", "candidate", "score", "runner_up", "its_score")


@dataclass
class Tally:
    """With a `person`, only their name counts."""

    fpir: float
    person: str | None = None
    photos: int = 0
    failed: int = 0
    faces: int = 0
    named: int = 0
    turned_down: int = 0

    def add(self, result: PhotoResult) -> PhotoResult:
        self.photos += 1
        self.failed += result.error is not None
        self.faces += len(result.faces)
        self.named += sum(bool(f.match) and self.person in (None, f.match) for f in result.faces)
        self.turned_down += sum(
            face.reason == BELOW_THRESHOLD and self.person in (None, face.candidates[0].person)
            for face in result.faces
        )
        return result

    @property
    def false_names(self) -> float:
        """How many of the names are likely to have gone to strangers.

        Each face that was judged and turned down is taken for a stranger's, so this errs high.
        """
        return min(self.named, self.turned_down * self.fpir / (1 - self.fpir))

    def summary(self) -> str:
        failed = f", not read: {self.failed:,}" if self.failed else ""
        whom = f" {self.person}" if self.person else ""
        return (
            f"Photos: {self.photos:,}{failed}. Faces: {self.faces:,}, named{whom}: {self.named:,}. "
            f"Expect about {self.false_names:.1f} false names, as {100 * self.fpir:g}% of "
            f"strangers get one.\n{CAUTION}"
        )


def ranking_cells(
    match: str | None, reason: str | None, threshold: float | None, candidates: Sequence[Candidate]
) -> list[object]:
    best = [cell for candidate in candidates[:2] for cell in (candidate.person, candidate.score)]
    return [match, reason, threshold, *best, *[None] * (4 - len(best))]


def write_listed_csv(path: Path, faces: Iterable[ListedFace]) -> None:
    header = ("id", "path", "page", "start", "end", "x", "y", "width", "height", "view", "group")
    rows = (
        [f.id, f.path, f.page, f.start, f.end, *f.box, f.view, f.group, f.person, f.source, f.score]
        for f in faces
    )
    write_bytes(path, csv_bytes((*header, "person", "source", "score"), rows))


def write_faces_csv(path: Path, results: Iterable[PhotoResult]) -> None:
    """A row for each face, and one for each photo without any."""
    header = ("image", "page", "x", "y", "width", "height", "view", *RANKING_COLUMNS, "error")

    def rows() -> Iterator[list[object]]:
        for result in results:
            for f in result.faces:
                ranking = ranking_cells(f.match, f.reason, f.threshold, f.candidates)
                yield [result.image, f.page, *f.box, f.view, *ranking, None]
            if not result.faces:
                reason = None if result.error else "no face found"
                yield [
                    result.image,
                    *[None] * 6,
                    *ranking_cells(None, reason, None, []),
                    result.error,
                ]

    write_bytes(path, csv_bytes(header, rows()))
