import os
import socket

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from uqcxr.ui import access, guard, owner
from uqcxr.ui.policy import Policy

STREAM = "ws://localhost:8501/_stcore/stream"


def client(base=""):
    """The guard, in front of an app that admits all."""

    async def app(scope, receive, send):
        if scope["type"] == "websocket":
            return await send({"type": "websocket.accept"})
        return await PlainTextResponse("in")(scope, receive, send)

    return TestClient(guard.Guard(app, base), "http://localhost:8501")


def opens_a_session(browser, headers):
    try:
        with browser.websocket_connect(STREAM, headers=headers):
            return True
    except WebSocketDisconnect:
        return False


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
    assert client().get("/", headers=headers).status_code in {400, 403}
    assert not opens_a_session(client(), headers)


def test_its_own_origin_passes():
    assert opens_a_session(client(), {"origin": "http://localhost:8501"})


@pytest.mark.parametrize("base", ["", "/cxr"])
def test_only_listed_paths_are_open(base):
    for path in ("/media/a.png", "/_stcore/metrics", "/_stcore/renamed", "/reading/media/a.png"):
        assert client(base).get(base + path).status_code == 404
    for path in ("", "/", "/reading", "/static/js/a.js", "/_stcore/health", "/oauth2callback"):
        assert client(base).get(base + path).text == "in"


@pytest.mark.parametrize("path", ["/_stcore/upload_file/session/file", "/api/worklist/page"])
def test_data_needs_an_account_where_there_is_a_sign_in(monkeypatch, path):
    assert client().post(path).status_code == 200
    monkeypatch.setattr(access, "policy", lambda: Policy(frozenset({"@hospital.example"})))
    assert client().post(path).status_code == 403


def test_another_account_gets_in_only_with_the_key_which_then_leaves_the_address(monkeypatch):
    monkeypatch.setattr(guard, "is_own_connection", lambda *_: False)
    browser = client()
    for path in ("/", "/worklist?key=wrong", "/?key=é", "/api/worklist/page"):
        assert "link with a key" in browser.get(path).text
    assert not opens_a_session(browser, {})
    opened = browser.get(f"/reading?case=3&key={guard.KEY}")
    assert (opened.text, opened.url) == ("in", "http://localhost:8501/reading?case=3")
    assert browser.post("/api/worklist/page").text == "in"
    assert opens_a_session(browser, {})


def test_a_forwarded_address_is_not_taken_for_the_owners():
    assert client().get("/", headers={"X-Forwarded-For": "127.0.0.1:50000"}).status_code == 403


@pytest.mark.parametrize("is_own", [owner.is_own_connection, owner.is_held_by_own_process])
def test_a_connection_is_traced_to_its_account(is_own):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = listening.getsockname()
        with socket.create_connection(server) as connection:
            address = connection.getsockname()
            assert is_own(address, server)
            assert not is_own(address, (server[0], server[1] - 1))
        assert not is_own(address, server)


def test_a_connection_of_another_account_is_not_the_owners(monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as listening,
        socket.create_connection(listening.getsockname()) as connection,
    ):
        another = os.geteuid() + 1
        monkeypatch.setattr(owner.sys, "platform", "linux")
        monkeypatch.setattr(os, "geteuid", lambda: another)
        assert not owner.is_own_connection(connection.getsockname(), listening.getsockname())
