import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from tests.review.made_up import add, analysis_of, dicom, picture, sign, undo
from uqcxr.errors import FilmError, MissingError, StoreError
from uqcxr.results import Analysis
from uqcxr.review.arrival import AUDIT_RATE, queue_of
from uqcxr.review.cases import Action, disputed, first_read, standing
from uqcxr.review.database import Database, database_url
from uqcxr.review.listing import CaseFilter, case_ids, list_cases
from uqcxr.review.schema import actions, films, results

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
    assert case.details == arrived.film.details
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
    assert case_ids(store, CaseFilter()) == [made[False]]
    assert store.analysis(made[True]).film is not None


def test_a_lateral_without_its_frontal_is_read_manually(store):
    add(store, 1, **JANE)
    alone = add(store, 2, lateral=True, **JANE | {"patient_id": "P2"})
    assert store.case(alone).reasons == ["Not analysed: read manually", "A lateral view."]
    assert alone in case_ids(store, CaseFilter())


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
    assert case_ids(store, CaseFilter()) == [case_id]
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


def test_an_action_sent_twice_is_recorded_once(store):
    action = Action(token="t", case_id=add(store, 1), kind="signed", reader="A", note="Poor film.")
    store.record(action)
    store.record(action)
    assert len(store.history(action.case_id)) == 1


@pytest.mark.parametrize(
    "fault", [{"marks": {}}, {"marks": {"": "present"}}, {"reader": " "}, {"kind": "undone"}]
)
def test_an_action_must_say_something_true(fault):
    valid = {
        "token": "t",
        "case_id": 1,
        "kind": "signed",
        "reader": "A",
        "marks": {"Mass": "unsure"},
    }
    with pytest.raises(ValidationError):
        Action(**valid | fault)


@pytest.mark.parametrize("change", [actions.update().values(note="other"), actions.delete()])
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
        for table in (films, results, actions):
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


def test_a_deleted_patient_leaves_the_disk_once_another_program_stops_reading(sqlite_store, home):
    def is_on_disk():
        return any(b"Zebedee" in it.read_bytes() for it in (home / "worklist").glob("*[el]"))

    case_id = add(sqlite_store, 1, patient_name="Zebedee")
    with Database(database_url()).reading() as other:
        other.execute(films.select()).all()
        sqlite_store.delete(case_id)
        assert is_on_disk()
    deadline = time.monotonic() + 60
    while is_on_disk() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_on_disk()


def test_deleting_gives_the_space_back(sqlite_store, home):
    def size():
        return sum(path.stat().st_size for path in (home / "worklist").iterdir())

    data = dicom(1, side=1500)
    case_id = sqlite_store.add(analysis_of(data), data).case_id
    assert size() > len(data)
    sqlite_store.delete(case_id)
    assert size() < len(data) / 5


def test_a_lateral_that_was_read_outlives_its_frontal_and_the_others_are_named(store):
    signed, unread = (add(store, seed, lateral=True, **JANE) for seed in (1, 2))
    frontal, second_frontal = add(store, 3, **JANE), add(store, 4, **JANE)
    sign(store, signed)
    assert store.deleted_with(frontal) == store.deleted_with(unread) == []
    store.delete(second_frontal)
    assert [case.id for case in store.deleted_with(frontal)] == [unread]

    store.delete(frontal)

    assert case_ids(store, CaseFilter(state="all")) == [signed]
    assert (store.case(signed).queue, len(store.history(signed))) == ("manual", 1)
    with pytest.raises(MissingError):
        store.case(unread)


def test_a_verdict_that_arrives_late_never_replaces_a_newer_one(store):
    case_id, now = add(store, 1), datetime.now(UTC)
    newer = sign(store, case_id, Mass="present", acted_at=now - timedelta(minutes=1))
    read = {"case_id": case_id, "kind": "signed", "reader": "A", "marks": {"Mass": "absent"}}
    late = Action(token="late", acted_at=now - timedelta(minutes=5), **read)

    assert [store.record(late), store.record(late)] == [True, True]
    assert [it.token for it in store.history(case_id)] == ["late", newer]

    undo(store, case_id, newer)
    assert standing(store.history(case_id))[0].token == "late"


def test_a_time_in_the_future_blocks_no_later_verdict(sqlite_store):
    case_id = add(sqlite_store, 1)
    sign(sqlite_store, case_id, acted_at=datetime.now(UTC) + timedelta(days=1))
    later = sign(sqlite_store, case_id)
    assert standing(sqlite_store.history(case_id))[0].token == later


def test_readers_disagree_only_where_both_marked(sqlite_store):
    case_id = add(sqlite_store, 1)
    sign(
        sqlite_store, case_id, "A", Mass="present", Edema="unsure", Hernia="absent", Nodule="absent"
    )
    sign(sqlite_store, case_id, "B", Mass="absent", Edema="absent", Hernia="absent")
    assert disputed(standing(sqlite_store.history(case_id))) == ["Mass", "Edema"]


def test_the_same_pixels_under_two_patients_with_one_id_stay_apart(store):
    issuers = ["North", "South", "South", None]
    files = [
        dicom(1, IssuerOfPatientID=it, SOPInstanceUID=f"1.{n}") for n, it in enumerate(issuers)
    ]
    assert [store.add(analysis_of(data), data).case_id for data in files] == [1, 2, 2, 1]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE results SET analysis = substr(analysis, 1, 99) WHERE case_id = 1",
        "UPDATE results SET analysis = CAST(x'fffe' AS TEXT) WHERE case_id = 1",
        "DELETE FROM results WHERE case_id = 1",
        "UPDATE cases SET received_at = 'x' WHERE id = 1",
        "UPDATE cases SET age_years = 'x' WHERE id = 1",
    ],
)
def test_a_damaged_case_says_so_and_hides_no_other(sqlite_store, damage):
    add(sqlite_store, 1), add(sqlite_store, 2)
    with sqlite_store.database.writing() as connection:
        connection.exec_driver_sql(damage)
    damaged, whole = list_cases(sqlite_store, CaseFilter()).cases
    assert (damaged.is_damaged, whole.is_damaged) == (True, False)
    assert "damaged" in damaged.reasons[1]
    sqlite_store.delete(damaged.id)
    assert case_ids(sqlite_store, CaseFilter()) == [whole.id]


def test_a_damaged_film_or_heatmap_is_not_shown(sqlite_store):
    case = sqlite_store.case(add(sqlite_store, 1))
    with sqlite_store.database.writing() as connection:
        connection.execute(films.update().values(original=picture(2), heatmaps=b"cut"))
    with pytest.raises(FilmError, match="damaged"):
        sqlite_store.film(case)
    shown = sqlite_store.with_heatmaps(case)
    assert (shown.heatmaps, "damaged" in shown.notices[-1]) == (None, True)


def test_a_whole_file_replaces_its_unread_first_half_and_no_other(store):
    def add_unreadable(data):
        failed = Analysis(
            file="a.png", status="error", reason="Cut off.", sha256=data.hex()[-32:], bundle="first"
        )
        return store.add(failed, data).case_id

    other = add_unreadable(picture(2)[:500])
    add_unreadable(picture(1)[:500])
    whole = add(store, 1, name="a.png")
    assert case_ids(store, CaseFilter()) == [whole, other]
