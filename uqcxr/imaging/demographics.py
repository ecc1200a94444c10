"""A patient's age and sex, as DICOM tags and tables write them."""

import re

OLDEST = 120

_AGE = re.compile(r"(\d+(?:[.,]\d+)?)\s*(?:([dwmy])[a-z]*)?", re.IGNORECASE)
_IN_A_YEAR = {"d": 365.25, "w": 365.25 / 7, "m": 12, "y": 1}
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}


def age_in_years(text: str) -> float | None:
    """Read `058Y`, `6 months` or a bare `58`. Zero years is what anonymisers write for unknown."""
    if not (match := _AGE.fullmatch(text.strip())):
        return None
    unit = (match[2] or "y").lower()
    years = float(match[1].replace(",", ".")) / _IN_A_YEAR[unit]
    return None if years > OLDEST or (years == 0 and unit != "d") else years


def sex_letter(text: str) -> str | None:
    """Return "F" or "M", or None for anything else."""
    return _SEXES.get(text.strip().casefold())
