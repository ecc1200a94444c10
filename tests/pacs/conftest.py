from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.browser.driving import free_port
from tests.review.conftest import backend, postgresql, sqlite_store, store  # noqa: F401
from tests.review.made_up import FlaggingAnalyzer
from uqcxr.pacs import outbox, sender, service
from uqcxr.review import deliveries
from uqcxr.review.settings import load_settings
from uqcxr.review.store import open_store


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(deliveries, "UNDO_TIME", timedelta())
    monkeypatch.setattr(outbox, "FIRST_RETRY", timedelta(seconds=0.1))
    monkeypatch.setattr(sender, "RECONNECT_SECONDS", 0.1)
    monkeypatch.setattr(service, "REPORT_SECONDS", 0.1)
    monkeypatch.setattr(service, "RETRY_SECONDS", 0.5)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve(port):
    """Return a function that runs the service, with a made-up model, until the test ends."""
    with ExitStack() as running:

        def start(load=FlaggingAnalyzer, dicom=(), **flags):
            settings = load_settings(dicom={"port": port, **dict(dicom)}, **flags)
            return running.enter_context(service.Service(open_store(), settings, load, print))

        yield start
