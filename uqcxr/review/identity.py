"""Which files are one film, which films one study, and which studies one patient."""

import hashlib
import re
import unicodedata

import numpy as np

from uqcxr.findings import spelling_key
from uqcxr.imaging.film import FilmDetails
from uqcxr.results import Analysis

# What anonymisers and hurried staff write in place of an ID, once case and punctuation are gone.
_PLACEHOLDER = re.compile(
    r"0*|9{4,}|1{6,}|x+|12345(6|67|678|6789|67890)?"
    r"|((anon|anonymous|anonymi[sz]ed|anonyme?|unknown|unk|none|null|nil|na|no|not|available|applicable|specified|"
    r"provided|deid|deidentified|removed|redacted|hidden|empty|blank|missing|default|dummy|"
    r"placeholder|test|temp|tmp|demo|sample|emergency|trauma|patient|pat|pid|id|mrn)+0*)"
)


def fingerprint(analysis: Analysis) -> str:
    """Return what two files share if they hold one film, whatever their names, UIDs or encoding.

    UIDs play no part: anonymisers give one to many films, and a PACS gives many to one. The same
    pixels filed under another patient or day stay apart, since one of the two is a filing error.
    """
    if analysis.film is None:
        return analysis.sha256 or _digest(analysis.file, analysis.reason)
    pixels, details = analysis.film.pixels, analysis.film.details
    content = hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()
    return _digest(content, pixels.shape, patient_key(details), details.study_date)


def patient_key(details: FilmDetails) -> str | None:
    """Return what a patient's films share, or None for a blank or placeholder ID."""
    stated = details.patient_id or ""
    return None if _PLACEHOLDER.fullmatch(spelling_key(stated)) else _digest(stated)


def study_key(details: FilmDetails) -> str | None:
    """Return what a study's films share. Its UID is not enough, since patients may share one."""
    if not (details.study_uid and patient_key(details)):
        return None
    return _digest(
        details.study_uid,
        details.patient_id,
        details.patient_name,
        details.accession,
        details.study_date,
    )


def may_be_one_patient(first: FilmDetails, second: FilmDetails) -> bool:
    """Check two films with one ID, since each hospital numbers its patients from the start."""
    if {first.sex, second.sex} == {"F", "M"}:
        return False
    shorter, longer = sorted(
        (set(re.findall(r"\w+", folded(each.patient_name or ""))) for each in (first, second)),
        key=len,
    )
    return shorter <= longer


def folded(text: str) -> str:
    """Drop case and accents, so that "muller" finds "Müller"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:32]
