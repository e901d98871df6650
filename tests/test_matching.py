import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from sideface.clustering.index import GroupIndex
from sideface.core.arrays import unit
from sideface.core.described import DescribedFace
from sideface.core.faces import Decision, face_at
from sideface.core.geometry import average_face
from sideface.recognition import matcher as reasons
from sideface.recognition.bridge import plain_bridge
from sideface.recognition.calibration import Calibration, Tail
from sideface.recognition.matcher import Matcher
from sideface.recognition.roster import ArrayRoster
from sideface.recognition.scorer import Scorer

SIZE = 256
FACE = face_at(50 * average_face(0) + 100 + 100j, 0, (200, 200))
TAIL = Tail.measure(np.random.default_rng(0).normal(size=400_000))
CALIBRATION = Calibration((0, 0), (SIZE**-0.5,) * 2, [[TAIL, TAIL], [TAIL, TAIL]])


def vectors(count, seed, common=0.0):
    return unit(np.random.default_rng(seed).normal(common, 1, (count, SIZE))).astype(np.float32)


def matcher(rows, calibration=CALIBRATION, **options):
    scorer = Scorer(plain_bridge(SIZE), None, calibration)
    roster = ArrayRoster.of(scorer, {f"p{i}": [probe(row)] for i, row in enumerate(rows)})
    return Matcher(roster, scorer, **options)


def probe(vector, flaw=None, refined=None):
    face = DescribedFace(FACE, vector[None], flaw)
    return face if refined is None else face.refined_by(refined[None])


@pytest.mark.parametrize(("people", "common"), [(1, 0), (100, 0), (2000, 0), (100, 0.3)])
def test_the_share_of_strangers_named_holds_at_any_size_and_among_look_alikes(people, common):
    judge = matcher(vectors(people, 1, common), fpir=0.05).judge
    named = np.mean([judge(probe(v)).match is not None for v in vectors(1500, 2, common)])
    assert (0.003 if people == 1 else 0.01) < named < 0.075


def test_past_the_measured_range_the_threshold_errs_high():
    assert TAIL.score_at(1e-3) == pytest.approx(norm.isf(1e-3), abs=0.05)
    assert norm.isf(1e-8) < TAIL.score_at(1e-8) < norm.isf(1e-8) + 0.5


@given(st.floats(1e-9, 0.5), st.integers(1, 10**7))
def test_thresholds_rise_with_the_gallery_and_with_caution(fpir, people):
    threshold = CALIBRATION.threshold
    assert threshold(fpir, people, 0, 0) < min(
        threshold(fpir, 2 * people, 0, 0), threshold(fpir / 2, people, 0, 0)
    )


def test_each_reason_for_giving_no_name():
    rows = vectors(20, 1)
    assert matcher(rows).judge(probe(rows[3])).match == "p3"
    uncalibrated = matcher(rows, dataclasses.replace(CALIBRATION, tails=None))
    for result, reason in (
        (matcher(rows).judge(probe(vectors(1, 9)[0])), reasons.BELOW_THRESHOLD),
        (matcher(rows).judge(probe(rows[3], "blurred")), "blurred"),
        (matcher(np.vstack([rows, rows[3]]), top=1).judge(probe(rows[3])), reasons.AMBIGUOUS),
        (uncalibrated.judge(probe(rows[3])), reasons.UNCALIBRATED),
    ):
        assert (result.match, result.reason) == (None, reason) and result.candidates
    assert matcher(rows[:0]).judge(probe(rows[3])).reason == reasons.EMPTY


def near(row, score, seed):
    """A vector that scores this much with `row`."""
    other, cosine = vectors(1, seed)[0], score * SIZE**-0.5
    return cosine * row + (1 - cosine**2) ** 0.5 * unit(other - (other @ row) * row)


def test_a_name_goes_to_a_second_face_of_a_page_only_beyond_doubt():
    rows = vectors(20, 1)
    doubtful, sure, best = (probe(near(rows[3], score, 5)) for score in (4.6, 9, 14))
    next_page = dataclasses.replace(doubtful, face=dataclasses.replace(FACE, page=2))
    results = matcher(rows).identify([doubtful, sure, best, next_page])
    assert [r.match or r.reason for r in results] == [reasons.TAKEN, "p3", "p3", "p3"]


def test_the_users_word_is_never_overruled():
    rows = vectors(20, 1)
    faces = [probe(near(rows[3], score, 5)) for score in (4.6, 5, 0)]
    rejected, nothing = Decision(None, frozenset(["p3"])), Decision()
    results = matcher(rows).identify(faces, [nothing, rejected, Decision("p7")])
    assert [r.match or r.reason for r in results] == ["p3", reasons.REJECTED, "p7"]


def test_only_a_doubtful_probe_is_refined():
    rows = vectors(20, 1)
    assert matcher(rows).judge(probe(rows[3], refined=rows[4])).match == "p3"
    assert matcher(rows).judge(probe(unit(rows[3] + rows[4]), refined=rows[4])).match == "p4"


@pytest.mark.parametrize("weak", [0.1, 1.0])
@pytest.mark.parametrize("count", [3, 600])
def test_the_search_of_groups_is_exact_whether_or_not_it_can_skip_pairs(weak, count):
    rng, index = np.random.default_rng(count), GroupIndex()
    vectors = unit(rng.normal(size=(900, 100)) * np.repeat([weak, 1], [60, 40])).astype(np.float32)
    queries = unit(vectors[:count] + vectors[1 : count + 1] + 0.7 * vectors[2 : count + 2])
    index.put(list(range(900)), vectors, [0] * 900, [1] * 900)
    products = queries @ vectors.T
    for most in (1, 900):
        hits = index.search(queries, 0.5, most)
        is_kept = (products > 0.5) & (products >= np.sort(products)[:, -most, None])
        assert is_kept.sum() > count / 2
        assert np.column_stack([hits.queries, hits.keys]).tolist() == np.argwhere(is_kept).tolist()
        assert np.allclose(hits.products, products[is_kept], atol=1e-5)
