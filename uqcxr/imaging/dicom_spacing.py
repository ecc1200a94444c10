"""How large a DICOM's pixels are, where its header says (PS3.3 10.7.1)."""

import math
from collections.abc import Callable

from pydicom import Dataset

from uqcxr.imaging.dicom_details import numbers_of, text_of
from uqcxr.imaging.film import PixelSpacing

# Two decimal strings of one value may be rounded differently.
_ROUNDING = 0.005
_ADULT_YEARS = 16
_NARROWEST_ADULT_MM = 220


def spacing_of(
    header: Dataset, age_years: float | None, tell: Callable[[str], None]
) -> PixelSpacing | None:
    stated = _pair(header, "PixelSpacing")
    detector = _pair(header, "ImagerPixelSpacing") or _pair(header, "NominalScannedPixelSpacing")
    if stated and text_of(header, "PixelSpacingCalibrationType") in ("GEOMETRY", "FIDUCIAL"):
        return PixelSpacing(*stated, calibrated=True)
    if stated and detector:
        # A difference means calibration (10.7.1.1). That can only shrink the spacing, so a
        # larger one comes from resizing the image, and still holds at the detector.
        return PixelSpacing(*stated, calibrated=stated[0] < (1 - _ROUNDING) * detector[0])
    if detector:
        return PixelSpacing(*detector, calibrated=False)
    if not stated:
        aspect = _pair(header, "PixelAspectRatio")
        if aspect and not math.isclose(*aspect, rel_tol=_ROUNDING):
            tell("The film's pixels are not square, and their size is unknown: it looks stretched.")
        return None
    # Reduced copies, such as RSNA's of NIH's films, keep the spacing of the original.
    longest = max(stated[0] * header.Rows, stated[1] * header.Columns)
    if longest < _NARROWEST_ADULT_MM and (age_years or 0) >= _ADULT_YEARS:
        tell(
            f"The header's pixel spacing would make this adult's film only {longest:.0f} mm "
            "across, so no length is given in millimetres."
        )
        return None
    return PixelSpacing(*stated, calibrated=False)


def _pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    """Return the distance between rows, then that between columns (10.7.1.3)."""
    match numbers_of(header, keyword):
        case [down, across] if down > 0 and across > 0:
            return down, across
    return None
