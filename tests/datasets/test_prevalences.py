import pytest

from uqcxr.datasets.prevalences import read_prevalences
from uqcxr.errors import TableError


@pytest.mark.parametrize(
    "text",
    [
        "finding,prevalence\nEffusion,0.12\nHernia,0.005",
        "Finding;Prevalence\npleural effusion;12 %\nHERNIA;0,5 %\nNo Finding;60 %",
        "finding,prevalence (%)\nEffusion,12\nHernia,0.5",
        "Effusion,Hernia\n0.12,0.005",
        "site,Effusion,Hernia\nWard 4,0.12,0.005",
    ],
)
def test_each_layout_gives_the_same_shares(text):
    assert read_prevalences(text.encode()) == pytest.approx({"Effusion": 0.12, "Hernia": 0.005})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("finding,prevalence\nMass,0.5\nEffusion,12", "row 3.*percentage as 12% or 0.12"),
        ("finding,prevalence\nMass,", "row 2: prevalence is blank"),
        ("finding,prevalence\nFracture,0.1", "row 2.*not one of the model's"),
        ("finding,prevalence\nMass,0.1\nmass,0.2", "row 3.*duplicate"),
        ("Mass,Edema\n0.1,0.1\n0.2,0.2", "needs one row"),
        ("Mass,Edema,Fracture\n0.1,0.1,0.1", "not among the model's findings: Fracture"),
        ("Fracture,Mass,Edema\n0.1,0.1,0.1", "not among the model's findings: Fracture"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(TableError, match=cause):
        read_prevalences(text.encode(), expected=["Mass", "Edema", "Effusion"])


def test_any_finding_may_have_a_prevalence():
    assert read_prevalences(b"finding,prevalence\ntb,0.1", expected=["TB"]) == {"TB": 0.1}
    assert read_prevalences(b"finding,prevalence\ntb,0.1", expected=()) == {"tb": 0.1}
