"""Each export of a stored case as named bytes, for the page and the command alike."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import sqlalchemy as sa

from uqcxr.errors import ExportError
from uqcxr.paths import remove_unfinished, replacing
from uqcxr.review.cases import Case
from uqcxr.review.exports import spreadsheets
from uqcxr.review.labelling import LABEL_COLUMNS, labelled_cases
from uqcxr.review.schema import films
from uqcxr.review.store import Store

LABELS = "labels.csv"
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def pdf_file(store: Store, case: Case, *, hide_identities: bool = False) -> dict[str, bytes]:
    from uqcxr.review.exports.pdf import case_pdf  # Slow to import, as is the next.

    analysis, history = store.analysis(case.id), store.history(case.id)
    page = case_pdf(case, analysis, history, hide_identities=hide_identities)
    return {f"{case.export_name}.pdf": page}


def dicom_files(store: Store, case: Case) -> dict[str, bytes]:
    from uqcxr.review.exports.dicom import case_dicom

    history, original = store.history(case.id), store.original(case.id)
    return case_dicom(case, store.analysis(case.id), history, original)


def original_file(store: Store, case: Case) -> dict[str, bytes]:
    """Return the file as it arrived, under a name that holds no identity."""
    original = store.original(case.id)
    if original is None:
        raise ExportError(f"Case {case.id} has no file, since that could not be opened.")
    return {_file_name(case): original}


def zipped(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, data in files.items():
            writer.writestr(name, data)
    return archive.getvalue()


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """Yield where to write, so that `path` is whole or untouched, and for its owner only."""
    with _explained(path), replacing(path) as temporary:
        temporary.touch(mode=0o600)
        yield temporary


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExportError(
            f"{path} cannot be written: {error.strerror}. Mend that and run the export again."
        ) from error


def save(path: Path, data: bytes) -> None:
    with saving(path) as temporary:
        temporary.write_bytes(data)


def write_dataset(store: Store, folder: Path) -> Iterator[None]:
    """Write the signed films and their labels as `--data` takes them, yielding after each film.

    The labels come last, so that a folder from a run that was stopped is no dataset. An earlier
    export's film goes with its label, so that a deleted case leaves no copy here.
    """
    earlier = _earlier_films(folder)
    remove_unfinished(folder)
    remove_unfinished(folder / "images")
    rows = []
    with store.database.reading() as connection:
        for labelled in labelled_cases(connection, usable_only=True):
            name = _file_name(labelled.case)
            kept = sa.select(films.c.original).filter_by(case_id=labelled.case.id)
            save(folder / "images" / name, connection.execute(kept).scalar_one())
            rows.append(spreadsheets.case_row(labelled, hide_identities=True) | {"film": name})
            yield
    if not rows:
        raise ExportError("No analysed case is signed yet, so there are no labels to export.")
    for name in earlier - {row["film"] for row in rows}:
        with _explained(path := folder / "images" / name):
            path.unlink(missing_ok=True)
    table = io.StringIO(newline="")
    spreadsheets.write_rows(table, spreadsheets.CASE_COLUMNS, rows)
    save(folder / LABELS, table.getvalue().encode(spreadsheets.ENCODING))


def _earlier_films(folder: Path) -> set[str]:
    """Return the films of an earlier export, and refuse a folder whose labels are someone's own."""
    labels, ours = folder / LABELS, ",".join(LABEL_COLUMNS)
    if not labels.exists():
        return set()
    if not (table := labels.read_bytes()).startswith(ours.encode(spreadsheets.ENCODING)):
        raise ExportError(f"{labels} is not from an earlier export. Name a new folder.")
    return {name.decode() for name in re.findall(rb"^(case-\d+(?:\.\w+)?),", table, re.MULTILINE)}


def _file_name(case: Case) -> str:
    if case.is_dicom:
        return f"{case.export_name}.dcm"
    suffix = PurePath(case.file).suffix.lower()
    return case.export_name + (suffix if suffix in (*_IMAGE_SUFFIXES, ".dcm", ".pdf") else "")
