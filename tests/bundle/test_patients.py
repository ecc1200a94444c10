import json

import pandas as pd
import pytest

from uqcxr.bundle import PATIENTS, Bundle
from uqcxr.bundle.patients import noting_source, of_known_patients, patients_file
from uqcxr.models.spec import MemberSpec
from uqcxr.training.pooling import pool_members

SPLITS = ["train", "val", "test"]
NIH = pd.DataFrame({"film": [f"0000000{n}_000.png" for n in "123"], "patient": list("123")})
SITE = pd.DataFrame({"film": ["a.png", "b.png", "c.png"], "patient": list("312")})


def bundle(folder, patients):
    member = MemberSpec(name="only", backbone="a")
    return Bundle.write(folder, [member], {}, {PATIENTS: patients, "members/only.safetensors": b""})


@pytest.fixture
def earlier(tmp_path):
    return noting_source(bundle(tmp_path / "earlier", patients_file(NIH.assign(split=SPLITS))), NIH)


def test_a_bundle_built_on_nihs_knows_both_sets_of_patients_and_keeps_them_apart(earlier, tmp_path):
    own = bundle(tmp_path / "own", patients_file(SITE.assign(split=SPLITS), earlier))
    pooled = pool_members([own], tmp_path / "pooled")
    assert of_known_patients(pooled, SITE, "train").tolist() == [True, False, False]
    assert of_known_patients(pooled, NIH[:2], "train").tolist() == [True, False]


def test_training_on_more_of_nih_keeps_the_earlier_training_patients(earlier):
    more = NIH[1:].assign(split=["train", "val"])
    assert json.loads(patients_file(more, earlier)) == {"train": ["1", "2"], "val": ["3"]}
