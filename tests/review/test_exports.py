import csv
import io
import unicodedata
from contextlib import suppress

import highdicom as hd
import numpy as np
import pydicom
import pytest

from tests.review.made_up import ALL_ABSENT, add, analysis_of, dicom, sign, undo
from tests.review.programs import assert_valid_dicom, run
from uqcxr.datasets.folders import read_dataset
from uqcxr.datasets.labels import read_labels
from uqcxr.errors import ExportError
from uqcxr.findings import NIH_NAMES, Finding
from uqcxr.results import NOT_A_DEVICE, Analysis
from uqcxr.review.cases import LONGEST_NOTE, Action
from uqcxr.review.exports.dicom_source import origin_of, report_header, without_warnings
from uqcxr.review.exports.files import dicom_files, pdf_file, write_dataset
from uqcxr.review.exports.spreadsheets import ENCODING, write_cases, write_history

MARKUP = "**bold** <b>x</b> [a](b) {nb}"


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
    assert labels.loc[0, list(NIH_NAMES)].dropna().to_dict() == {"Effusion": 1, "Mass": 0}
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


@pytest.mark.parametrize("deleted", [[1], [1, 2, 3]])
def test_a_deleted_case_leaves_a_dataset_that_was_killed_or_is_now_empty(
    sqlite_store, tmp_path, deleted
):
    for number in (1, 2, 3):
        sign(sqlite_store, add(sqlite_store, number))
    list(write_dataset(sqlite_store, tmp_path / "finished"))
    next(write_dataset(sqlite_store, tmp_path / "killed"))
    for case_id in deleted:
        sqlite_store.delete(case_id)
    for folder in (tmp_path / "finished", tmp_path / "killed"):
        with suppress(ExportError):
            list(write_dataset(sqlite_store, folder))
        left = [path for path in folder.rglob("*") if path.is_file()]
        assert len(left) == (3 if deleted == [1] else 0)
        assert not any(b"case-000001" in it.name.encode() + it.read_bytes() for it in left)


def test_a_case_deleted_during_an_export_is_in_neither_it_nor_the_database(
    sqlite_store, tmp_path, home
):
    for number in (1, 2, 3):
        sign(sqlite_store, add(sqlite_store, number, patient_name=f"Zebedee{number}"))
    running = write_dataset(sqlite_store, tmp_path / "site")
    next(running)
    sqlite_store.delete(1), sqlite_store.delete(3)
    on_disk = b"".join(path.read_bytes() for path in (home / "worklist").iterdir())
    assert [it for it in "123" if f"Zebedee{it}".encode() in on_disk] == ["2"]
    list(running)
    assert read_dataset(tmp_path / "site").films["film"].tolist() == ["case-000002.png"]
    assert len(list((tmp_path / "site" / "images").iterdir())) == 1


def test_patients_who_share_an_id_get_their_own_pseudonyms(store):
    for seed, issuer in enumerate(("North", "South", "North")):
        add(store, seed, patient_id="1001", issuer=issuer)
    rows = csv.DictReader(io.StringIO(table(write_cases, store)))
    assert [row["patient"][-1] for row in rows] == ["1", "2", "1"]


def test_cases_of_bundles_with_other_findings_are_exported_together(store):
    own = [Finding(name="Rib/fracture", code=("33737001", "SCT", "Fracture of rib"))]
    data, marks = dicom(2), {"Rib/fracture": "present", "ET_tube": "present"}
    scored = analysis_of(data, finding=own[0].name, among=[own[0].name, "Mass"])
    sign(store, add(store, 1))
    store.add(scored.model_copy(update={"bundle": "second"}), data, findings=own)
    store.record(Action(token="t", case_id=2, kind="signed", reader="A", marks=marks))

    old, new = csv.DictReader(io.StringIO(table(write_cases, store)))
    files = dicom_files(store, store.case(2))

    assert (old["Hernia"], old["Rib/fracture"], old["Rib/fracture_call"]) == ("0", "", "")
    assert (new["Hernia"], new["Rib/fracture"], new["ET_tube"]) == ("", "1", "1")
    assert new["verdict"] == "Present: rib/fracture, ET tube."
    assert list(files)[1] == "case-000002-heatmap-rib_fracture.dcm"
    assert b"33737001" in files["case-000002-report.dcm"]


def test_a_dataset_never_replaces_someones_own_labels(sqlite_store, tmp_path):
    (tmp_path / "labels.csv").write_text("film,Mass\n")
    with pytest.raises(ExportError, match="new folder"):
        list(write_dataset(sqlite_store, tmp_path))


@pytest.fixture
def printed(sqlite_store, tmp_path):
    def text_of(case_id, pages=1, **options):
        ((name, data),) = pdf_file(sqlite_store, sqlite_store.case(case_id), **options).items()
        (tmp_path / name).write_bytes(data)
        text = run("pdftotext", "-layout", tmp_path / name, "-")
        assert text.count("\f") == pages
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
        "60%",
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


