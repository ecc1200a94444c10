import io
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pydicom
import pytest
from pynetdicom import AE, AllStoragePresentationContexts, evt

from tests.browser.driving import free_port
from tests.pacs.peers import eventually
from tests.review.made_up import (
    add,
    analysis_of,
    as_lateral,
    dicom,
    sign,
    undo,
    with_regions,
    write_settings,
)
from tests.review.programs import assert_valid_dicom
from tests.review.test_upkeep import uqcxr
from uqcxr.pacs import inbox, outbox, service, status
from uqcxr.pacs.inbox import BUSY_FILMS, Inbox
from uqcxr.pacs.sender import Sender
from uqcxr.pacs.status import read_status
from uqcxr.review.cases import Action
from uqcxr.review.database import Database, database_url
from uqcxr.review.deliveries import queue_results
from uqcxr.review.exports.files import dicom_files
from uqcxr.review.listing import CaseFilter, case_ids
from uqcxr.review.retention import purge
from uqcxr.review.settings import Dicom, load_settings
from uqcxr.review.store import Store


class Archive:
    """A destination that, unlike a real one, shows what it was sent twice."""

    def __init__(self):
        self.port, self.files, self.statuses = free_port(), [], []
        self.address, self.entity = f"PACS@127.0.0.1:{self.port}", AE("PACS")
        self.entity.supported_contexts = AllStoragePresentationContexts

    def start(self):
        handlers = [(evt.EVT_C_STORE, self._store)]
        self.entity.start_server(("127.0.0.1", self.port), block=False, evt_handlers=handlers)

    def _store(self, event):
        self.files.append(event.encoded_dataset())
        return self.statuses.pop(0) if self.statuses else 0

    @property
    def objects(self):
        return [pydicom.dcmread(io.BytesIO(data)) for data in self.files]

    def sent_by(self, store):
        settings = Dicom(send_to=[self.address])
        Sender(store, settings, *settings.send_to, threading.Event()).send_due()
        return [each.get("VerificationFlag", "picture") for each in self.objects]


@pytest.fixture
def archive():
    yield (made := Archive())
    made.entity.shutdown()


def received(store, seed, change=lambda it: with_regions(it, "Effusion", "left"), **options):
    case_id = store.add(change(analysis_of(dicom(seed), **options)), dicom(seed)).case_id
    with store.database.writing() as connection:
        queue_results(connection, case_id, ["PACS"])
    return case_id


def test_each_signature_and_its_undo_replaces_the_report_before(store, archive, tmp_path):
    archive.start()
    case_id = received(store, 1)
    assert archive.sent_by(store) == ["UNVERIFIED", "picture"]
    undo(store, case_id, sign(store, case_id))
    assert received(store, 1) == case_id
    assert archive.sent_by(store)[2:] == []
    token = sign(store, case_id, Effusion="absent")
    assert archive.sent_by(store)[2:] == ["VERIFIED"]
    undo(store, case_id, token)
    assert archive.sent_by(store)[3:] == ["UNVERIFIED"]

    first, _, signed, withdrawn = archive.objects
    (series,) = withdrawn.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    replaced = [each.ReferencedSOPInstanceUID for each in series.ReferencedSOPSequence]
    assert replaced == [first.SOPInstanceUID, signed.SOPInstanceUID]
    assert b"was withdrawn" in archive.files[3]
    for data in archive.files:
        assert_valid_dicom(data, tmp_path)


def test_who_was_told_goes_out_in_a_report_with_its_own_uid(sqlite_store, archive):
    store = sqlite_store
    archive.start()
    sign(store, case_id := received(store, 1), Pneumothorax="present")
    archive.sent_by(store)
    store.record(Action(token="t", case_id=case_id, kind="told", reader="A", note="Dr B, by phone"))
    assert archive.sent_by(store)[2:] == ["VERIFIED", "VERIFIED"]

    assert [b"Dr B, by phone" in data for data in archive.files[2:]] == [False, True]
    signed, told = archive.objects[2:]
    (series,) = told.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[-1].ReferencedSOPInstanceUID == signed.SOPInstanceUID
    exported = dicom_files(store, store.case(case_id))["case-000001-report.dcm"]
    exported = pydicom.dcmread(io.BytesIO(exported))
    assert exported.SOPInstanceUID == told.SOPInstanceUID != signed.SOPInstanceUID
    assert exported.ContentSequence == told.ContentSequence


