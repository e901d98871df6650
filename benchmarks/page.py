"""The page on a large library, in Chromium: python -m benchmarks.page GALLERY

Make the gallery with `python -m benchmarks.library --keep GALLERY`. Each view is timed from the
click until its content is drawn, on its first visit; pictures arrive after that.
"""

from __future__ import annotations

import argparse
import shutil
import time
from collections.abc import Callable, Iterator

from playwright.sync_api import Page, sync_playwright

from benchmarks.common import print_table
from benchmarks.rest import TOKEN, serving
from sideface import Gallery

_FRAMES = """async () => {
    const gaps = [];
    for (let last = performance.now(), i = 0; i < 120; i++) {
        scrollBy(0, 25);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps.sort((a, b) => a - b)[114];
}"""


def _until(page: Page, start: Callable[[], object], selector: str) -> str:
    began = time.perf_counter()
    start()
    page.wait_for_function("s => document.querySelector(s)", arg=selector, polling="raf")
    return f"{time.perf_counter() - began:.2f} s"


def rows(page: Page, gallery: Gallery) -> Iterator[tuple[str, str]]:
    group = gallery.groups(unnamed=True)[0]
    person = max(gallery.named_people(), key=lambda each: each.confirmed).id
    for label, view, selector in (
        ("People", "people", "a.person"),
        ("Unnamed groups", "sort/groups", ".group"),
        ("Single faces", "sort/alone", ".groups.small"),
        ("Groups that may be one person", "sort/alike", ".matches, p.card"),
        ("A group", f"group/{group.id}", ".tile"),
        ("A person", f"person/{person}/confirmed", ".heading ~ * .tile"),
        ("Their near misses", f"person/{person}/near", "a[aria-current][href$=near]"),
        ("Tags and folders", "folders", ".path"),
    ):
        go = f"location.hash = '#/{view}'"
        yield (
            label,
            _until(
                page, lambda go=go: page.evaluate(go), f"main:not(:has(.loading)) :is({selector})"
            ),
        )
        page.wait_for_timeout(1500)
    page.evaluate("location.hash = '#/sort/groups'")
    yield "Scrolling the groups: the slowest frame in 20", f"{page.evaluate(_FRAMES):.0f} ms"
    field = page.get_by_role("combobox").first
    field.fill(f"named at {time.time()}")
    page.wait_for_timeout(1000)
    gone = f"main[aria-busy=false]:not(:has([href='#/group/{group.id}']))"
    yield (
        "Naming a group, until it has left the list",
        _until(page, lambda: field.press("Enter"), gone),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gallery")
    location = parser.parse_args().gallery
    with (
        Gallery(location, must_exist=True) as gallery,
        serving(location) as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            bypass_csp=True
        )
        page.goto(f"http://127.0.0.1:{server.port}/#token={TOKEN}")
        page.evaluate("location.hash = '#/enrol'")
        page.wait_for_timeout(1500)
        page.reload()
        page.wait_for_selector(".drop")
        print_table(("View", "Time"), rows(page, gallery))


if __name__ == "__main__":
    main()
