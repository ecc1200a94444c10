from pathlib import Path

import pytest

from tests.review.made_up import add, sign, write_settings
from uqcxr.bundle import Bundle
from uqcxr.review.settings import SettingsError, load_settings
from uqcxr.review.store import open_store


def test_without_a_file_nothing_listens_is_sent_or_is_purged():
    settings = load_settings()
    assert (settings.receives, settings.destinations, settings.keep_films_days) == (False, (), None)


def test_flags_override_only_what_they_name(home):
    text = '\ufeffsilent = true\r\nfolders = ["in"]\r\n[dicom]\r\nport = 104\r\nsend_to = ["A@b:1"]'
    write_settings(text)
    settings = load_settings(silent=None, dicom={"port": None, "send_to": ["MY PACS@[::1]:4242"]})
    assert (settings.silent, settings.folders, settings.dicom.port) == (True, (home / "in",), 104)
    assert [(it.title, it.host, it.port) for it in settings.dicom.send_to] == [
        ("MY PACS", "::1", 4242)
    ]
    assert settings.destinations == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("silent = yes", "not valid TOML.*line 1"),
        ("keep_film_days = 3", "keep_film_days: there is no such setting"),
        ("keep_films_days = 0", "keep_films_days"),
        ("keep_films_days = true", "keep_films_days"),
        ('[dicom]\nport = 104\nhost = "0.0.0.0"', "list who may send"),
        ('[dicom]\nsenders = ["PACS"]', "dicom.senders: write a sender as"),
        ('[dicom]\nsend_to = ["PACS:104"]', "AE@HOST:PORT"),
        ('[dicom]\nsend_to = ["A@b:1", "A@c:1"]', "of its own"),
        ('[dicom]\ntitle = "SEVENTEEN_LETTERS"', "1 to 16"),
        ('[findings]\nown = ["Free air", "free_air"]', "name of its own"),
    ],
)
def test_a_fault_is_named_when_the_worklist_opens(text, message):
    write_settings(text)
    with pytest.raises(SettingsError, match=message):
        open_store()


def test_a_site_has_its_own_findings_and_its_own_urgent_ones():
    write_settings(
        '[findings]\nown = ["Free air", "mass"]\nurgent = ["pleural effusion", "Free air"]'
    )
    settings, store = load_settings(), open_store()
    bundle = settings.applied_to(Bundle())
    assert [it.name for it in bundle.findings if it.tier == "critical"] == ["Effusion"]
    assert [it.name for it in settings.offered(bundle.findings)[14:]] == ["Free air"]
    sign(store, add(store, 1), **dict.fromkeys(("Free air", "Effusion", "Edema"), "present"))
    assert store.untold(store.case(1)) == ["Effusion", "Free air"]


def test_an_urgent_finding_that_nobody_has_is_refused():
    write_settings('[findings]\nurgent = ["Pneumotorax"]')
    with pytest.raises(SettingsError, match="'Pneumotorax' is none of"):
        load_settings().applied_to(Bundle())


def test_the_manuals_example_is_valid():
    manual = (Path(__file__).parents[2] / "docs" / "pacs.md").read_text("utf-8")
    write_settings(manual.split("```toml")[1].split("```")[0])
    settings = load_settings()
    assert settings.applied_to(Bundle()).id != Bundle().id
    assert settings.urgent_among(["Free air", "ET tube", "Edema"]) == {"Free air"}
