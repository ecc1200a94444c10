import pytest
from starlette.responses import PlainTextResponse

from tests.ui import asgi
from uqcxr.ui import access
from uqcxr.ui.guard import Guard
from uqcxr.ui.policy import Policy


@pytest.fixture(autouse=True)
def private_server(monkeypatch):
    monkeypatch.setattr(access, "policy", Policy)


def answer(path="/", kind="http", base="", **headers):
    """Return the first message that the guard sends, in front of an app that always says 200."""
    sent = []

    async def send(message):
        sent.append(message)

    async def app(scope, receive, send):
        await PlainTextResponse("in")({"type": "http"}, receive, send)

    pairs = [(k.encode(), v.encode()) for k, v in ({"host": "localhost:8501"} | headers).items()]
    asgi.run(Guard(app, base)({"type": kind, "path": path, "headers": pairs}, None, send))
    return sent[0]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example:8501"},
        {"origin": "http://other.example"},
        {"origin": "http://localhost:9999"},
        {"origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_gets_neither_page_nor_session(headers):
    assert answer(**headers)["status"] in {400, 403}
    assert answer("/_stcore/stream", "websocket", **headers)["type"] == "websocket.close"


def test_its_own_origin_passes():
    assert answer("/_stcore/stream", "websocket", origin="http://localhost:8501")["status"] == 200


@pytest.mark.parametrize("base", ["", "/cxr"])
@pytest.mark.parametrize("path", ["/media/a.png", "/_stcore/metrics", "/_stcore/agent/interact"])
def test_what_streamlit_serves_without_a_sign_in_is_closed(base, path):
    assert answer(base + path, base=base)["status"] == 404


def test_uploads_need_an_admitted_session_where_there_is_a_sign_in(monkeypatch):
    assert answer("/_stcore/upload_file/session/file")["status"] == 200
    monkeypatch.setattr(access, "policy", lambda: Policy(frozenset({"@hospital.example"})))
    assert answer("/_stcore/upload_file/session/file")["status"] == 403
