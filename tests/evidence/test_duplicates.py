from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from uqcxr.datasets.folders import read_dataset
from uqcxr.evidence import duplicates, runs
from uqcxr.evidence.filters import Filters, matching
from uqcxr.examples import offline_example
from uqcxr.imaging.decoding import read_film
from uqcxr.plots import causes
from uqcxr.plots.chart import View


def reduced(pixels, side, method=cv2.INTER_AREA):
    return cv2.resize(pixels, (side, side), interpolation=method)


def test_copies_are_found_and_the_same_chest_in_another_breath_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(duplicates, "_BLOCK", 2)
    film = reduced(read_film(offline_example().path).pixels.clip(0, 1), 512)
    down, across = np.mgrid[:512, :512].astype(np.float32)
    copies = {
        "small.png": reduced(film, 128, cv2.INTER_NEAREST),
        "compressed.jpg": reduced(film, 320),
        "brighter.png": film**0.6,
        "negative.png": 1 - film,
        "framed.png": np.pad(film, ((0, 0), (60, 60))),
    }
    others = {
        "breath.png": cv2.remap(
            film, across, down + 8 * np.sin(down * np.pi / 512), cv2.INTER_LINEAR
        )
    }
    pictures = {"film.png": film} | copies | others
    for name, pixels in pictures.items():
        cv2.imwrite(
            tmp_path / name,
            np.uint8(255 * pixels),
            [cv2.IMWRITE_JPEG_QUALITY, 40] * name.endswith("jpg"),
        )
    (tmp_path / "damaged.png").write_bytes(b"no picture")
    films = pd.DataFrame({"film": [*pictures, "damaged.png"], "split": "train"})
    films.loc[0, "split"] = "test"
    notes = []
    pairs = duplicates.find_duplicates(
        films.assign(path=films["film"].map(tmp_path.joinpath)), notes.append
    )
    assert set(pairs["film"]) == {"film.png"}
    assert sorted(pairs["copy"]) == sorted(copies)
    assert notes == ["Could not read 1 film in the search for near-duplicates."]


def test_real_copies_are_found_and_other_films_of_one_patient_are_not(real_data):
    films = read_dataset(real_data / "nih", tell=print).films
    originals = sorted((real_data / "originals").glob("*.png"))
    stems = films["film"].str.partition(".")[0]
    copied = films[stems.isin([path.stem for path in originals])]
    # Each is the most alike pair that a patient's different films make, among 31,000 pairs.
    followed = films[stems.isin(["00001984_003", "00001984_004", "00001376_001", "00001376_002"])]
    full = pd.DataFrame({"film": [path.name for path in originals], "path": originals})
    every = pd.concat(
        [copied, full.assign(split="train"), followed.assign(split=["val", "train"] * 2)]
    )
    pairs = duplicates.find_duplicates(every, pytest.fail)
    assert pairs["film"].str[:12].tolist() == pairs["copy"].str[:12].tolist()
    assert len(pairs) == len(originals)


def test_a_runs_duplicates_lead_to_their_films_whichever_side_they_are_on(source):
    names = source.films["film"]
    pairs = [(names[4], "val", "a.png", "train", 0.99), ("b.png", "test", names[9], "val", 0.95)]
    runs.save_run(
        replace(source, duplicates=pd.DataFrame(pairs, columns=duplicates.COLUMNS)), "run"
    )
    opened = runs.open_run("run")
    assert sorted(matching(opened, Filters(copied=True)).index) == [4, 9]
    chart = causes.copied(View(opened))
    assert chart.reading.endswith("1 in train, 1 in test.")
    assert "a.png" not in chart.table.to_csv()
