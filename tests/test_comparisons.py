"""Several methods in one evaluation, and what is written for a publication."""

import csv
import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import sideface
from sideface import DataError, UsageError
from sideface.research.datasets.dataset import Sample
from sideface.research.evaluation import grouping, latex, metrics
from sideface.research.evaluation.methods import read_methods
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.learning.observations import Observation
from tests.helpers import COMMAND, blank, lines, run

PHOTOS = [f"p{n}/{view}.jpg" for view in ("front", "side") for n in range(40)]
FRONTS, SIDES = PHOTOS[:40], PHOTOS[40:]


def vectors(noise):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(40, 16)), (2, 1)) + noise * rng.normal(size=(80, 16))
    return rows / np.linalg.norm(rows, axis=1)[:, None]


def write_scores(path, column, values):
    rows = [f"{s};{f};{values[i, j]}" for i, s in enumerate(SIDES) for j, f in enumerate(FRONTS)]
    path.write_text("\n".join([f"Probe;Gallery;{column}", *rows]))
    return path


def test_one_method_gives_one_result_in_every_form(small, tmp_path):
    rows = vectors(0.9)
    scores = rows[40:] @ rows[:40].T
    scores[0, scores[0].argmin()] = -np.inf
    np.savez(tmp_path / "vectors.npz", photo=PHOTOS, embedding=rows)
    np.savez(tmp_path / "matrix.npz", probe=SIDES, gallery=FRONTS, scores=scores)
    lists = {"probe": np.repeat(SIDES, 40), "gallery": np.tile(FRONTS, 40)}
    np.savez_compressed(tmp_path / "lists.npz", **lists, distance=1 - scores.ravel())
    summary = sideface.evaluate(
        small,
        "paper",
        embeddings=tmp_path / "vectors.npz",
        scores=[
            *(tmp_path / name for name in ("matrix.npz", "lists.npz")),
            write_scores(tmp_path / "a.csv", "Score", scores),
            write_scores(tmp_path / "b.csv", "Distance", 1 - scores),
        ],
        distances={"far": write_scores(tmp_path / "c.csv", "score", 1 - scores)},
    ).summary
    first, *own = summary["methods"]
    assert (first, own) == ("paper", ["vectors", "matrix", "lists", "a", "b", "far"])
    halves = (scores[:20, :20], scores[20:, 20:])
    expected = np.mean([half.argmax(axis=1) == np.arange(20) for half in halves])
    assert 0.3 < expected < 1
    assert {summary["methods"][name]["measures"]["rank1"]["value"] for name in own} == {expected}
    among_own = [d["rank1"] for d in summary["differences"] if d["first"] != "paper"]
    assert among_own == [{"value": 0, "interval": [0, 0]}] * 15


def test_scores_that_run_the_wrong_way_are_refused_but_chance_is_not(small, tmp_path):
    rows = vectors(0.9)
    scores = rows[40:] @ rows[:40].T
    for option, values, advice in (
        ("scores", -scores, "--distances"),
        ("distances", scores, "--scores"),
    ):
        with pytest.raises(DataError, match=advice):
            sideface.evaluate(
                small, "paper", **{option: write_scores(tmp_path / "a.csv", "score", values)}
            )
    noise = write_scores(tmp_path / "noise.csv", "score", np.random.default_rng(0).random((40, 40)))
    assert (
        sideface.evaluate(small, "paper", scores=noise).summary["differences"][0]["rank1"]["value"]
        > 0
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"photo": PHOTOS}, "numbers in embedding"),
        ({"photo": PHOTOS, "embedding": np.ones((3, 4))}, "a row for each of the 80"),
        ({"photo": np.array(PHOTOS, object), "embedding": np.ones((80, 4))}, "dtype=str"),
        ({"photo": ["nobody.jpg"], "embedding": np.ones((1, 4))}, "no photo of the data set"),
    ],
)
def test_a_faulty_npz_is_explained(small, tmp_path, arrays, message):
    np.savez(tmp_path / "mine.npz", **arrays)
    with pytest.raises(DataError, match=message):
        sideface.evaluate(small, "paper", embeddings=tmp_path / "mine.npz")


def test_two_methods_cannot_share_a_name(small):
    methods = read_methods("paper", scores=["paper.csv", "a/mine.csv", "b/mine.csv"])
    assert [method.name for method in methods] == ["paper", "paper.csv", "mine", "b/mine.csv"]
    with pytest.raises(UsageError, match="two methods are called 'paper'"):
        sideface.evaluate(small, ["paper", "paper"])


def test_the_same_record_gives_the_same_numbers(small, fitted, tmp_path):
    np.savez(tmp_path / "mine.npz", photo=PHOTOS, embedding=vectors(0.5))
    engines = {"first": "paper", "second": fitted}
    summary = sideface.evaluate(
        small, engines, "verification", landmarks=True, embeddings=tmp_path / "mine.npz"
    ).summary
    record = summary["record"]
    assert "--set-landmarks" in record["command"] and record["version"] == sideface.__version__
    assert len(set(record["model_sha256"].values())) == 3 and record["seed"] == 0
    assert lines(run(*shlex.split(record["command"])[1:], "--json")) == [
        json.loads(json.dumps(summary))
    ]

    verified = summary["methods"]["mine"]["verification"]
    assert verified["pairs"] == 80 and len(verified["accuracy_by_fold"]) == 4
    assert verified["accuracy"]["value"] > 0.85 and "accuracy" in summary["differences"][0]

    moved = shutil.copytree(small, tmp_path / "moved")
    digests = [sideface.evaluate(moved, "paper").summary["record"]["data_sha256"]]
    (moved / "p7/side.jpg").write_bytes(blank())
    digests.append(sideface.evaluate(moved, "paper").summary["record"]["data_sha256"])
    assert digests[0] == record["data_sha256"] != digests[1]


