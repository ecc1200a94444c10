import gc
import json
import weakref

import pytest
from starlette.requests import Request

from tests.ui import asgi
from uqcxr.examples import offline_example
from uqcxr.imaging.inputs import Input
from uqcxr.ui import uploads
from uqcxr.ui.analyse import desk as desks
from uqcxr.ui.analyse import entries
from uqcxr.ui.analyse.desk import Desk


@pytest.fixture
def desk(analyzer):
    return Desk(analyzer)


def film(name="film.dcm"):
    return Input.from_bytes(name, offline_example().path.read_bytes())


def request(address, name, body, size=None):
    async def receive():
        return {"type": "http.request", "body": body}

    headers = {
        "x-inbox": address["token"],
        "x-name": name,
        "content-length": f"{size or len(body)}",
    }
    scope = {"type": "http", "headers": [(k.encode(), v.encode()) for k, v in headers.items()]}
    return asgi.run(uploads.receive(Request(scope, receive)))


def post(desk, *upload, **options):
    response = request(desk.inbox.address, *upload, **options)
    desk.catch_up()
    return desk.find(json.loads(response.body)["first"])


def test_past_the_budgets_pixels_then_files_are_released_but_never_results(desk, monkeypatch):
    monkeypatch.setattr(entries, "PIXELS_BUDGET", 1)
    monkeypatch.setattr(entries, "FILES_BUDGET", 2 * film().size)
    oldest, middle, newest = desk.add([film(), film(), film()])
    desk.catch_up()
    assert middle._film is None
    assert middle.opened().film is not None
    assert oldest.opened().film is None
    assert oldest.opened().findings == middle.opened().findings == newest.analysis.findings
    assert desk.entries[0].opened().film is not None


def test_files_past_the_limit_are_left_out_with_a_message(desk, monkeypatch):
    monkeypatch.setattr(desks, "MOST_FILES", 3)
    assert len(desk.add(Input.from_bytes("a", b"") for _ in range(9))) == 2
    assert "holds 3 files" in desk.message


def test_a_fault_on_one_file_leaves_the_next_unharmed(desk):
    broken, good = desk.add([Input("broken", 1, lambda: 1 / 0), film()])
    desk.catch_up()
    assert broken.analysis.reason == "The analysis failed (ZeroDivisionError)."
    assert good.analysis.status == "ok"


def test_an_upload_past_the_limit_is_refused_from_its_header(desk):
    entry = post(desk, "huge%20%C3%A9.zip", b"", size=uploads.MOST_BYTES + 1)
    assert entry.name == "huge é.zip"
    assert "the limit is 512 MB" in entry.analysis.reason


def test_a_table_is_passed_over_in_a_folder_but_reported_alone(desk):
    assert post(desk, "films/labels.csv", b"film,Mass\n") is None
    assert post(desk, "labels.csv", b"film,Mass\n").analysis.status == "error"


def test_a_closed_tab_takes_its_files_and_its_token_with_it(analyzer):
    desk = Desk(analyzer)
    address, entry = desk.inbox.address, weakref.ref(desk.add([Input.from_bytes("a", b"text")])[0])
    desk._lanes["analysing"].shutdown()
    del desk
    gc.collect()
    assert entry() is None
    assert request(address, "a", b"text").status_code == 403
