"""The default engine on real photos. These people are in its training set: accuracy is measured in
benchmarks/, and these tests only show that the parts work together."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import sideface
from sideface.core.arrays import unit
from sideface.detection import quality
from sideface.media.photos import Photo
from sideface.networks.backend import Arithmetic, openvino
from sideface.networks.quantise import quantise
from tests.helpers import best, encode, lines, run

HINT = "INFERENCE_PRECISION_HINT"


@pytest.fixture
def gallery(london_gallery, tmp_path):
    with sideface.Gallery(shutil.copy(london_gallery, tmp_path)) as opened:
        yield opened


@pytest.mark.parametrize(
    "view",
    ["smiling_left_profile", "neutral_right_profile", "smiling_left_3quarter", "smiling_front"],
)
def test_the_enrolled_are_named_and_strangers_are_not(gallery, london, london_people, view):
    results = gallery.identify_many(london(person, view) for person in london_people)
    names = [result.faces[0].match for result in results]
    assert (
        sum(name == person for name, person in zip(names, london_people[:30], strict=False)) >= 28
    )
    assert sum(name is not None for name in names[30:]) <= 1


def test_a_profile_can_be_enrolled_and_more_photos_help(tmp_path, london):
    with sideface.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ada", london("001", "neutral_left_profile"))
        (before,) = gallery.identify(london("001", "smiling_front"))
        gallery.enroll("ada", london("001", "neutral_right_3quarter"))
        (after,) = gallery.identify(london("001", "smiling_front"))
    assert before.match == "ada" and after.candidates[0].score > before.candidates[0].score


def test_a_result_does_not_depend_on_the_batch_or_the_interface(gallery, london, london_people):
    paths = [london(person, "smiling_left_profile") for person in london_people[25:35]]
    batch = [result.to_json() for result in gallery.identify_many(paths)]
    assert lines(run("identify", gallery.label, *paths[::-1], "--json"))[::-1] == batch
    assert [face.to_json() for face in gallery.identify(paths[4].read_bytes())] == batch[4]["faces"]


@pytest.mark.parametrize("limit", ["", "AVX2"])
def test_float32_gives_the_same_names(gallery, london, london_people, limit):
    paths = [london(person, "smiling_right_profile") for person in london_people[20:40]]
    fast, plain = (
        [
            line["faces"][0]
            for line in lines(run("identify", gallery.label, *paths, "--json", env=env))
        ]
        for env in (
            {"ONEDNN_MAX_CPU_ISA": limit} if limit else {},
            {"SIDEFACE_PRECISION": "f32", "ONEDNN_MAX_CPU_ISA": "AVX2"},
        )
    )
    assert [face["match"] for face in fast] == [face["match"] for face in plain]
    scores = [[face["candidates"][0]["score"] for face in each] for each in (fast, plain)]
    gaps = np.abs(np.subtract(*scores))
    assert np.median(gaps) < 0.15 and gaps.max() < 0.8
    assert gaps.any() or not Arithmetic.here().integers


def test_8_bit_rounding_keeps_the_embedding_on_any_processor(london):
    """The quantised graph is run in floats, as a processor without 8-bit sums can."""
    engine, picture = sideface.load_engine(), Photo(london("002")).picture()
    describer, embeddings = engine.describer, []
    crop = describer.alignment.crop(picture, engine.locator.find(picture)[0], 0)
    for ranges in ((), describer.ranges):
        model = describer.network.read((1, *crop.shape))
        if ranges:
            quantise(model, ranges)
        compiled = (
            openvino().Core().compile_model(model, "CPU", {HINT: "f32", "LP_TRANSFORMS_MODE": "NO"})
        )
        embeddings.append(unit(compiled([crop[None]])[0][0]))
    assert 0.995 < np.dot(*embeddings) < 0.99999


def test_a_scenes_faces_do_not_depend_on_the_photos_before_it(shared):
    scenes = sorted((shared / "data/wider").rglob("*.jpg"))[::20]
    assert lines(run("locate", *scenes[::-1], "--json"))[::-1] == lines(
        run("locate", *scenes, "--json")
    )


def test_a_processor_from_before_avx2_names_people_too(gallery, london):
    side = london("001", "smiling_left_profile")
    (line,) = lines(
        run("identify", gallery.label, side, "--json", env={"ONEDNN_MAX_CPU_ISA": "AVX"})
    )
    assert line["faces"][0]["match"] == "001"


def test_without_vnni_no_sum_of_two_products_can_saturate(shared):
    describer, largest = sideface.load_engine().describer, {}
    for without_vnni in (False, True):
        model = describer.network.read((1, 112, 112, 3))
        quantise(model, describer.ranges, without_vnni=without_vnni)
        sums = []
        for node in (n for n in model.get_ops() if n.get_type_name() == "FakeQuantize"):
            values, _, top, *_ = (each.get_node() for each in node.input_values())
            if values.get_type_name() == "Constant":
                weights = np.round(127 * values.get_data() / top.get_data())
                sums.append(np.abs(weights[:, ::2] + weights[:, 1::2]).max())
        largest[without_vnni] = 255 * max(sums)
    assert largest[True] < 2**15 < largest[False]


def test_poor_faces_stay_unnamed_with_the_reason(gallery, london):
    photo = Image.open(london("002", "smiling_front"))
    masked = photo.copy()
    ImageDraw.Draw(masked).rectangle((220, 345, 460, 540), fill=(150, 200, 230))
    ImageDraw.Draw(masked).rectangle((240, 290, 335, 345), fill="black")
    for spoilt, reason in (
        (photo.resize((42, 42), Image.Resampling.LANCZOS), quality.TOO_SMALL),
        (photo.filter(ImageFilter.GaussianBlur(14)), quality.TOO_BLURRED),
        (masked, quality.HIDDEN),
    ):
        (face,) = gallery.identify(spoilt)
        assert (face.match, face.reason) == (None, reason) and face.candidates


def test_every_page_of_a_tiff_and_a_scan_on_its_side(gallery, london):
    first, second = (
        Image.open(london("001", "neutral_left_profile")),
        Image.open(london("002", "smiling_front")),
    )
    scans = encode(first, "TIFF", save_all=True, append_images=[second.rotate(90)])
    assert [(face.page, face.match) for face in gallery.identify(scans)] == [(1, "001"), (2, "002")]


def test_verify_is_symmetric_and_calibrated(london):
    front, side, other = (
        london("001"),
        london("001", "smiling_left_profile"),
        london("004", "smiling_left_profile"),
    )
    same = sideface.verify(front, side)
    assert same.same and same.score == sideface.verify(side, front).score
    assert not sideface.verify(front, other).same
    assert sideface.verify(front, side, fpir=1e-6).threshold > same.threshold + 2


def test_a_photo_with_no_clear_main_face_is_refused(gallery, london):
    couple = np.hstack([Image.open(london(person)) for person in ("001", "002")])
    with pytest.raises(sideface.FaceError, match="no clear main"):
        gallery.enroll("ada", couple)


def test_a_folder_of_many_people_under_one_name_is_refused(tmp_path, london, london_people):
    (tmp_path / "photos/fronts").mkdir(parents=True)
    for person in london_people[1:9]:
        shutil.copy(london(person), tmp_path / "photos/fronts")
    (tmp_path / "photos/ada").mkdir()
    for view in (
        "neutral_front",
        "smiling_left_profile",
        "neutral_right_profile",
        "smiling_left_3quarter",
    ):
        shutil.copy(london("001", view), tmp_path / "photos/ada")
    assert (
        "different people" in run("enroll", tmp_path / "g.db", tmp_path / "photos", status=1).stderr
    )
    assert lines(run("people", tmp_path / "g.db", "--json")) == [{"person": "ada", "photos": 4}]
    run("enroll", tmp_path / "g.db", tmp_path / "photos", "--allow-mixed")


def test_check_finds_a_double_and_a_misfiled_photo(gallery, london):
    assert gallery.check() == []
    gallery.enroll("double", london("001", "smiling_front"))
    for view in ("smiling_front", "smiling_left_3quarter"):
        gallery.enroll("004", london("004", view))
    gallery.enroll("004", london("144"), allow_mixed=True)
    found = {(finding.kind, finding.people): finding.message for finding in gallery.check()}
    assert set(found) == {("duplicate", ("001", "double")), ("misfit", ("004",))}
    assert "144_03.jpg" in found["misfit", ("004",)]


def test_rebuild_between_the_built_in_engines(gallery, london):
    probe = london("002", "smiling_left_profile")
    before = gallery.identify(probe)[0].candidates[0].score
    gallery.rebuild("paper")
    assert best(gallery.identify(london("002"))) == "002"
    gallery.rebuild("sface")
    assert gallery.identify(probe)[0].candidates[0].score == pytest.approx(before, abs=0.3)
