"""Errors that a user can act on. Only the command line and the pages catch them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uqcxr.imaging.film import FilmDetails


class UqcxrError(Exception):
    """Base of every error whose message is written for the user."""


class FilmError(UqcxrError):
    """A file could not be read as one image."""

    details: "FilmDetails | None" = None
    """What a DICOM's header said, where that much was readable."""


class NotAFilmError(FilmError):
    """A file is readable, but holds no radiograph: a CT slice, say, or a blank image."""


class TableError(UqcxrError):
    """A table of labels, predictions or prevalences is unreadable or ambiguous."""


class BundleError(UqcxrError):
    """A bundle is missing, damaged, too new or not yet calibrated."""


class TrainingError(UqcxrError):
    """A recipe or its data cannot be trained on."""


class CalibrationError(UqcxrError):
    """A bundle cannot be calibrated on these films, or written where it was asked to be."""


class StoreError(UqcxrError):
    """The worklist's database cannot be opened, read or written."""


class MissingError(UqcxrError):
    """The worklist lacks the case or verdict that was asked for, so trying again cannot help."""


class ExportError(UqcxrError):
    """A case cannot be written in the form that was asked for."""


class DownloadError(UqcxrError):
    """The example films could not be fetched."""


class MissingEvidenceError(UqcxrError):
    """A source of evidence lacks what a figure needs, such as members, boxes or ages."""


class RunError(UqcxrError):
    """An evaluation cannot be made, saved or opened as asked."""


class ServerError(UqcxrError):
    """The web app cannot listen where it was asked to, or would not be safe there."""
