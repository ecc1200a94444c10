from types import SimpleNamespace

import pytest
import streamlit as st

from tests.review.made_up import add
from uqcxr.review.store import open_store
from uqcxr.ui import access
from uqcxr.ui.reading.exchange import _sent_here, film_mark, record_entries, stamp


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(access, "signed_in", lambda: None)
    return open_store()


def sent(case, token, **changes):
    read = {"kind": "signed", "reader": "Dr A", "marks": {"Mass": "present"}}
    return read | {"token": token, "case_id": case.id, "stamp": stamp(case)} | changes


def recorded(store, *entries):
    answer = {"saved": [], "refused": {}}
    record_entries(store, entries, answer)
    return answer["saved"], list(answer["refused"])


def test_behind_a_sign_in_another_readers_verdicts_keep_waiting(store, monkeypatch):
    monkeypatch.setattr(access, "signed_in", lambda: access.User("B", "b@example.org"))
    case = store.case(add(store, 1))
    assert recorded(store, sent(case, "1"), sent(case, "2", reader="b@example.org")) == (["2"], [])
    assert [verdict.reader for verdict in store.history(case.id)] == ["b@example.org"]


def test_a_film_sent_from_the_analyse_page_counts_as_seen(store, monkeypatch):
    case = store.case(add(store, 1))
    entries = [SimpleNamespace(case_id=it, analysis=case.analysis) for it in (case.id, None)]
    monkeypatch.setattr(st, "session_state", {"desk": SimpleNamespace(entries=entries)})
    assert _sent_here() == [film_mark(case.analysis)] != [None]


def test_a_read_that_cannot_be_kept_holds_no_other_back(store):
    case, deleted = (store.case(add(store, seed)) for seed in (1, 2))
    store.delete(deleted.id)
    of_an_earlier_worklist = sent(case, "2", stamp=f"{case.id}-2001")
    entries = sent(deleted, "1"), of_an_earlier_worklist, sent(case, "3", marks={}), sent(case, "4")
    assert recorded(store, *entries) == (["4"], ["1", "2", "3"])
    assert [verdict.token for verdict in store.history(case.id)] == ["4"]
