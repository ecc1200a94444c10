"""A decoded film, and what its file says of the patient and the study."""

from dataclasses import dataclass, field, replace
from datetime import date, time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.geometry import UPRIGHT, Orientation


class PixelSpacing(NamedTuple):
    """Millimetres between the centres of neighbouring pixels of `Film.pixels`."""

    down: float
    across: float
    calibrated: bool
    """True if it holds in the patient. Otherwise it is the detector's, which magnifies."""


@dataclass(frozen=True, kw_only=True)
class FilmDetails:
    """Each is None where the file does not say. Identities stay out of `repr`, and so of logs."""

    patient_name: str | None = field(default=None, repr=False)
    other_names: tuple[str, ...] = field(default=(), repr=False)
    """The name in its other scripts, such as the ideographic."""
    patient_id: str | None = field(default=None, repr=False)
    issuer: str | None = field(default=None, repr=False)
    birth_date: date | None = field(default=None, repr=False)
    accession: str | None = field(default=None, repr=False)
    age_years: float | None = None
    sex: str | None = None
    study_date: date | None = None
    study_time: time | None = None
    view: str | None = None
    modality: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    instance_uid: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Film:
    """One image as a radiologist would see it, at its full size and depth."""

    name: str
    sha256: str
    """Of the file's bytes."""
    pixels: NDArray[np.float32]
    """(height, width), from 0 for black to 1 for white, in the file's default window.

    A deep file keeps values past its window, from -1 to 2, for the viewer to window into.
    """
    is_dicom: bool = False
    colourfulness: float = 0.0
    """Mean spread between the colour channels, from 0 for a grey image to 1."""
    spacing: PixelSpacing | None = None
    details: FilmDetails = FilmDetails()
    notices: tuple[str, ...] = ()
    """Where the file was not read just as its header says, in sentences for the user."""
    orientation: Orientation = UPRIGHT
    """What was done to the file's picture to give `pixels`. Its inverse leads back."""

    def turned(self, change: Orientation) -> "Film":
        """Return the film after a turn or an inversion, with the spacing that then holds."""
        if change == UPRIGHT:
            return self
        spacing = self.spacing
        if spacing and change.quarter_turns % 2:
            spacing = PixelSpacing(spacing.across, spacing.down, spacing.calibrated)
        pixels, orientation = change.apply(self.pixels), self.orientation.then(change)
        return replace(self, pixels=pixels, spacing=spacing, orientation=orientation)
