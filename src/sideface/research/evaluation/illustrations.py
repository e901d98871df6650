"""The reports' pictures of faces."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from sideface.media import drawing
from sideface.media.drawing import AMBER, GREEN, INK, Tile
from sideface.media.photos import Photo
from sideface.paper.descriptor import AS_PUBLISHED
from sideface.paper.regions import PARTS
from sideface.recognition.paper_describer import Paper
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.learning.observations import Observation

_ZOOM = 4
_PART_COLOURS = ("#ffd23f", "#4cc9f0", "#ff6b9d", "#7bf1a8")


def regions_on_pair(outcomes: Sequence[Outcome]) -> bytes | None:
    """The 14 regions on a normalised profile, and on the half of the frontal that it shows."""
    for outcome in outcomes:
        frontal, profile = outcome.gallery[outcome.mate], outcome.probe
        if (
            frontal.face
            and profile.face
            and frontal.face.view == "frontal"
            and "eye" in profile.face.landmarks
        ):
            break
    else:
        return None
    describer = Paper(AS_PUBLISHED)
    halves = [
        describer.halves(Photo(s.sample.path).picture(), face)
        for s, face in ((frontal, frontal.face), (profile, profile.face))
    ]
    (side,) = halves[1]
    panels = []
    for half in (each[side] for each in halves):
        image = Image.fromarray(half.pixels)
        image = image.resize((image.width * _ZOOM, image.height * _ZOOM), Image.Resampling.BICUBIC)
        pen = ImageDraw.Draw(image)
        for numbers, colour in zip(PARTS.values(), _PART_COLOURS, strict=True):
            for number in numbers:
                box = [edge * _ZOOM for edge in half.regions[number - 1]]
                pen.rectangle(box, outline=colour, width=2)
                pen.text(
                    (box[0] + 4, box[1] + 2),
                    str(number),
                    colour,
                    font_size=17,
                )
        panels.append(np.pad(np.asarray(image), ((0, 0), (6, 6), (0, 0)), constant_values=255))
    return drawing.encoded(np.hstack(panels))


def worst_mistakes(outcomes: Sequence[Outcome], count: int = 8) -> bytes | None:
    """Each row: the probe, its own frontal, and the frontal that came first."""
    wrong = sorted((o for o in outcomes if o.rank > 1), key=lambda outcome: -outcome.rank)[:count]
    return drawing.encoded(drawing.tiled(_two_abreast([_row(o) for o in wrong]))) if wrong else None


def first_matches(outcomes: Sequence[Outcome], count: int = 4) -> bytes:
    """The first probes as they come, each beside its four best candidates."""
    rows = []
    for outcome in outcomes[:count]:
        best = np.argsort(-outcome.scores)[:4].tolist()
        rows.append(
            [_tile(outcome.probe, "probe", INK)]
            + [
                _tile(
                    outcome.gallery[i],
                    f"score {outcome.scores[i]:.1f}",
                    GREEN if i == outcome.mate else INK,
                )
                for i in best
            ]
        )
    return drawing.encoded(drawing.tiled(rows))


def _row(outcome: Outcome) -> list[Tile]:
    rank = f"own, rank {outcome.rank:.0f}" if np.isfinite(outcome.rank) else "own, not ranked"
    row = [_tile(outcome.probe, "probe", INK), _tile(outcome.gallery[outcome.mate], rank, GREEN)]
    if not np.isfinite(outcome.other_scores).any():
        return [*row, (None, "", "", INK)]
    rivals = np.where(np.arange(len(outcome.scores)) == outcome.mate, -np.inf, outcome.scores)
    return [*row, _tile(outcome.gallery[int(np.argmax(rivals))], "came first", AMBER)]


def _two_abreast(rows: list[list[Tile]]) -> list[list[Tile]]:
    return [[tile for row in rows[i : i + 2] for tile in row] for i in range(0, len(rows), 2)]


def _tile(one: Observation, detail: str, colour: tuple[int, int, int]) -> Tile:
    if one.unreadable:
        return None, one.person, "could not be read", colour
    picture = Photo(one.sample.path).picture()
    if one.face is None:
        return drawing.scaled(picture, drawing.TILE), one.person, "no face found", colour
    return drawing.portrait(picture, one.face), one.person, detail, colour
