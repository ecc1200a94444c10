import gc
import secrets
import weakref

import pytest

from uqcxr.examples import offline_example
from uqcxr.imaging.inputs import Input
from uqcxr.ui import api
from uqcxr.ui.analyse import file_list, listed_file
from uqcxr.ui.analyse.file_list import FileList


@pytest.fixture
def listed(analyzer):
    return FileList(analyzer)


@pytest.fixture
def upload(call, listed):
    def send(name, data, upload_id=None):
        sent = {"token": listed.token, "name": name, "uploadId": upload_id or secrets.token_hex()}
        ids = call("analyse/upload", data, **sent).json()["ids"]
        listed.catch_up()
        return [listed.find(each) for each in ids]

    return send


def film():
    return Input.from_bytes("film.dcm", offline_example().path.read_bytes())


def test_past_the_budgets_pixels_then_files_are_released_but_never_results(listed, monkeypatch):
    monkeypatch.setattr(listed_file, "PIXELS_BUDGET", 1)
    monkeypatch.setattr(listed_file, "FILES_BUDGET", 2 * film().size)
    (oldest, middle, newest), _ = listed.add([film(), film(), film()])
    listed.catch_up()
    assert middle._film is None
    assert middle.opened().film is not None
    assert oldest.opened().film is None
    assert oldest.opened().findings == middle.opened().findings == newest.analysis.findings
    assert listed.files[0].opened().film is not None


def test_files_past_the_limit_are_left_out(listed, monkeypatch):
    monkeypatch.setattr(file_list, "MOST_FILES", 3)
    added, overflows = listed.add(Input.from_bytes("a", b"") for _ in range(9))
    assert (len(added), overflows) == (2, True)


def test_a_fault_on_one_file_leaves_the_next_unharmed(listed):
    (broken, good), _ = listed.add([Input("broken", 1, lambda: 1 / 0), film()])
    listed.catch_up()
    assert broken.analysis.reason == "The analysis failed (ZeroDivisionError)."
    assert good.analysis.status == "ok"


def test_an_upload_past_the_limit_is_listed_with_that_reason(upload, monkeypatch):
    monkeypatch.setattr(api, "MOST_BYTES", 3)
    (file,) = upload("huge é.zip", b"four")
    assert file.name == "huge é.zip"
    assert "too large to upload" in file.analysis.reason


def test_an_upload_that_is_sent_again_is_listed_once(upload, listed):
    assert upload("a", b"text", "same") == upload("a", b"text", "same") == listed.files[1:]


def test_a_table_is_passed_over_in_a_folder_but_reported_alone(upload):
    assert upload("films/labels.csv", b"film,Mass\n") == []
    assert upload("labels.csv", b"film,Mass\n")[0].analysis.status == "error"


def test_a_closed_tab_takes_its_files_and_its_token_with_it(analyzer, call):
    listed = FileList(analyzer)
    token, file = listed.token, weakref.ref(listed.add([Input.from_bytes("a", b"text")])[0][0])
    listed._worker.shutdown()
    del listed
    gc.collect()
    assert file() is None
    assert call("analyse/files", token=token).status_code == 410