def test_a_signature_after_the_purge_is_still_sent(store, archive, tmp_path):
    archive.start()
    case_id = received(store, 1)
    archive.sent_by(store)
    assert [list(purge(store, 0, unread=True)) for _ in range(2)] == [[case_id], []]
    assert store.original(case_id) is None
    assert len(store.original(case_id, or_header=True)) < 1000
    sign(store, case_id, Effusion="present")
    assert archive.sent_by(store)[2:] == ["VERIFIED"]

    first, _, signed = archive.objects
    for tag in (*first.dir("Patient"), *first.dir("Study"), "AccessionNumber", "SeriesInstanceUID"):
        assert signed[tag] == first[tag]
    evidence = "CurrentRequestedProcedureEvidenceSequence"
    assert signed[evidence] == first[evidence]
    (series,) = signed.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert_valid_dicom(archive.files[2], tmp_path)


def test_an_unanalysed_film_sends_only_its_readers_report(sqlite_store, archive, tmp_path):
    archive.start()
    case_id = received(sqlite_store, 1, as_lateral)
    assert archive.sent_by(sqlite_store) == []
    token = sign(sqlite_store, case_id, "A^B=C\\D" + "é" * 80, Mass="present")
    assert archive.sent_by(sqlite_store) == ["VERIFIED"]
    undo(sqlite_store, case_id, token, "A^B=C\\D" + "é" * 80)
    assert archive.sent_by(sqlite_store) == ["VERIFIED", "UNVERIFIED"]
    for data in archive.files:
        assert_valid_dicom(data, tmp_path)


def test_results_wait_out_a_destination_that_is_down_or_refuses(sqlite_store, archive):
    received(sqlite_store, 1)
    assert archive.sent_by(sqlite_store) == []
    assert "does not answer" in read_status(sqlite_store).warnings[0]
    assert list(purge(sqlite_store, 0, unread=True)) == []
    archive.statuses = [0xA700, 0xB000]
    archive.start()
    eventually(lambda: archive.sent_by(sqlite_store) and not read_status(sqlite_store).unsent)
    refused, *others = (each.SOPInstanceUID for each in archive.objects)
    assert (len(others), others.count(refused)) == (2, 1)
    assert read_status(sqlite_store).errors == {}


def queued_for(store, seed, *titles):
    case_id = store.add(analysis_of(dicom(seed)), dicom(seed)).case_id
    with store.database.writing() as connection:
        queue_results(connection, case_id, titles)
    return case_id


def test_a_renamed_destination_gets_each_result_once_and_later_signatures(store, archive):
    archive.start()
    done = queued_for(store, 1, "OLD")
    old = outbox.Outbox(store, "OLD")
    old.sent(old.claim()), old.sent(old.claim())
    queued_for(store, 2, "OLD"), queued_for(store, 3, "OLD", "PACS")
    old.unreachable("OLD does not answer.")

    assert "unsent results: 2, 3" in uqcxr("reroute", "OLD", "--to", "PACS").output
    assert read_status(store).errors == {}
    sign(store, done)
    archive.sent_by(store)
    sent = sorted(each.AccessionNumber for each in archive.objects)
    assert sent == ["ACC1", "ACC2", "ACC2", "ACC3", "ACC3"]
    assert read_status(store).unsent == 0


