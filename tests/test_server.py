import contextlib
import json
import select
import socket
import time

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sideface
from sideface.web.guard import MAX_UPLOAD, MAX_WAITING
from tests.helpers import blank, head, serving, true_landmarks


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, fitted):
    with sideface.Gallery(tmp_path_factory.mktemp("served") / "people.db", fitted) as gallery:
        gallery.enroll_many((f"p{n}", head(n)) for n in range(6))
        yield gallery


@pytest.fixture(scope="module")
def api(gallery):
    with (
        serving(gallery.label) as url,
        httpx.Client(base_url=f"{url}/api", trust_env=False, timeout=30) as client,
    ):
        client.headers["Authorization"] = "Bearer secret"
        yield client


def begin_upload(api, length):
    """A connection on which only the head of an upload has been sent."""
    connection = socket.create_connection((api.base_url.host, api.base_url.port), 10)
    connection.sendall(
        b"POST /api/identify HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer secret\r\n"
        b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n" % length
    )
    return connection


def test_identify_gives_pythons_result_exactly(api, gallery):
    answer = api.post("/identify", files={"photo": ("side.jpg", head(3, 90))}).json()
    expected = [face.to_json() for face in gallery.identify(head(3, 90))]
    assert answer == {"image": "side.jpg", "error": None, "faces": expected}


def test_every_route_needs_the_token_and_no_other_site_is_let_in(api):
    routes = api.get("/openapi.json").json()["paths"]
    assert {"/api/identify", "/api/verify", "/api/enroll", "/api/people", "/api/health"} <= set(
        routes
    )
    calls = [(method, path) for path, methods in routes.items() for method in (*methods, "options")]
    for method, path in [*calls, ("get", "/api/openapi.json")]:
        for token in (b"", b"Bearer wrong", "Bearer sécret".encode()):
            answer = api.request(
                method, path[4:], headers={"Authorization": token, "Origin": "http://other.test"}
            )
            assert answer.status_code == 401 and "access-control-allow-origin" not in answer.headers
    page = api.get(api.base_url.copy_with(path="/"))
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "secret" not in page.text and "set-cookie" not in page.headers


def test_enrol_list_rename_verify_and_forget(api):
    form = {"person": "Zoë/../<b>", "landmarks": json.dumps(true_landmarks(9))}
    assert api.post("/enroll", data=form, files={"photo": head(9)}).json()["status"] == "enrolled"
    assert api.get("/people", params={"search": "ZOE"}).json()["people"] == [
        {"person": form["person"], "photos": 1}
    ]
    (photo,) = api.get("/photos", params={"person": form["person"]}).json()
    assert api.get(f"/faces/{photo['id']}/portrait").content.startswith(b"\xff\xd8")
    assert api.patch("/people", params={"person": form["person"], "name": "p1"}).status_code == 409
    assert api.post("/verify", files={"first": head(1), "second": head(1)}).json()["same"]
    statuses = [
        api.delete("/people", params={"person": form["person"]}).status_code for _ in range(2)
    ]
    assert statuses == [200, 404]
    assert (
        "no face"
        in api.post("/enroll", data={"person": "x"}, files={"photo": blank()}).json()["error"]
    )


json_values = st.recursive(
    st.none() | st.floats() | st.integers(-400, 400) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["eye", "left_eye", "right_eye", "nose", "mouth", "chin", "x"]), inner
        )
    ),
)
near_points = st.dictionaries(
    st.sampled_from(["eye", "left_eye", "right_eye", "nose", "mouth", "chin"]),
    st.lists(st.sampled_from([0, 100, 255]), min_size=2, max_size=2),
)


@given(
    st.sampled_from([head(1), head(1)[:900], b"", b"GIF89a"]),
    json_values | near_points,
    st.text(max_size=4),
)
def test_bad_requests_are_never_a_server_error(api, photo, landmarks, name):
    answer = api.post(
        "/identify", files={"photo": ("x", photo)}, data={"landmarks": json.dumps(landmarks)}
    )
    assert answer.status_code in (200, 422) and (answer.status_code == 200) == (
        answer.json()["error"] is None
    )
    assert "NaN" not in answer.text or answer.status_code == 422
    assert api.get("/photos", params={"person": f"{name}?"}).status_code in (404, 422)


def test_a_large_upload_is_refused_before_it_is_read(api):
    with begin_upload(api, MAX_UPLOAD + 1) as connection:
        assert b" 413 " in connection.recv(100)


def test_an_overloaded_server_answers_503_and_recovers(api):
    with contextlib.ExitStack() as stack:
        uploads = [stack.enter_context(begin_upload(api, 1000)) for _ in range(MAX_WAITING + 1)]
        (refused,) = select.select(uploads, [], [], 20)[0]
        assert b" 503 " in refused.recv(100)
        assert api.get("/people").status_code == 503
        assert api.get("/health").json()["status"] == "ok"
    assert 200 in (api.get("/people").status_code for _ in range(500))


def test_an_unknown_or_repeated_parameter_is_refused(api):
    for query in ("person=p1&id=7", "person=p1&photo=", "person=p0&person=p1"):
        assert api.delete(f"/people?{query}").status_code == 422
    assert api.post("/identify?fpri=0.1", files={"photo": head(1)}).status_code == 422
    assert api.get("/people").json()["total"] == 6


@contextlib.contextmanager
def client_of(*arguments):
    headers = {"Authorization": "Bearer secret"}
    with (
        serving(*arguments) as url,
        httpx.Client(base_url=f"{url}/api", headers=headers, trust_env=False, timeout=30) as api,
    ):
        yield api


def finished(api):
    while (job := api.get("/job").json())["running"]:
        time.sleep(0.05)
    return job["result"]


def test_the_library_by_rest(archive, location):
    with client_of(location, "--folder", archive) as api, sideface.Gallery(location) as gallery:
        assert api.post("/scan", json={"folders": [str(archive)]}).status_code == 202
        assert finished(api)["new_faces"] == 16
        group = api.get("/groups").json()["groups"][0]
        step = api.post("/name", json={"name": "Ada", "groups": [group["id"]]}).json()["step"]
        assert api.get("/faces").json()["faces"] == [face.to_json() for face in gallery.faces()]
        api.post("/write-tags")
        assert [each["status"] for each in finished(api)] == ["written"] * 4
        assert api.get("/export").content.startswith(b"PK")
        for status, answer in (
            (422, api.post("/name", json={"name": "Eve", "face": [1]})),
            (404, api.post("/name", json={"person_id": 99, "faces": [1]})),
            (404, api.get("/faces/99/picture")),
            (422, api.post("/faces", json={"photo": 1, "box": [10**30, -5, 0, 10**30]})),
            (409, api.post("/undo", params={"step": step + 1})),
        ):
            assert answer.status_code == status, answer.text
        assert api.post("/undo").json() == {"undone": "Named 4 faces Ada"} and len(gallery) == 0


def test_only_the_named_folders_can_be_seen_or_scanned(archive, tmp_path):
    (archive / "001/out").symlink_to(archive / "002")
    with client_of(tmp_path / "g.db", "--folder", archive / "001") as api:
        assert api.get("/browse").json()["folders"] == [str(archive / "001")]
        for path in (archive, archive / "001/../002", archive / "001/out", "~", "\0"):
            assert api.post("/scan", json={"folders": [str(path)]}).status_code == 422
            assert api.get("/browse", params={"path": str(path)}).status_code == 422
        assert (
            api.get(api.base_url.copy_with(path="/main.js"))
            .headers["content-type"]
            .startswith("text/javascript")
        )
