from datetime import date

import pytest

from tests.review.made_up import add, sign, unflagged_seeds
from uqcxr.imaging.film import FilmDetails
from uqcxr.review.identity import patient_key
from uqcxr.review.listing import Selection, case_ids, count_cases, earlier_films, list_cases


@pytest.fixture
def made(store):
    return {
        "audit": add(store, unflagged_seeds("audit", 1)[0], priority=0),
        "unflagged": add(store, unflagged_seeds("unflagged", 1)[0], priority=0),
        "manual": add(store, 1, lateral=True),
        "low": add(store, 2, priority=0.2, patient_name="Müller, Zoë", accession="A_100%"),
        "high": add(store, 3, priority=0.9, finding="Pneumothorax", patient_id="X77"),
    }


def test_order_states_and_pages(store, made):
    queue = [made[name] for name in ("high", "low", "manual", "audit")]
    assert case_ids(store, Selection()) == queue
    assert case_ids(store, Selection(by_arrival=True)) == sorted(queue)
    assert case_ids(store, Selection(state="unflagged")) == [made["unflagged"]]
    assert [it.id for it in list_cases(store, Selection(), start=1, limit=2).cases] == queue[1:3]

    sign(store, made["high"])
    sign(store, made["unflagged"])

    assert case_ids(store, Selection(state="signed")) == [made["unflagged"], made["high"]]
    assert count_cases(store, Selection()) == {"waiting": 3, "signed": 2, "unflagged": 0, "all": 5}


def test_filters_and_search(store, made):
    def found(**filters):
        ids = case_ids(store, Selection(**filters))
        return {name for name, case_id in made.items() if case_id in ids}

    assert found(finding="Pneumothorax") == found(search="x77") == {"high"}
    assert found(reason="urgent") == {"high", "low"}
    assert found(reason="audit") == {"audit"}
    assert found(search=f"#{made['manual']}") == found(reason="manual") == {"manual"}
    assert found(search="zoe, MULLER") == found(search="%") == found(search="_") == {"low"}
    assert found(search="'; --") == found(search="#9999999999") == found(search="\0x") == set()


def test_earlier_films_are_the_same_patients_newest_first(store):
    def film(seed, year, name="Doe, Jane", **details):
        return add(
            store, seed, patient_id="P1", patient_name=name, study_date=date(year, 1, 1), **details
        )

    current = film(1, 2020, sex="F")
    old, recent = film(2, 2010), film(3, 2019, "DOE, Jane Ann")
    film(4, 2021)
    film(5, 2018, "Doe, John")
    film(6, 2017, None, sex="M")
    film(7, 2016, lateral=True)

    assert [it.id for it in earlier_films(store, store.case(current))] == [recent, old]


def test_a_placeholder_id_links_nothing(sqlite_store):
    add(sqlite_store, 1, patient_id="ANONYMOUS")
    later = sqlite_store.case(add(sqlite_store, 2, patient_id="ANONYMOUS"))
    assert earlier_films(sqlite_store, later) == []


@pytest.mark.parametrize(
    "stated",
    [
        None,
        "",
        " ",
        "-",
        "0",
        "000000",
        "Anonymized",
        "anon_000",
        "N/A",
        "UNKNOWN",
        "No ID",
        "PatientID",
        "XXXX",
        "123456",
        "999999",
    ],
)
def test_placeholders(stated):
    assert patient_key(FilmDetails(patient_id=stated)) is None


@pytest.mark.parametrize(
    "stated", ["1", "111", "00000246", "ANON-17", "TEST42", "患者7", "anon" * 15 + "7"]
)
def test_real_ids(stated):
    assert patient_key(FilmDetails(patient_id=stated)) is not None
