"""What a DICOM header says of the patient and the study. A broken tag counts as absent."""

from contextlib import suppress
from datetime import date

from pydicom import Dataset

from uqcxr.imaging.demographics import OLDEST, age_in_years, sex_letter
from uqcxr.imaging.film import FilmDetails

# Anonymisers write 19000101 or 19010101 for a date that they took out.
_EARLIEST_YEAR = 1902
_LONGEST_TEXT = 200
_VIEW_MEANINGS = {"postero-anterior": "PA", "antero-posterior": "AP"}


def details_of(header: Dataset) -> FilmDetails:
    taken = _date_of(header, "StudyDate", "AcquisitionDate", "ContentDate")
    sex = (text_of(header, "PatientSex") or "").upper()
    return FilmDetails(
        patient_name=_name_of(header),
        patient_id=text_of(header, "PatientID"),
        accession=text_of(header, "AccessionNumber"),
        age_years=_age_of(header, taken),
        sex="O" if sex == "O" else sex_letter(sex),
        study_date=taken,
        view=_view_of(header),
        modality=text_of(header, "Modality"),
        study_uid=text_of(header, "StudyInstanceUID"),
        instance_uid=text_of(header, "SOPInstanceUID"),
    )


def text_of(dataset: Dataset, keyword: str) -> str | None:
    """Return a tag's value as one line of text, or None where it is absent, blank or broken."""
    try:
        value = dataset.get(keyword)
        text = "" if value is None else str(value)
    except Exception:
        return None
    printable = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_TEXT])
    return printable.strip() or None


def _name_of(header: Dataset) -> str | None:
    """Write family^given^middle (PS3.5 6.2.1) as "Family, Given Middle", in its first script."""
    scripts = (text_of(header, "PatientName") or "").split("=")
    family, *others = next((each for each in scripts if each.strip("^ ")), "").split("^")
    given = " ".join(" ".join(others[:2]).split())
    return ", ".join(filter(None, (family.strip(), given))) or None


def _date_of(header: Dataset, *keywords: str) -> date | None:
    for keyword in keywords:
        digits = "".join(filter(str.isdecimal, text_of(header, keyword) or ""))
        with suppress(ValueError):
            if (day := date.fromisoformat(digits[:8])).year >= _EARLIEST_YEAR:
                return day
    return None


def _age_of(header: Dataset, taken: date | None) -> float | None:
    if (stated := age_in_years(text_of(header, "PatientAge") or "")) is not None:
        return stated
    born = _date_of(header, "PatientBirthDate")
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
