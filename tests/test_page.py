"""The page, in real browsers."""

import contextlib
import os
import re
import shutil
import signal

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import sideface
from benchmarks.rest import serving
from sideface.research.datasets.reading import read_dataset
from tests.helpers import add_second_group, blank, by_name, encode, save_head, side_by_side

ODD_NAME = "<img src=x onerror=alert(1)>"
# The browser, the store, and whether it is a phone.
SETTINGS = {
    "chromium": ("chromium", "sqlite", False),
    "firefox on postgres": ("firefox", "postgres", False),
    "phone": ("chromium", "sqlite", True),
}
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def launch():
    with sync_playwright() as playwright, contextlib.ExitStack() as stack:
        opened = {}

        def launch(name):
            path = (
                shutil.which(name) or shutil.which(f"{name}-browser") or shutil.which(f"{name}-esr")
            )
            if not path:
                pytest.skip(f"needs {name} on the PATH")
            quiet = [
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-quic",
            ]
            options = {"args": quiet} if name == "chromium" else {"channel": "moz-firefox"}
            if name not in opened:
                opened[name] = stack.enter_context(
                    getattr(playwright, name).launch(executable_path=path, **options)
                )
            return opened[name]

        yield launch


@pytest.fixture(params=SETTINGS)
def setting(request):
    return SETTINGS[request.param]


@pytest.fixture
def location(setting, request, tmp_path):
    return (
        request.getfixturevalue("postgres_url")
        if setting[1] == "postgres"
        else str(tmp_path / "g.db")
    )


@pytest.fixture
def visit(launch, setting, location, shared):
    """visit(view, *options) starts a server and opens its link. `page.server` is its pid."""
    errors, (browser, _, is_phone) = [], setting
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    with contextlib.ExitStack() as stack:

        def visit(view="", *options):
            server = stack.enter_context(serving(location, *options))
            url = f"http://127.0.0.1:{server.port}"
            context = stack.enter_context(
                launch(browser).new_context(**(phone if is_phone else {}))
            )
            page = context.new_page()
            page.set_default_timeout(15_000)
            page.on("pageerror", lambda error: errors.append(error))
            page.on(
                "request", lambda r: r.url.startswith((url, f"blob:{url}")) or errors.append(r.url)
            )
            page.on("dialog", lambda dialog: errors.append(dialog))
            page.goto(f"{url}/#token=secret")
            expect(page.get_by_role("button", name="Undo")).to_be_visible()
            page.server, page.is_phone = server.pid, is_phone
            return go(page, view) if view else page

        yield visit
    assert errors == []


def go(page, view):
    page.evaluate("view => { location.hash = '#/' + view }", view)
    return page


def press(page, target, role="button"):
    """By touch on a phone. It waits until the page is no longer busy."""
    found = page.get_by_role(role, name=target, exact=True) if isinstance(target, str) else target
    expect(page.locator("main[aria-busy=false], dialog").first).to_be_visible()
    page.wait_for_timeout(350 * page.is_phone)  # or two taps would be a double one
    found.first.tap() if page.is_phone else found.first.click()


def said(page, text):
    expect(page.locator(".toast")).to_contain_text(text)


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def drop(page, label, **photos):
    files = [
        {"name": name.replace("_", "."), "mimeType": "image/jpeg", "buffer": data}
        for name, data in photos.items()
    ]
    page.get_by_label(label).set_input_files(files)


def assert_accessible(page):
    expect(page.locator(".loading")).to_have_count(0)
    found = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not re.search(r"`|--\w", page.locator("body").inner_text())


def test_from_nothing_to_written_tags(visit, archive, location):
    page = visit()
    assert "secret" not in page.url
    assert_accessible(page)
    enter(page.get_by_label("Folder", exact=True), str(archive))
    cards = page.locator(".group")
    expect(cards).to_have_count(4)
    expect(cards.locator("img").first).to_have_js_property("naturalWidth", 160)
    assert_accessible(page)
    cards.get_by_role("combobox").first.focus()
    for name in (ODD_NAME, "Ben", "Cy"):
        page.keyboard.type(name + "\n")
        said(page, f"Named 4 faces {name}")
    page.reload()
    press(page, "Undo")
    expect(cards).to_have_count(2)
    press(page, "Tags & folders", "link")
    press(page, "Write tags")
    expect(page.get_by_text("8 sidecars written")).to_be_visible()
    assert_accessible(page)
    assert len(list(archive.glob("*/*.xmp"))) == 8
    with sideface.Gallery(location) as gallery:
        assert [person.person for person in gallery.people()] == [ODD_NAME, "Ben"]


