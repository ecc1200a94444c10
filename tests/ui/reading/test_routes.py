from datetime import UTC, date, datetime, time, timedelta

import pytest

from tests.review.made_up import (
    FlaggingAnalyzer,
    add,
    picture,
    sign,
    unflagged_seeds,
    write_settings,
)
from uqcxr.review.schema import accesses
from uqcxr.review.settings import load_settings
from uqcxr.review.store import open_store
from uqcxr.ui import access, shell
from uqcxr.ui.policy import Policy
from uqcxr.ui.reading.requests import scope_of, stamp


@pytest.fixture
def store():
    return open_store()


@pytest.fixture
def ask(call, store):
    usual = {"scope": scope_of(""), "reader": "Dr A"}
    return lambda route, *file, **request: call(route, *file, **usual | request)


def action(case, token, **changes):
    read = {"kind": "signed", "reader": "Dr A", "marks": {"Mass": "present"}}
    return read | {"token": token, "case_id": case.id, "stamp": stamp(case)} | changes


def record(ask, *actions, **request):
    now = datetime.now(UTC).isoformat()
    return ask("reading/record", actions=actions, sentAt=now, **request).json()


def test_behind_a_sign_in_only_the_account_signs_and_other_reads_wait(ask, store, monkeypatch):
    monkeypatch.setattr(access, "policy", lambda: Policy(frozenset({"@example.org"})))
    monkeypatch.setattr(access, "account_of", lambda _: "b@example.org")
    case = store.case(add(store, 1))
    sent = action(case, "1"), action(case, "2", reader="b@example.org")
    answer = record(ask, *sent, scope=scope_of("b@example.org"), account="Dr A")
    assert list(answer["outcomes"]) == ["2"]
    assert [verdict.reader for verdict in store.history(case.id)] == ["b@example.org"]


def test_a_read_that_cannot_be_kept_holds_no_other_back(ask, store):
    case, deleted = (store.case(add(store, seed)) for seed in (1, 2))
    store.delete(deleted.id)
    of_an_earlier_worklist = action(case, "2", stamp=f"{case.id}-2001")
    sent = action(deleted, "1"), of_an_earlier_worklist, action(case, "3", marks={})
    answer = record(ask, *sent, action(case, "4"), drafts=[stamp(case), stamp(deleted)])
    assert [token for token, it in answer["outcomes"].items() if "refusal" in it] == ["1", "2", "3"]
    assert answer["deleted"] == [stamp(deleted)]
    assert [verdict.token for verdict in store.history(case.id)] == ["4"]


def test_a_verdict_that_arrives_late_does_not_replace_a_newer_one(ask, store):
    case = store.case(add(store, 1))
    sign(store, case.id, "Dr A", Mass="absent")
    signed = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    assert record(ask, action(case, "1", acted_at=signed))["outcomes"]["1"] == {"superseded": True}
    (row,) = ask("worklist/page", filters={"state": "signed"}).json()["rows"]
    assert [verdict["marks"] for verdict in row["verdicts"]] == [{"Mass": "absent"}]


@pytest.mark.parametrize("minutes", [1, -180])
def test_a_request_that_was_held_up_or_has_a_wrong_clock_records_nothing(ask, store, minutes):
    case, then = store.case(add(store, 1)), datetime.now(UTC) - timedelta(minutes=minutes)
    amended = sign(store, case.id, "Dr A", Mass="absent")
    old = action(case, "1", acted_at=then.isoformat())
    answer = ask("reading/record", actions=[old], sentAt=then.isoformat()).json()
    assert answer["outcomes"] == {}
    assert answer["lagMs"] / 60_000 == pytest.approx(minutes, abs=0.9)
    assert [it.token for it in store.history(case.id)] == [amended]


def test_a_page_of_another_worklist_and_a_malformed_request_are_refused(ask):
    assert ask("worklist/page", scope="another").status_code == 410
    assert ask("worklist/page", page=-1).status_code == 422
    assert ask("worklist/_add").status_code == ask("os/system").status_code == 404


def test_under_read_first_no_count_or_export_tells_what_is_flagged(ask, store, monkeypatch):
    monkeypatch.setattr(shell, "load_analyzer", FlaggingAnalyzer)
    unflagged = add(store, unflagged_seeds("unflagged", 1)[0], priority=0)
    added = ask("worklist/upload", picture(1), name="a.png", uploadId="1", readFirst=True)
    assert added.json() == {"tally": {"added": 1}}
    listing = ask("worklist/page", readFirst=True).json()
    assert listing["counts"].items() >= {"waiting": 2, "unflagged": 0, "all": 2}.items()
    assert [(it["id"], it["queue"]) for it in listing["rows"]] == [
        (unflagged, None),
        (unflagged + 1, None),
    ]
    assert ask("worklist/export", table="cases", readFirst=True).status_code == 409


