from datetime import date, time
from itertools import permutations

import pytest

from tests.review.made_up import (
    add,
    analysis_of,
    dicom,
    picture,
    sign,
    unflagged_seeds,
    with_regions,
)
from uqcxr.errors import MissingError
from uqcxr.imaging.film import FilmDetails
from uqcxr.review.comparison import earlier_films, previous_films, same_study
from uqcxr.review.identity import patient_key, patients
from uqcxr.review.links import is_link, linked_case
from uqcxr.review.listing import (
    CaseFilter,
    case_ids,
    count_cases,
    list_cases,
)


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
    assert case_ids(store, CaseFilter()) == queue
    assert case_ids(store, CaseFilter(state="unflagged")) == [made["unflagged"]]
    assert [it.id for it in list_cases(store, CaseFilter(), start=1, limit=2).cases] == queue[1:3]

    sign(store, made["high"])
    sign(store, made["unflagged"])

    assert case_ids(store, CaseFilter(state="signed")) == [made["unflagged"], made["high"]]
    assert count_cases(store, CaseFilter()) == {
        "waiting": 3,
        "open": 0,
        "signed": 2,
        "unflagged": 0,
        "all": 5,
    }


def test_a_blind_listing_tells_nothing_of_the_model(store, made):
    blind = CaseFilter(blind=True, finding="Pneumothorax", reason="urgent")
    assert case_ids(store, blind) == sorted(made.values())
    assert set(count_cases(store, blind).values()) == {0, len(made)}


def test_filters_and_search(store, made):
    def found(**filters):
        ids = case_ids(store, CaseFilter(**filters))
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


def test_films_of_one_day_go_by_their_time(store):
    day = {"patient_id": "P1", "study_date": date(2020, 1, 1)}
    evening, midnight, morning = (add(store, it, study_time=time(it), **day) for it in (21, 0, 6))
    earlier = {it: earlier_films(store, store.case(it)) for it in (evening, midnight, morning)}
    found = {case_id: [it.id for it in films] for case_id, films in earlier.items()}
    assert found == {midnight: [], morning: [midnight], evening: [morning, midnight]}
    assert store.case(midnight).particulars(hide_identities=False)["Date"] == "2020-01-01 00:00"


@pytest.mark.parametrize("other", [{"issuer": "South"}, {"birth_date": date(2004, 1, 1)}])
def test_patients_who_share_an_id_are_never_linked(sqlite_store, other):
    shared = {"patient_id": "1001", "patient_name": "Lee, Ann", "study_uid": "1.2"}
    first = shared | {"issuer": "North", "birth_date": date(1950, 1, 1)}
    made = [add(sqlite_store, 1, **first), add(sqlite_store, 2, **first | other)]
    made.append(add(sqlite_store, 3, patient_id="1001"))
    for case in map(sqlite_store.case, made):
        assert earlier_films(sqlite_store, case) == same_study(sqlite_store, case) == []


def test_who_is_one_patient_does_not_depend_on_the_order_of_arrival():
    stated = {
        "ann": FilmDetails(patient_name="Lee, Ann", birth_date=date(1950, 1, 1)),
        "ann again": FilmDetails(patient_name="LEE, Ann Mary", issuer="North"),
        "tom": FilmDetails(patient_name="Lee, Tom"),
        "nameless": FilmDetails(),
        "nameless again": FilmDetails(),
    }
    for order in permutations(stated):
        found = patients(dict(enumerate(stated[name] for name in order)))
        assert found[order.index("ann")] == found[order.index("ann again")]
        assert len(set(found.values())) == 4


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


def test_tiers_order_and_filter_and_clear_films_are_audited(store):
    clear, routine = unflagged_seeds("unflagged", 2)
    ids = [
        add(store, clear, priority=0, tier="clear"),
        add(store, routine, priority=0, tier="routine"),
        add(store, unflagged_seeds("audit", 1)[0], priority=0, tier="clear"),
        add(store, 1, priority=0.9, tier="critical"),
    ]
    assert case_ids(store, CaseFilter(state="all")) == ids[::-1]
    assert case_ids(store, CaseFilter(tier="clear")) == [ids[2]]
    assert case_ids(store, CaseFilter(tier="clear", blind=True)) == ids


def test_search_finds_each_form_of_a_name_and_no_folder(store):
    for seed, name in enumerate(("Yamada^Tarou=山田^太郎", "O\u2019Brien^Ann", "D'Arcy^Ed")):
        data = dicom(seed, PatientName=name)
        store.add(analysis_of(data, name=f"archive/IM{seed}"), data)
    found = {
        "山田": [1],
        "山田太郎": [1],
        "tarou": [1],
        "o'brien": [2],
        "d\u2019arcy": [3],
        "im2": [3],
    }
    for search, ids in (found | {"archive": []}).items():
        assert case_ids(store, CaseFilter(search=search)) == ids


def test_a_finding_is_new_or_known_by_the_last_verdict_or_else_call(store):
    def film(seed, side="right", patient="P1", **options):
        data, day = picture(seed), date(2020, 1, seed)
        analysis = analysis_of(data, patient_id=patient, study_date=day, **options)
        return store.add(with_regions(analysis, "Effusion", side), data).case_id

    ids = [film(1, priority=0), film(2), film(3), film(4), film(5, "left"), film(6, patient="P2")]
    sign(store, ids[2], Effusion="absent")
    cases = list(map(store.case, ids))

    previous = previous_films(store, cases)

    assert [
        (previous[it.id].in_words("Effusion"), previous[it.id].changes(it)["Effusion"])
        for it in cases[1:5]
    ] == [
        ("unlikely", "new"),
        ("suspected, right", "known"),
        ("signed absent", "new"),
        ("suspected, right", "new"),
    ]
    assert set(previous) == set(ids[1:5])


def test_a_link_opens_its_own_study_or_says_why_not(store):
    def film(seed, accession, uid, patient="P1", **options):
        return add(store, seed, accession=accession, study_uid=uid, patient_id=patient, **options)

    film(1, "A1", "1.1", lateral=True)
    frontal, other = film(2, "A1", "1.1", priority=0), film(3, "A2", "1.2")
    film(4, "A2", "1.3", "P2")
    assert linked_case(store, {"accession": "A1"}) == frontal
    assert linked_case(store, {"requestType": "STUDY", "studyUID": "1.2"}) == other
    assert linked_case(store, {"accessionNumber": "A2", "patientID": "P1^^^North"}) == other
    for link, message in (
        ({"accession": "A2"}, "cases 3, 4"),
        ({"accession": "A%"}, "No case"),
        ({"accession": "A1", "studyUID": "1.2"}, "No case"),
        ({"accession": " "}, "names no study"),
        ({"requestType": "PATIENT", "patientID": "P1"}, "names no study"),
    ):
        assert is_link(link)
        with pytest.raises(MissingError, match=message):
            linked_case(store, link)
    assert not is_link({"case": "1"})
