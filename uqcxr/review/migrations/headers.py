"""Reading stored files' headers, for migrations that add a column from them."""

import warnings
from collections.abc import Iterator

import sqlalchemy as sa

from uqcxr.errors import FilmError
from uqcxr.imaging.dicom import read_header
from uqcxr.imaging.dicom_details import details_of
from uqcxr.imaging.film import FilmDetails

# The patient's and the study's tags come first in a file, and a worklist may hold a terabyte.
_HEADER_BYTES = 1 << 18


def stored_details(connection: sa.Connection) -> Iterator[tuple[int, FilmDetails]]:
    """Yield each case whose file has a header that says anything."""
    with_header = sa.text(
        "SELECT id FROM cases JOIN films ON case_id = id WHERE is_dicom OR patient_id IS NOT NULL"
    )
    for case_id in connection.scalars(with_header).all():
        details = _details(connection, case_id, _HEADER_BYTES)
        if not (details and details.study_uid):
            details = _details(connection, case_id, None)
        if details and details != FilmDetails():
            yield case_id, details


def _details(connection: sa.Connection, case_id: int, length: int | None) -> FilmDetails | None:
    if connection.dialect.name == "sqlite":
        # SQLite's substr would load the whole file.
        sqlite = connection.connection.driver_connection
        with sqlite.blobopen("films", "original", case_id, readonly=True) as blob:  # type: ignore[union-attr]
            start = blob.read(length or -1)
    else:
        query = sa.text("SELECT substr(original, 1, :length) FROM films WHERE case_id = :id")
        start = connection.scalar(query, {"length": length or 2**30, "id": case_id})
    try:
        # pydicom's warnings quote tags' values.
        with warnings.catch_warnings(action="ignore"):
            return details_of(read_header(start))
    except FilmError:
        return None
