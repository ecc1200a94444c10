import numpy as np
import pytest

from uqcxr.datasets.labels import extra_columns, finding_columns, read_boxes, read_labels
from uqcxr.errors import TableError
from uqcxr.findings import NIH_NAMES, Finding


def read(text, expected=()):
    told = []
    return read_labels(text.encode(), expected=expected, tell=told.append), "\n".join(told)


def test_nihs_lists_name_what_is_present_and_the_rest_is_absent():
    labels, told = read(
        "Image Index,Finding Labels,Patient ID,Patient Age,Patient Gender,View Position\n"
        "00000013_005.png,Infiltrate|Pleural Thickening,0013,058Y,M,AP\n"
        "00000014_000.png,No Finding,,414,F,PA\n"
    )
    assert [name for name in NIH_NAMES if labels[name][0]] == ["Infiltration", "Pleural_Thickening"]
    assert (labels.loc[1, list(NIH_NAMES)] == 0).all()
    assert labels[["patient", "sex", "view"]].to_numpy().tolist() == [
        ["13", "M", "AP"],
        ["14", "F", "PA"],
    ]
    np.testing.assert_equal(labels["age"].to_numpy(), [58, np.nan])
    assert "row 3: Patient Age such as '414' counts as unknown" in told


def test_in_chexperts_layout_a_blank_is_absent_and_unsure_is_masked():
    labels, told = read(
        "Path,Sex,Frontal/Lateral,No Finding,Edema,Pleural Effusion,Fracture\n"
        "train/patient1/study1/view1_frontal.jpg,Female,Frontal,1.0,,,\n"
        "train/patient2/study1/view1_frontal.jpg,Male,Frontal,,-1.0,1.0,1.0\n"
        "train/patient2/study1/view2_lateral.jpg,Male,Lateral,,-1.0,1.0,1.0\n"
        "train/patient3/study1/view1_frontal.jpg,Unknown,Frontal,,0.0,,\n"
        "train/patient4/study1/view1_frontal.jpg,Male,Frontal,,,,1.0\n"
    )
    assert finding_columns(labels) == ("Effusion", "Edema", "Fracture")
    np.testing.assert_equal(
        labels[["Edema", "Effusion", "Fracture"]].to_numpy(),
        [[0, 0, 0], [np.nan, 1, 1], [0, 0, 0], [0, 0, 1]],
    )
    assert labels["patient"].tolist() == ["patient1", "patient2", "patient3", "patient4"]
    for notice in (
        "1 lateral film: row 4",
        "1 label of -1 (unsure) as not labelled",
        "CheXpert's layout: counted 7 blank labels as absent",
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
        (
            "film,labels\na,Mass\nb,Mass|Efusion",
            "row 3.*'Efusion' looks like a misspelling of Effusion",
        ),
        ("film,label\na,1", "row 2.*not a finding's name"),
        ("film,labels\na,age", "cannot be named `age`"),
        ("film,scanner\na,x", "no column holds only 1 and 0"),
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


def test_elsewhere_a_blank_is_not_labelled():
    labels, told = read("film,No Finding,Mass,Edema\na,1,,\nb,0,1,\nc,,,")
    np.testing.assert_equal(labels[["Mass", "Edema"]].to_numpy(), [[0, 0], [1, np.nan]])
    assert "5 blank labels as not labelled, or as absent where `No Finding` is 1" in told
    assert "1 film with no label: row 4" in told


OWN = "film,site,Mass,COVID-19,drain,path,dose\na,007,1,0,yes,x,1.50\nb,B,0,1,no,y,\n"


def test_expected_findings_come_first_and_other_columns_are_extra():
    labels, told = read(OWN, [Finding(name="Covid", spellings=("covid 19",)), "Edema"])
    assert finding_columns(labels) == ("Covid", "Edema", "Mass")
    np.testing.assert_equal(labels[["Covid", "Edema"]].to_numpy(), [[0, np.nan], [1, np.nan]])
    assert labels[list(extra_columns(labels[:1]))].to_dict("list") == {
        "site": ["007", "B"],
        "drain": ["yes", "no"],
        "path (2)": ["x", "y"],
        "dose": ["1.50", ""],
    }
    assert "no labels for Edema" in told
    assert "extra columns, not as findings: site, drain" in told


def test_with_nothing_expected_every_column_of_labels_is_a_finding():
    labels, told = read(OWN)
    assert finding_columns(labels) == ("Mass", "COVID-19", "drain")
    assert "findings of its own: COVID-19, drain" in told
    assert finding_columns(read("Audit\nfilm,TB\na,1\nb,0")[0]) == ("TB",)


def test_an_export_of_cases_has_only_its_verdicts_as_findings():
    labels, _ = read("film,TB,case,TB_probability,TB_call,sample_gap\na,1,1,1,positive,1")
    assert finding_columns(labels) == ("TB",)
    assert extra_columns(labels) == ("case", "TB_probability", "TB_call")
    assert labels["sample_gap"].tolist() == [1.0]


def test_a_bundles_name_for_one_of_nihs_findings_takes_nihs_spelling_too():
    labels, _ = read("film,Effusion\na,1", [Finding(name="Pleural Effusion")])
    assert labels["Pleural Effusion"].tolist() == [1]


def test_padchests_lists_keep_their_terms():
    labels, told = read(
        "ImageID,Projection,Labels,drain\n"
        "a.png,PA,['normal'],0\n"
        "b.png,AP_horizontal,\"['pleural effusion', ' kyphosis', 'laminar atelectasis']\",1\n"
        "c.png,L,['kyphosis'],0\n"
        "d.png,PA,['unchanged'],0\n"
    )
    assert labels[["view", *finding_columns(labels)]].to_dict("list") == {
        "view": ["PA", "AP"],
        "Atelectasis": [0, 1],
        "Effusion": [0, 1],
        "kyphosis": [0, 1],
    }
    assert extra_columns(labels) == ("drain",)
    assert "laminar atelectasis as Atelectasis" in told


def test_a_film_may_have_several_boxes_of_any_finding():
    boxes = read_boxes(b"film,finding,x,y,w,h\na,Rib,0,0,.1,.1\na,rib,.5,0,.1,.1\na,mass,0,0,1,1")
    assert boxes["finding"].tolist() == ["Rib", "Rib", "Mass"]
