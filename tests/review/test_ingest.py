import io
import os
import shutil
import zipfile
from pathlib import Path

import pydicom.data
import pytest

from tests.review.made_up import FlaggingAnalyzer, dicom, picture
from uqcxr.errors import StoreError
from uqcxr.imaging.sources import find_inputs
from uqcxr.review.ingest import ingest
from uqcxr.review.listing import Selection, list_cases
from uqcxr.review.watching import PATIENCE_SECONDS, SETTLE_SECONDS, Watcher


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
    cases = list_cases(store, Selection(state="all")).cases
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
    cut = list_cases(store, Selection(search="cut.dcm")).cases[0]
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
    for day, data in enumerate([zipped(a=picture(1))[:-300]] * 2 + [zipped(b=picture(2))]):
        (inbox / "export.zip").write_bytes(data)
        os.utime(inbox / "export.zip", (86400 * day,) * 2)
        list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert queues(sqlite_store) == [("b", "flagged"), *[("export.zip", "manual")] * 2]


def test_a_placeholder_id_makes_no_study_of_films_that_share_a_uid(sqlite_store, inbox):
    for seed in (1, 2):
        same = {"PatientID": "ANON", "StudyInstanceUID": "1.2.3", "AccessionNumber": ""}
        (inbox / str(seed)).write_bytes(dicom(seed, **same))
    list(ingest(sqlite_store, FlaggingAnalyzer(), find_inputs([inbox])))
    assert [case.study_key for case in list_cases(sqlite_store, Selection()).cases] == [None] * 2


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
    assert watching.store.original(list_cases(watching.store, Selection()).cases[0].id) == whole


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
