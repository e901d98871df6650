"""One suite that every engine passes, and what is particular to a user's own network."""

import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

import sideface
from sideface import ModelError, UsageError, load_engine
from sideface.core.arrays import unit
from sideface.core.described import pooled
from sideface.media.photos import Photo
from sideface.networks.backend import Arithmetic
from sideface.networks.downloads import SFACE, YUNET
from sideface.networks.runtime import Network
from sideface.recognition.engine import Engine
from sideface.recognition.loading import read_model
from sideface.recognition.matcher import UNCALIBRATED
from tests.helpers import ROOT, best, head, lines, run
from training.stamps import stale_stages


@pytest.fixture(params=["paper", "fitted", "format 1", "sface", "own", "own, calibrated"])
def engine(request):
    if request.param == "format 1":
        return load_engine(ROOT / "tests/fixtures/model-format-1.safetensors")
    if request.param == "own":
        return load_engine(request.getfixturevalue("networks") / "rgb.onnx")
    if request.param == "sface":
        request.getfixturevalue("shared")
    fixtures = {"fitted": "fitted", "own, calibrated": "calibrated"}
    if request.param in fixtures:
        return load_engine(request.getfixturevalue(fixtures[request.param]))
    return load_engine(request.param)


@pytest.fixture(scope="module")
def calibrated(networks, fairface, london, tmp_path_factory):
    """On a plain folder of years, in which one person is seen again and again."""
    folder = tmp_path_factory.mktemp("archive")
    often = [path for path in london("144").parents[1].glob("*/144_*.jpg") for _ in range(3)]
    for number, path in enumerate([*fairface()[:450], *often]):
        (folder / str(2000 + number % 12)).mkdir(exist_ok=True)
        shutil.copy(path, folder / f"{2000 + number % 12}/{number}.jpg")
    done = run("calibrate", folder, "--engine", networks / "rgb.onnx", "--out", folder / "m")
    assert "without labels, on about 4" in done.stderr
    return folder / "m"


def faces_of(engine):
    return [engine.probes(Photo(head(n, yaw)))[0] for n in range(3) for yaw in (0, 90, -45)]


def test_a_face_comes_first_for_itself(engine, tmp_path):
    with sideface.Gallery(tmp_path / "g.db", engine) as gallery:
        gallery.enroll_many((str(n), head(n)) for n in range(4))
        assert [
            best(gallery.identify(Photo(head(n)).picture().level(0))) for n in range(4)
        ] == list("0123")
        assert "damage" not in {finding.kind for finding in gallery.check()}


def test_a_batch_scores_as_its_pairs_do(engine):
    faces, scores = faces_of(engine), engine.scorer.scores
    enrolled = [*faces, pooled(faces[:3])]
    alone = [[scores([probe], [other]).item() for other in enrolled] for probe in faces]
    assert np.isfinite(alone).all() and scores(faces, enrolled) == pytest.approx(
        np.array(alone), abs=1e-3
    )


def test_verify_and_identify_share_one_scale(engine, tmp_path):
    with sideface.Gallery(tmp_path / "g.db", engine) as gallery:
        gallery.enroll("one", head(1))
        (face,) = gallery.identify(head(1, 90))
    pair = sideface.verify(head(1, 90), head(1), engine=engine)
    assert pair.threshold == pytest.approx(face.threshold, abs=0.01)
    assert pair.score == pytest.approx(face.candidates[0].score, abs=0.8)


def test_its_model_file_gives_it_back(engine):
    data = engine.model.to_bytes()
    again = Engine("again", read_model(data, "again"))
    assert (again.fingerprint, again.model.to_bytes()) == (engine.fingerprint, data)
    faces = faces_of(again)
    assert again.scorer.scores(faces, faces) == pytest.approx(
        engine.scorer.scores(*[faces_of(engine)] * 2), abs=1e-3
    )
    assert b"Projection" not in data and b"Calibration" not in data


def test_its_fingerprint_follows_the_landmarker(engine, tmp_path):
    weights = shutil.copytree(engine.weights, tmp_path / "weights")
    landmarker = onnx.load(weights / "landmarker.onnx")
    landmarker.doc_string = "retrained"
    onnx.save(landmarker, weights / "landmarker.onnx")
    assert Engine("other", engine.model, weights).fingerprint != engine.fingerprint


def test_the_shipped_weights_are_what_the_scripts_make(tmp_path):
    weights = shutil.copytree(load_engine("paper").weights, tmp_path / "weights")
    assert stale_stages(weights) == []
    shutil.copy(weights / "paper.safetensors", weights / "sface.safetensors")
    assert stale_stages(weights) == ["engines"]


def test_channel_order_and_scaling(networks, london):
    picture, (face,) = Photo(london("001")).picture(), sideface.locate_faces(london("001"))

    def embedding(name):
        return load_engine(name).describer.describe(picture, face)[0, 0, :128]

    own, rgb, bgr = embedding("sface"), networks / "rgb.onnx", networks / "bgr.onnx"
    for right in (rgb, f"bgr:{bgr}", SFACE.path(), f"RGB,mean=127/128/127,scale=128:{rgb}"):
        assert own @ embedding(right) > 0.995
    for wrong in (bgr, f"scale=1:{rgb}"):
        assert own @ embedding(wrong) < 0.97
    for senseless in ("scale=0", "mean=1/2", "bgr,size=3", "mean=1.2.3"):
        with pytest.raises(UsageError, match="is stated as"):
            load_engine(f"{senseless}:{rgb}")


