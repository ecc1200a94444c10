import io
import os
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pydicom
import pydicom.data
import pytest

from tests.review.made_up import FlaggingAnalyzer, dicom, picture
from uqcxr.errors import StoreError
from uqcxr.imaging.sources import Input, find_inputs, uploaded_inputs
from uqcxr.review.ingest import ingest
from uqcxr.review.listing import CaseFilter, list_cases
from uqcxr.review.schema import warnings
from uqcxr.review.watching import BACKLOG_BATCH, PATIENCE_SECONDS, SETTLE_SECONDS, Watcher


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in members.items():
            writer.writestr(name, data)
    return archive.getvalue()


def queues(store):
    cases = list_cases(store, CaseFilter(state="all")).cases
    return sorted((Path(case.file).name, case.queue) for case in cases)


def test_every_file_gets_one_case_and_a_rerun_tries_only_what_failed(store, inbox):
    (inbox / "a.png").write_bytes(picture(1))
    (inbox / "more.zip").write_bytes(zipped(b=picture(2), same_as_a=picture(1)))
    (inbox / "cut.dcm").write_bytes(dicom(3)[:-2000])
    (inbox / "empty1").touch()
    (inbox / "empty2").touch()
    analyzer = FlaggingAnalyzer()

    first = [it.word for it in ingest(store, analyzer, find_inputs([inbox]))]
    analyzer.analysed.clear()
    second = {it.word for it in ingest(store, analyzer, find_inputs([inbox]))}

    assert first == ["flagged", *["to read manually"] * 3, "flagged", "already there"]
    assert (second, len(analyzer.analysed)) == ({"already there"}, 1)
    cut = list_cases(store, CaseFilter(search="cut.dcm")).cases[0]
    assert cut.details.patient_name == "Doe, Jane"
    assert cut.reasons[0] == "Not analysed: read manually"


def test_an_empty_folder_is_no_case(sqlite_store, inbox):
    (outcome,) = ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox]))
    assert (outcome.word, queues(sqlite_store)) == ("left out", [])


def test_a_failure_that_has_passed_is_scored_on_the_next_run(store, inbox):
    (inbox / "a.png").write_bytes(picture(1))
    broken = FlaggingAnalyzer()
    broken.analyze = lambda data, name: 1 / 0
    for analyzer, queue in ((broken, "manual"), (FlaggingAnalyzer(), "flagged")):
        list(ingest(store, analyzer, find_inputs([inbox])))
        assert queues(store) == [("a.png", queue)]


def test_a_file_that_never_opened_outlives_later_ones_of_its_name(sqlite_store, inbox):
    cut = [zipped(a=picture(seed))[:-300] for seed in (1, 3)]
    for day, data in enumerate([*cut, zipped(b=picture(2))]):
        (inbox / "export.zip").write_bytes(data)
        os.utime(inbox / "export.zip", (86400 * day,) * 2)
        list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert queues(sqlite_store) == [("b", "flagged"), *[("export.zip", "manual")] * 2]


