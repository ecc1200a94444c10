"""What a verdict carries besides its marks, from the store to each export."""

import csv
import io
import secrets
from datetime import UTC, datetime, timedelta

import highdicom as hd
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydantic import ValidationError

from tests.review.made_up import (
    ALL_ABSENT,
    add,
    analysis_of,
    dicom,
    picture,
    sign,
    undo,
    with_regions,
)
from tests.review.programs import assert_valid_dicom, run
from uqcxr.datasets.folders import read_dataset
from uqcxr.imaging.geometry import Orientation
from uqcxr.review.cases import Action
from uqcxr.review.drafting import draft_report
from uqcxr.review.exports.files import dicom_files, pdf_file, write_dataset
from uqcxr.review.exports.spreadsheets import write_cases
from uqcxr.review.listing import CaseFilter, case_ids
from uqcxr.review.observations import LONGEST_REPORT, Observations

LINE = ((0.1, 0.2), (0.3, 0.2))
OBSERVED = {
    "sides": {"Effusion": "left", "Mass": "right", "Nodule": "both"},
    "lengths": [
        {"line": LINE, "value": 34.2, "unit": "mm", "finding": "Mass"},
        {"line": LINE, "value": 120, "unit": "px"},
    ],
    "ratio": {"heart_line": ((0.4, 0.6), (0.8, 0.6)), "chest_line": ((0.9, 0.7), (0.1, 0.7))},
    "outlines": [{"finding": "Effusion", "region": 0, "accepted": True}],
    "boxes": [{"finding": "Mass", "x": 0.6, "y": 0.1, "w": 0.3, "h": 0.2}],
}
MARKS = {"Mass": "present", "Effusion": "present", "Nodule": "absent", "Edema": "unsure"}


def record(store, case_id, kind="signed", **fields):
    store.record(
        Action(token=secrets.token_hex(8), case_id=case_id, kind=kind, reader="A", **fields)
    )


def outlined_case(store, data, *sides, turns=0):
    analysis = with_regions(analysis_of(data), "Effusion", *sides)
    return store.add(analysis.model_copy(update={"quarter_turns": turns}), data).case_id


def test_the_draft_has_the_readers_marks_sides_and_measurements():
    marks = MARKS | {"Pneumothorax": "present", "Hernia": "absent"}
    report = draft_report(marks, Observations(**OBSERVED), "AP")
    assert report.findings.splitlines() == [
        "Pneumothorax.",
        "Left effusion.",
        "Right mass, 34 mm.",
        "Possible edema.",
        "Measured: 120 pixels.",
        "Cardiothoracic ratio 0.50 on an AP view, which magnifies the heart.",
        "No hernia or nodule.",
    ]
    assert report.impression == "Pneumothorax. Left effusion. Right mass. Possible edema."


def test_a_signature_keeps_the_edited_text_or_else_a_draft_without_the_models_call(store):
    case_id = outlined_case(store, picture(1), "right")
    sign(store, case_id, Mass="absent")
    record(store, case_id, marks=MARKS, observations=OBSERVED, report={"impression": "Mine."})
    drafted, edited = store.history(case_id)
    assert drafted.report.findings == "No mass."
    assert (edited.report.findings, edited.report.impression) == ("", "Mine.")
    assert edited.observations == Observations(**OBSERVED)


@pytest.mark.parametrize(
    "fields",
    [
        {"observations": {"lengths": [{"line": LINE, "value": float("nan"), "unit": "mm"}]}},
        {"observations": {"ratio": {"heart_line": LINE, "chest_line": (LINE[0], LINE[0])}}},
        {"observations": {"boxes": [{"finding": "Mass", "x": 2, "y": 0, "w": 1, "h": 1}]}},
        {"report": {"findings": "x" * (LONGEST_REPORT + 1)}},
        {"kind": "told", "note": " "},
    ],
)
def test_what_cannot_be_true_is_refused(fields):
    with pytest.raises(ValidationError):
        Action(
            **{"token": "t", "case_id": 1, "kind": "signed", "reader": "A", "marks": MARKS} | fields
        )


@pytest.mark.parametrize(
    ("sides", "words"),
    [
        (["right", "right"], "right effusion"),
        (["right", None, "left"], "bilateral effusion"),
        (["right", None], "effusion"),
    ],
)
def test_a_row_names_the_side_where_it_is_known(sqlite_store, sides, words):
    case = sqlite_store.case(outlined_case(sqlite_store, picture(1), *sides))
    assert case.reasons == [f"Suspected {words} (60%)"]


def test_a_critical_finding_keeps_its_case_open_until_somebody_is_told(store):
    case_id, then = add(store, 1), datetime.now(UTC) - timedelta(hours=2)

    def state():
        case = store.case(case_id)
        assert case_ids(store, CaseFilter(state="open")) == [case_id] * bool(case.open_since)
        return store.untold(case), case.open_since

    undo(store, case_id, sign(store, case_id, acted_at=then - timedelta(1), Pneumothorax="present"))
    assert state() == ([], None)
    sign(store, case_id, acted_at=then, Pneumothorax="present", Mass="present")
    sign(store, case_id, Pneumothorax="present")
    assert state() == (["Pneumothorax"], then)
    record(store, case_id, "told", note="Dr B, by phone")
    sign(store, case_id, Pneumothorax="present", Mass="absent")
    assert state() == ([], None)
    sign(store, case_id, Pneumothorax="present", Edema="present")
    assert state()[0] == ["Edema"]


