import csv
import io
import os
import shutil
import subprocess
import unicodedata

import numpy as np
import pydicom
import pytest

from tests.review.made_up import ALL_ABSENT, add, analysis_of, dicom, sign, undo
from uqcxr.datasets.folders import read_dataset
from uqcxr.datasets.labels import read_labels
from uqcxr.errors import ExportError
from uqcxr.findings import FINDINGS
from uqcxr.results import NOT_A_DEVICE, Analysis
from uqcxr.review.cases import LONGEST_NOTE
from uqcxr.review.exports.files import dicom_files, pdf_file, write_dataset
from uqcxr.review.exports.spreadsheets import ENCODING, write_cases, write_history

MARKUP = "**bold** <b>x</b> [a](b) {nb}"


def run(program, *words):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
    done = subprocess.run([program, *words], capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr


def table(write, store, **options):
    out = io.StringIO(newline="")
    write(store, out, **options)
    return out.getvalue()


def test_the_csv_reads_back_as_labels(store):
    sign(
        store,
        add(store, 1, patient_id="P4711", patient_name="Doe", sex="F"),
        Effusion="present",
        Mass="absent",
        Edema="unsure",
        note="Two\nlines; and, more",
    )
    sign(store, add(store, 2, name="x/IM1"))
    sign(store, add(store, 3, name="y/IM1"))
    add(store, 4)
    sign(store, add(store, 5, lateral=True))
    text = table(write_cases, store)

    labels = read_labels(text.encode(ENCODING), name="cases.csv", tell=lambda _: None)

    assert labels["film"].tolist() == ["film1.png", "case-000002", "case-000003"]
    assert labels["weight"].tolist() == pytest.approx([4 / 3] * 3)
    assert labels.loc[0, list(FINDINGS)].dropna().to_dict() == {"Effusion": 1, "Mass": 0}
    assert labels["patient"].nunique() == 3
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["Effusion_probability"] for row in rows] == ["0.6"] * 4 + [""]
    assert rows[4]["verdict"] == "All 14 findings absent."
    assert "P4711" not in text
    assert "Doe" not in text
    hidden = table(write_cases, store, hide_identities=True)
    assert "film1" not in hidden
    assert "lines" not in hidden


