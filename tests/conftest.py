import csv
import os
import secrets
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sideface
from tests.helpers import SHARED, blank, save_head

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No test may download: without the shared weights, this folder does not exist.
os.environ["SIDEFACE_MODELS"] = str(SHARED / "models")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SIDEFACE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        pytest.skip(f"needs the photos and weights in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def london(shared):
    """london("001", "smiling_left_profile") is that photo's path."""
    return lambda person, view="neutral_front": next(
        (shared / "data/london" / view).glob(f"{person}_*.jpg")
    )


@pytest.fixture(scope="session")
def london_people(shared):
    return sorted(path.stem[:3] for path in (shared / "data/london/neutral_front").glob("*.jpg"))


@pytest.fixture(scope="session")
def london_gallery(london, london_people, tmp_path_factory):
    """The first 30 people, enrolled with the default engine. Copy it before changing it."""
    path = tmp_path_factory.mktemp("london") / "people.db"
    with sideface.Gallery(path) as gallery:
        gallery.enroll_many((person, london(person)) for person in london_people[:30])
    return path


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """A folder for each of 100 made-up people, with front.jpg and side.jpg."""
    from sideface.core.parallel import ordered_map

    root = tmp_path_factory.mktemp("pairs")
    jobs = [
        (n, view, yaw) for n in range(100) for view, yaw in (("front", 0), ("side", 90 * (-1) ** n))
    ]
    list(
        ordered_map(
            lambda job: save_head(root / f"p{job[0]}" / f"{job[1]}.jpg", job[0], job[2]), jobs
        )
    )
    return root


@pytest.fixture(scope="session")
def fitted(pairs, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "heads.safetensors"
    sideface.fit(pairs, "paper").save(path)
    return path


@pytest.fixture
def postgres_url():
    server = os.environ.get("SIDEFACE_TEST_POSTGRES")
    if not server:
        pytest.skip("needs SIDEFACE_TEST_POSTGRES, the URL of a server with pgvector")
    import psycopg

    name = f"sideface_test_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{server.rsplit('/', 1)[0]}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new gallery can be made, in each store."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(Path(tmp_path, "people.db"))


@pytest.fixture(scope="session")
def networks(shared, tmp_path_factory):
    """SFace as InsightFace exports a network (RGB in ±1), and as AdaFace does (BGR in ±1)."""
    import numpy as np
    import onnx

    from sideface.networks.downloads import SFACE

    folder = tmp_path_factory.mktemp("networks")
    for name in ("rgb", "bgr"):
        model = onnx.load(SFACE.path())
        graph = model.graph
        del graph.input[1:]
        for node in [node for node in graph.node if node.op_type in ("Sub", "Mul")]:
            graph.node.remove(node)
        next(node for node in graph.node if node.op_type == "Conv").input[0] = "data"
        if name == "bgr":
            graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 1, 0]), "order"))
            gather = onnx.helper.make_node("Gather", ["data", "order"], ["rgb"], axis=1)
            graph.node.insert(0, gather)
            next(node for node in graph.node if node.op_type == "Conv").input[0] = "rgb"
        onnx.save(model, folder / f"{name}.onnx")
    return folder


@pytest.fixture(scope="session")
def fairface(shared):
    """fairface(age="0-2") is the paths of those photos."""
    with (shared / "data/fairface/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    return lambda **labels: [
        shared / "data/fairface" / row["photo"] for row in rows if labels.items() <= row.items()
    ]


@pytest.fixture
def archive(london, tmp_path):
    """Four people's photos, as 001/001-0.jpg to 001-3.jpg: two fronts, a quarter and a profile."""
    views = ("neutral_front", "smiling_front", "neutral_left_3quarter", "smiling_right_profile")
    for person in ("001", "002", "004", "005"):
        (tmp_path / "archive" / person).mkdir(parents=True)
        for number, view in enumerate(views):
            path = tmp_path / f"archive/{person}/{person}-{number}.jpg"
            shutil.copyfile(london(person, view), path)
    return tmp_path / "archive"


@pytest.fixture
def library(location, archive):
    """A gallery in each store that has scanned `archive`."""
    with sideface.Gallery(location) as gallery:
        gallery.scan(archive)
        yield gallery


@pytest.fixture(scope="session")
def small(pairs, tmp_path_factory):
    """Forty people, of whom one has no face in their profile and one none in their frontal."""
    root = tmp_path_factory.mktemp("small")
    for n in range(40):
        shutil.copytree(pairs / f"p{n}", root / f"p{n}")
    for name in ("p1/side.jpg", "p2/front.jpg"):
        (root / name).write_bytes(blank())
    return root


@pytest.fixture
def server(postgres_url):
    """A connection of its own, whose `holds` says if the database's files have these bytes."""
    import psycopg

    class Server(psycopg.Connection):
        def holds(self, text):
            self.execute("CHECKPOINT")
            folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database())"
            read = f"pg_read_binary_file({folder} || '/' || name, 0, {2**27}, true)"
            query = f"SELECT bool_or(position(%s IN {read}) > 0) FROM pg_ls_dir({folder}) AS name"
            return self.execute(query, (text.encode(),)).fetchone()[0]

    with Server.connect(postgres_url, autocommit=True) as connection:
        yield connection