@pytest.mark.parametrize("turns", range(4))
def test_exported_boxes_lie_on_the_files_own_pixels(sqlite_store, tmp_path, turns):
    judged = [{"finding": "Effusion", "region": it, "accepted": not it} for it in (0, 1)]
    case_id = outlined_case(sqlite_store, picture(1), "right", "left", "left", turns=turns)
    record(sqlite_store, case_id, marks=MARKS, observations=OBSERVED | {"outlines": judged})
    list(write_dataset(sqlite_store, tmp_path))

    boxes = read_dataset(tmp_path).boxes

    assert boxes["finding"].tolist() == ["Effusion", "Mass"]
    x, y, w, h = np.rint(boxes.loc[1, list("xywh")].to_numpy(float) * 10).astype(int)
    in_file = np.zeros((10, 10))
    in_file[y : y + h, x : x + w] = 1
    assert np.argwhere(Orientation(turns).turn(in_file))[[0, -1]].tolist() == [[1, 6], [2, 8]]
    sign(sqlite_store, case_id)
    list(write_dataset(sqlite_store, tmp_path))
    assert read_dataset(tmp_path).boxes.empty


def test_the_report_goes_whole_into_the_csv_pdf_and_dicom(sqlite_store, tmp_path):
    words = [f"w{number:04}" for number in range(LONGEST_REPORT // 6)]
    report = {"findings": " ".join(words), "impression": "Zebedee's mass.\nCall."}
    case_id = outlined_case(sqlite_store, dicom(1), "left")
    record(sqlite_store, case_id, marks=MARKS, observations=OBSERVED, report=report)
    case = sqlite_store.case(case_id)

    def printed(**options):
        (tmp_path / "a.pdf").write_bytes(*pdf_file(sqlite_store, case, **options).values())
        write_cases(sqlite_store, out := io.StringIO(), **options)
        return run("pdftotext", tmp_path / "a.pdf", "-"), out.getvalue()

    (pdf, table), files = printed(), dicom_files(sqlite_store, case)

    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["tier"], row["suspected"]) == ("actionable", "left effusion")
    assert row["report_findings"] == report["findings"]
    assert row["measurements"] == "Mass 34 mm | Length 120 pixels | Cardiothoracic ratio 0.50"
    assert {*words, "Zebedee's", "Actionable."} <= set(pdf.split())
    assert "Zebedee" not in "".join(printed(hide_identities=True))
    for data in files.values():
        assert_valid_dicom(data, tmp_path)
    written = pydicom.dcmread(io.BytesIO(files["case-000001-report.dcm"]))
    texts = {it.value for it in written.iterall() if it.keyword == "TextValue"}
    assert {report["findings"], "Zebedee's mass.\r\nCall."} <= texts
    groups = hd.sr.MeasurementReport.from_sequence([written]).get_image_measurement_groups()
    measured = {(it.value, it.unit.value) for group in groups for it in group.get_measurements()}
    assert {(34.2, "mm"), (120, "{pixels}"), (0.5, "{ratio}")} <= measured


def test_a_finding_marked_absent_is_rejected_in_a_verified_report(sqlite_store):
    case_id = outlined_case(sqlite_store, dicom(1), "left")
    before = dicom_files(sqlite_store, sqlite_store.case(case_id))
    sign(sqlite_store, case_id, "Dr Ünal", **ALL_ABSENT | {"Mass": "present"})

    (data,) = dicom_files(sqlite_store, sqlite_store.case(case_id)).values()

    report, unsigned = (
        pydicom.dcmread(io.BytesIO(it)) for it in (data, next(iter(before.values())))
    )
    assert (unsigned.VerificationFlag, report.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert unsigned.SOPInstanceUID != report.SOPInstanceUID
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "Dr Ünal"
    assert b"suspected" not in data.lower()
    groups = hd.sr.MeasurementReport.from_sequence([report]).get_image_measurement_groups()
    assert [it.finding_type.meaning for it in groups if it.finding_type] == ["Lung mass"]
    said = [it.value.meaning for it in groups[0].get_qualitative_evaluations()]
    assert said == ["Absent", "Rejected"]


def test_an_exported_outline_is_thin_and_in_its_place(sqlite_store):
    case = sqlite_store.case(outlined_case(sqlite_store, dicom(1), "left"))
    capture = pydicom.dcmread(
        io.BytesIO(dicom_files(sqlite_store, case)["case-000001-outlines.dcm"])
    )
    coloured = Image.fromarray(np.ptp(capture.pixel_array, axis=2) > 40)
    left, _, right, bottom = np.divide(coloured.getbbox(), capture.Columns)
    assert (left, right, bottom) == pytest.approx((0.2, 0.4, 0.7), abs=0.01)
    assert np.mean(coloured) < 0.003
