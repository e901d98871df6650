"""Face tags, in and out, with exiftool as the judge."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sideface import DataError, Gallery
from sideface.media.xmp import Packet
from tests.helpers import by_name, lines, run, side_by_side

# What undoes each EXIF orientation.
T = Image.Transpose
STORED = {1: None, 2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM}
STORED |= {5: T.TRANSPOSE, 6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}
BOXES = {"Ada": (200, 200, 480, 540), "Ben": (800, 90, 950, 280)}


@pytest.fixture(scope="module")
def exiftool():
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool on the PATH")

    def call(*arguments):
        command = ["exiftool", "-q", "-struct", "-j", "-n", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return json.loads(done.stdout)[0] if done.stdout else None

    return call


@pytest.fixture
def couple(london, tmp_path):
    """couple(orientation) saves Ada and Ben; it gives the path and their areas in stored pixels."""

    def save(orientation=1, suffix="jpg"):
        upright = side_by_side((london("001"), 675), (london("004"), 350))
        turned = lambda image: image.transpose(STORED[orientation]) if orientation > 1 else image  # noqa: E731
        areas, exif = {}, Image.Exif()
        for name, box in BOXES.items():
            mask = Image.new("L", upright.size)
            mask.paste(255, box)
            (width, height), (left, top, right, bottom) = turned(mask).size, turned(mask).getbbox()
            middle = ((left + right) / 2 / width, (top + bottom) / 2 / height)
            areas[name] = (*middle, (right - left) / width, (bottom - top) / height)
        exif[274] = orientation
        (tmp_path / "a").mkdir(exist_ok=True)
        turned(upright).save(path := tmp_path / f"a/couple.{suffix}", exif=exif)
        return path, areas

    return save


@pytest.fixture
def gallery(tmp_path):
    with Gallery(tmp_path / "g.db") as opened:
        yield opened


def mwg(areas):
    items = (
        f"{{Name={name},Type=Face,Area={{X={x},Y={y},W={w},H={h},Unit=normalized}}}}"
        for name, (x, y, w, h) in areas.items()
    )
    return f"-RegionInfo={{RegionList=[{','.join(items)}]}}"


def microsoft(areas):
    items = (
        f"{{PersonDisplayName={name},Rectangle={x - w / 2}|, {y - h / 2}|, {w}|, {h}}}"
        for name, (x, y, w, h) in areas.items()
    )
    return f"-RegionInfoMP={{Regions=[{','.join(items)}]}}"


def left_to_right(gallery):
    return [(face.person, face.source) for face in sorted(gallery.faces(), key=lambda f: f.box)]


def regions(exiftool, path):
    return {r.get("Name"): r["Area"] for r in exiftool(path)["RegionInfo"].get("RegionList", ())}


@pytest.mark.parametrize("orientation", STORED)
def test_tags_are_read_wherever_they_lie(exiftool, couple, gallery, orientation):
    path, areas = couple(orientation)
    place = [path, f"{path}.xmp", path.with_suffix(".xmp")][orientation % 3]
    exiftool("-overwrite_original", (mwg, microsoft)[orientation % 2](areas), place)
    gallery.scan(path.parent)
    assert left_to_right(gallery) == [("Ada", "tag"), ("Ben", "tag")]


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_tags_inside_other_formats(exiftool, couple, gallery, suffix):
    path, areas = couple(6, suffix)
    exiftool("-overwrite_original", mwg(areas), path)
    gallery.scan(path.parent)
    assert left_to_right(gallery) == [("Ada", "tag"), ("Ben", "tag")]


def test_real_files_of_other_tools(shared, gallery, tmp_path):
    folder = shared / "data/tagged"
    gallery.scan(folder)
    pairs = {(face.person, face.source, face.group) for face in gallery.faces()}
    assert len(pairs) == 2 and None not in {*sum(pairs, ())}
    assert sum(1 + len(face.copies) for face in gallery.faces()) == 6
    enrolled = lines(run("enroll", tmp_path / "e.db", folder / "portrait.jpg", "--json"))
    assert [line["person"] for line in enrolled] == ["Marie Curie", "Pierre Curie"]
    run("enroll", tmp_path / "e.db", folder)
    assert [line["photos"] for line in lines(run("people", tmp_path / "e.db", "--json"))] == [3, 3]


def test_a_tag_where_no_face_is_found_is_kept_but_names_nobody_else(exiftool, couple, gallery):
    path, _ = couple()
    exiftool(mwg({"Hidden": (0.85, 0.8, 0.1, 0.2)}), f"{path}.xmp")
    gallery.scan(path.parent)
    assert [face.person for face in gallery.faces()] == [None, None, "Hidden"]
    assert not any(face.match for face in gallery.identify(path, fpir=0.2))


def test_a_changed_tag_counts_unless_the_user_has_spoken(exiftool, couple, gallery):
    path, areas = couple()

    def retag(**names):
        exiftool("-overwrite_original", mwg({new: areas[old] for old, new in names.items()}), path)
        gallery.scan(path.parent)
        return left_to_right(gallery)

    retag(Ada="Ada", Ben="Ben")
    gallery.rename("Ben", "Benedict")
    assert retag(Ada="Eve", Ben="Ben") == [("Eve", "tag"), ("Benedict", "tag")]
    gallery.name("Ada", face=gallery.faces("Eve")[0].id)
    assert retag(Ada="Zoe") == [("Ada", "user"), (None, None)] and len(gallery) == 1
    path.with_suffix(".xmp").write_text("<broken")
    assert "sidecar" in gallery.scan().errors[str(path)]


@pytest.mark.parametrize("orientation", STORED)
def test_written_regions_lie_in_the_stored_pixels(exiftool, couple, gallery, orientation):
    path, areas = couple(orientation)
    photo = path.read_bytes()
    gallery.scan(path.parent)
    for name, face in zip(areas, sorted(gallery.faces(), key=lambda f: f.box), strict=True):
        gallery.name(name, face=face.id)
    gallery.write_tags()
    read = exiftool("-validate", "-warning", "-all", f"{path}.xmp")
    for name, area in regions(exiftool, f"{path}.xmp").items():
        assert [area[side] for side in "XYWH"] == pytest.approx(areas.pop(name), abs=0.06)
    sides = read["RegionInfo"]["AppliedToDimensions"]
    assert not areas and (sides["W"], sides["H"]) == Image.open(path).size and "Warning" not in read
    assert read["Subject"] == read["PersonInImage"] == ["Ada", "Ben"] and path.read_bytes() == photo


def test_writing_keeps_other_tools_fields_and_follows_second_thoughts(exiftool, couple, gallery):
    path, areas = couple()
    sidecar = path.with_name("couple.jpg.xmp")
    exiftool(mwg({"Ben": areas["Ben"]}), "-Rating=4", "-Subject=beach", "-Subject=Ben", sidecar)
    gallery.scan(path.parent)
    ada, before = min(gallery.faces(), key=lambda face: face.box), sidecar.read_bytes()
    gallery.name("<Ada & 'Eve'>", face=ada.id)
    assert "1 to write" in run("write-tags", gallery.label, "--dry-run").stderr
    assert sidecar.read_bytes() == before
    assert [[each.status for each in gallery.write_tags()] for _ in "12"] == [
        ["written"],
        ["unchanged"],
    ]
    assert exiftool(sidecar)["Subject"] == ["beach", "Ben", "<Ada & 'Eve'>"]
    gallery.undo()
    assert gallery.scan().unchanged == 1 and len(gallery) == 1
    gallery.rename("Ben", "Benedict"), gallery.write_tags()
    assert list(regions(exiftool, sidecar)) == ["Benedict"] and exiftool(sidecar)["Rating"] == 4
    assert exiftool(sidecar)["Subject"] == ["beach", "Ben", "Benedict"]
    sidecar.write_text("<broken")
    assert "failed" in run("write-tags", gallery.label, status=1).stderr
    assert sidecar.read_text() == "<broken"


def test_guesses_are_written_on_request_and_never_become_evidence(archive, gallery, tmp_path):
    gallery.scan(archive)
    gallery.name("Ada", face=by_name(gallery)["001-0"].id)
    assert [len(gallery.write_tags(guesses=asked)) for asked in (False, True)] == [1, 4]
    with Gallery(tmp_path / "other.db") as other:
        other.scan(archive)
        assert [face.source for face in other.faces("Ada")] == ["tag", *["match"] * 3]
    gallery.forget("Ada"), gallery.write_tags()
    assert not any(b"Ada" in path.read_bytes() for path in archive.glob("*/*.xmp"))


LIGHTROOM = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
 xmlns:m="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:a="http://ns.adobe.com/xmp/sType/Area#"><m:Regions><rdf:Description><m:RegionList><rdf:Seq>
 <rdf:li><rdf:Description m:Rotation="0" m:Name="Ada" m:Type="Face">
 <m:Area a:h="0.2" a:w="0.1" a:x="0.5" a:y="0.4"/></rdf:Description></rdf:li>
 <rdf:li><rdf:Description m:Name="Rex" m:Type="Pet"><m:Area a:h="1" a:w="1" a:x="0" a:y="0"/>
 </rdf:Description></rdf:li></rdf:Seq></m:RegionList></rdf:Description></m:Regions>
 </rdf:Description></rdf:RDF></x:xmpmeta>"""


