"""The score means the same for every face. The rates on unseen people are in benchmarks/."""

import numpy as np
import pytest

import sideface
from sideface.core.arrays import unit
from sideface.core.parallel import ordered_map
from sideface.media.photos import Photo
from tests.helpers import ROOT

# Release 0.1 passed 95% of pairs of infants, and half of the pairs of children.
ENGINES = ["sface", ROOT / "tests/fixtures/model-format-1-sface.safetensors"]


def passing(engine, paths):
    found = ordered_map(lambda path: engine.probes(Photo(path))[:1], paths)
    faces = [face for each in found for face in each]
    return engine.scorer.margins(faces, faces, 0.01) >= 0


@pytest.mark.parametrize("engine", ENGINES, ids=["built in", "fitted by 0.1"])
@pytest.mark.parametrize(
    "group",
    [{"age": "0-2"}, {"age": "more than 70"}, {"race": "East Asian", "gender": "Female"}],
    ids=str,
)
def test_strangers_of_one_group_pass_as_rarely_as_any(fairface, engine, group):
    passes = passing(sideface.load_engine(engine), fairface(**group)[:70])
    assert passes.diagonal().all() and passes[~np.eye(len(passes), dtype=bool)].mean() < 0.02


def test_children_in_old_prints(shared):
    paths = sorted((shared / "data/fgnet").glob("*A0[56].jpg"))
    passes = passing(sideface.load_engine(), paths)
    same = np.equal.outer(*[[path.name[:3] for path in paths]] * 2)
    assert (
        passes[~same].mean() < 0.04 and passes[same & ~np.eye(len(paths), dtype=bool)].mean() > 0.7
    )


def test_enrolment_and_check_tell_infants_apart(fairface, tmp_path):
    infants = fairface(age="0-2")[:30]
    with sideface.Gallery(tmp_path / "g.db") as gallery:
        mixed = gallery.enroll_many(("baby", path) for path in infants[:10])
        assert {result.status for result in mixed} == {"refused"}
        gallery.enroll_many((path.stem, path) for path in infants)
        assert len(gallery) > 25 and gallery.check() == []


def test_no_centre_is_anybodys_template(shared, london, london_people):
    engine = sideface.load_engine()
    templates = np.vstack([engine.probes(Photo(london(p)))[0].template for p in london_people])
    assert (unit(engine.model.population.centres) @ templates.T).max() < 0.75
