import numpy as np
import pandas as pd
import pytest

from uqcxr.datasets.labels import read_boxes, read_labels
from uqcxr.errors import TableError
from uqcxr.findings import FINDINGS


def read(text):
    told = []
    return read_labels(text.encode(), tell=told.append), "\n".join(told)


def test_nihs_lists_name_what_is_present_and_the_rest_is_absent():
    labels, told = read(
        "Image Index,Finding Labels,Patient ID,Patient Age,Patient Gender,View Position\n"
        "00000013_005.png,Infiltrate|Pleural Thickening,0013,058Y,M,AP\n"
        "00000014_000.png,No Finding,,414,F,PA\n"
    )
    assert [name for name in FINDINGS if labels[name][0]] == ["Infiltration", "Pleural_Thickening"]
    assert (labels.loc[1, list(FINDINGS)] == 0).all()
    assert labels[["patient", "sex", "view"]].to_numpy().tolist() == [
        ["13", "M", "AP"],
        ["14", "F", "PA"],
    ]
    np.testing.assert_equal(labels["age"].to_numpy(), [58, np.nan])
    assert "row 3: Patient Age such as '414' counts as unknown" in told


def test_chexperts_columns_mask_what_is_blank_or_unsure_and_say_so():
    labels, told = read(
        "Path,Sex,Frontal/Lateral,No Finding,Edema,Pleural Effusion,Fracture\n"
        "train/patient1/study1/view1_frontal.jpg,Female,Frontal,1.0,,,\n"
        "train/patient2/study1/view1_frontal.jpg,Male,Frontal,,-1.0,1.0,1.0\n"
        "train/patient2/study1/view2_lateral.jpg,Male,Lateral,,-1.0,1.0,1.0\n"
        "train/patient3/study1/view1_frontal.jpg,Unknown,Frontal,,0.0,,\n"
        "train/patient4/study1/view1_frontal.jpg,Male,Frontal,,,,1.0\n"
    )
    np.testing.assert_equal(
        labels[["Edema", "Effusion"]].to_numpy(), [[0, 0], [np.nan, 1], [0, np.nan]]
    )
    assert labels["Mass"].isna().all()
    assert labels["patient"].tolist() == ["patient1", "patient2", "patient3"]
    for notice in (
        "1 lateral film: row 4",
        "1 label of -1 (unsure) as not labelled",
        "no column for Atelectasis",
        "not used: Fracture",
        "1 film with no label: row 6",
        "row 5: Sex such as 'Unknown'",
    ):
        assert notice in told


@pytest.mark.parametrize("pair", ["YES NO", "TRUE FALSE", "1 0", "1.00E+00 0.00E+00"])
def test_marks_are_read_however_they_are_written(pair):
    labels, _ = read("film,Mass\na,{}\nb,{}\n".format(*pair.split()))
    assert labels["Mass"].tolist() == [1, 0]


def test_a_repeated_row_counts_once_and_films_stand_in_for_patients():
    labels, told = read("film,Mass\na,1\nb,0\na,1\n")
    assert labels["patient"].tolist() == ["a", "b"]
    assert "rows 2 and 4: a is a duplicate" in told
    assert "each film counts as its own patient" in told


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("film,Mass\na,1\nb,0\na,0", "rows 2 and 4: a is a duplicate, and the two rows differ"),
        ("film,labels\na,Mass\nb,Mass|Efusion", "row 3.*'Efusion' is not one of the 14"),
        ("film,Mass\na,0.7", "row 2: Mass is '0.7', but a label is"),
        ("film,No Finding,Mass\na,maybe,\nb,0,1", "row 2: No Finding is 'maybe'"),
        ("film,Mass\n,1", "row 2: film is blank"),
        ("film,Mass,split\na,1,holdout", "row 2.*train, val or test"),
        ("film,Mass,weight\na,1,0", "row 2.*above 0"),
        ("film,Mass,Weight\na,1,81.5\nb,0,64\nc,0,102\nd,0,58", "`Weight` looks like body weights"),
        ("film,Mass\na,-1", "has no labels"),
    ],
)
def test_a_fault_is_named_with_its_row(text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("headings", "weights"),
    [("weight,sample weight", [30, 40, 50, 60]), ("body weight,height", [1, 1, 1, 1])],
)
def test_body_weights_never_weigh_a_film(headings, weights):
    text = f"film,patient,Mass,{headings}\na,a,1,81,30\nb,b,0,64,40\nc,c,0,99,50\nd,d,0,58,60"
    assert read_labels(text.encode())["weight"].tolist() == weights


def test_boxes_in_pixels_are_not_taken_for_fractions():
    with pytest.raises(TableError, match=r"row 2: x is '200'.*not a fraction"):
        read_boxes(b"film,finding,x,y,w,h\na,Mass,200,300,50,50")


def test_real_labels_are_what_pandas_reads(real_data):
    labels = read_labels(real_data / "nih" / "labels.csv")
    table = pd.read_csv(real_data / "nih" / "labels.csv")
    marks = table["Finding Labels"].str.get_dummies("|")
    assert np.array_equal(labels[list(FINDINGS)], marks[list(FINDINGS)])
    assert labels["film"].tolist() == table["Image Index"].tolist()
    assert labels["patient"].tolist() == table["Patient ID"].astype(str).tolist()
    assert labels["split"].tolist() == table["split"].tolist()
    assert np.allclose(labels["weight"], table["weight"])