@pytest.mark.parametrize("first_name", ["cd.zip", "cd.zip.part"])
@pytest.mark.parametrize("padded", [False, True])
def test_a_zip_in_parts_ends_as_its_films(store, inbox, first_name, padded):
    whole = zipped(a=picture(1), b=picture(2))
    for day, length in enumerate((500, 4000)):
        (inbox / first_name).write_bytes(whole[:length].ljust(len(whole) * padded, b"\0"))
        os.utime(inbox / first_name, (86400 * day,) * 2)
        list(ingest(store, FlaggingAnalyzer(), find_inputs([inbox])))
        assert queues(store) == [(first_name, "manual")]
    (inbox / first_name).rename(inbox / "cd.zip").write_bytes(whole)
    list(ingest(store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert queues(store) == [("a", "flagged"), ("b", "flagged")]


@pytest.mark.parametrize(("patient", "left"), [("A", []), ("B", [("IM1.part", "manual")])])
def test_a_film_that_stalled_under_a_temporary_name_ends_as_one(sqlite_store, inbox, patient, left):
    (inbox / "IM1.part").write_bytes(dicom(1, 600, PatientID="A")[:200_000])
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    (inbox / "IM1.part").rename(inbox / "IM1").write_bytes(dicom(1, 600, PatientID=patient))
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert queues(sqlite_store) == [("IM1", "flagged"), *left]


def test_an_uploaded_zip_that_was_cut_off_ends_as_its_films(sqlite_store):
    whole = zipped(a=picture(1))
    for data in (whole[:-300], whole):
        list(ingest(sqlite_store, FlaggingAnalyzer(), uploaded_inputs([("cd.zip", data)])))
    assert queues(sqlite_store) == [("a", "flagged")]


def disc_index(patient, *names):
    index = pydicom.dcmread(pydicom.data.get_testdata_file("DICOMDIR"))
    index.FileSetID = patient
    index.DirectoryRecordSequence = [pydicom.Dataset() for _ in names]
    for record, name in zip(index.DirectoryRecordSequence, names, strict=True):
        record.ReferencedFileID = name
    index.save_as(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(("disc", "missing"), [("A", []), ("B", [("IM2", "manual")])])
def test_a_film_that_a_disc_lacked_is_cleared_by_that_disc_alone(
    sqlite_store, inbox, disc, missing
):
    (inbox / "DICOMDIR").write_bytes(disc_index("A", "IM1", "IM2"))
    (inbox / "IM1").write_bytes(dicom(1))
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    (inbox / "DICOMDIR").write_bytes(disc_index(disc, "IM1", "IM2"))
    (inbox / "im2;1").write_bytes(dicom(2))
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert queues(sqlite_store) == [("IM1", "flagged"), *missing, ("im2;1", "flagged")]


def test_a_blind_reader_is_not_told_the_queue(sqlite_store):
    inputs = [Input.from_bytes("a", picture(1)), Input.from_bytes("b", b"cut")]
    words = [it.blind_word for it in ingest(sqlite_store, FlaggingAnalyzer(), inputs)]
    assert words == ["added", "to read manually"]


def test_a_placeholder_id_makes_no_study_of_films_that_share_a_uid(sqlite_store, inbox):
    for seed in (1, 2):
        same = {"PatientID": "ANON", "StudyInstanceUID": "1.2.3", "AccessionNumber": ""}
        (inbox / str(seed)).write_bytes(dicom(seed, **same))
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert [case.study_key for case in list_cases(sqlite_store, CaseFilter()).cases] == [None] * 2


class Watching:
    """A watcher whose clock the test moves."""

    def __init__(self, store, folder):
        self.store, self.analyzer, self.now = store, FlaggingAnalyzer(), 0.0
        self.watcher = Watcher(store, self.analyzer, [folder], lambda: self.now)

    def after(self, seconds):
        for step in (0, seconds):
            self.now += step
            due = self.watcher.ready()
            list(self.watcher.take(due, self.watcher.inputs(due)))
        return queues(self.store)


@pytest.fixture
def watching(sqlite_store, inbox):
    return Watching(sqlite_store, inbox)


def test_a_file_is_read_once_it_is_still_and_then_left_alone(watching, inbox):
    (inbox / "a.png").write_bytes(picture(1))
    (inbox / "labels.csv").write_text("film,Mass\na.png,1\n")
    assert watching.after(SETTLE_SECONDS / 2) == []
    assert watching.after(SETTLE_SECONDS) == [("a.png", "flagged")]
    watching.now += PATIENCE_SECONDS
    assert watching.watcher.ready() == []


HALVES = {
    "cut off": lambda data: data[: len(data) // 2],
    "reserved as zeros": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("stall", [SETTLE_SECONDS, PATIENCE_SECONDS])
def test_a_half_written_file_ends_as_one_whole_case(watching, inbox, half, stall):
    whole = dicom(1, side=300)
    (inbox / "a").write_bytes(HALVES[half](whole))
    assert len(watching.after(stall)) == (stall == PATIENCE_SECONDS)

    (inbox / "a").write_bytes(whole)

    assert watching.after(SETTLE_SECONDS) == [("a", "flagged")]
    assert watching.store.original(list_cases(watching.store, CaseFilter()).cases[0].id) == whole


def test_a_zip_that_stalled_ends_as_its_films(watching, inbox):
    whole = zipped(a=picture(1), b=picture(2))
    (inbox / "cd.zip").write_bytes(whole[:-300])
    assert watching.after(PATIENCE_SECONDS) == [("cd.zip", "manual")]
    (inbox / "cd.zip").write_bytes(whole)
    assert watching.after(SETTLE_SECONDS) == [("a", "flagged"), ("b", "flagged")]


def test_a_file_that_breaks_the_analysis_does_not_stop_the_watcher(watching, inbox):
    analyze = watching.analyzer.analyze
    watching.analyzer.analyze = lambda data, name: (
        1 / 0 if "bad" in Path(name).name else analyze(data, name=name)
    )
    (inbox / "bad.png").write_bytes(picture(1))
    (inbox / "good.png").write_bytes(picture(2))
    assert watching.after(PATIENCE_SECONDS) == [("bad.png", "manual"), ("good.png", "flagged")]


def test_what_the_database_refused_is_tried_again(watching, inbox, monkeypatch):
    def locked(*_, **__):
        raise StoreError("locked")

    (inbox / "a.png").write_bytes(picture(1))
    with monkeypatch.context() as patch:
        patch.setattr(watching.store, "add", locked)
        with pytest.raises(StoreError):
            watching.after(SETTLE_SECONDS)
    assert watching.after(0) == [("a.png", "flagged")]


def test_a_discs_viewer_stays_out_of_the_queue(watching, inbox):
    index = Path(pydicom.data.get_testdata_file("DICOMDIR"))
    (inbox / "cd" / "viewer").mkdir(parents=True)
    shutil.copy(index, inbox / "cd")
    (inbox / "cd" / "viewer" / "viewer.exe").write_bytes(b"MZ" + bytes(500))
    (inbox / "cd" / "IM1").write_bytes(dicom(1))
    assert watching.after(SETTLE_SECONDS) == [("IM1", "flagged")]


def test_a_disc_that_arrives_before_its_index_ends_as_its_films(watching, inbox):
    (inbox / "viewer").mkdir()
    (inbox / "viewer" / "viewer.exe").write_bytes(b"MZ" + bytes(500))
    (inbox / "viewer" / "preview.png").write_bytes(picture(3))
    (inbox / "IM1").write_bytes(dicom(1))
    assert len(watching.after(PATIENCE_SECONDS)) == 3
    (inbox / "DICOMDIR").write_bytes(disc_index("A", "IM1", "IM2"))
    assert watching.after(PATIENCE_SECONDS) == [("IM1", "flagged"), ("IM2", "manual")]
    (inbox / "IM2").write_bytes(dicom(2))
    assert watching.after(SETTLE_SECONDS) == [("IM1", "flagged"), ("IM2", "flagged")]


@pytest.mark.parametrize("half", ["cut off", "empty"])
def test_another_patients_film_under_the_same_name_is_another_case(watching, inbox, half):
    (inbox / "IM000001").write_bytes(HALVES[half](dicom(1, PatientID="A")))
    watching.after(PATIENCE_SECONDS)
    (inbox / ".new").write_bytes(dicom(2, PatientID="B"))
    (inbox / ".new").replace(inbox / "IM000001")
    assert watching.after(SETTLE_SECONDS) == [("IM000001", "flagged"), ("IM000001", "manual")]


def test_a_folder_that_vanishes_is_reported_until_it_is_back(store, inbox):
    watching = Watching(store, inbox)
    (inbox / "a.png").write_bytes(picture(1))
    watching.after(SETTLE_SECONDS)
    store.delete(1)
    away = inbox.rename(inbox.with_name("away"))
    assert watching.after(PATIENCE_SECONDS) == []
    (warning,) = store.warnings()
    assert str(inbox) in warning

    shutil.copytree(away, inbox)

    assert watching.after(PATIENCE_SECONDS) == []
    assert store.warnings() == []


def test_readers_are_warned_of_a_watcher_that_died_and_not_of_one_that_was_closed(store, inbox):
    def warnings_after(minutes):
        then = datetime.now(UTC) - timedelta(minutes=minutes)
        with store.database.writing() as connection:
            connection.execute(warnings.update().values(repeated_at=then))
        return store.warnings()

    watching = Watching(store, inbox)
    watching.after(1)
    assert warnings_after(9) == []
    assert f"Nothing has watched the folder {inbox}" in warnings_after(48 * 60)[0]
    watching.after(120)
    assert store.warnings() == []
    watching.watcher.close()
    assert warnings_after(11) == []


def test_only_a_user_brings_a_deleted_film_back(watching, inbox):
    (inbox / "a").write_bytes(dicom(1))
    (inbox / "cut.zip").write_bytes(zipped(a=picture(2))[:-300])
    watching.after(PATIENCE_SECONDS)
    for case in list_cases(watching.store, CaseFilter()).cases:
        watching.store.delete(case.id)
    (inbox / "sent again").write_bytes(dicom(1, SOPInstanceUID="1.9"))
    assert Watching(watching.store, inbox).after(PATIENCE_SECONDS) == []
    list(ingest(watching.store, FlaggingAnalyzer(), find_inputs([inbox / "a"])))
    assert queues(watching.store) == [("a", "flagged")]


def test_a_restart_reads_only_what_is_new_or_failed(store, inbox):
    (inbox / "old.png").write_bytes(picture(1))
    (inbox / "cut.png").write_bytes(picture(2)[:500])
    Watching(store, inbox).after(PATIENCE_SECONDS)
    (inbox / "new.png").write_bytes(picture(3))
    restarted = Watching(store, inbox)
    restarted.watcher.ready()
    restarted.now += SETTLE_SECONDS
    assert {path.name for path in restarted.watcher.ready()} == {"cut.png", "new.png"}


def test_a_new_file_goes_before_those_that_were_there_at_the_start(watching, inbox):
    for number in range(3 * BACKLOG_BATCH):
        (inbox / f"{number}.png").touch()
    watching.watcher.ready()
    (inbox / "z.png").touch()
    watching.watcher.ready()
    watching.now += SETTLE_SECONDS
    due = watching.watcher.ready()
    assert (due[0].name, len(due)) == ("z.png", 1 + BACKLOG_BATCH)
