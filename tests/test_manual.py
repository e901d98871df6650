"""The manual's examples, run as they are written, in a folder with a user's photos."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from benchmarks import clips
from sideface.cli.app import app
from tests.helpers import ROOT, drawing, head, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block marked `sh` or `python` is run. One marked `console` needs things that a test cannot have.
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_demo_needs_no_weights_and_no_data(tmp_path):
    done = run("demo", "--out", tmp_path / "demo", env={"SIDEFACE_MODELS": str(tmp_path / "none")})
    numbers = json.loads((tmp_path / "demo/results.json").read_text())
    assert numbers["first"] >= 28 and numbers["named"] >= 22 and numbers["strangers_named"] <= 1
    assert "0 mix people" in done.stdout and "sideface serve" in done.stdout
    assert "synthetic" in done.stdout and "sideface identify" in done.stdout
    assert "no evidence of accuracy" in (tmp_path / "demo/report.html").read_text()
    own = (tmp_path / "demo/sides/head-050.jpg").rename(tmp_path / "head-shot.jpg")
    run("enroll", tmp_path / "demo/people.db", own, "--name", "Ada")
    assert "photos of your own" in run("demo", "--out", tmp_path / "demo", status=2).stderr
    (tmp_path / "demo/people.db").unlink()
    mine = tmp_path / "demo/fronts/head-001.jpg"
    mine.write_bytes(head(1))
    assert "did not draw" in run("demo", "--out", tmp_path / "demo", status=2).stderr
    assert mine.read_bytes() == head(1)
    (tmp_path / "mine/fronts").mkdir(parents=True)
    assert "new folder" in run("demo", "--out", tmp_path / "mine", status=2).stderr


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, london, london_people):
    copies = {"ada-front.jpg": london("001"), "side.jpg": london("001", "smiling_left_profile")}
    for name, person in zip(("ada", "grace", "emmy"), london_people, strict=False):
        copies[f"fronts/{name}.jpg"] = london(person)
        copies[f"scans/{person}.jpg"] = london(person, "smiling_right_profile")
    for person in london_people[10:30]:
        copies[f"pairs/{person}/front.jpg"] = london(person)
        copies[f"pairs/{person}/side.jpg"] = london(person, "neutral_left_profile")
    for name, source in copies.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, tmp_path / name)
    actor = clips.Actor([drawing(1).pixels], 0, 1, 0, 1, 256)
    clips.write(tmp_path / "clip.mp4", clips.scene([actor], (0, 0.1, 0.2), (400, 280)))

    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_the_reference_names_every_command_and_option():
    reference = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, command in get_command(app).commands.items():
        options = [each.opts[0] for each in command.params if each.opts[0].startswith("--")]
        assert [word for word in (f"`{name}", *options) if word not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