def test_a_removed_destination_is_named_until_its_results_are_dropped(sqlite_store, monkeypatch):
    monkeypatch.setattr(status, "LONG_WAIT", timedelta())
    store, case_id = sqlite_store, queued_for(sqlite_store, 1, "OLD")
    for words in (["OLD"], ["OLD", "--to", "OLD"], ["OLD", "--to", ""], ["OTHER", "--drop"]):
        assert uqcxr("reroute", *words).exit_code
    write_settings('dicom.send_to = ["OLD@127.0.0.1:104"]')
    load_settings()
    assert "still in send_to" in uqcxr("reroute", "OLD", "--drop").output
    load_settings(dicom={"send_to": []})
    fault = read_status(store).faults[0]
    assert "for OLD" in fault
    assert "uqcxr reroute" in fault

    assert "unsent results: 1" in uqcxr("reroute", "OLD", "--drop").output
    sign(store, case_id)
    assert read_status(store).unsent == 0
    assert list(purge(store, 0)) == [case_id]


def test_the_most_pressing_case_goes_first(sqlite_store, archive):
    archive.start()
    received(sqlite_store, 1, priority=0), received(sqlite_store, 2)
    archive.sent_by(sqlite_store)
    assert [each.AccessionNumber for each in archive.objects] == ["ACC2", "ACC2", "ACC1", "ACC1"]


def test_under_a_backlog_only_critical_and_signed_cases_go(store, archive, monkeypatch):
    monkeypatch.setattr(inbox, "_STUCK_SECONDS", math.inf)
    archive.start()
    for seed, tier in enumerate(("routine", "critical", "routine")):
        received(store, seed, lambda it: it, tier=tier)
    sign(store, 3)
    Inbox().prepare()
    for _ in range(BUSY_FILMS + 1):
        Inbox().put(b"waiting")
    archive.sent_by(store)
    assert [each.AccessionNumber for each in archive.objects] == ["ACC1", "ACC1", "ACC2", "ACC2"]
    Inbox().waiting()[0].unlink()
    assert len(archive.sent_by(store)) == 7


def test_two_servers_send_nothing_twice(store, archive):
    archive.start()
    for seed in range(3):
        sign(store, received(store, seed))
    servers = [store, Store(Database(database_url()))]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(archive.sent_by, servers))
    servers[1].database.engine.dispose()
    uids = [each.SOPInstanceUID for each in archive.objects]
    assert len(uids) == len(set(uids)) == 9


def test_what_a_killed_server_held_is_sent_after_its_lease(sqlite_store, archive, monkeypatch):
    archive.start()
    received(sqlite_store, 1)
    outbox.Outbox(sqlite_store, "PACS").claim()
    monkeypatch.setattr(outbox, "LEASE", timedelta(seconds=0.2))
    outbox.Outbox(sqlite_store, "PACS").claim()
    assert eventually(lambda: archive.sent_by(sqlite_store)) == ["picture"]


def test_silent_mode_records_and_queues_nothing(sqlite_store, archive, serve):
    Inbox().prepare()
    Inbox().put(dicom(1))
    serve(silent=True, dicom={"send_to": [archive.address]})
    eventually(lambda: not Inbox().waiting())
    sign(sqlite_store, *case_ids(sqlite_store, CaseFilter()))
    assert read_status(sqlite_store).unsent == 0


def test_readers_are_warned_while_no_film_arrives(sqlite_store, serve):
    def is_warned():
        return "No film has arrived" in "".join(sqlite_store.warnings())

    serve(quiet_minutes=30)._started -= timedelta(minutes=31)
    eventually(is_warned)
    Inbox().put(dicom(1))
    eventually(lambda: not is_warned())


def test_the_service_purges_again_and_again_as_the_settings_say(sqlite_store, serve, monkeypatch):
    monkeypatch.setattr(service, "_PURGE_SECONDS", 0.1)
    store, long_ago = sqlite_store, datetime.now(UTC) - timedelta(31)
    recent, unread, read = add(store, 1), *(add(store, it, received_at=long_ago) for it in (2, 3))
    sign(store, recent), sign(store, read)
    serve(keep_films_days=30)
    eventually(lambda: store.case(read).purged_at)
    assert store.original(unread)
    sign(store, unread)
    eventually(lambda: store.case(unread).purged_at)
    assert store.original(recent)
