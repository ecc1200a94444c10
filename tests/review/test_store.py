from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from tests.review.made_up import add, analysis_of, dicom, picture, sign, undo
from uqcxr.errors import MissingError, StoreError
from uqcxr.results import Analysis
from uqcxr.review.arrival import AUDIT_RATE, queue_of
from uqcxr.review.cases import Entry, first_read, standing
from uqcxr.review.listing import Selection, case_ids
from uqcxr.review.schema import films, results, verdicts

JANE = {"patient_name": "Doe, Jane", "patient_id": "P1", "study_uid": "1.2.3"}


def test_a_case_shows_what_it_arrived_with(store):
    data = picture(1)
    arrived = analysis_of(data, **JANE, study_date=date(2020, 2, 3), age_years=61.5)
    turned = replace(arrived.film, pixels=1 - np.rot90(arrived.film.pixels))
    arrived = arrived.model_copy(update={"film": turned, "quarter_turns": 1, "inverted": True})
    case_id = store.add(arrived, data).case_id

    shown, case = store.analysis(case_id), store.case(case_id)

    assert shown.to_dict() == arrived.to_dict()
    np.testing.assert_allclose(shown.film.pixels, turned.pixels, atol=1e-6)
    np.testing.assert_array_equal(
        shown.heatmaps.consensus("Mass"), arrived.heatmaps.consensus("Mass")
    )
    assert store.original(case_id) == data
    assert case.details == replace(arrived.film.details, study_uid=None)
    assert abs(datetime.now(UTC) - case.received_at) < timedelta(minutes=5)


def test_a_new_bundle_changes_neither_the_case_nor_the_bundle_of_its_verdicts(store):
    case_id = add(store, 1)
    again = analysis_of(picture(1), finding="Edema").model_copy(update={"bundle": "second"})

    assert not store.add(again, picture(1)).is_new
    sign(store, case_id)

    assert store.analysis(case_id).findings["Effusion"].call == "positive"
    assert store.history(case_id)[0].bundle == "first"


def test_one_film_is_one_case_whatever_its_file_and_uid(store):
    first = add(store, 1, instance_uid="1.1")
    copy = picture(1, "TIFF")
    again = store.add(analysis_of(copy, name="other.tif", instance_uid="1.2"), copy)
    assert (again.case_id, again.is_new) == (first, False)


def test_films_that_share_a_uid_or_are_filed_under_two_patients_stay_apart(store):
    films = ((1, "P1"), (2, "P1"), (1, "P2"))
    files = [dicom(seed, SOPInstanceUID="1.1", PatientID=patient) for seed, patient in films]
    made = {store.add(analysis_of(data), data).case_id for data in files}
    assert len(made) == 3


def test_a_file_that_a_new_bundle_turns_is_still_its_first_case(sqlite_store):
    case_id, data = add(sqlite_store, 1), picture(1)
    again = analysis_of(data, name="film1.png")
    turned = replace(again.film, pixels=again.film.pixels[::-1, ::-1])
    again = again.model_copy(update={"film": turned, "quarter_turns": 2, "bundle": "second"})
    assert sqlite_store.add(again, data).case_id == case_id


def test_one_film_sent_by_many_at_once_is_one_case(store):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: add(store, 1), range(8)))) == 1


def test_one_unflagged_film_in_twenty_is_drawn_for_audit():
    unflagged, lots = analysis_of(picture(1), priority=0), np.random.default_rng(0)
    queues = [queue_of(unflagged, lots.bytes(16).hex()) for _ in range(20_000)]
    assert queues.count("audit") / len(queues) == pytest.approx(AUDIT_RATE, abs=0.005)


def test_text_that_a_database_would_refuse_is_kept(store):
    case_id = add(store, 1, name="a\udcff" + "é" * 5000 + ".png", patient_name="A\0B 山田")
    sign(store, case_id, note="x\0y")
    assert store.case(case_id).details.patient_name == "A B 山田"
    assert store.history(case_id)[0].note == "x y"


@pytest.mark.parametrize("lateral_first", [False, True])
def test_a_lateral_joins_its_study_whichever_comes_first(store, lateral_first):
    order = [True, False] if lateral_first else [False, True]
    made = {lateral: add(store, int(lateral), lateral=lateral, **JANE) for lateral in order}
    assert case_ids(store, Selection()) == [made[False]]
    assert store.analysis(made[True]).film is not None