@pytest.mark.parametrize("write", [write_cases, write_history])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula(sqlite_store, write, separator):
    case_id = add(sqlite_store, 1, name="=SUM(1).png", view="@A1")
    sign(sqlite_store, case_id, "+1", note=' -2;=3\t"@4\n=5')
    lines = io.StringIO(table(write, sqlite_store), newline="")
    cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert any("=3" in cell for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_the_history_holds_both_reads_and_the_undo(sqlite_store):
    case_id = add(sqlite_store, 1)
    sign(sqlite_store, case_id, kind="first", Mass="absent")
    undo(sqlite_store, case_id, sign(sqlite_store, case_id, Mass="unsure"))
    sign(sqlite_store, case_id, Mass="present")
    rows = csv.DictReader(io.StringIO(table(write_history, sqlite_store)))
    assert [(row["kind"], row["Mass"], row["stands"]) for row in rows] == [
        ("first", "absent", "0"),
        ("signed", "unsure", "0"),
        ("undone", "", "0"),
        ("signed", "present", "1"),
    ]


def test_a_stopped_dataset_export_is_no_dataset_and_the_rerun_finishes(store, tmp_path):
    data = dicom(2)
    sign(store, add(store, 1), Mass="present")
    sign(store, store.add(analysis_of(data, name="IM1"), data).case_id)
    add(store, 3)
    stopped = write_dataset(store, tmp_path / "site")
    next(stopped)
    stopped.close()
    assert not (tmp_path / "site" / "labels.csv").exists()

    for _ in range(2):
        list(write_dataset(store, tmp_path / "site"))

    films = read_dataset(tmp_path / "site").films
    assert films["film"].tolist() == ["case-000001.png", "case-000002.dcm"]
    assert films["Mass"].tolist() == [1, 0]
    assert (tmp_path / "site" / "images" / "case-000002.dcm").read_bytes() == data


def test_exporting_again_takes_out_a_deleted_case_and_nothing_else(sqlite_store, tmp_path):
    for number in (1, 2):
        sign(sqlite_store, add(sqlite_store, number), Mass="present")
    list(write_dataset(sqlite_store, tmp_path))
    (tmp_path / "images" / "case-000009.png").write_bytes(b"someone's own")
    sqlite_store.delete(1)

    list(write_dataset(sqlite_store, tmp_path))

    kept = sorted(path.name for path in (tmp_path / "images").iterdir())
    assert kept == ["case-000002.png", "case-000009.png"]


def test_a_dataset_never_replaces_someones_own_labels(sqlite_store, tmp_path):
    (tmp_path / "labels.csv").write_text("film,Mass\n")
    with pytest.raises(ExportError, match="new folder"):
        list(write_dataset(sqlite_store, tmp_path))


@pytest.fixture
def printed(sqlite_store, tmp_path):
    def text_of(case_id, **options):
        ((name, data),) = pdf_file(sqlite_store, sqlite_store.case(case_id), **options).items()
        (tmp_path / name).write_bytes(data)
        text = run("pdftotext", "-layout", tmp_path / name, "-")
        assert text.count("\f") == 1, "one page"
        return text

    return text_of


def test_the_pdf_shows_the_patient_findings_and_verdict_or_hides_identities(sqlite_store, printed):
    data = dicom(1)
    case_id = sqlite_store.add(analysis_of(data), data).case_id
    sign(sqlite_store, case_id, "Dr A", note=MARKUP, **ALL_ABSENT | {"Effusion": "present"})
    identities = ("Doe, Jane", "P4711", "ACC1", "2020-02-03", MARKUP)
    always = (
        "61 y",
        "Sex F",
        "View PA",
        "suspected",
        "60.0%",
        "Dr A",
        "Present: effusion.",
        NOT_A_DEVICE,
    )

    shown, hidden = printed(case_id), printed(case_id, hide_identities=True)

    assert [it for it in (*identities, *always) if it not in shown] == []
    assert [it for it in (*identities, *always) if it in hidden] == list(always)


def test_the_pdf_prints_names_in_any_script(sqlite_store, printed):
    names = [
        "Nguyễn",
        "Łukasz",
        "Иванов",
        "Παπάς",
        "山田",
        "やまだ",
        "홍길동",
        "สมชาย",
        "שרה",
        "محمد",
        "राम",
        "ნინო",
    ]
    text = printed(add(sqlite_store, 1, patient_name=" ".join(names) + " \U00013000"))
    letters = set(unicodedata.normalize("NFKC", text))
    assert [name for name in names if not set(name) <= letters] == []
    assert text.count("U+") == text.count("[U+13000]") == 1


def test_the_pdf_of_an_unreadable_file_with_many_long_notes_is_one_page(sqlite_store, printed):
    failed = Analysis(file="x" * 400, status="error", reason="It is cut off.", bundle="first")
    case_id = sqlite_store.add(failed, None).case_id
    for reader in "ABC":
        sign(sqlite_store, case_id, reader, note="word " * (LONGEST_NOTE // 5))
    text = printed(case_id)
    assert "Not analysed: read manually. It is cut off." in text
    assert text.count("Signed by") == 3


UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
HEADERS = {
    "whole": {"PatientName": "Yamada^Tarou=山田^太郎"},
    "stripped": dict.fromkeys(
        (
            *UIDS,
            "SOPClassUID",
            "PatientName",
            "PatientID",
            "PatientSex",
            "StudyDate",
            "AccessionNumber",
        )
    ),
    "scribbled on": dict.fromkeys(UIDS, "REMOVED")
    | {
        "PatientName": "Zebedee",
        "PatientSex": "UNKNOWN",
        "StudyDate": "00000000",
        "AccessionNumber": "A" * 40,
    },
}


@pytest.mark.parametrize("header", HEADERS)
def test_dicom_exports_are_valid_and_marked_as_research(
    sqlite_store, tmp_path, header, caplog, recwarn
):
    data = dicom(1, **HEADERS[header])
    case_id = sqlite_store.add(analysis_of(data), data).case_id
    sign(sqlite_store, case_id, "Dr Ünal", note="Left\x07 base.", Effusion="present")

    files = dicom_files(sqlite_store, sqlite_store.case(case_id))

    assert "Zebedee" not in caplog.text + "".join(str(it.message) for it in recwarn)
    assert list(files) == ["case-000001-report.dcm", "case-000001-heatmap-effusion.dcm"]
    for name, written in files.items():
        (tmp_path / name).write_bytes(written)
        verdict = run("dciodvfy", tmp_path / name).splitlines()
        assert {"ComprehensiveSR", "SCImage"} & set(verdict)
        assert [line for line in verdict if line.startswith("Error")] == []
    report, capture = (pydicom.dcmread(tmp_path / name) for name in files)
    assert report.StudyInstanceUID == capture.StudyInstanceUID
    assert report.SeriesInstanceUID != capture.SeriesInstanceUID
    for instance in (report, capture):
        assert instance.ContentQualification == "RESEARCH"
        assert instance.SeriesDescription.startswith("RESEARCH")
        assert instance.PatientName == (HEADERS[header]["PatientName"] or "")
    values = [it.value for it in report.iterall() if it.keyword in ("NumericValue", "TextValue")]
    assert {60, NOT_A_DEVICE} <= {it if isinstance(it, str) else float(it) for it in values}
    assert any("Dr Ünal" in str(it) and "Present: effusion. Left base." in str(it) for it in values)
    coded = [it for seq in report.iterall() if seq.keyword == "ConceptCodeSequence" for it in seq]
    schemes = {it.CodeMeaning: it.CodingSchemeDesignator for it in coded}
    assert (schemes["Pleural effusion"], schemes["Pleural thickening"]) == ("SCT", "99UQCXR")
    if header == "whole":
        assert report.StudyInstanceUID == pydicom.dcmread(io.BytesIO(data)).StudyInstanceUID
        film = capture.pixel_array[: capture.Columns]
        coloured = np.argwhere(np.ptp(film, axis=2) > 40).mean(0) / capture.Columns
        assert coloured == pytest.approx([0.375, 0.375], abs=0.05)


def test_a_picture_has_no_dicom_export(sqlite_store):
    with pytest.raises(ExportError, match="DICOM film"):
        dicom_files(sqlite_store, sqlite_store.case(add(sqlite_store, 1)))
