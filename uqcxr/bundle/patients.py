"""Which films are of patients that a bundle knows."""

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.uncertainty.stored import Mask

_NIH = "NIH ChestX-ray14"
_NIH_FILM_NAME = r"(?:^|[\\/])(\d{8})_\d{3}(?:\.\w+)?$"


def of_known_patients(bundle: Bundle, films: pd.DataFrame, *splits: str) -> Mask:
    # NIH numbers its patients from 1, as other hospitals do; its film names tell them apart.
    from_nih = bundle.manifest.training.get("source") == _NIH
    patients = _nih_patients(films) if from_nih else films["patient"]
    listed = [each for split in splits for each in bundle.patients.get(split, [])]
    return patients.isin(listed).to_numpy(bool)


def noting_source(bundle: Bundle, films: pd.DataFrame) -> Bundle:
    """Return the bundle, marked as trained on NIH if these films show that it was."""
    known = films[of_known_patients(bundle, films, "val")]
    if known.empty or not (_nih_patients(known) == known["patient"]).all():
        return bundle
    return bundle.restated(training=bundle.manifest.training | {"source": _NIH})


def _nih_patients(films: pd.DataFrame) -> "pd.Series[str]":
    """Return the patient's number in each film's name, missing unless it is named as NIH's are."""
    return films["film"].str.extract(_NIH_FILM_NAME)[0].str.lstrip("0")
