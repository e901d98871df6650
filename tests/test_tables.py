import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sideface import DataError, UsageError, read_sources
from sideface.media.sources import Entry, entries_csv

CLEAN = "person,photo,nose_x,nose_y\nZoë,in/a.jpg,10.5,20\n007,in/b.jpg,,\n"
SAVED = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": ("sep=;\n" + CLEAN.replace(",", ";").replace("10.5", "10,5")).encode(),
    "title and gaps": ("Our people, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n")).encode(),
    "typed": CLEAN.replace("person,photo,nose_x,nose_y", "Name,File Name,Nose X (px),noseY")
    .replace(",", " , ")
    .encode(),
    "windows paths": CLEAN.replace("/", "\\").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a", "b"):
        (tmp_path / f"in/{name}.jpg").touch()

    def read(data):
        (tmp_path / "people.CSV").write_bytes(data)
        return read_sources([tmp_path / "people.CSV"])

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(read, tmp_path, form):
    assert read(SAVED[form]) == [
        Entry("Zoë", str(tmp_path / "in/a.jpg"), {"nose": (10.5, 20)}),
        Entry("007", str(tmp_path / "in/b.jpg")),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "line 2.*CSV UTF-8"),
        (b"ada,in/a.jpg\n", "no header"),
        (b"person,photo\nLovelace, Ada,in/a.jpg\n", "line 2: more cells"),
        (b"person,photo\n,in/a.jpg\n", "line 2: the person is missing"),
        (b"person,photo,nose_x,nose_y\nada,in/a.jpg,12,\n", "only one of"),
        (b"person,photo,nose_x,nose_y\nada,in/a.jpg,12,far\n", "nose_y is 'far'"),
        (b"person,photo,nse_x,nse_y\nada,in/a.jpg,12,3\n", "no landmark is called 'nse'"),
        (b'person,photo,nose_x,nose_y\nada,in/a.jpg,"1,200",3\n', "may be thousands"),
        (b"PK\x03\x04", "workbook"),
        (b'photo,person\nin/a.jpg,"Ada\nin/b.jpg,Ben\n', "line 2: a quote is left open"),
        (b'person,photo\n"Ada,in/a.jpg\n"Ben, Jr",in/b.jpg\n', "line 2: a quote is left open"),
        (b"Surname,Name,photo\nSmith,John,in/a.jpg\n", "only a part of each name"),
    ],
)
def test_an_unclear_table_names_the_cause(read, data, cause):
    with pytest.raises(DataError, match=cause):
        read(data)


@given(
    st.text(st.sampled_from("ab =+-@'\",;é\n"), min_size=1).filter(
        lambda name: name == name.strip()
    )
)
def test_exported_names_read_back_and_never_start_a_formula(read, tmp_path, name):
    entry = Entry(name, str(tmp_path / "in/a.jpg"))
    data = entries_csv([entry])
    assert read(data) == [entry]
    assert list(csv.reader(io.StringIO(data.decode())))[1][0][0] not in "=+-@"


@given(st.binary(max_size=60) | st.text('ab,;"\n\r\0 1.', max_size=60).map(str.encode))
def test_any_bytes_give_entries_or_a_clear_error(read, tail):
    with contextlib.suppress(DataError):
        assert all(entry.person for entry in read(b"person,photo,eye_x,eye_y\n" + tail))


@pytest.mark.parametrize("number", ["1,234.5", "1.234,5", "1 234,5", "1234,500"])
def test_numbers_as_spreadsheets_show_them(read, number):
    (entry,) = read(f"person;photo;nose_x;nose_y\nada;in/a.jpg;{number};7".encode())
    assert entry.landmarks == {"nose": (1234.5, 7)}


def test_folders_name_people_by_file_or_by_subfolder(tmp_path):
    for name in ("J. R. Smith.JPEG", "ada/2019/x.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [entry.person for entry in read_sources([tmp_path])] == ["J. R. Smith", "ada"]
    with pytest.raises(UsageError, match="--name"):
        read_sources([tmp_path / "J. R. Smith.JPEG"])