def test_a_lateral_without_its_frontal_is_read_manually(store):
    add(store, 1, **JANE)
    alone = add(store, 2, lateral=True, **JANE | {"patient_id": "P2"})
    assert store.case(alone).reasons == ["Not analysed: read manually", "A lateral view."]
    assert alone in case_ids(store, Selection())


def test_two_readers_never_overwrite_each_other(store):
    case_id = add(store, 1)
    marks = {"A": "present", "B": "absent"}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda reader: sign(store, case_id, reader, Mass=marks[reader]), marks))
    assert {it.reader: it.marks["Mass"] for it in standing(store.history(case_id))} == marks


def test_undo_appends_and_restores_what_stood_before(store):
    case_id = add(store, 1)
    first, second = sign(store, case_id, Mass="present"), sign(store, case_id, Mass="absent")

    undo(store, case_id, second)
    assert [it.token for it in standing(store.history(case_id))] == [first]
    assert store.case(case_id).is_signed

    undo(store, case_id, first)
    assert case_ids(store, Selection()) == [case_id]
    assert [it.kind for it in store.history(case_id)] == ["signed", "signed", "undone", "undone"]


def test_a_reader_cannot_undo_another(store):
    case_id = add(store, 1)
    with pytest.raises(MissingError):
        undo(store, case_id, sign(store, case_id, "A"), "B")
    assert store.case(case_id).is_signed


def test_a_first_read_is_kept_beside_the_signature_and_signs_nothing(store):
    case_id = add(store, 1)
    sign(store, case_id, kind="first", Mass="absent")
    assert not store.case(case_id).is_signed
    sign(store, case_id, Mass="present")
    history = store.history(case_id)
    assert first_read(history, "A").marks == {"Mass": "absent"}
    assert standing(history)[0].marks == {"Mass": "present"}


def test_no_read_is_blind_after_the_readers_own_signature(store):
    case_id = add(store, 1)
    sign(store, case_id)
    for reader in "AB":
        sign(store, case_id, reader, kind="first")
    history = store.history(case_id)
    assert [it.kind for it in history] == ["signed", "unblinded", "first"]
    assert first_read(history, "A") is None


def test_an_entry_sent_twice_is_recorded_once(store):
    entry = Entry(token="t", case_id=add(store, 1), kind="signed", reader="A", note="Poor film.")
    store.record(entry)
    store.record(entry)
    assert len(store.history(entry.case_id)) == 1


@pytest.mark.parametrize(
    "fault", [{"marks": {}}, {"marks": {"Cancer": "present"}}, {"reader": " "}, {"kind": "undone"}]
)
def test_an_entry_must_say_something_true(fault):
    valid = {
        "token": "t",
        "case_id": 1,
        "kind": "signed",
        "reader": "A",
        "marks": {"Mass": "unsure"},
    }
    with pytest.raises(ValidationError):
        Entry(**valid | fault)


@pytest.mark.parametrize("change", [verdicts.update().values(note="other"), verdicts.delete()])
def test_the_database_itself_refuses_to_change_a_verdict(store, change):
    sign(store, add(store, 1))
    with pytest.raises(StoreError, match="append-only"), store.database.writing() as connection:
        connection.execute(change)


def test_deleting_takes_the_film_verdicts_and_laterals_and_frees_no_number(store):
    add(store, 1, lateral=True, **JANE)
    case_id = add(store, 2, **JANE)
    sign(store, case_id)
    before = store.version()

    store.delete(case_id)

    with store.database.reading() as connection:
        for table in (films, results, verdicts):
            assert connection.scalar(sa.select(sa.func.count()).select_from(table)) == 0
    with pytest.raises(MissingError, match="deleted"):
        sign(store, case_id)
    assert store.version() != before
    assert add(store, 3) > case_id


def test_a_deleted_patient_is_gone_from_the_disk(sqlite_store, home):
    add(sqlite_store, 2)
    sqlite_store.delete(add(sqlite_store, 1, patient_name="Zebedee"))
    on_disk = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"zebedee" not in on_disk.lower()
    assert picture(1)[100:164] not in on_disk
    assert picture(2)[100:164] in on_disk


def test_a_whole_file_replaces_its_unread_first_half_and_no_other(store):
    def add_unreadable(data):
        failed = Analysis(
            file="a.png", status="error", reason="Cut off.", sha256=data.hex()[-32:], bundle="first"
        )
        return store.add(failed, data).case_id

    other = add_unreadable(picture(2)[:500])
    add_unreadable(picture(1)[:500])
    whole = add(store, 1, name="a.png")
    assert case_ids(store, Selection()) == [whole, other]