def test_an_earlier_film_of_the_same_day_is_shown_with_its_time(ask, store):
    patient = {"patient_id": "P4711", "study_date": date(2020, 2, 3)}
    early, late = (add(store, hour, study_time=time(hour), **patient) for hour in (6, 21))
    cases = ask("reading/cases", case=late, near=[early]).json()["cases"]
    (other,) = cases[str(late)]["others"]
    assert (other["relation"], other["particulars"]) == ("15 hours earlier", ["2020-02-03 06:00"])
    assert cases[str(early)]["others"] == []


def test_under_read_first_no_answer_tells_of_the_model_on_this_film_or_an_unread_earlier_one(
    ask, store
):
    days = (date(2020, 1, 1), date(2020, 2, 1))
    early, late = (
        add(store, it.month, tier="actionable", patient_id="P4711", study_date=it) for it in days
    )

    def answers(**switches):
        return ask("reading/cases", case=late, **switches), ask("worklist/page", **switches)

    for blind in answers(readFirst=True):
        assert not [
            it for it in ("ctionable", "suspected", "known", "0.6") if f'{it}"' in blind.text
        ]
    assert answers(readFirst=True)[0].json()["models"] == {}
    sign(store, late, "Dr A", kind="first")
    assert answers(readFirst=True)[0].json()["cases"][str(late)]["changes"] == {}

    sign(store, early, "Dr B", Effusion="absent", Mass="present")
    reading, listing = (it.json() for it in answers())
    rows = {it["name"]: it for it in reading["cases"][str(late)]["findings"]}
    assert [name for name, it in rows.items() if it["wasThere"]] == ["Mass"]
    assert (rows["Effusion"]["earlier"], rows["Edema"]["earlier"]) == ("signed absent", "unlikely")
    assert listing["rows"][0]["changes"] == {"Effusion": "new"}


def test_an_edited_report_is_hidden_with_identities_and_a_drafted_one_is_not(ask, store):
    case = store.case(add(store, 1))
    edited = {"findings": "Mrs Doe has a mass.", "impression": ""}
    record(ask, action(case, "1", report=edited), action(case, "2", reader="Dr B"))
    hidden = ask("reading/cases", case=case.id, hideIdentities=True)
    own, other = hidden.json()["cases"][str(case.id)]["verdicts"]
    assert "Doe" not in hidden.text
    assert (own["isWithheld"], other["report"], other["text"]["findings"]) == (True, None, "Mass.")


def test_a_site_offers_its_own_findings_and_in_silent_mode_shows_nothing(ask, store):
    case_id = add(store, 1)
    write_settings('[findings]\nown = ["free air"]\nurgent = ["free air"]')
    load_settings()
    findings = ask("reading/cases", case=case_id).json()["cases"][str(case_id)]["findings"]
    assert [it["label"] for it in findings if it["isUrgent"]] == ["Free air"]
    load_settings(silent=True)
    for route in ("reading/cases", "worklist/page"):
        assert ask(route).text.startswith("Silent mode")


def test_the_case_on_screen_is_logged_and_those_fetched_ahead_are_not(ask, store):
    case, _ = (store.case(add(store, seed)) for seed in (1, 2))
    ask("reading/cases", case=case.id)
    ask("reading/export", stamp=stamp(case), kind="original")
    ask("reading/delete", stamp=stamp(case))
    with store.database.reading() as connection:
        log = [(it.who, it.what, it.case_id) for it in connection.execute(accesses.select())]
    assert log == [("Dr A", what, case.id) for what in ("opened", "exported original", "deleted")]


def test_an_earlier_film_is_logged_once_it_is_open_beside_the_case(ask, store):
    def logged():
        with store.database.reading() as connection:
            return [it.case_id for it in connection.execute(accesses.select())]

    earlier, case = (store.case(add(store, seed, patient_id="P1")) for seed in (1, 2))
    ask("reading/cases", case=case.id)
    assert logged() == [case.id]
    ask("reading/cases", case=case.id, other=stamp(earlier))
    assert logged() == [case.id, earlier.id]


def test_an_open_case_stays_above_the_list_unless_it_is_still_to_be_read_blind(ask, store):
    own, others, waiting = (add(store, seed) for seed in (1, 2, 3))
    for case_id, reader in ((own, "Dr A"), (others, "Dr B")):
        sign(store, case_id, reader, Pneumothorax="present")
    for blind, expected in ((False, [own, others, waiting]), (True, [own, waiting])):
        assert [it["id"] for it in ask("worklist/page", readFirst=blind).json()["rows"]] == expected
