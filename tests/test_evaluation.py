import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import hypergeom, norm

import sideface
from sideface import DataError, KernelCCA
from sideface.core.progress import silent
from sideface.kcca.kernels import Kernel
from sideface.paper.descriptor import region_columns
from sideface.paper.regions import ALL
from sideface.research.datasets.dataset import Sample
from sideface.research.datasets.reading import read_dataset
from sideface.research.evaluation import loolp, metrics
from sideface.research.evaluation.outcomes import Outcome
from sideface.research.evaluation.polar import turned
from sideface.research.evaluation.published import TABLE_2
from sideface.research.evaluation.study import Experiments, run_study
from sideface.research.learning.observations import Observation
from tests.helpers import lines, run


def made_up_pairs(count=24, others=15, signal=1.0):
    rng = np.random.default_rng(0)
    people, to_front, to_side = rng.normal(size=(count + others, 4)), *rng.normal(size=(2, 4, 60))
    fronts = 0.03 * (people @ to_front + rng.normal(size=(2, count + others, 60)))
    sides = 0.03 * (signal * people[:count] @ to_side + rng.normal(size=(count, 60)))
    halves = rng.integers(0, 2, count)
    return loolp.Pairs(
        fronts[halves, np.arange(count)],
        sides,
        1.02 * sides,
        halves,
        fronts[:, count:].swapaxes(0, 1),
    )


def plain_ranks(pairs, dimensions=None, **options):
    ranks = []
    for i, side in enumerate(pairs.sides):
        model = KernelCCA(n_components=dimensions, **options).fit(
            np.delete(pairs.frontals, i, 0), np.delete(pairs.profiles, i, 0)
        )
        gallery, probe = model.transform(
            np.vstack([pairs.frontals[i], pairs.others[:, side]]), pairs.probes[[i]]
        )
        distances = np.linalg.norm(gallery - probe, axis=1)
        ranks.append(int((distances <= distances[0]).sum()))
    return ranks


@pytest.mark.parametrize("kernel", [Kernel("linear"), Kernel("poly", degree=3), Kernel("rbf", 0.5)])
def test_the_fast_loolp_gives_the_ranks_of_the_plain_computation(kernel):
    pairs = made_up_pairs()
    fast = loolp.ranks(loolp.distances(pairs, (kernel, kernel), dimensions=[3, pairs.components]))
    for column, dimensions in enumerate((3, None)):
        assert fast[:, column].tolist() == plain_ranks(
            pairs, dimensions, kernel=kernel.name, degree=3
        )


def test_so_does_the_sigma_grid():
    pairs, sigmas = made_up_pairs(), [0.2, 0.41, 1.0]
    grid = np.array([loolp.SigmaGrid(pairs, sigmas).ranks(i) for i in range(24)])
    for i, j in np.ndindex(3, 3):
        assert grid[:, i, j].tolist() == plain_ranks(pairs, sigma=(sigmas[i], sigmas[j]))


def test_a_sigma_so_small_that_all_faces_tie_scores_no_hit():
    grid = loolp.SigmaGrid(made_up_pairs(), [0.001])
    assert [grid.ranks(i).item() for i in range(24)] == [16] * 24


def test_the_trap_and_that_our_protocol_avoids_it():
    """With training people as the gallery, even shuffled pairs of pure noise score highly."""
    pairs, kernels = made_up_pairs(80, 79, signal=0), (Kernel("rbf", 0.12),) * 2
    trapped, ours = (
        np.mean(
            loolp.ranks(loolp.distances(pairs, kernels, shuffled=True, training_in_gallery=on)) == 1
        )
        for on in (True, False)
    )
    assert trapped > 0.9 and ours < 0.07


def test_the_measures_on_scores_whose_answers_are_known():
    rng, gallery = np.random.default_rng(0), [Observation(Sample(str(n), "")) for n in range(400)]
    scores = rng.normal(size=(400, 400)) + 4 * np.eye(400)
    outcomes = [Outcome("1", one, gallery, row) for one, row in zip(gallery, scores, strict=True)]
    closed, opened = metrics.closed_set(outcomes), metrics.open_set(outcomes, 0.1)
    assert closed["rank1"]["value"] == np.mean(scores.argmax(axis=1) == np.arange(400))
    assert np.diff(closed["rank1"]["interval"])[0] == pytest.approx(
        2 * 1.96 * (0.83 * 0.17 / 400) ** 0.5, rel=0.2
    )
    assert closed["eer"]["value"] == pytest.approx(norm.sf(2), abs=0.01)
    assert opened["fnir_at_fpir"]["value"] == pytest.approx(
        norm.cdf(norm.isf(0.1 / 380) - 4), abs=0.06
    )


