"""Each kind of table, as spreadsheets save it, against its clean file."""

import gzip
import io
import re
import zipfile

import openpyxl
import pytest

from uqcxr.datasets.labels import read_labels
from uqcxr.datasets.predictions import read_predictions
from uqcxr.datasets.prevalences import read_prevalences
from uqcxr.datasets.tables import reading
from uqcxr.errors import TableError


def predictions(data):
    read = read_predictions(data)
    return repr((read.films.tolist(), read.probabilities.tolist()))


TABLES = {
    "labels": (
        "film,weight,Mass,Pleural_Thickening\nä_png,0.5,1.0,0.0\n胸_png,1.25,0.0,1.0\n",
        lambda data: read_labels(data).to_csv(),
    ),
    "predictions": ("film,Mass,Pleural_Thickening\na,0.125,0.5\nb,0.75,0.25\n", predictions),
    "prevalences": ("finding,prevalence\nMass,0.125\nPleural_Thickening,0.25\n", read_prevalences),
}


def workbook(text, *, cover=False, copy=False, b2_format="General", far=None):
    book = openpyxl.Workbook()
    sheet = book.active
    if cover:
        sheet.append(["Chest audit, read me first"])
        sheet = book.create_sheet()
    for line in text.splitlines():
        sheet.append([float(c) if c[:1].isdigit() else c or None for c in line.split(",")])
    sheet["B2"].number_format = b2_format
    if far is not None:
        sheet["XFD1048576"].number_format, sheet["XFD1048576"].value = "0.0", far or None
    if copy:
        book.copy_worksheet(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def each_line(text, change):
    return "".join(f"{change(line)}\n" for line in text.splitlines())


SAVED = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(\d)\.(\d+)", r'"\1,\2"', t),
    "tabs": lambda t: t.replace(",", "\t"),
    "byte-order mark and CRLF": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "CR alone": lambda t: t.replace("\n", "\r"),
    "title": lambda t: f'"Chest audit,\nMarch",,\n\n{t}',
    "separator hint": lambda t: "sep=;\n" + t.replace(",", ";"),
    "empty rows": lambda t: t.replace("\n", "\n\n,,\n"),
    "empty columns": lambda t: each_line(t, lambda line: f",{line},,"),
    "spaces": lambda t: t.replace(",", " , "),
    "all in quotes": lambda t: each_line(t, lambda line: '"' + line.replace(",", '","') + '"'),
    "header again": lambda t: t + t.splitlines()[0],
    "header again, with its mark": lambda t: f"\ufeff{t}\ufeff{t.splitlines()[0]}",
    "spaced finding": lambda t: t.replace("Pleural_Thickening", "Pleural Thickening"),
    "colour codes": lambda t: t.replace("Mass", "\x1b[32mMass\x1b[0m"),
    "lower case": str.lower,
    "gzip": lambda t: gzip.compress(t.encode()),
    "xlsx": workbook,
    "xlsx with a cover and a title": lambda t: workbook(f"Chest audit\n\n{t}", cover=True),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", TABLES)
def test_a_saved_table_gives_the_clean_result(kind, way):
    text, read = TABLES[kind]
    saved = SAVED[way](text)
    assert read(saved if isinstance(saved, bytes) else saved.encode()) == read(text.encode())


CLEAN = TABLES["predictions"][0]
FAULTS = {
    "empty": (b"\n\n", "is empty"),
    "no rows": (b"film,Mass\n", "header but no rows"),
    "no header": (b"a,0.5\n", "no header with a column of films.*begins 'a,0.5'"),
    "utf-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "windows-1252": ("film,Mass\nä,0.5".encode("cp1252"), "row 2.*not UTF-8"),
    "xls": (b"\xd0\xcf\x11\xe0\0\0", "not CSV or xlsx"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut off"),
    "cut xlsx": (workbook(CLEAN)[:-40], "cut off"),
    "bare decimal comma": (b"film,Mass\na,0.5\nb,0,5\n", "row 3.*comma not in quotes"),
    "open quote": (b'film,Mass\n"a,0.5\nb,0.5\n', "quotation mark"),
    "row as the spreadsheet counts": (b"Audit\n\nfilm,Mass\n\na,#DIV/0!\n", "row 5: Mass is '#DIV"),
    "thousands or decimals": (b'film,Mass\na,"1,000"\n', "row 2.*thousands or decimals"),
    "column twice": (b"film,Mass,mass\na,0.5,0.5\n", "two columns for Mass"),
    "joined in another order": (b"film,Mass,Edema\na,0,1\nfilm,Edema,Mass\nb,1,0", "row 3.*order"),
    "two sheets": (workbook(CLEAN, copy=True), "on 2 sheets"),
    "error in a cell": (workbook("film,Mass\na,#REF!"), "row 2: Mass is '#REF!'"),
    "formula never worked out": (workbook("film,Mass\na,=1/2"), "row 2: Mass is '=1/2'"),
    "half copied": ((CLEAN + "c,0,0\n" * 900).encode() + bytes(512), "damaged"),
    "a far cell": (workbook(CLEAN, far="x"), "far from its table, down to row 1,048,576"),
    "total": (b"film,Mass\na,0.5\nTotal,1.5\n", "row 3.*no film"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(fault):
    data, cause = FAULTS[fault]
    with pytest.raises(TableError, match=cause):
        read_predictions(data)


@pytest.mark.parametrize(("stored", "shown_as"), [(0.12, "0.0%"), (12, '0"%"'), (12, "General")])
def test_a_percentage_in_a_workbook_is_divided_once(stored, shown_as):
    data = workbook(f"finding,prevalence (%)\nMass,{stored}", b2_format=shown_as)
    assert read_prevalences(data) == {"Mass": 0.12}


def test_a_far_cell_with_only_a_style_is_passed_over():
    assert predictions(workbook(CLEAN, far="")) == predictions(CLEAN.encode())


def test_escape_codes_reach_no_name_and_no_message():
    text = 'film,Mass,\x1b[2Jsite\n"a\x1b]0;x\x07\r",1,\x9b2J\n"b\rc",1,\n"b\rc",1,\n'
    labels = read_labels(text.encode(), name="\x1b[2J.csv", tell=(told := []).append)
    assert "".join([*told, *labels, *labels.iloc[0].astype(str).dropna()]).isprintable()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TableError, match=r"gone\.csv cannot be read: No such file"):
        read_labels(tmp_path / "gone.csv")


@pytest.mark.parametrize("pack", [str.encode, SAVED["gzip"], workbook])
def test_a_table_that_unpacks_past_the_limit_is_refused(monkeypatch, pack):
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 10_000)
    with pytest.raises(TableError, match="too large"):
        read_predictions(pack(CLEAN + "c,0.5,0.5\n" * 1100))


def test_a_formula_gives_the_result_that_a_spreadsheet_stored():
    source = zipfile.ZipFile(io.BytesIO(workbook("film,patient,Mass\na,p,=2-1\nb,q,=T(0)\nc,r,0")))
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = re.sub(rb"(2-1</f>).*?</c>", rb"\1<v>1</v></c>", source.read(name))
            target.writestr(name, part.replace(b'r="C3"', b'r="C3" t="str"'))
    labels = read_labels(saved.getvalue(), tell=lambda _: None)
    assert labels[["film", "Mass"]].to_numpy().tolist() == [["a", 1], ["c", 0]]