def test_a_name_in_use_merges_nobody_unasked(visit, library):
    library.name("Łukasz O’Brien", group=library.groups()[0].id)
    page = visit()
    field = page.get_by_role("combobox").first
    enter(field, "łukasz o'brien")
    expect(page.get_by_role("dialog")).to_contain_text("Is this the Łukasz O’Brien")
    assert_accessible(page)
    press(page, "Cancel")
    enter(field, "\u200b")
    said(page, "can be seen")
    assert [person.photos for person in library.people()] == [4]
    field.fill("obrien lukasz")
    press(page, page.get_by_role("option"))
    said(page, "Named 4 faces Łukasz")


def test_merge_split_and_set_aside(visit, library):
    page = visit()
    for number in (0, 1):
        press(page, page.locator(".group label").nth(number))
    press(page, "Merge")
    press(page, "See all 8 faces", "link")
    for number in (0, 1):
        press(page, page.locator(".tile label").nth(number))
    assert_accessible(page)
    page.keyboard.press("s")
    said(page, "Moved 2 faces")
    go(page, "sort")
    press(page, "Select all")
    press(page, "Set aside")
    expect(page.get_by_role("link", name="Set aside (4)")).to_be_visible()
    assert [group.size for group in library.groups(aside=True)] == [6, 4, 4, 2]


def test_two_groups_are_offered_as_one_person(visit, library, london, tmp_path):
    photos = [london("001", view) for view in ("smiling_left_3quarter", "neutral_right_3quarter")]
    add_second_group(library, photos, tmp_path / "other")
    page = visit("sort/alike")
    assert_accessible(page)
    press(page, "Two people")
    expect(page.get_by_text("No two groups look like")).to_be_visible()


def test_a_near_miss_is_one_click(visit, library, archive, london):
    library.enroll("Eve", london("144"))
    Image.open(london("144", "smiling_left_profile")).resize((44, 44)).save(archive / "small.png")
    library.scan()
    page = visit("sort/alone")
    press(page, "Confirm that this is Eve")
    said(page, "Named 1 face Eve")


def test_a_dropped_folder_gives_its_photos_and_a_link_wipes_nothing(visit):
    page = visit("enrol")
    page.evaluate(
        """bytes => {
            const data = [new Uint8Array(bytes)], zone = document.querySelector(".drop");
            const file = name => ({name, isFile: true, file: give => give(new File(data, name))});
            const folder = (name, ...inside) =>
                ({name, createReader: () => ({readEntries: give => give(inside.splice(0))})});
            const drop = item => zone.ondrop({preventDefault() {}, dataTransfer: {items: [item]}});
            const ada = folder("ada", file("1.jpg"));
            const tree = folder("fronts", file("ben.jpg"), file(".DS_Store"), ada);
            return drop({kind: "file", webkitGetAsEntry: () => tree})
                .then(() => drop({kind: "string"}));
        }""",
        list(blank()),
    )
    said(page, "holds no photos")
    for file, name in (("1.jpg", "ada"), ("ben.jpg", "ben")):
        expect(page.get_by_label(f"The person in {file}")).to_have_value(name)
    expect(page.get_by_role("button", name="Enrol 2 photos")).to_be_visible()


def test_slips_among_a_persons_guesses_decide_nothing(visit, library):
    library.name("Ada", face=by_name(library)["001-0"].id)
    page = visit("people")
    assert_accessible(page)
    press(page, page.get_by_role("link", name="Ada"))
    press(page, page.locator(".tile label"))
    page.get_by_role("button", name="Not this person").dblclick()
    expect(page.get_by_role("link", name="Rejected (1)")).to_be_visible()
    for _ in range(3):
        page.keyboard.press("Space")
    assert_accessible(page)
    assert [len(library.faces("Ada", kind=kind)) for kind in ("user", "match", "rejected")] == [
        1,
        2,
        1,
    ]
    page.keyboard.press("a"), page.keyboard.press("c")
    expect(page.get_by_role("link", name="Confirmed (3)")).to_be_visible()
    expect(page.get_by_text("No guess is waiting")).to_be_visible()


