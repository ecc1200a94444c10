import json
import shutil
from types import SimpleNamespace

from starlette.requests import Request

from tests.review.made_up import add, write_settings
from uqcxr.review.store import open_store
from uqcxr.ui.status import health, invoke_image_display


def asked():
    answer = health(None)
    return answer.status_code, json.loads(answer.body)


def test_health_fails_on_any_warning_and_gives_only_numbers(monkeypatch):
    disk = SimpleNamespace(free=10**11)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    add(open_store(), 1)
    code, figures = asked()
    assert (code, figures["status"], figures["backlog"]) == (200, "ok", 0)
    open_store().warn("folder", "No films can arrive from /mnt/private.")
    assert asked() == (503, figures | {"status": "warning"})
    open_store().warn("folder", None)
    disk.free = 10**9
    assert asked()[0] == 503


def test_health_says_when_the_worklist_cannot_open():
    write_settings("silent = 3")
    assert asked() == (503, {"status": "down"})


def test_ihes_address_leads_to_reading_under_any_base_path():
    query = b"requestType=STUDY&accessionNumber=A%261"
    request = Request({"type": "http", "path": "/cxr/IHE", "query_string": query, "headers": []})
    assert invoke_image_display(request).headers["location"] == f"reading?{query.decode()}"
