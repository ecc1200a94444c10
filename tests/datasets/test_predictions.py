import numpy as np
import pytest

from uqcxr.datasets.labels import read_labels
from uqcxr.datasets.predictions import pair_with_labels, read_predictions
from uqcxr.errors import TableError
from uqcxr.findings import NIH_NAMES

MASS = NIH_NAMES.index("Mass")


def read(text, expected=NIH_NAMES):
    told = []
    return read_predictions(text.encode(), expected=expected, tell=told.append), "\n".join(told)


def paired(predicted, labelled):
    told = []
    rows = [f"{name},0.{place + 1}" for place, name in enumerate(predicted.split())]
    predictions, _ = read("\n".join(["film,Mass", *rows]))
    labels = read_labels("\n".join(["film,Mass", *(f"{n},1" for n in labelled.split())]).encode())
    predictions, labels = pair_with_labels(predictions, labels, tell=told.append)
    return dict(zip(labels["film"], predictions.probabilities[0, :, MASS], strict=True)), told


def test_members_rows_may_come_in_any_order():
    predictions, _ = read("member,film,Mass\nx,a,0.1\ny,b,0.4\ny,a,0.3\nx,b,0.2")
    assert (predictions.members, predictions.films.tolist()) == (("x", "y"), ["a", "b"])
    assert predictions.probabilities[:, :, MASS].tolist() == [[0.1, 0.2], [0.3, 0.4]]
    assert np.isnan(np.delete(predictions.probabilities, MASS, axis=2)).all()


@pytest.mark.parametrize(
    "text", ["film,Mass,prob_Mass\na,1,0.25", "film,Mass_pred\na,25%", ",Mass\na,2.5E-01"]
)
def test_a_probability_is_found_however_it_is_headed_or_written(text):
    assert read(text)[0].probabilities[0, 0, MASS] == 0.25


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("film,Rib fracture,age,drain,Mass\na,0.2,50,1,0.1", ("Mass", "Rib fracture")),
        ("film,TB,TB_probability,dose\na,1,0.2,0.5", ("TB",)),
        ("film,Mass_true,Mass_pred\na,1,0.2", ("Mass",)),
        (",TB\na,0.2", ("TB",)),
    ],
)
def test_findings_come_from_the_table(text, findings):
    predictions, _ = read(text, ())
    assert predictions.findings == findings
    assert predictions.probabilities[0, 0, -1] == 0.2


def test_an_empty_column_is_told_of():
    predictions, told = read("film,Effusion,Mass\na,0.1,\nb,0.2,", ())
    assert predictions.findings == ("Effusion",)
    assert "only blanks for Mass" in told


def test_nothing_is_left_out_in_silence():
    predictions, told = read("film,Mass,Efusion\na,0.1,0.2\nb,,\na,0.1,0.2")
    assert predictions.films.tolist() == ["a"]
    for notice in ("Is it meant for Effusion", "row 3: left out", "a is a duplicate"):
        assert notice in told


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("film,Mass\na,0.5\nb,-2.1", "row 3: Mass is '-2.1'.*logits"),
        ("film,Mass\na,0.5\nb,41.5", "row 3: Mass is '41.5'.*percentages"),
        ("film,Mass\na,inf", "row 2.*between 0 and 1"),
        ("film,Mass\na,0.5\na,0.6", "rows 2 and 3: a is a duplicate"),
        ("film,Mass,Edema\na,0.5,0.5\nb,0.5,", "row 3: Edema is blank"),
        ("film,member,Mass\na,x,0.5\na,y,0.5\nb,x,0.5", "row 4.*lacks a row for some of the 2"),
        ("film,Mass\na,", "no probabilities"),
    ],
)
def test_a_fault_is_named_with_its_row(text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)


def test_films_pair_by_name_and_the_rest_are_named():
    pairs, told = paired(r"C:\scans\B.PNG extra.png a", "a.jpg b.jpg lost.jpg")
    assert list(pairs.items()) == [("a.jpg", 0.3), ("b.jpg", 0.1)]
    assert told == [
        "Left out 1 film missing from the labels: extra.png.",
        "Left out 1 film missing from the predictions: lost.jpg.",
    ]


def test_folders_count_where_they_tell_films_apart():
    pairs, _ = paired("data/p2/view.png data/p1/view.png", "p1/view.jpg p2/view.jpg p3/view.jpg")
    assert pairs == {"p1/view.jpg": 0.2, "p2/view.jpg": 0.1}


def test_uids_and_accents_pair():
    pairs, _ = paired("1.2.840.1 1.2.840.2 e\u0301.png", "1.2.840.2.dcm \xe9.png")
    assert pairs == {"1.2.840.2.dcm": 0.2, "\xe9.png": 0.3}


@pytest.mark.parametrize(
    ("predicted", "labelled", "cause"),
    [
        ("x/a.png y/a.png", "a.png", "predictions have duplicates"),
        ("a", "a.png a.jpg", "labels have duplicates"),
        ("a.png", "b.png", "No film is in both"),
    ],
)
def test_a_doubtful_pairing_is_refused(predicted, labelled, cause):
    with pytest.raises(TableError, match=cause):
        paired(predicted, labelled)
