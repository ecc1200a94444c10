import pytest

from tests.mirror import write_films
from tests.review.made_up import add, analysis_of, picture
from uqcxr import examples
from uqcxr.review.store import open_store
from uqcxr.ui import demo
from uqcxr.ui.reading.requests import scope_of
from uqcxr.ui.tour import tour

LABELS = ["No Finding", "Effusion", "Effusion|Pleural_Thickening", "Mass"]


@pytest.fixture(autouse=True)
def in_a_demo(tmp_path, monkeypatch):
    films = {f"{seed}.png": (picture(seed), "demo", it) for seed, it in enumerate(LABELS)}
    monkeypatch.setattr(examples, "_SOURCES", write_films(tmp_path / "films", films))
    monkeypatch.setenv(examples.DEMO_VARIABLE, str(tmp_path / "fetched"))
    demo._labels.cache_clear()
    yield
    demo._labels.cache_clear()


@pytest.mark.parametrize(
    ("seed", "priority", "labels", "comparison"),
    [
        (0, 0, "no finding", ""),
        (0, 0.5, "no finding", "NIH does not label effusion."),
        (1, 0.5, "effusion", ""),
        (2, 0.5, "effusion, pleural thickening", "The model does not suspect pleural thickening."),
        (3, 0, "mass", "A miss: the film is not flagged."),
    ],
)
def test_the_labels_are_compared_with_the_answer(seed, priority, labels, comparison):
    reference = demo.reference(analysis_of(picture(seed), priority=priority))
    assert reference == {"labels": f"NIH's labels: {labels}", "comparison": comparison}


def test_another_film_under_a_known_name_gets_no_labels():
    assert demo.reference(analysis_of(picture(9), name="1.png")) is None


def test_labels_are_shown_only_in_a_demo_and_never_before_a_blind_read(call, monkeypatch):
    add(open_store(), 1)

    def shown(**switches):
        return call("worklist/page", scope=scope_of(""), **switches).json()["rows"][0]["reference"]

    assert shown()["labels"] == "NIH's labels: effusion"
    assert shown(readFirst=True) is None
    monkeypatch.delenv(examples.DEMO_VARIABLE)
    assert shown() is None


def test_the_tour_opens_a_confirmed_finding_and_a_real_miss():
    store = open_store()
    cases = [add(store, seed, priority=it) for seed, it in enumerate([0.9, 0.3, 0.6, 0])]
    opened = {step["title"]: step["query"].get("case") for step in tour(store)}
    assert (opened["A film"], opened["A miss"]) == (str(cases[1]), str(cases[3]))


def test_the_tour_leaves_out_what_no_case_shows_and_says_how_to_get_films():
    steps = tour(open_store())
    assert [step["page"] for step in steps] == ["worklist", "performance", "errors"]
    assert "`uqcxr demo --all` fetches 4 test films; 0 are here." in steps[-1]["words"]
