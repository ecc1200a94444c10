"""Each export of a stored case as named bytes, for the page and the command alike."""

import hashlib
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
from uqcxr.review.labelling import FILM_COLUMNS, Labelling
from uqcxr.review.schema import cases, deletions
from uqcxr.review.store import Store

LABELS, BOXES = "labels.csv", "boxes.csv"
_OUR_BOXES = ",".join(spreadsheets.BOX_COLUMNS).encode(spreadsheets.ENCODING)
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def pdf_file(store: Store, case: Case, *, hide_identities: bool = False) -> dict[str, bytes]:
    from uqcxr.review.exports.pdf import case_pdf  # Slow to import, as is the next.

    analysis, history = store.analysis(case.id), store.history(case.id)
    page = case_pdf(case, analysis, history, hide_identities=hide_identities)
    return {f"{case.export_name}.pdf": page}


def dicom_files(store: Store, case: Case) -> dict[str, bytes]:
    from uqcxr.review.exports.dicom import DicomExport

    return DicomExport(store, case, store.history(case.id)).files()


def original_file(store: Store, case: Case) -> dict[str, bytes]:
    """Return the file as it arrived, under a name that holds no identity."""
    original = store.original(case.id)
    if original is None:
        why = "was purged" if case.purged_at else "could not be opened"
        raise ExportError(f"Case {case.id} has no file, since that {why}.")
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


def write_dataset(
    store: Store, folder: Path, *, on_damage: spreadsheets.OnDamage = lambda _: None
) -> Iterator[None]:
    """Write the signed films, labels and boxes as `--data` takes them, yielding after each film.

    The labels come last, so that a folder from a run that was stopped is no dataset. Films of
    cases since deleted or unsigned go first, so that no later fault leaves them here.
    """
    labels, ours = folder / LABELS, ",".join(FILM_COLUMNS).encode(spreadsheets.ENCODING)
    if labels.exists() and not labels.read_bytes().startswith(ours):
        raise ExportError(f"{labels} is not from an earlier export. Name a new folder.")
    if (folder / BOXES).exists() and not (folder / BOXES).read_bytes().startswith(_OUR_BOXES):
        raise ExportError(f"{folder / BOXES} is not from an earlier export. Name a new folder.")
    remove_unfinished(folder)
    remove_unfinished(folder / "images")
    _remove_outdated(store, folder)
    labelling, rows, boxes, unusable = Labelling(store), {}, {}, set()
    for labelled in labelling.cases(usable_only=True):
        case, name = labelled.case, _file_name(labelled.case)
        if case.purged_at and not (folder / "images" / name).exists():
            continue
        original = store.original(case.id) or _exported(folder / "images" / name)
        if labelled.is_damaged or hashlib.sha256(original).hexdigest() != case.analysis.sha256:
            unusable.add(case.id)
            continue
        save(folder / "images" / name, original)
        rows[case.id] = spreadsheets.case_row(labelled, hide_identities=True) | {"film": name}
        boxes[case.id] = [box | {"film": name} for box in spreadsheets.box_rows(labelled)]
        yield
    signed = _remove_outdated(store, folder)
    # The others were deleted meanwhile.
    for case_id in sorted(unusable & signed):
        on_damage(case_id)
    if not (kept := [row for case_id, row in rows.items() if case_id in signed]):
        raise ExportError("No analysed case with a film is signed yet, so there are no labels.")
    if drawn := [box for case_id in rows if case_id in signed for box in boxes[case_id]]:
        table = io.StringIO(newline="")
        spreadsheets.write_rows(table, spreadsheets.BOX_COLUMNS, drawn)
        save(folder / BOXES, table.getvalue().encode(spreadsheets.ENCODING))
    else:
        (folder / BOXES).unlink(missing_ok=True)
    table = io.StringIO(newline="")
    spreadsheets.write_case_rows(table, labelling, kept)
    save(labels, table.getvalue().encode(spreadsheets.ENCODING))


def _exported(path: Path) -> bytes:
    """An earlier export may hold the only copy of a film that has been purged since."""
    with _explained(path):
        return path.read_bytes() if path.exists() else b""


def _remove_outdated(store: Store, folder: Path) -> set[int]:
    """Remove exported films of cases that are not signed now, and return the cases that are."""
    with store.database.reading() as connection:
        signed = set(connection.scalars(sa.select(cases.c.id).where(cases.c.is_signed)))
        numbers = (cases.c.id, deletions.c.case_id)
        last = max(connection.scalar(sa.select(sa.func.max(it))) or 0 for it in numbers)
    labels = folder / LABELS
    with _explained(folder):
        table = labels.read_bytes() if labels.exists() else b""
        listed = set(map(int, re.findall(rb"^case-(\d+)(?:\.\w+)?,", table, re.MULTILINE)))
        if listed - signed:
            labels.unlink()
            (folder / BOXES).unlink(missing_ok=True)
        # A killed export leaves films that no table lists.
        for path in (folder / "images").glob("case-*"):
            named = re.fullmatch(r"case-(\d{6,})(\.\w+)?", path.name)
            number = int(named[1]) if named else None
            if number and number not in signed and (number <= last or number in listed):
                path.unlink()
    return signed


def _file_name(case: Case) -> str:
    if case.is_dicom:
        return f"{case.export_name}.dcm"
    suffix = PurePath(case.file).suffix.lower()
    return case.export_name + (suffix if suffix in (*_IMAGE_SUFFIXES, ".dcm", ".pdf") else "")