def test_the_pdf_holds_long_notes_whole(sqlite_store, printed):
    case_id = add(sqlite_store, 1)
    notes = {it: [f"{it}{n:03}" for n in range(LONGEST_NOTE // 5)] for it in "ABC"}
    for reader, words in notes.items():
        mark = "present" if reader == "A" else "absent"
        sign(sqlite_store, case_id, reader, note=" ".join(words), Mass=mark)
    text = printed(case_id, pages=2)
    assert all(set(words) <= set(text.split()) for words in notes.values())
    assert (text.count(NOT_A_DEVICE), text.count("The readers disagree: Mass.")) == (2, 1)


def test_the_pdf_of_an_unreadable_file_says_why(sqlite_store, printed):
    failed = Analysis(file="x" * 400, status="error", reason="It is cut off.", bundle="first")
    text = printed(sqlite_store.add(failed, None).case_id)
    assert "Not analysed: read manually. It is cut off." in text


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
        "BurnedInAnnotation": "YES",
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
    for written in files.values():
        assert_valid_dicom(written, tmp_path)
    report, capture = (pydicom.dcmread(io.BytesIO(it)) for it in files.values())
    assert report.StudyInstanceUID == capture.StudyInstanceUID
    assert report.SeriesInstanceUID != capture.SeriesInstanceUID
    for instance in (report, capture):
        assert instance.ContentQualification == "RESEARCH"
        assert instance.SeriesDescription.startswith("RESEARCH")
        assert instance.PatientName == (HEADERS[header]["PatientName"] or "")
    values = [it.value for it in report.iterall() if it.keyword in ("NumericValue", "TextValue")]
    assert {60, NOT_A_DEVICE} <= {it if isinstance(it, str) else float(it) for it in values}
    assert any("Dr Ünal" in str(it) and "Present: effusion. Left base." in str(it) for it in values)
    if header == "whole":
        assert report.StudyInstanceUID == pydicom.dcmread(io.BytesIO(data)).StudyInstanceUID
        film = capture.pixel_array[: capture.Columns]
        coloured = np.argwhere(np.ptp(film, axis=2) > 40).mean(0) / capture.Columns
        assert coloured == pytest.approx([0.375, 0.375], abs=0.05)


def exported(store, data):
    case = store.case(store.add(analysis_of(data), data).case_id)
    return [pydicom.dcmread(io.BytesIO(it)) for it in dicom_files(store, case).values()]


@pytest.mark.parametrize(
    ("characters", "name"),
    [
        ("ISO_IR 192", "علی\u200cپور^Sara"),
        ("ISO_IR 100", "Müller^Zoë^^^^x"),
        ("ISO_IR 144", "Иванов"),
    ],
)
def test_identifiers_are_copied_verbatim_and_never_printed(sqlite_store, characters, name, recwarn):
    qualifier = pydicom.Dataset()
    qualifier.UniversalEntityID, qualifier.UniversalEntityIDType = "1.2.3", "ISO"
    identifiers = {
        "PatientName": name,
        "PatientID": "AB  12",
        "IssuerOfPatientID": "St  Mary",
        "IssuerOfPatientIDQualifiersSequence": [qualifier],
        "AccessionNumber": "A" * 40,
        "StudyInstanceUID": "1.2.03.4",
    }
    history = {"BurnedInAnnotation": "YES", "LossyImageCompression": "01"}
    data = dicom(
        1, SpecificCharacterSet=characters, SOPInstanceUID="1.02", **identifiers, **history
    )
    recwarn.clear()

    report, capture = exported(sqlite_store, data)
    header = report_header(data)

    assert [str(it.message) for it in recwarn] == []
    with without_warnings():
        assert origin_of(header)[:2] == origin_of(data)[:2]
    with pydicom.config.disable_value_validation():
        for instance, expected in ((report, identifiers), (capture, identifiers | history)):
            assert {keyword: instance.get(keyword) for keyword in expected} == expected
        assert capture.SourceImageSequence[0].ReferencedSOPInstanceUID == "1.02"


def test_only_a_suspected_finding_is_a_finding_to_a_standard_reader(sqlite_store):
    report, _ = exported(sqlite_store, dicom(1))
    groups = hd.sr.MeasurementReport.from_sequence([report]).get_image_measurement_groups()
    assert [it.finding_type.meaning for it in groups if it.finding_type] == ["Pleural effusion"]
    evaluations = [it for group in groups for it in group.get_qualitative_evaluations()]
    presence = {it.name.value: (it.value.scheme_designator, it.value.value) for it in evaluations}
    assert presence["36118008"] == presence["PLEURAL_THICK"] == ("SCT", "410593006")


def test_a_picture_has_no_dicom_export(sqlite_store):
    with pytest.raises(ExportError, match="DICOM film"):
        dicom_files(sqlite_store, sqlite_store.case(add(sqlite_store, 1)))
