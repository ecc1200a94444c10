"""What an export copies from the film's own header, made valid however that was anonymised."""

import hashlib
import re
from datetime import date

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import UID, SecondaryCaptureImageStorage, generate_uid

from uqcxr.imaging.dicom import read_header

_UID = re.compile(r"[0-2](\.(0|[1-9][0-9]*))+")
_TIME = re.compile(r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?")
_LONGEST = {"PatientID": 64, "AccessionNumber": 16, "StudyID": 16}
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")


def source_of(original: bytes) -> tuple[Dataset, Dataset]:
    """Return the film's patient, study and UIDs, with blank names; and, apart, those names.

    A value that the standard does not allow is left empty, and a UID is made from the file's hash.
    """
    header = read_header(original)
    digest = hashlib.sha256(original).hexdigest()

    def stated(keyword: str) -> str:
        value = header.get(keyword)
        return plain(str((value[0] if isinstance(value, MultiValue) and value else value) or ""))

    source = Dataset()
    source.SpecificCharacterSet = "ISO_IR 192"
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        uid = stated(keyword)
        is_valid = len(uid) <= 64 and _UID.fullmatch(uid)
        setattr(source, keyword, uid if is_valid else derived_uid(digest, keyword))
    kind = stated("SOPClassUID")
    is_image = _UID.fullmatch(kind) and "Image Storage" in UID(kind).name
    source.SOPClassUID = kind if is_image else SecondaryCaptureImageStorage
    for keyword, longest in _LONGEST.items():
        setattr(source, keyword, _within(stated(keyword), longest))
    for keyword in _OPTIONAL:
        if value := _within(stated(keyword), 64):
            setattr(source, keyword, value)
    source.PatientBirthDate = _day(stated("PatientBirthDate"))
    source.StudyDate = _day(stated("StudyDate"))
    source.StudyTime = stated("StudyTime") if _TIME.fullmatch(stated("StudyTime")) else None
    source.PatientSex = stated("PatientSex") if stated("PatientSex") in ("F", "M", "O") else None
    names = Dataset()
    for keyword in ("PatientName", "ReferringPhysicianName"):
        setattr(source, keyword, None)
        groups = stated(keyword).split("=")[:3]
        setattr(names, keyword, "=".join("^".join(it.split("^")[:5])[:64] for it in groups))
    return source, names


def derived_uid(*parts: str) -> UID:
    """Return a UID that is the same whenever the parts are."""
    return generate_uid(entropy_srcs=["uqcxr", *parts])


def plain(text: str) -> str:
    """Drop the control characters that PS3.5 6.2 bars from text."""
    return " ".join("".join(it for it in text if it.isspace() or it.isprintable()).split())


def _within(text: str, longest: int) -> str | None:
    # An ID cut short could be another patient's.
    return text if len(text) <= longest else None


def _day(text: str) -> str | None:
    try:
        return date.fromisoformat(text.replace(".", "")).isoformat().replace("-", "")
    except ValueError:
        return None