def test_intervals_come_from_people_not_photos():
    hits = np.arange(20) % 2
    once, tenfold = (
        metrics.Resampler(np.repeat(np.arange(20), n)).rate(np.repeat(hits, n)) for n in (1, 10)
    )
    assert once == tenfold


@pytest.mark.parametrize(
    ("protocol", "options", "size"), [("closed", {}, 20), ("loolp", {"pairs": 30}, 11)]
)
def test_failures_are_misses_and_training_people_stay_out(small, protocol, options, size):
    result = sideface.evaluate(small, "paper", protocol, **options)
    summary, ranks = result.summary, {o.probe.person: o.rank for o in result.runs["paper"].outcomes}
    assert (summary["gallery_size"], len(ranks)) == (size, options.get("pairs", 40))
    assert ranks["p1"] == ranks["p2"] == np.inf and summary["failure_to_enrol"] > 0
    assert summary["shuffled_rank1"] <= summary["chance"] + 0.15
    assert summary["rank1"] > (2.5 if protocol == "loolp" else 5) * summary["chance"]
    assert not summary["fitted_on_these_people"]
    for split in result.splits:
        assert {s.person for s in split.training}.isdisjoint(s.person for s in split.gallery)


def test_it_says_when_the_model_has_met_these_people(small, fitted):
    assert "fitted on" in sideface.evaluate(small, fitted).summary["notes"][0]


def test_the_report_the_exports_and_another_method(small, tmp_path):
    out = tmp_path / "out"
    (summary,) = lines(
        run("evaluate", small, "--engine", "paper", "--protocol", "open", "--out", out, "--json")
    )
    assert json.loads((out / "results.json").read_text()) == summary
    assert f"\nrank1,{summary['rank1']}" in (out / "results.csv").read_text()
    page = (out / "report.html").read_text()
    assert page.count('src="data:image') == page.count("<img") == 4 and "http://" not in page

    again = sideface.evaluate(small, "paper", scores=out / "scores.csv").summary
    assert again["differences"][0]["rank1"] == {"value": 0, "interval": [0, 0]}
    photos = {
        (row["photo"], row["person"])
        for row in csv.DictReader((out / "splits.csv").read_text("utf-8-sig").splitlines())
    }
    oracle = [
        f"{photo};{np.cos(int(person[1:]))};{np.sin(int(person[1:]))}" for photo, person in photos
    ]
    (tmp_path / "mine.csv").write_text("\n".join(["photo;a;b", *oracle]))
    mine = sideface.evaluate(small, "paper", embeddings=tmp_path / "mine.csv").summary
    assert mine["methods"]["mine"]["measures"]["rank1"]["value"] == 1
    assert mine["differences"][0]["rank1"]["interval"][1] < 0

    (tmp_path / "some.csv").write_text("probe,gallery,score\np0/side.jpg,p0/front.jpg,1\n")
    with pytest.raises(DataError, match="has no row for"):
        sideface.evaluate(small, "paper", scores=tmp_path / "some.csv")


def test_the_study_resumes_and_reports_beside_the_paper(small, tmp_path):
    def stop_in_the_grid(items, total, what):
        for number, item in enumerate(items):
            if what == "σ grid" and number == 3:
                items.close()
                raise KeyboardInterrupt
            yield item

    with pytest.raises(KeyboardInterrupt):
        run_study(small, tmp_path, grid=4, progress=stop_in_the_grid)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")}
    (summary,) = lines(run("study", small, "--out", tmp_path, "--grid", 4, "--json"))
    assert len(kept) > 28 and all(path.stat().st_mtime_ns == time for path, time in kept.items())
    assert (len(summary["table1"]), len(summary["table2"]), len(summary["alpha"])) == (6, 12, 5)
    assert summary["table2"]["without 1 and 4"]["paper"] == 0.75
    rows = {name: row["rank1"]["value"] for name, row in summary["table2"].items()}
    grid = summary["grid"]
    assert rows[grid["regions"]] == max(rows.values()) == grid["rank1"][1][1]
    assert summary["best"]["setting"].startswith(grid["regions"])
    assert summary["best"]["rank1"]["value"] == np.max(grid["rank1"])
    page = (tmp_path / "report.html").read_text()
    assert all(name in page for name in ("Figure 11", "Figure 12", "Figure 13", "XM2VTS"))
    assert (
        "Wallhoff and Rigoll & FERET + Mugshot & 200 & 42.0\\%"
        in (tmp_path / "tables/table-3.tex").read_text()
    )
    assert all(
        "paper (FERET" in (tmp_path / f"figures/figure-{n}.svg").read_text() for n in (12, 13)
    )

    for path in kept:
        path.write_bytes(path.read_bytes()[:200] + bytes(16) + path.read_bytes()[216:])
    assert run_study(small, tmp_path, grid=4).summary == summary


