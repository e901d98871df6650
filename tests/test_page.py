"""The page, in real Chromium."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import sideface
from benchmarks.scale import fill
from sideface.research.datasets.reading import read_dataset
from tests.helpers import blank, head, save_head, serving

ODD_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def gallery(tmp_path, fitted):
    with sideface.Gallery(tmp_path / "people.db", fitted) as gallery:
        gallery.enroll_many([(ODD_NAME, head(0)), *((f"p{n}", head(n)) for n in range(1, 6))])
        yield gallery


@pytest.fixture
def visit(browser, gallery):
    errors = []
    with contextlib.ExitStack() as stack:

        def visit(*options, width=1200):
            url = stack.enter_context(serving(gallery.label, *options))
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 800}))
            page.set_default_timeout(15_000)
            page.on("pageerror", lambda error: errors.append(error))
            page.on(
                "request", lambda r: r.url.startswith((url, f"blob:{url}")) or errors.append(r.url)
            )
            page.on(
                "dialog",
                lambda dialog: (
                    dialog.accept() if dialog.type == "confirm" else errors.append(dialog)
                ),
            )
            page.goto(f"{url}/#token=secret")
            return page

        yield visit
    assert errors == []


def drop(page, label, **photos):
    files = [
        {"name": f"{name}.jpg", "mimeType": "image/jpeg", "buffer": data}
        for name, data in photos.items()
    ]
    page.get_by_label(label).set_input_files(files)


def test_identify_correct_and_confirm(visit, gallery):
    page = visit()
    drop(page, "to identify", probe=head(0, 0, 1))
    expect(page.locator(".verdict h3")).to_have_text(ODD_NAME)
    assert "secret" not in page.url
    score = page.locator(".score").first
    before, box = score.inner_text(), page.get_by_label("left eye point").bounding_box()
    page.mouse.move(box["x"] + 15, box["y"] + 15)
    page.mouse.down()
    page.mouse.move(box["x"] - 5, box["y"] + 40, steps=4)
    page.mouse.up()
    expect(page.locator(".verdict")).to_contain_text("your landmarks")
    expect(score).not_to_have_text(before)
    page.get_by_label(f"Confirm that this is {ODD_NAME}").click()
    expect(page.locator("#toast")).to_contain_text("Added")
    assert [photo.face.hand_placed for photo in gallery.photos(ODD_NAME)] == [False, True]


def test_points_from_nothing_by_keyboard_at_phone_width(visit):
    page = visit(width=360)
    drop(page, "to identify", wall=blank(), notes=b"words")
    expect(page.locator(".verdict h3")).to_have_text("No face found")
    expect(page.get_by_role("alert")).to_contain_text("Not a photo")
    page.get_by_role("button", name="Facing left").press("Enter")
    expect(page.locator(".verdict h3")).to_have_text("Unknown")
    eye = page.get_by_label("eye point")
    before = eye.bounding_box()["x"]
    page.keyboard.press("Shift+ArrowRight")
    assert eye.bounding_box()["x"] > before + 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_enrol_search_rename_and_forget_among_10000(visit, gallery):
    fill(gallery.label, 10_000)
    page = visit()
    page.get_by_role("link", name="Enrol").click()
    drop(page, "to enrol", ada=head(7), wall=blank())
    page.get_by_role("button", name="Enrol 2 photos").click()
    expect(page.locator("#toast")).to_have_text("1 of 2 photos enrolled.")
    page.get_by_role("link", name="People").click()
    expect(page.locator("button.tile")).to_have_count(48)
    page.get_by_label("Search by name").fill("ADA")
    expect(page.locator("button.tile")).to_have_count(1)
    expect(page.locator("button.tile img")).to_have_js_property("naturalWidth", 160)
    page.locator("button.tile").press("Enter")
    page.get_by_label("Name", exact=True).fill("Ada L")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Ada L").click()
    page.get_by_role("button", name="Forget this person").click()
    expect(page.get_by_text("Nobody has that name.")).to_be_visible()
    assert len(gallery) == 10_006


def test_labels_are_saved_as_the_csv_that_fit_reads(visit, tmp_path):
    for n in (1, 2):
        save_head(tmp_path / f"set/p{n}/side.jpg", n, -90)
    page = visit("--label", tmp_path / "set", "--labels", tmp_path / "points.csv")
    page.get_by_label("nose tip point").press("Shift+ArrowLeft")
    page.get_by_role("button", name="Save and go on").click()
    expect(page.get_by_text("1 of 2 saved")).to_be_visible()
    first, second = read_dataset(tmp_path / "points.csv").samples
    (automatic,) = sideface.locate_faces(first.path, engine="paper")
    assert first.landmarks()["nose"][0] < automatic.landmarks["nose"][0] - 3
    assert second.landmarks() is None
