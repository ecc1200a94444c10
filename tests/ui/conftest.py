import json
from urllib.parse import quote

import pytest
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient

from uqcxr.ui import access, api, guard
from uqcxr.ui.policy import Policy


@pytest.fixture(autouse=True)
def private_server(monkeypatch):
    monkeypatch.setattr(access, "policy", Policy)
    monkeypatch.setattr(guard, "is_own_connection", lambda *_: True)


@pytest.fixture
def call():
    """Call a route through the guard, as client.js does."""
    app = Starlette(routes=[Route("/api/{group}/{name}", api.endpoint, methods=["POST"])])
    client = TestClient(guard.Guard(app), "http://localhost")

    def post(route, file=None, **request):
        if file is None:
            return client.post(f"/api/{route}", json=request)
        headers = {"X-Request": quote(json.dumps(request))}
        return client.post(f"/api/{route}", content=file, headers=headers)

    return post