def test_the_fingerprint_follows_a_networks_external_data(networks, tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(onnx.load(networks / "rgb.onnx"), path, save_as_external_data=True, location="data")
    before = load_engine(path)
    with (tmp_path / "data").open("r+b") as data:
        data.write(bytes(64))
    assert load_engine(path).fingerprint != before.fingerprint
    with pytest.raises(ModelError, match="has changed"):
        before.prepare()


def test_a_plain_folder_makes_a_network_name_people_safely(
    networks, calibrated, london, london_people, fairface, tmp_path
):
    def named(photos, **options):
        with sideface.Gallery(tmp_path / "g.db", **options) as gallery:
            return [
                result.faces[0].match for result in gallery.identify_many(photos) if result.faces
            ]

    people, infants = london_people[:12], fairface(age="0-2")[-103:]
    profiles = [london(person, "smiling_left_profile") for person in people]
    with sideface.Gallery(tmp_path / "g.db", networks / "rgb.onnx") as gallery:
        gallery.enroll_many([*((p, london(p)) for p in people), *zip("abc", infants, strict=False)])
        (face,) = gallery.identify(profiles[0])
        assert (face.match, face.reason, best([face])) == (None, UNCALIBRATED, "001")
        with pytest.raises(sideface.GalleryError, match="another engine"):
            gallery.use_thresholds("sface")
        for_this_run = named(profiles, engine=calibrated)
        gallery.use_thresholds(calibrated)
        with pytest.raises(sideface.FaceError, match="looks like none"):
            gallery.enroll("001", infants[50])
    assert named(profiles) == for_this_run
    assert sum(map(str.__eq__, people, map(str, for_this_run))) >= 10
    assert sum(map(bool, named(infants[3:]))) <= 2


def test_calibrating_on_one_photo_each_leaves_the_guards_on(london, london_people, tmp_path):
    run("calibrate", london("001").parent, "--out", tmp_path / "m")
    (tmp_path / "photos/fronts").mkdir(parents=True)
    for person in london_people[:6]:
        Image.open(london(person)).save(tmp_path / f"photos/fronts/{person}.jpg")
    enrol = ("enroll", tmp_path / "g.db", tmp_path / "photos", "--engine", tmp_path / "m")
    assert "different people" in run(*enrol, status=1).stderr
    run(*enrol, "--allow-mixed")
    assert "misfit" in {
        line["kind"] for line in lines(run("check", tmp_path / "g.db", "--json", status=1))
    }


def test_a_network_can_be_fitted(networks, london, london_people, tmp_path):
    for person in london_people[20:44]:
        (tmp_path / "set" / person).mkdir(parents=True)
        for view in ("neutral_front", "neutral_left_profile"):
            shutil.copy(london(person, view), tmp_path / "set" / person)
    assert sideface.calibrate(tmp_path / "set", networks / "rgb.onnx").labelled
    with sideface.Gallery(
        tmp_path / "g.db", sideface.fit(tmp_path / "set", networks / "rgb.onnx").engine
    ) as gallery:
        gallery.enroll_many((person, london(person)) for person in london_people[:8])
        assert gallery.identify(london("001", "smiling_left_profile"))[0].match == "001"
        assert gallery.identify(london("144", "smiling_left_profile"))[0].match is None


def test_a_network_of_another_kind_is_refused(shared, tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    for path in (tmp_path / "text.onnx", YUNET.path()):
        with pytest.raises(ModelError, match="not a"):
            load_engine(path)


@pytest.mark.parametrize("fault", ["none", "drifts", "one at a time"])
def test_an_unknown_network_is_batched_and_rounded_only_where_its_output_holds(fault, tmp_path):
    """One network rides on a large offset, which bfloat16 swallows; one flattens its batch."""
    from onnx import TensorProto, helper, numpy_helper, save

    rng, offset = np.random.default_rng(0), np.full(32, 3e5 * (fault == "drifts"))
    arrays = {"w": rng.normal(size=(32, 3, 28, 28)), "b": offset, "v": rng.normal(size=(32, 512))}
    arrays["back"] = -arrays["v"] @ np.repeat(offset, 16)
    constants = [numpy_helper.from_array(a.astype(np.float32), name) for name, a in arrays.items()]
    constants.append(numpy_helper.from_array(np.array([1, -1] if " " in fault else [-1, 512]), "s"))
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["c"], strides=[28, 28]),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Reshape", ["r", "s"], ["f"]),
        helper.make_node("Gemm", ["f", "v", "back"], ["y"], transB=1),
    ]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in (("x", [1, 3, 112, 112]), ("y", [1, 32]))
    )
    save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], constants)), tmp_path / "n.onnx")
    network = load_engine(tmp_path / "n.onnx").describer.network
    assert network.arithmetic.floats == ("f32" if fault == "drifts" else Arithmetic.here().floats)
    pictures = list(rng.integers(0, 256, (4, 112, 112, 3), np.uint8))
    exact = Network(network.path, network.digest, mean=(127.5,), scale=(127.5,), exact=True)
    for picture, (output,) in zip(pictures, network.each(pictures), strict=True):
        assert unit(output) @ unit(exact(picture)[0]) > 0.999
