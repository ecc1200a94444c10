"""Which films are of patients that a bundle knows."""

import json
from collections.abc import Mapping

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.uncertainty.stored import Mask

NIH_TRAIN = "nih_train"
"""Beside a site's own splits: NIH's patients whom the members that it built on were trained on."""
_NIH = "NIH ChestX-ray14"
_NIH_FILM_NAME = r"(?:^|[\\/])(\d{8})_\d{3}(?:\.\w+)?$"


def of_known_patients(bundle: Bundle, films: pd.DataFrame, *splits: str) -> Mask:
    # NIH numbers its patients from 1, as other hospitals do; its film names tell them apart.
    patients = _nih_patients(films) if is_from_nih(bundle) else films["patient"]
    known = patients.isin([each for split in splits for each in bundle.patients.get(split, [])])
    if "train" in splits:
        known |= _nih_patients(films).isin(bundle.patients.get(NIH_TRAIN, []))
    return known.to_numpy(bool)


def patients_file(films: pd.DataFrame, earlier: Bundle | None = None) -> bytes:
    """List each split's patients. Those that an earlier bundle trained on count as trained on."""
    splits = {str(split): set(rows["patient"]) for split, rows in films.groupby("split")}
    if earlier:
        apart = is_from_nih(earlier) and not _are_nihs(films)
        for old, new in (("train", NIH_TRAIN if apart else "train"), (NIH_TRAIN, NIH_TRAIN)):
            if inherited := earlier.patients.get(old):
                splits.setdefault(new, set()).update(inherited)
    return packed_patients(splits)


def packed_patients(splits: Mapping[str, set[str]]) -> bytes:
    return json.dumps({split: sorted(patients) for split, patients in splits.items()}).encode()


def noting_source(bundle: Bundle, films: pd.DataFrame) -> Bundle:
    """Return the bundle, marked as trained on NIH if these films show that it was."""
    known = films[of_known_patients(bundle, films, "val")]
    if known.empty or not _are_nihs(known):
        return bundle
    return bundle.restated(training=bundle.manifest.training | {"source": _NIH})


def is_from_nih(bundle: Bundle) -> bool:
    return bundle.manifest.training.get("source") == _NIH


def _are_nihs(films: pd.DataFrame) -> bool:
    return bool((_nih_patients(films) == films["patient"]).all())


def _nih_patients(films: pd.DataFrame) -> "pd.Series[str]":
    """Return the patient's number in each film's name, missing unless it is named as NIH's are."""
    return films["film"].str.extract(_NIH_FILM_NAME)[0].str.lstrip("0")
