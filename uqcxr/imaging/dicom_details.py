"""What a DICOM header says of the patient and the study. A broken tag counts as absent."""

import re
from contextlib import suppress
from datetime import date, time

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.valuerep import TM

from uqcxr.imaging.demographics import OLDEST, age_in_years, sex_letter
from uqcxr.imaging.film import FilmDetails

# Anonymisers write 19000101 or 19010101 for a date that they took out.
_EARLIEST_YEAR = 1902
# Sixteen times what the standard allows an identifier.
_LONGEST_TEXT = 1024
_CONTROLS = re.compile(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]")
_VIEW_MEANINGS = {"postero-anterior": "PA", "antero-posterior": "AP"}


def details_of(header: Dataset) -> FilmDetails:
    taken, at = _taken(header)
    born = _date_of(header, "PatientBirthDate")
    sex = (text_of(header, "PatientSex") or "").upper()
    names = list(filter(None, map(_name_in, (text_of(header, "PatientName") or "").split("="))))
    return FilmDetails(
        patient_name=names[0] if names else None,
        other_names=tuple(names[1:]),
        patient_id=text_of(header, "PatientID"),
        issuer=_issuer_of(header),
        birth_date=born,
        accession=text_of(header, "AccessionNumber"),
        age_years=_age_of(header, born, taken),
        sex="O" if sex == "O" else sex_letter(sex),
        study_date=taken,
        study_time=at,
        view=_view_of(header),
        modality=text_of(header, "Modality"),
        study_uid=text_of(header, "StudyInstanceUID"),
        series_uid=text_of(header, "SeriesInstanceUID"),
        instance_uid=text_of(header, "SOPInstanceUID"),
    )


def text_of(dataset: Dataset, keyword: str) -> str | None:
    """Return a tag's value without padding or control characters; None if blank or broken."""
    try:
        value = dataset.get(keyword)
        values = value if isinstance(value, MultiValue) else [value]
        text = "\\".join(str(each) for each in values if each is not None)
    except Exception:
        return None
    return _CONTROLS.sub(" ", text[:_LONGEST_TEXT]).strip(" ") or None


def numbers_of(dataset: Dataset, keyword: str) -> list[float]:
    """Return a tag's values; none if it is absent, blank or broken."""
    try:
        numbers = np.array(dataset.get(keyword), np.float64).ravel()
    except Exception:
        return []
    return list(map(float, numbers)) if np.isfinite(numbers).all() else []


def _issuer_of(header: Dataset) -> str | None:
    """An issuer has a local name, a universal one, or both (PS3.3 10.15)."""
    if local := text_of(header, "IssuerOfPatientID"):
        return local
    with suppress(Exception):
        return text_of(header.IssuerOfPatientIDQualifiersSequence[0], "UniversalEntityID")
    return None


def _name_in(script: str) -> str | None:
    """Write family^given^middle (PS3.5 6.2.1) as "Family, Given Middle"."""
    family, *others = script.split("^")
    given = " ".join(" ".join(others[:2]).split())
    return ", ".join(filter(None, (family.strip(), given))) or None


def _taken(header: Dataset) -> tuple[date | None, time | None]:
    """Return the first date that is stated, and the first time that is stated for that date."""
    events = ("Study", "Acquisition", "Content")
    days = {event: _date_of(header, f"{event}Date") for event in events}
    day = next(filter(None, days.values()), None)
    times = (_time_of(header, f"{event}Time") for event in events if day and days[event] == day)
    return day, next(filter(None, times), None)


def _date_of(header: Dataset, keyword: str) -> date | None:
    digits = "".join(filter(str.isdecimal, text_of(header, keyword) or ""))
    with suppress(ValueError):
        if (day := date.fromisoformat(digits[:8])).year >= _EARLIEST_YEAR:
            return day
    return None


def _time_of(header: Dataset, keyword: str) -> time | None:
    with suppress(ValueError):
        # Files from before DICOM 3 have colons.
        if at := TM((text_of(header, keyword) or "").replace(":", "")):
            return time(at.hour, at.minute, at.second, at.microsecond)
    return None


def _age_of(header: Dataset, born: date | None, taken: date | None) -> float | None:
    if (stated := age_in_years(text_of(header, "PatientAge") or "")) is not None:
        return stated
    years = (taken - born).days / 365.25 if born and taken else 0
    return years if 0 < years <= OLDEST else None


def _view_of(header: Dataset) -> str | None:
    if position := text_of(header, "ViewPosition"):
        return position.upper()
    with suppress(Exception):
        meaning = header.ViewCodeSequence[0].CodeMeaning.casefold()
        is_lateral = meaning in ("lateral", "left lateral", "right lateral")
        return "LATERAL" if is_lateral else _VIEW_MEANINGS.get(meaning)
    return None