def test_rdfs_other_spellings(exiftool, tmp_path):
    packet = Packet(LIGHTROOM.decode().encode("utf-16"))
    assert [(r.name, r.area) for r in packet.regions()] == [("Ada", (0.5, 0.4, 0.1, 0.2))]
    packet.rename(packet.regions()[0], "Eve"), packet.add_region("Ben", (0.2,) * 4, (9, 9), False)
    (tmp_path / "a.xmp").write_bytes(packet.to_bytes())
    assert list(regions(exiftool, tmp_path / "a.xmp")) == ["Ben", "Eve", "Rex"]


def test_entities_are_refused():
    with pytest.raises(DataError):
        Packet(b'<!DOCTYPE x [<!ENTITY e "Eve">]>' + LIGHTROOM.replace(b"Ada", b"&e;"))


@given(
    st.integers(0, len(LIGHTROOM)),
    st.integers(0, 60),
    st.sampled_from([b"", b"nan", b"<!--c-->", b'"', b"\0"]),
)
def test_any_packet_is_read_or_refused(at, cut, put):
    try:
        packet = Packet(LIGHTROOM[:at] + put + LIGHTROOM[at + cut :])
    except DataError:
        return
    before = len(packet.regions())
    packet.add_region("Ben", (0.2,) * 4, (9, 9), False), packet.set_people(["Ben"])
    assert len(Packet(packet.to_bytes()).regions()) == before + 2
