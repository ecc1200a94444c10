"""Choosing the films that a bundle is calibrated on, and those that it is then checked on."""

import hashlib
from dataclasses import replace

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.bundle.fitted import Settings
from uqcxr.bundle.patients import of_known_patients
from uqcxr.calibration.fitting import check_labels
from uqcxr.datasets.folders import Dataset
from uqcxr.datasets.labels import DETAIL_COLUMNS
from uqcxr.datasets.tables.notices import Tell, counted
from uqcxr.errors import CalibrationError
from uqcxr.training.splits import Splitting, assign_splits
from uqcxr.uncertainty.stored import Mask

HELD_OUT_SHARE = 0.3


def seen_in_training(bundle: Bundle, films: pd.DataFrame) -> Mask:
    """Return which films are of patients that the weights were trained on."""
    return of_known_patients(bundle, films, "train")


def divide(bundle: Bundle, dataset: Dataset, settings: Settings, tell: Tell) -> Dataset:
    """Put the films to fit on in val and those to check on in test. The rest are train."""
    films = dataset.films
    seen = films_to_leave_out(bundle, films, "the data", tell)
    if not bundle.patients:
        tell(
            "The bundle does not list the patients that its weights were trained on. "
            "Make sure that these are others, or every figure will be flattered."
        )
    split = films["split"].mask(seen, "train")
    if not (split == "val").any():
        test = films["patient"].isin(films["patient"][split == "test"])
        if not test.any() or (test | seen).all():
            test = films["patient"].map(_is_held_out)
            tell(
                f"The labels name no val split, so about {HELD_OUT_SHARE:.0%} of the patients "
                "are held out and the rest are fitted on."
            )
        split = test.map({True: "test", False: "val"}).mask(seen, "train")
    check_labels(films[split == "val"], bundle.finding_names, settings)
    divided = assign_splits(replace(dataset, films=films.assign(split=split)), Splitting())
    if unused := (~seen & (divided.films["split"] == "train")).sum():
        tell(f"Left out: {unused:,} films that are in neither val nor test.")
    return divided


def films_to_leave_out(bundle: Bundle, films: pd.DataFrame, name: str, tell: Tell) -> Mask:
    """Return the films of training patients, and say how many they are."""
    seen = seen_in_training(bundle, films)
    if seen.all():
        raise CalibrationError(
            f"Every patient of {name} was in the bundle's training set, so their films would make "
            "the model look better than it is. Give films of other patients."
        )
    if seen.any():
        tell(
            f"Left out of {name}: {counted(int(seen.sum()), 'film')} of "
            f"{counted(films['patient'][seen].nunique(), 'patient')} in the bundle's training set."
        )
    namesakes = films["patient"][~seen & films["patient"].isin(bundle.patients.get("train", []))]
    if len(namesakes):
        tell(
            f"Kept in {name}: {namesakes.nunique():,} patients who share an ID with one of NIH's "
            "in the training set, as their films are not named as NIH's are. If these are NIH's "
            "films, give them their own names back."
        )
    return seen


def without_identifiers(bundle: Bundle, films: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """Number the patients that the bundle does not list already, so that it gains no one's ID.

    Extra columns go too, since they may hold names or notes.
    """
    films = films[[name for name in films if name in (*DETAIL_COLUMNS, *bundle.finding_names)]]
    listed = of_known_patients(bundle, films, "val", "test") & films["patient"].isin(
        [*bundle.patients.get("val", []), *bundle.patients.get("test", [])]
    )
    numbers = pd.Series(films["patient"].factorize()[0] + 1, films.index)
    return films.assign(patient=films["patient"].where(listed, f"{prefix}-" + numbers.astype(str)))


def _is_held_out(patient: str) -> bool:
    """Decide by the ID alone, so that a patient stays held out as a site's data grow."""
    return hashlib.sha256(patient.encode()).digest()[0] < 256 * HELD_OUT_SHARE