def test_a_stale_tab_erases_no_more_than_it_says(visit, library):
    first, second = (by_name(library)[f"001-{n}"].id for n in (0, 1))
    library.name("Ada", face=[first, second])
    page = visit(f"person/{library.find_person('Ada')}/confirmed")
    press(page, page.locator(".tile label"))
    press(page, "Erase…")
    library.forget("Ada", second)
    press(page, "Erase for good")
    said(page, "last confirmed face")
    assert len(library) == 1
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("heading", name="Ada")).to_be_visible()


def test_people_keeps_its_search_and_a_dialog_its_error(visit, library):
    for name, group in zip(("Zoë", "Ángel Smith", "Søren Smith"), library.groups(), strict=False):
        library.name(name, group=group.id)
    page = visit("people")
    press(page, "Sort by name")
    expect(page.locator(".person strong")).to_have_text(["Ángel Smith", "Søren Smith", "Zoë"])
    page.get_by_label("Search by name").fill("smith soren")
    expect(page.locator(".person")).to_have_count(1)
    press(page, page.locator(".person"))
    press(page, "Rename…")
    enter(page.get_by_label("Name", exact=True), "zoë")
    expect(page.get_by_role("dialog")).to_contain_text("There already is somebody called Zoë")
    enter(page.get_by_label("Name", exact=True), "Søren K Smith")
    said(page, "Renamed")
    page.go_back()
    expect(page.locator(".person strong")).to_have_text(["Søren K Smith"])


def test_the_whole_photo(visit, library, archive, london):
    side_by_side((london("001"), 675), (london("144"), 400)).rotate(90, expand=True).save(
        archive / "z.jpg"
    )
    library.scan()
    large, small = (face for face in library.faces() if face.path.endswith("z.jpg"))
    page = visit(f"face/{small.id}")
    expect(page.locator(".box")).to_have_count(2)
    assert_accessible(page)
    stage, box = (
        page.locator(".stage").bounding_box(),
        page.locator(".box[aria-current]").bounding_box(),
    )
    assert stage["width"] > stage["height"] and box["x"] > stage["x"] + 0.6 * stage["width"]
    press(page, "Not a face")
    expect(page.locator(".box")).to_have_count(1)
    press(page, "Add a missed face")
    middle = {"x": 0.815 * stage["width"], "y": 0.32 * stage["height"]}
    page.get_by_label("Size").press("ArrowLeft")
    page.locator(".stage").click(position=middle)
    press(page, "Add this face")
    said(page, f"Added face {small.id}")
    press(page, "Correct its points")
    page.get_by_label("chin point").press("Shift+ArrowDown")
    press(page, "Save the points")
    said(page, "Corrected")
    assert library.located(large.id).hand_placed


def test_in_identify_the_second_word_replaces_the_first(visit, library, london):
    for name, group in zip(("Ada", "Ben"), library.groups(), strict=False):
        library.name(name, group=group.id)
    page = visit("identify")
    drop(page, "to identify", new_jpg=london("144").read_bytes(), notes_txt=b"words")
    expect(page.get_by_role("alert")).to_contain_text("Not a photo")
    field = page.get_by_role("combobox")
    field.fill("Evv")
    page.get_by_label("nose tip point").press("Shift+ArrowLeft")
    expect(page.locator(".verdict")).to_contain_text("your landmarks")
    press(page, "Back to the first points")
    expect(page.locator(".verdict")).not_to_contain_text("your landmarks")
    assert_accessible(page)
    field.press("Enter")
    expect(page.locator(".verdict h4")).to_have_text("Evv")
    enter(field, "Eve")
    expect(page.locator(".verdict h4")).to_have_text("Eve")
    assert [(f.title, f.source) for f in library.faces("Eve")] == [("new.jpg", "user")]
    field.fill("typing, so the page holds still")
    library.forget("Ben")
    press(page, "Confirm that this is Ben")
    said(page, "no longer")
    assert [person.person for person in library.people()] == ["Ada", "Eve"]


