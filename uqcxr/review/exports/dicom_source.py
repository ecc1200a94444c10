"""What an export copies from the film's own header."""

import hashlib
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any, NamedTuple

from pydicom import Dataset, uid
from pydicom.config import disable_value_validation
from pydicom.valuerep import PersonName

from uqcxr.imaging.dicom import read_header
from uqcxr.imaging.dicom_details import text_of
from uqcxr.review.cases import Case

OWN_SERIES = "RESEARCH ONLY: uqcxr"

# Looser than PS3.5 9.1, since archives hold UIDs with leading zeros and match them as they are.
_UID = re.compile(r"(?=.{,64}$)[0-9]+(\.[0-9]+)+")
_TIME = re.compile(r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?")
_REQUIRED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_OPTIONAL = (
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "IssuerOfAccessionNumberSequence",
    "StudyDescription",
)
_PIXEL_HISTORY = (
    "BurnedInAnnotation",
    "RecognizableVisualFeatures",
    "LossyImageCompression",
    "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)

_changing_settings = threading.Lock()


class Origin(NamedTuple):
    """A film's header, in the parts that an export needs."""

    reference: Dataset
    """Its UIDs, dates and sex, and blank identifiers."""
    identifiers: Dataset
    """Verbatim, even where the standard forbids a value, since an archive matches on them."""
    pixel_history: Dataset
    """What stays true of any picture made from the film: burnt-in text and lossy compression."""


@contextmanager
def without_warnings() -> Iterator[None]:
    """Silence pydicom, whose warnings quote tags' values. Both settings are the whole process's."""
    with _changing_settings, warnings.catch_warnings(action="ignore"), disable_value_validation():
        yield


def origin_of(original: bytes) -> Origin:
    """A date or sex that is none is left empty, and a UID that is none is made from the file."""
    header = read_header(original)
    digest = hashlib.sha256(original).hexdigest()

    def stated(keyword: str) -> str:
        return str(_copied(header, [keyword]).get(keyword) or "").strip()

    reference = Dataset()
    reference.SpecificCharacterSet = "ISO_IR 192"
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        value = stated(keyword)
        setattr(
            reference, keyword, value if _UID.fullmatch(value) else derived_uid(digest, keyword)
        )
    kind = stated("SOPClassUID")
    is_image = "Image Storage" in uid.UID(kind).name
    reference.SOPClassUID = kind if is_image else uid.SecondaryCaptureImageStorage
    reference.PatientBirthDate = _day(stated("PatientBirthDate"))
    reference.StudyDate = _day(stated("StudyDate"))
    time, sex = stated("StudyTime").replace(":", ""), stated("PatientSex")
    reference.StudyTime = time if _TIME.fullmatch(time) else None
    reference.PatientSex = sex if sex in ("F", "M", "O") else None
    for keyword in _REQUIRED:
        setattr(reference, keyword, None)
    pixel_history = _copied(header, _PIXEL_HISTORY)
    if header.file_meta.get("TransferSyntaxUID") in _ALWAYS_LOSSY:
        pixel_history.LossyImageCompression = "01"
    return Origin(reference, _copied(header, (*_REQUIRED, *_OPTIONAL)), pixel_history)


def report_header(original: bytes) -> bytes:
    """Return a file with only the tags that a report copies, to be read in the original's place."""
    with without_warnings():
        header, identifiers, _ = origin_of(original)
        header.update(identifiers)
        header.ensure_file_meta()
        header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        written = io.BytesIO()
        header.save_as(written, enforce_file_format=True)
    return written.getvalue()


def instance_options(
    case: Case, source: Dataset, series: int, what: str, *version: str
) -> dict[str, Any]:
    """Return highdicom's options for an object of a case, whose UID only `version` changes."""
    bundle = case.analysis.bundle
    series_uid = derived_uid(source.StudyInstanceUID, source.SOPInstanceUID, bundle, what)
    return {
        "series_instance_uid": series_uid,
        "series_number": series,
        "series_description": f"{OWN_SERIES} {what}",
        "content_qualification": "RESEARCH",
        "sop_instance_uid": derived_uid(series_uid, case.analysis.sha256 or "", *version),
        "manufacturer": "uqcxr",
        "software_versions": f"bundle {bundle}",
        "specific_character_set": "ISO_IR 192",
    }


def is_own_result(header: Dataset) -> bool:
    """Either mark is enough, since a PACS may rewrite the other."""
    description = text_of(header, "SeriesDescription") or ""
    return description.startswith(OWN_SERIES) or text_of(header, "Manufacturer") == "uqcxr"


def derived_uid(*parts: str) -> uid.UID:
    """Return a UID that is the same whenever the parts are."""
    return uid.generate_uid(entropy_srcs=["uqcxr", *parts])


def _copied(source: Dataset, tags: Iterable[str | int]) -> Dataset:
    """Copy values as text, to be written in UTF-8. A tag that is empty or broken is left out."""
    copy = Dataset()
    for tag in tags:
        with suppress(Exception):
            element = source[tag]
            value = element.value
            if element.VR == "SQ":
                value = [_copied(item, item.keys()) for item in value]
            if not element.is_empty:
                copy.add_new(
                    tag, element.VR, str(value) if isinstance(value, PersonName) else value
                )
    return copy


def _day(text: str) -> str | None:
    try:
        return date.fromisoformat(text.replace(".", "")).isoformat().replace("-", "")
    except ValueError:
        return None