def test_each_half_chooses_its_regions_and_then_its_sigma_without_the_other(tmp_path):
    """Only the eye's regions tell the even people apart, and only the chin's the odd ones."""
    rng = np.random.default_rng(0)
    people = rng.normal(size=(90, 3))
    views = 0.004 * rng.normal(size=(2, 90, 896))
    for view in views:
        view[0::2, :384] += 0.008 * people[0::2] @ rng.normal(size=(3, 384))
        view[1::2, -128:] += 0.014 * people[1::2] @ rng.normal(size=(3, 128))
    others = np.stack([views[0, 60:]] * 2, axis=1)
    pairs = loolp.Pairs(views[0, :60], views[1, :60], views[1, :60], np.zeros(60, int), others)
    described = SimpleNamespace(pairs=lambda kept=ALL, _=0: pairs.only(region_columns(kept, 64)))
    experiments = Experiments(described, tmp_path, 3, silent)
    for half, needed in ((0, "eye"), (1, "chin")):
        own = list(range(half, 60, 2))
        chosen = experiments.choose(own)
        hits = {
            row: np.sum(experiments.ranks(kept)[own] == 1) for row, (kept, _) in TABLE_2.items()
        }
        assert hits[chosen.row] == max(hits.values()) > hits[f"without the {needed}"]
        assert np.sum(experiments.ranks_of(chosen)[own] == 1) == chosen.grid.max()


@pytest.mark.parametrize("size", [1, 2, 5, 99])
def test_turning_a_vector_agrees_with_the_singular_value_decomposition(size):
    rng = np.random.default_rng(size)
    matrices, vectors, expected = [], rng.normal(size=(6, size)), []
    for least, vector in zip(np.geomspace(1e-5, 1, 6), vectors, strict=True):
        left, right = (np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(2))
        matrices.append(left * np.geomspace(least, 1, size) @ right)
        expected.append(left @ right @ vector)
    assert np.allclose(turned(np.array(matrices), vectors), expected, atol=1e-4)


def test_rank_1_in_smaller_galleries_is_the_mean_over_all_of_them():
    ranks = np.array([1, 2, 4, 9, np.inf])
    expected = [*hypergeom.pmf(0, 8, ranks[:4] - 1, 3), 0]
    assert metrics.first_in_smaller(ranks, 9, 4) == pytest.approx(expected)


def test_the_papers_protocol_on_cfp(shared):
    (summary,) = lines(
        run(
            "evaluate",
            shared / "data/cfp",
            "--engine",
            "paper",
            "--protocol",
            "loolp",
            "--pairs",
            200,
            "--json",
        )
    )
    assert summary["gallery_size"] == 101 and summary["shuffled_rank1"] <= 0.035
    assert summary["fitted_on_these_people"]


def test_cfps_verification_folds(shared, tmp_path):
    """On the first few people of two folds."""
    cfp = read_dataset(shared / "data/cfp")
    shutil.copytree(
        shared / "data/cfp/Protocol", tmp_path / "Protocol", copy_function=shutil.copyfile
    )
    for person in {
        sample.person
        for sample in cfp.samples
        if int(sample.person) in (*range(1, 13), *range(51, 63))
    }:
        (tmp_path / "Data/Images").mkdir(parents=True, exist_ok=True)
        (tmp_path / "Data/Images" / person).symlink_to(shared / "data/cfp/Data/Images" / person)
    summary = sideface.evaluate(tmp_path, protocol="verification").summary
    assert set(summary["verification"]["accuracy_by_fold"]) == {"01", "02"}
    assert summary["verification"]["auc"] > 0.97 and set(summary["by_pose"]) == {
        "frontal",
        "profile",
    }
