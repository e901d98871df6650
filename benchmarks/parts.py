"""What each part adds, and the landmarker's error, on unseen people: python -m benchmarks.parts"""

from __future__ import annotations

import collections
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.common import fold_weights, print_table, unseen
from sideface import load_engine
from sideface.core.geometry import NAMES, estimate_yaw, head_frame
from sideface.core.pictures import Picture
from sideface.recognition.bridge import Bridge, plain_bridge
from sideface.recognition.engine import Engine
from sideface.recognition.roster import ArrayRoster
from sideface.research.datasets.dataset import Sample
from sideface.research.learning.observations import Observation, as_enrolled, by_person, observe
from training.landmark_labels import cfp_points
from training.people import FOLDS


def variants(engine: Engine) -> Iterator[tuple[str, Engine, int, bool]]:
    """A name, an engine, how many crops are enrolled, and whether the probe is mirrored too."""
    full = engine.model.bridge

    def with_bridge(bridge: Bridge) -> Engine:
        return engine.adapted(bridge=bridge, population=None)

    plain = with_bridge(plain_bridge(128))
    yield "Our landmarks and crop; SFace's cosine", plain, 1, False
    yield "+ four crops at enrolment", plain, 4, False
    yield "+ the probe's mirror image", plain, 4, True
    yield "+ centring by view", with_bridge(Bridge(full.parts[:1])), 4, True
    yield (
        "+ discriminants of three bands of the feature map",
        with_bridge(Bridge(full.parts)),
        4,
        True,
    )
    yield "+ the population (the whole engine)", engine, 4, True


def margins(
    engine: Engine, people: list[list[Observation]], crops: int, mirrored: bool, photos: int
) -> np.ndarray:
    """Each profile's score for its own person and for the best other, in several galleries."""
    probes = [one for own in people for one in own[10:] if one.face]
    vectors = engine.scorer.probe_vectors(as_enrolled(engine, probes, 1 + mirrored))
    failures = np.full((4 * len(people) - len(probes), 2), -9.0)
    found = []
    for start in range(0, 10, photos):
        fronts = by_person(one for own in people for one in own[start : start + photos] if one.face)
        roster = ArrayRoster.of(
            engine.scorer, {name: as_enrolled(engine, own, crops) for name, own in fronts.items()}
        )
        scores = vectors @ roster.vectors.T
        is_own = np.array([one.person for one in probes])[:, None] == np.array(roster.people)
        best = [np.where(which, scores, -9).max(axis=1) for which in (is_own, ~is_own)]
        found += [np.column_stack(best), failures]
    return np.vstack(found)


def landmark_errors(
    engine: Engine, seen: list[Observation]
) -> Iterator[tuple[tuple[str, str], float]]:
    """On the points that both give: the labelled eye, the nose and the labelled mouth corner."""
    shared = [
        NAMES.index(n) for n in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
    ]
    for one in seen:
        true = cfp_points(one.sample.path)
        picture = Picture.from_pixels(cv2.imread(str(one.sample.path), cv2.IMREAD_COLOR_RGB))
        proposals = engine.locator.detector.propose(picture, 128)
        unit = head_frame(true, estimate_yaw(true)).scale
        theirs = proposals[0].points if proposals else np.full(5, np.inf)
        ours = one.face.points[shared] if one.face else np.full(5, np.inf)
        for name, points in (("ours", ours), ("YuNet", theirs)):
            errors = np.nan_to_num(np.abs(points - true[shared]), nan=1e9, posinf=1e9)[
                ~np.isnan(true[shared])
            ]
            yield (one.pose, name), float(errors.mean() / unit)


def main() -> None:
    results, errors = collections.defaultdict(list), collections.defaultdict(list)
    for fold in FOLDS:
        engine = load_engine("sface", fold_weights(fold))
        photos = sorted(
            (shot for each in unseen(fold, "cfp") for shot in each), key=lambda shot: shot.path
        )
        seen = observe(engine, [Sample(shot.person, shot.path, shot.pose) for shot in photos])
        people = list(by_person(seen).values())
        for name, variant, looks, mirrored in variants(engine):
            results[name].append(margins(variant, people, looks, mirrored, 1))
        for count in (2, 5, 10):
            results[f"… with {count} frontals enrolled"].append(
                margins(engine, people, 4, True, count)
            )
        for key, error in landmark_errors(engine, seen):
            errors[key].append(error)

    def row(name: str) -> tuple[str, str, str]:
        own, other = np.vstack(results[name]).T
        return (
            name,
            f"{np.mean(own <= other):.1%}",
            f"{np.mean((own > other) & (own > np.quantile(other, 0.99))):.1%}",
        )

    print_table(("CFP profiles", "Rank-1 misses", "Named at 1% of strangers"), map(row, results))
    print_table(
        ("Landmarks", "Median error", "Errors over 10%"),
        (
            (", ".join(key), f"{np.median(own):.1%}", f"{np.mean(np.array(own) > 0.1):.1%}")
            for key, own in errors.items()
        ),
    )


if __name__ == "__main__":
    main()
