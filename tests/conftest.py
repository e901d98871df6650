import os
import secrets
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sideface
from tests.helpers import SHARED, save_head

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
