import os
import shutil
import tracemalloc
import zipfile
from itertools import product
from pathlib import Path

import pytest

from tests.imaging.saving import PYDICOM_FILES, zipped
from uqcxr.errors import FilmError
from uqcxr.imaging.sources import find_inputs, uploaded_inputs

PNG = b"\x89PNG"
JUNK = (".DS_Store", "__MACOSX/a/._x.png", "a/._x.png", "a/Thumbs.db", "labels.csv", "~$notes.xlsx")

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def contents(inputs):
    def read(each):
        try:
            return each.read()
        except FilmError as error:
            return str(error)

    return [(each.name, read(each)) for each in inputs]


def found(*paths):
    return contents(find_inputs(paths))


@pytest.mark.parametrize("packed", [False, True])
def test_junk_is_skipped_and_files_of_one_name_stay_apart(packed):
    files = {"b/x.png": PNG + b"b", "a/x.png": PNG + b"a", "胸/IM1": b"c"} | dict.fromkeys(
        JUNK, b"-"
    )
    write({"in": zipped(files)} if packed else {f"in/{name}": data for name, data in files.items()})
    assert found("in") == [
        ("in/a/x.png", PNG + b"a"),
        ("in/b/x.png", PNG + b"b"),
        ("in/胸/IM1", b"c"),
    ]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_files_of_the_very_same_name_are_numbered():
    twins = [("x.png", b"1"), ("x.png", b"2"), ("x (2).png", b"3")]
    expected = {"x.png": b"1", "x (2).png": b"2", "x (2) (2).png": b"3"}
    assert dict(contents(uploaded_inputs(twins))) == expected
    in_zip = contents(uploaded_inputs([("a.zip", zipped(twins))]))
    assert dict(in_zip) == {f"a.zip/{name}": data for name, data in expected.items()}


def test_a_zip_in_a_zip_in_a_folder_is_read_in_place():
    write({"in/cd.ZIP": zipped({"../../inner": zipped({"dir\\x.png": PNG})})})
    assert found("in") == [("in/cd.ZIP/../../inner/dir/x.png", PNG)]
    assert [path.name for path in Path().rglob("*")] == ["in", "cd.ZIP"]


def test_a_film_named_like_a_table_and_a_table_named_outright_are_inputs():
    write({"in/film.csv": PNG, "labels.csv": b"film"})
    assert found("in", "labels.csv") == [("in/film.csv", PNG), ("labels.csv", b"film")]


def locked():
    data = bytearray(zipped({"x.png": PNG}))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({}), "holds no films"),
        (zipped({".DS_Store": b""}), "holds no films"),
        (zipped({"x.png": PNG})[:-30], "damaged or cut off"),
        (zipped({"x.png": b"film"}, zipfile.ZIP_STORED).replace(b"film", b"flim"), "damaged"),
        (zipped({"x.png": PNG}, zipfile.ZIP_LZMA), "another method"),
        (locked(), "password"),
    ],
    ids=["empty", "only junk", "cut off", "wrong checksum", "lzma", "locked"],
)
def test_a_bad_zip_gets_one_reason_and_the_rest_go_on(data, cause):
    write({"in/a.zip": data, "in/b.png": PNG})
    (_, reason), after = found("in")
    assert cause in reason
    assert after == ("in/b.png", PNG)


def test_a_missing_path_and_an_empty_folder_each_get_a_reason():
    Path("empty").mkdir()
    assert found("gone", "empty") == [
        ("gone", "There is no such file or folder."),
        ("empty", "The folder holds no films."),
    ]


def test_links_are_followed_but_not_in_circles():
    write({"elsewhere/x.png": PNG, "in/y.png": PNG})
    for name, target in (("far", "../elsewhere"), ("loop", "."), ("lost", "nowhere")):
        Path("in", name).symlink_to(target)
    assert [name for name, _ in found("in")] == ["in/far/x.png", "in/lost", "in/y.png"]


def test_folders_that_link_to_each_other_give_each_film_once():
    write({f"{top}/{n}/x.png": PNG for top in ("in", "out") for n in range(4)})
    for top, here, there in product(("in", "out"), range(4), range(4)):
        Path(f"{top}/{here}/to{there}").symlink_to(f"../{there}")
    Path("in/out").symlink_to("../out")
    names = [name for name, _ in found("in")]
    assert names[:4] == [f"in/{n}/x.png" for n in range(4)]
    assert len({Path(name).resolve() for name in names}) == len(names) == 8


def test_listing_a_zip_of_zips_holds_only_a_few_of_them():
    inner = zipped({"x.png": PNG + bytes(10**6)}, zipfile.ZIP_STORED)
    write({"all.zip": zipped({f"{n}.zip": inner for n in range(30)})})
    tracemalloc.start()
    try:
        inputs = list(find_inputs(["all.zip"]))
        assert [len(each.read()) for each in inputs] == [10**6 + 4] * 30
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_name_that_is_not_text_is_escaped():
    write({os.fsdecode(b"in/r\xf6ntgen.png"): PNG})
    assert found("in") == [("in/r\\xf6ntgen.png", PNG)]


def test_a_file_that_grows_is_not_read_in_part():
    write({"x.png": PNG})
    inputs = list(find_inputs(["x.png"]))
    write({"x.png": PNG * 2})
    assert "still being written" in contents(inputs)[0][1]


@pytest.fixture
def disc():
    """A real DICOMDIR and its files, among what else a patient's CD carries."""
    shutil.copytree(PYDICOM_FILES / "dicomdirtests" / "TINY_ALPHA", "cd")
    films = sorted(path.as_posix() for path in Path("cd").rglob("IM*"))
    write({"cd/VIEWER/run.exe": b"MZ\x90", "cd/IHE_PDI/1.png": PNG, "cd/AUTORUN.INF": b"[autorun]"})
    assert len(films) == 50
    return films


def test_a_disc_gives_its_films_and_not_its_viewer(disc):
    shutil.make_archive("cd", "zip", "cd")
    for place in ("cd", "cd/DICOMDIR"):
        assert [name for name, _ in found(place)] == disc
    assert [name.replace(".zip", "") for name, _ in found("cd.zip")] == disc


def test_a_film_that_a_disc_lacks_is_reported(disc):
    Path(disc[3]).unlink()
    Path(disc[4]).rename(Path(disc[4]).with_name(Path(disc[4]).name.lower() + ";1"))
    ((name, reason),) = [each for each in found("cd") if isinstance(each[1], str)]
    assert name == disc[3]
    assert "DICOMDIR lists this file" in reason


def test_a_damaged_index_hides_no_film(disc):
    write({"cd/DICOMDIR": b"damaged"})
    assert [name for name, _ in found("cd")] == disc