def test_a_run_for_print(small, tmp_path):
    np.savez(tmp_path / "mine.npz", photo=PHOTOS, embedding=vectors(0.5))
    out, name = tmp_path / "out", r"_a$\x & 50%"
    options = ("--engine", "paper", "--embeddings", f"{name}={tmp_path / 'mine.npz'}", "--out", out)
    run("evaluate", small, *options, "--protocol", "open")
    figures = {
        f"{n}.{kind}" for n in ("cmc", "det", "regions", "mistakes") for kind in ("pdf", "svg")
    }
    assert {path.name for path in (out / "figures").iterdir()} == figures
    assert (out / "figures/cmc.pdf").read_bytes().startswith(b"%PDF")
    assert "50%" in (out / "figures/cmc.svg").read_text()
    table = (out / "tables/identification.tex").read_text()
    assert r"measure & paper & \_a\$\textbackslash{}x \& 50\% & shuffled pairs \\" in table

    (out / "figures/mine.pdf").touch()
    run("evaluate", small, *options)
    assert (out / "figures/mine.pdf").exists() and not (out / "figures/det.pdf").exists()


def test_the_report_is_written_although_nobody_reads_the_tables(small, tmp_path):
    command = [*COMMAND, "evaluate", small, "--engine", "paper", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (tmp_path / "scores.csv").exists()


def test_text_stays_text_in_latex():
    assert latex.escaped("[1] --out σ 李 é\n\\input{x}") == (
        r"{[}1{]} -{}-out $\sigma$ Li é \textbackslash{}input\{x\}"
    )


def test_false_matches_within_a_group_are_counted_among_its_own():
    """A tenth of the people are alike among themselves, which the rate against everybody hides."""
    kinds = ["alike" if n < 20 else "other" for n in range(200)]
    gallery = [Observation(Sample(str(n), "", groups={"kind": k})) for n, k in enumerate(kinds)]
    scores = np.random.default_rng(0).normal(size=(200, 200))
    scores[:20, :20] += 2
    outcomes = [Outcome("1", one, gallery, row) for one, row in zip(gallery, scores, strict=True)]
    threshold, others = metrics.pair_threshold(outcomes, 0.01), ~np.eye(200, dtype=bool)
    assert np.mean(scores[others] > threshold) == pytest.approx(0.01, abs=1e-4)
    within = metrics.within_group(outcomes[:20], "kind", "alike", threshold)["fmr_within"]["value"]
    assert within == np.mean(scores[:20, :20][others[:20, :20]] > threshold) > 0.2


def test_the_measures_of_grouping_by_hand():
    events = grouping.events_of(
        [*"aaabbc"],
        ["frontal", "profile", "profile", "frontal", "profile", ""],
        [1, 1, None, 2, 1, 2],
    )
    assert {key: np.nanmean(values) for key, values in events.items()} == pytest.approx(
        {
            "precision": (2 / 3 + 2 / 3 + 1 + 1 / 2 + 1 / 3) / 5,
            "recall": (2 / 3 + 2 / 3 + 1 / 3 + 1 / 2 + 1 / 2) / 5,
            "profiles_with_a_frontal": 1 / 3,
            "lone_people_grouped": 1,
        }
    )


def test_the_grouping_protocol_beside_the_users_own_groups(archive, tmp_path):
    rows = [f"{path.relative_to(archive)},1" for path in archive.rglob("*.jpg")]
    (tmp_path / "all in one.csv").write_text("\n".join(["photo,cluster", *rows]))
    options = ("--protocol", "grouping", "--groups", tmp_path / "all in one.csv")
    (summary,) = lines(run("evaluate", archive, *options, "--out", tmp_path / "out", "--json"))
    ours, theirs = (summary["methods"][name]["measures"] for name in ("sface", "all in one"))
    assert ours["precision"]["value"] == 1 and ours["recall"]["value"] > 0.85
    assert (theirs["precision"]["value"], theirs["recall"]["value"]) == (0.25, 1)
    assert summary["differences"][0]["precision"]["value"] == 0.75
    assert len(list(csv.DictReader((tmp_path / "out/groups.csv").read_text().splitlines()))) == 16


def test_two_engines_on_london_by_group(shared, london_people, tmp_path):
    london = shared / "data/london"
    shutil.copyfile(london / "london_faces_info.csv", tmp_path / "london_faces_info.csv")
    for view in ("neutral_front", "smiling_left_profile"):
        (tmp_path / view).symlink_to(london / view)
    out = tmp_path / "out"
    options = ("--engine", "sface", "--engine", "paper", "--protocol", "open", "--out", out)
    (summary,) = lines(run("evaluate", tmp_path, *options, "--json"))
    assert summary["differences"][0]["rank1"]["interval"][0] > 0
    women = summary["methods"]["sface"]["by_group"]["gender: female"]
    assert (
        women["own_threshold_fpir_within"]["value"] < 0.1
        and 0 < women["fmr_within"]["value"] < 0.06
    )
    assert not (out / "figures/regions.pdf").exists()
    assert "measure & sface & paper &" in (out / "tables/identification.tex").read_text()
