from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import pytest

from tests.evidence.made_up import small_source
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import mistakes
from uqcxr.evidence.filters import (
    Filters,
    film_token,
    link,
    matching,
    pack_rows,
    row_of,
    unpack_rows,
)
from uqcxr.findings import NIH_NAMES

MASS = NIH_NAMES.index("Mass")


def test_filters_combine(source):
    query = link(finding="Mass", kind="false_alarms", sex="F", age_min=40, view="PA", p_min=0.1)
    filters, wrong = Filters.from_query(dict(parse_qsl(query)), source)
    films = source.films.assign(call=source.calls[:, MASS], chance=source.probability[:, MASS])
    expected = films.query(
        "Mass == 0 and call == 1 and sex == 'F' and age >= 40 and view == 'PA' and chance >= 0.1"
    )
    assert not wrong
    assert len(expected)
    assert sorted(matching(source, filters).index) == expected.index.tolist()


def test_nonsense_in_a_link_is_named_and_the_rest_holds(source):
    query = {"finding": "Gout", "p_min": "nan", "age_max": "-1", "sex": "F", "group.site": "A"}
    wrong = ["finding", "group.site", "p_min", "age_max"]
    assert Filters.from_query(query, source) == (Filters(sex="F"), wrong)


def test_every_film_is_listed_once_with_wrong_calls_first(source):
    films = matching(source, Filters())
    wrong = (source.missed | source.false_alarms).any(1)
    assert sorted(films.index) == list(range(len(source.films)))
    assert wrong[films.index].tolist() == sorted(wrong, reverse=True)


def test_a_picked_set_survives_a_link_but_not_a_change_of_source(source):
    token = pack_rows(source, [3, 1, 699])
    assert np.flatnonzero(unpack_rows(source, token)).tolist() == [1, 3, 699]
    for other, damaged in ((source.external[0], token), (source, token[:9]), (source, "é")):
        with pytest.raises(MissingEvidenceError, match="another source"):
            unpack_rows(other, damaged)


def test_a_link_to_a_case_opens_no_other_once_an_earlier_one_is_signed():
    before, after = (
        replace(small_source([1] * len(cases), [[0.5] * len(cases)]), cases=np.array(cases))
        for cases in ([5, 9], [2, 5, 12])
    )
    assert [row_of(after, film_token(before, row)) for row in (0, 1)] == [1, None]
    assert unpack_rows(after, pack_rows(before, [0, 1])).tolist() == [False, True, False]
    assert row_of(after, "2") is None


def test_a_link_to_a_film_holds_in_its_own_source_only(source):
    token = film_token(source, 7)
    assert row_of(source, token) == row_of(source, "7") == 7
    assert row_of(source.external[0], token) is row_of(source, "x") is None


def test_a_label_is_in_doubt_only_if_every_member_is_against_it():
    absent, present = np.linspace(0.05, 0.2, 30), np.linspace(0.6, 0.9, 30)
    members = [[*absent, *present, 0.004, 0.001], [*absent, *present, 0.004, 0.3]]
    source = small_source([0] * 30 + [1] * 32, members, stated_thresholds=np.array([0.5]))
    listed = {kind: matching(source, Filters(kind=kind)).index.tolist() for kind in mistakes.KINDS}
    assert listed["missed"] == [60, 61]
    assert listed["label_doubts"] == listed["confident"] == [60]
    assert listed["false_alarms"] == []


def test_a_subgroups_miss_rate_is_of_its_own_films(source):
    table = mistakes.by_subgroup(source, "Mass")
    rows = ((source.films["view"] == "AP") & (source.films["Mass"] == 1)).to_numpy()
    (ours,) = table.query("name == 'AP' and metric == 'missed'")["value"]
    assert ours == pytest.approx(
        np.average(source.missed[rows, MASS], weights=source.weights[rows])
    )
