import pickle
import shutil

import numpy as np
import pytest
import safetensors.numpy

import sideface
from sideface import ModelError, load_engine
from sideface.core.arrays import unit
from sideface.recognition import model_file
from sideface.research.datasets.reading import read_dataset
from sideface.research.learning.bridges import Choice, Views, kcca_parts
from sideface.research.learning.observations import observe
from tests.helpers import best, head, lines, run


def test_fitted_people_and_others_are_treated_alike(fitted, tmp_path):
    fitted_on, others, strangers = range(30), range(100, 130), range(130, 210)
    with sideface.Gallery(tmp_path / "people.db", fitted) as gallery:
        gallery.enroll_many((str(n), head(n)) for n in (*fitted_on, *others))
        faces = {
            group: [
                result.faces[0] for result in gallery.identify_many(head(n, 90, 1) for n in group)
            ]
            for group in (fitted_on, others, strangers)
        }
    found = [
        np.mean([best([face]) == str(n) for n, face in zip(group, faces[group], strict=True)])
        for group in (fitted_on, others)
    ]
    assert min(found) > 0.6 and abs(found[0] - found[1]) <= 0.3
    assert 0.3 < np.mean([int(best([face])) in fitted_on for face in faces[strangers]]) < 0.7
    assert sum(face.match is not None for face in faces[strangers]) <= 3


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_bridge_holds_nobodys_description(pairs, kernel):
    engine = load_engine("paper")
    views = Views.of(observe(engine, read_dataset(pairs).samples[:60]))
    (part,) = kcca_parts(engine.describer, views, Choice(engine.describer.regions, kernel))
    stored = (
        part.frontal.weights.T
        if kernel == "linear"
        else part.frontal.anchors - views.frontal.mean(0)
    )
    assert np.abs(unit(stored) @ unit(views.frontal - views.frontal.mean(0)).T).max() < 0.95
    assert np.linalg.matrix_rank(stored - stored.mean(0), 1e-3) <= len(views.frontal) // 2


def test_a_model_file_is_checked_and_runs_no_code(fitted, tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return (open, (str(tmp_path / "ran"), "w"))

    flipped = bytearray(fitted.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    foreign = safetensors.numpy.save({"x": np.zeros(2)})
    for data in (pickle.dumps(Payload()), flipped, fitted.read_bytes()[:-9], foreign, b""):
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(ModelError, match="damaged"):
            load_engine(tmp_path / "model")
    assert not (tmp_path / "ran").exists()
    monkeypatch.setattr(model_file, "FORMAT", 0)
    with pytest.raises(ModelError, match="newer"):
        load_engine(fitted)


def test_too_few_people_is_a_clear_error(pairs, tmp_path):
    for n in range(5):
        shutil.copytree(pairs / f"p{n}", tmp_path / f"set/p{n}")
    for command in ("fit", "calibrate"):
        assert (
            "at least"
            in run(
                command, tmp_path / "set", "--engine", "paper", "--out", tmp_path / "m", status=1
            ).stderr
        )


def test_calibrate_changes_a_gallerys_thresholds_and_keeps_its_templates(pairs, tmp_path):
    def ask():
        return lines(run("identify", tmp_path / "g.db", pairs / "p3/side.jpg", "--json"))[0][
            "faces"
        ][0]

    with sideface.Gallery(tmp_path / "g.db", "paper") as gallery:
        gallery.enroll_many((str(n), head(n)) for n in range(10))
    before = ask()
    run("calibrate", pairs, "--gallery", tmp_path / "g.db", "--out", tmp_path / "m")
    after = ask()
    assert after["threshold"] != before["threshold"]
    assert [c["person"] for c in after["candidates"]] == [c["person"] for c in before["candidates"]]
    assert load_engine(tmp_path / "m").fingerprint == load_engine("paper").fingerprint
