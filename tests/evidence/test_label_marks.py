import csv
import io
import secrets
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from tests.evidence.made_up import own_tables, source_of
from uqcxr.datasets.folders import read_dataset
from uqcxr.datasets.labels import read_labels
from uqcxr.evidence import label_marks, runs
from uqcxr.evidence.label_marks import TAGS, Mark, labels_id, reviewed_labels, standing


def mark(source, row, finding, value):
    made = Mark(
        token=secrets.token_hex(8), labels=labels_id(source), row=row, finding=finding, value=value
    )
    label_marks.record([made])
    return made


def test_the_saved_table_holds_every_row_and_differs_only_where_it_was_corrected(tmp_path):
    predictions, labels = own_tables(60)
    labels = labels.drop(columns="drain").assign(split=["test", "train"] * 30)
    labels["sample weight"] = np.linspace(40, 90, 60)
    labels.loc[2, "Edema"] = -1
    runs.save_run(source_of(predictions[::2], labels), "run")
    source = runs.open_run("run")
    mark(source, 0, "Mass", "corrected")
    mark(source, 0, "Edema", "kept")
    mark(source, 3, TAGS, "rotated, drain")
    for name in labels["film"]:
        (tmp_path / name).touch()
    (tmp_path / "reviewed.csv").write_bytes(reviewed_labels(source))

    saved = read_dataset(tmp_path / "reviewed.csv", tell=print).films.set_index("film")
    expected = read_labels(labels.to_csv(index=False).encode(), tell=print).set_index("film")
    assert source.films["Mass"][0] == expected["Mass"].iloc[0]
    expected.loc["film-0.png", "Mass"] = 1 - expected["Mass"].iloc[0]
    pd.testing.assert_frame_equal(saved.loc[expected.index, expected.columns], expected)
    assert saved["review"][saved["review"] != ""].to_dict() == {
        "film-0.png": "Mass corrected; Edema kept"
    }
    assert saved["tags"][saved["tags"] != ""].to_dict() == {"film-6.png": "rotated, drain"}


def test_a_second_round_adds_to_the_first():
    predictions, labels = own_tables(20)
    first = source_of(predictions, labels)
    mark(first, 1, "Mass", "corrected")
    second = source_of(predictions, pd.read_csv(io.BytesIO(reviewed_labels(first))))
    mark(second, 1, "Edema", "kept")
    saved = pd.read_csv(io.BytesIO(reviewed_labels(second)))
    assert saved["review"][1] == "Mass corrected; Edema kept"
    assert saved["Mass"][1] == 1 - labels["Mass"][1]


def test_the_latest_mark_stands_though_an_earlier_one_is_sent_again(source):
    first = mark(source, 5, "Mass", "corrected")
    mark(source, 5, "Mass", "kept")
    label_marks.record([first])
    assert standing(labels_id(source)) == {5: {"Mass": "kept"}}
    mark(source, 5, "Mass", "")
    assert standing(labels_id(source)) == {}
    with pytest.raises(ValidationError, match="kept or corrected"):
        mark(source, 5, "Mass", "maybe")


def test_marks_follow_the_labels_and_not_the_model():
    predictions, labels = own_tables(20)
    ours = labels_id(source_of(predictions, labels))
    assert labels_id(source_of(predictions.assign(Mass=0.5), labels)) == ours
    assert labels_id(source_of(predictions, labels[::-1])) != ours
    assert labels_id(source_of(predictions, labels.assign(Mass=1 - labels["Mass"]))) != ours


def test_no_saved_cell_is_a_formula_and_the_films_still_match():
    predictions, labels = (table.assign(film="=" + table["film"]) for table in own_tables(20))
    source = source_of(predictions, labels.assign(dose=-1.5))
    source = replace(source, films=source.films.rename(columns={"site": "@site"}))
    mark(source, 0, TAGS, "=1+1")
    text = reviewed_labels(source).decode("utf-8-sig")
    assert not [
        cell for row in csv.reader(text.splitlines()) for cell in row if cell.startswith(("=", "@"))
    ]
    again = source_of(predictions, pd.read_csv(io.StringIO(text)))
    assert again.films["dose"].tolist() == ["-1.5"] * 20
