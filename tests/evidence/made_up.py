"""A calibrated bundle with no weights: simulated outputs on val, test and another hospital."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle import FITTED, PATIENTS, Bundle, outputs_files
from uqcxr.bundle.fitted import Settings
from uqcxr.bundle.maps import MapSettings
from uqcxr.calibration.fitting import fit
from uqcxr.evidence.loading import from_predictions
from uqcxr.evidence.source import Source
from uqcxr.findings import NIH_NAMES
from uqcxr.models.spec import MemberSpec

OWN_FINDINGS = ("Mass", "Edema", "ET tube")
TRAINING = {
    "data": {
        "films": {"train": 1234, "val": 600},
        "patients": {"train": 456, "val": 400},
        "train_pixels": {"least": 128, "median": 128, "most": 320},
        "train_boxes": 7,
    },
    "anatomy": {
        "held_out_films": 50,
        "outlined_films": 48,
        "dice": {"right_lung": 0.97, "left_lung": 0.96, "heart": 0.92},
        "ratio_error": 0.016,
    },
    "members": {"first": {"recipe": {"epochs": 3, "box_weight": 0.01}}},
}


def outputs(count, seed, **options):
    """The first 40 films have a box for Effusion, and 30 of them their peak inside it.

    Those 30 also have a region, which is the box's left half.
    """
    simulated, rng = simulated_outputs(count, seed=seed, **options), np.random.default_rng(seed)
    films = simulated.films.assign(
        sex=rng.choice(["F", "M"], count), view=rng.choice(["PA", "AP"], count)
    )
    boxes = pd.DataFrame({"film": films["film"][:40], "finding": "Effusion"})
    simulated.peaks[:30] = 0.25
    regions = np.full((*simulated.labels.shape, 3, 4), np.nan, np.float32)
    regions[:30, :, 1] = 0.125, 0.125, 0.25, 0.375
    return replace(
        simulated,
        films=films,
        boxes=boxes.assign(x=0.125, y=0.125, w=0.25, h=0.25),
        map_disagreement=rng.random(simulated.map_disagreement.shape, np.float32),
        refused=np.arange(count) < 2,
        region_boxes=regions,
        noticed=np.arange(count) % 10 == 0,
        features=rng.standard_normal((count, 4), np.float32),
    )


def renamed(simulated, findings):
    """Keep the first findings only, under these names."""
    count, names = len(findings), dict(zip(NIH_NAMES, findings, strict=False))
    arrays = {
        **{name: getattr(simulated, name)[..., :count] for name in ("logits", "dropout_logits")},
        **{
            name: getattr(simulated, name)[:, :count]
            for name in ("peaks", "map_disagreement", "region_boxes")
        },
    }
    films = simulated.films.drop(columns=list(NIH_NAMES[count:])).rename(columns=names)
    boxes = simulated.boxes.replace({"finding": names})
    return replace(simulated, findings=findings, films=films, boxes=boxes, **arrays)


@cache
def _files(findings):
    sets = {"val": outputs(600, 1), "test": outputs(700, 2), "openi": outputs(300, 3, noise=1.0)}
    sets = {name: renamed(each, findings) for name, each in sets.items()}
    ones = np.ones(len(findings))
    maps = MapSettings(
        weights=np.tile(ones, (3, 1)),
        levels=ones / 2,
        boxed_films=(),
        hit_shares=ones,
        outlined=findings[2:3],
    )
    files = {
        FITTED: fit(sets["val"], Settings(), maps=maps).to_json(),
        PATIENTS: json.dumps({"train": ["trained-on"]}).encode(),
    }
    for name, each in sets.items():
        files |= outputs_files(name, each)
    return files


def write_bundle(folder, names=("first", "second", "third"), training=TRAINING, findings=NIH_NAMES):
    members = [
        MemberSpec(name=name, backbone="densenet121", outputs=findings, findings=findings)
        for name in names
    ]
    return Bundle.write(folder, members, training, _files(findings))


def tables(source, *, members=False):
    """Return a source's predictions and labels as a user would bring them."""
    names = source.films[["film"]]
    if members:
        predictions = pd.concat(
            names.assign(member=f"m{index}", **dict(zip(source.findings, each.T, strict=True)))
            for index, each in enumerate(source.members)
        )
    else:
        predictions = names.assign(**dict(zip(source.findings, source.probability.T, strict=True)))
    return predictions, source.films.drop(columns="split")


def write_tables(source, folder, **options):
    paths = folder / "predictions.csv", folder / "labels.csv"
    for table, path in zip(tables(source, **options), paths, strict=True):
        table.to_csv(path, index=False)
    return paths


def write_reads(source, folder, readers=5):
    """Write radiologists who each get a tenth of the labels wrong, and three's majority."""
    rng, names = np.random.default_rng(0), source.films["film"]
    labels = source.films[list(source.findings)].to_numpy(int)
    reads = labels ^ (rng.random((readers, *labels.shape)) < 0.1)

    def sheet(marks, **columns):
        return pd.DataFrame(marks, columns=source.findings).assign(film=names, **columns)

    (folder / "nih").mkdir(parents=True)
    sheet(np.median(reads[:3], axis=0)).to_csv(folder / "nih/radiologist_labels.csv", index=False)
    pd.concat(sheet(each, reader=index) for index, each in enumerate(reads)).to_csv(
        folder / "nih/radiologist_reads.csv", index=False
    )
    sheet(source.members[0]).to_csv(folder / "nih/chexnet_predictions.csv", index=False)
    return reads


def small_source(labels, members, **details):
    """Return a source of one finding, Effusion, with a patient a film and nothing else known."""
    count = len(labels)
    names = [f"film-{index}" for index in range(count)]
    films = pd.DataFrame({"film": names, "patient": names}).assign(
        split="", weight=1.0, sex="", view="", age=np.nan, Effusion=np.array(labels, float)
    )
    members = np.array(members, float)[..., None]
    return Source(
        title="Small", findings=("Effusion",), films=films, members=members, samples=50, **details
    )


def own_tables(count=3000, seed=0):
    """Return predictions and labels for three findings, one of them not NIH's.

    AP films have far more edema, and at site C the model only guesses at ET tube.
    """
    rng = np.random.default_rng(seed)
    patients = rng.integers(count // 3, size=count)
    labels = pd.DataFrame({"film": [f"film-{n}.png" for n in range(count)], "patient": patients})
    predictions = labels[["film"]].copy()
    labels = labels.assign(
        view=rng.choice(["PA", "AP"], count),
        site=rng.choice(list("ABCD"), count)[patients],
        drain=rng.integers(2, size=count),
        dose=rng.gamma(4, size=count).round(2),
        name=[f"Jane Doe {patient}" for patient in patients],
    )
    for finding in OWN_FINDINGS:
        odds = rng.normal(-2, 1, count)[patients] + rng.normal(0, 1, count)
        odds += np.where(labels["view"] == "AP", 1.2, -1.2) * (finding == "Edema")
        labels[finding] = (rng.random(count) < expit(odds)).astype(int)
        guessing = (labels["site"] == "C") & (finding == "ET tube")
        predictions[finding] = expit(np.where(guessing, rng.permutation(odds), odds))
    return predictions, labels


def source_of(predictions, labels):
    files = (
        (name, table.to_csv(index=False).encode())
        for name, table in (("own.csv", predictions), ("labels.csv", labels))
    )
    return replace(from_predictions(*files), samples=50)