def test_points_from_nothing_by_keyboard(visit):
    page = visit("identify")
    drop(page, "to identify", wall_jpg=blank())
    expect(page.locator(".verdict h4")).to_have_text("No face found")
    page.get_by_role("button", name="Facing left").press("Enter")
    expect(page.locator(".verdict h4")).to_have_text("Unknown")
    eye = page.get_by_label("eye point")
    before = eye.get_attribute("style")
    eye.press("Shift+ArrowRight")
    expect(eye).not_to_have_attribute("style", before)
    press(page, "Undo the move")
    expect(eye).to_have_attribute("style", before)


def test_enrol_loses_no_typed_name_and_counts_truly(visit, london):
    page = visit("enrol")
    drop(page, "to enrol", a_tif=encode(Image.open(london("001")), "TIFF"))
    page.get_by_label("The person in a.tif").fill("Ada")
    drop(page, "to enrol", wall_jpg=blank())
    page.get_by_label("One name for all").fill("x"), page.get_by_label("One name for all").fill("")
    expect(page.locator(".matches img").first).to_have_js_property("naturalWidth", 320)
    assert_accessible(page)
    press(page, "Enrol 2 photos")
    said(page, "1 of 2 photos enrolled.")
    expect(page.get_by_text("Enrolled as Ada")).to_be_visible()
    drop(page, "to enrol", Ada_jpg=london("144").read_bytes())
    press(page, "Enrol 2 photos")
    press(page, "Yes, the same person")
    expect(page.get_by_role("dialog")).to_contain_text("looks like none of Ada")
    page.get_by_role("button", name="Cancel").click()
    said(page, "0 of 2 photos enrolled.")


def test_labels_keep_edits_on_the_page_and_in_the_table(visit, tmp_path):
    for n in (1, 2, 3):
        save_head(tmp_path / f"set/p{n}/side.jpg", n, -90)
    table = tmp_path / "points.csv"
    options = ("--label", tmp_path / "set", "--labels", table, "--engine", "paper")
    page = visit("", *options)
    page.get_by_label("nose tip point").press("Shift+ArrowLeft")
    press(page, "Skip")
    expect(page.get_by_role("heading", name="p2")).to_be_visible()
    page.get_by_role("button", name="Save and go on").dblclick()
    expect(page.get_by_role("heading", name="p3")).to_be_visible()
    assert_accessible(page)
    table.write_text(table.read_text("utf-8-sig").replace("p3,", "Cy,"), newline="\n")
    go(page, "label/1")
    expect(page.get_by_text("not saved yet")).to_contain_text("Your changes")
    press(page, "Save and go on")
    expect(page.get_by_text("2 of 3 saved")).to_be_visible()
    last, first, second = read_dataset(table).samples
    (automatic,) = sideface.locate_faces(first.path, engine="paper")
    assert first.landmarks()["nose"][0] < automatic.landmarks["nose"][0] - 3
    assert (last.person, last.landmarks(), second.pose) == ("Cy", None, "profile")
    (tmp_path / "set/p2").rename(tmp_path / "set/p2b")
    again = visit("", *options)
    expect(again.get_by_role("heading", name="p3")).to_be_visible()
    expect(again.get_by_text("2 of 3 saved")).to_be_visible()


def test_a_failing_or_stopped_server_is_said_to_be_so(visit, library):
    page = visit()
    page.route("**/api/name", lambda route: route.fulfill(status=502, body="<html>"))
    field = page.get_by_role("combobox").first
    enter(field, "Ada")
    said(page, "status 502")
    expect(field).to_have_value("Ada")
    page.evaluate("localStorage.setItem('token', 'old')")
    expect(page.get_by_role("alert").first).to_contain_text("prints a new one")
    page.evaluate("localStorage.setItem('token', 'secret')")
    page.unroute("**/api/name")
    os.kill(page.server, signal.SIGSTOP)
    field.press("Enter")
    os.kill(page.server, signal.SIGKILL)
    said(page, "does not answer")
    go(page, "people")
    expect(page.get_by_role("alert")).to_have_count(2)
    assert "Nobody" not in page.locator("main").inner_text() and len(library) == 0
