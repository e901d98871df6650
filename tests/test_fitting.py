import pickle
import shutil

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import numpy_helper

import sideface
from sideface import ModelError, load_engine
from sideface.core.arrays import unit
from sideface.media.photos import Photo
from sideface.networks.downloads import SFACE, YUNET
from sideface.recognition import model_file
from sideface.recognition.matcher import UNCALIBRATED
from sideface.research.datasets.reading import read_dataset
from sideface.research.learning.bridges import Choice, Views, kcca_parts
from sideface.research.learning.observe import observe
from tests.helpers import ROOT, best, head, lines, run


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


@pytest.mark.parametrize("version", range(1, model_file.FORMAT + 1))
def test_the_model_of_each_format_gives_the_scores_it_gave(version):
    engine = load_engine(ROOT / f"tests/fixtures/model-format-{version}.safetensors")
    expected = np.load(ROOT / f"tests/fixtures/model-format-{version}.npz")
    face = sideface.locate_faces(
        expected["pixels"],
        dict(zip(expected["names"], expected["points"], strict=True)),
        engine=engine,
    )[0]
    picture = Photo(expected["pixels"]).picture()
    assert engine.model.fingerprint == expected["fingerprint"]
    assert unit(engine.probe(picture, face).glance) @ unit(expected["vector"]) > 0.995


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
    assert load_engine(tmp_path / "m").model.fingerprint == load_engine("paper").model.fingerprint


@pytest.fixture(scope="module")
def networks(shared, tmp_path_factory):
    """SFace as InsightFace exports a network (RGB in ±1), and as AdaFace does (BGR in ±1)."""
    folder = tmp_path_factory.mktemp("networks")
    for name in ("rgb", "bgr"):
        model = onnx.load(SFACE.path())
        graph = model.graph
        del graph.input[1:]
        for node in [node for node in graph.node if node.op_type in ("Sub", "Mul")]:
            graph.node.remove(node)
        first = next(node for node in graph.node if node.op_type == "Conv")
        first.input[0] = "data"
        if name == "bgr":
            graph.initializer.append(numpy_helper.from_array(np.array([2, 1, 0]), "order"))
            graph.node.insert(
                0, onnx.helper.make_node("Gather", ["data", "order"], ["rgb"], axis=1)
            )
            next(node for node in graph.node if node.op_type == "Conv").input[0] = "rgb"
        onnx.save(model, folder / f"{name}.onnx")
    return folder


def test_channel_order_and_scaling(networks, london):
    picture = Photo(london("001")).picture()
    (face,) = sideface.locate_faces(london("001"))
    own, *theirs, swapped = (
        load_engine(name).describer.describe(picture, face, 0)[0, :128]
        for name in (
            "sface",
            networks / "rgb.onnx",
            f"bgr:{networks}/bgr.onnx",
            SFACE.path(),
            networks / "bgr.onnx",
        )
    )
    assert min(own @ each for each in theirs) > 0.995 > 0.97 > own @ swapped


def test_another_network_names_nobody_until_it_is_calibrated_or_fitted(
    networks, london, london_people, tmp_path
):
    for person in london_people[20:44]:
        (tmp_path / "set" / person).mkdir(parents=True)
        for view in ("neutral_front", "neutral_left_profile"):
            shutil.copy(london(person, view), tmp_path / "set" / person)
    probe = london("001", "smiling_left_profile")
    with sideface.Gallery(tmp_path / "g.db", networks / "rgb.onnx") as gallery:
        gallery.enroll_many((person, london(person)) for person in london_people[:8])
        (face,) = gallery.identify(probe)
        assert (face.match, face.reason, best([face])) == (None, UNCALIBRATED, "001")
        with pytest.raises(sideface.GalleryError, match="another engine"):
            gallery.use_thresholds("sface")
        gallery.use_thresholds(sideface.calibrate(tmp_path / "set", gallery.engine).engine)
        assert gallery.identify(probe)[0].match == "001"
        gallery.rebuild(sideface.fit(tmp_path / "set", networks / "rgb.onnx").engine)
        assert gallery.identify(probe)[0].match == "001"
        assert gallery.identify(london("144", "smiling_left_profile"))[0].match is None


def test_a_network_of_another_kind_is_refused(shared, tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    for path in (tmp_path / "text.onnx", YUNET.path()):
        with pytest.raises(ModelError, match="not a"):
            load_engine(path)
