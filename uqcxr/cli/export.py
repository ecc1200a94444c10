"""`uqcxr export`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import complain, progress_bar, tell
from uqcxr.errors import ExportError, FilmError, MissingError
from uqcxr.paths import remove_unfinished

if TYPE_CHECKING:
    from uqcxr.review.access_log import Export
    from uqcxr.review.cases import Case
    from uqcxr.review.store import Store

app = typer.Typer(help="Write the worklist's results and verdicts.", no_args_is_help=True)

_File = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False)]
_Folder = Annotated[Path, typer.Argument(metavar="FOLDER", file_okay=False)]
_Cases = Annotated[
    list[int] | None,
    typer.Option("--case", metavar="N", help="Only this case; may be repeated. [default: all]"),
]
_Hide = Annotated[
    bool, typer.Option("--hide-identities", help="Leave out names, IDs, file names and notes.")
]


@app.command()
def csv(file: _File, hide_identities: _Hide = False) -> None:
    """A row a case: the model's results, and the verdicts as labels with their weights.

    It has no patient's name or ID, but its file names, notes and reports may. It serves as --data
    if the films lie under its folder and their names are unique; otherwise export the dataset.
    """
    from uqcxr.review.exports.spreadsheets import write_cases

    _table(file, "cases", partial(write_cases, hide_identities=hide_identities))


@app.command()
def history(file: _File, hide_identities: _Hide = False) -> None:
    """A CSV with a row for every first read, signature, undo and record of who was told.

    `acted` is when the reader acted, and `recorded` is when the server heard of it.
    """
    from uqcxr.review.exports.spreadsheets import write_history

    _table(file, "history", partial(write_history, hide_identities=hide_identities))


@app.command()
def access(file: _File) -> None:
    """A CSV of who opened, exported or deleted which case."""
    from uqcxr.review.exports.spreadsheets import write_accesses

    _table(file, "access", lambda store, out, on_damage: write_accesses(store, out))


@app.command()
def dataset(folder: _Folder) -> None:
    """The signed films, labels and boxes, for calibrate, evaluate and train --data.

    boxes.csv has the drawn boxes and accepted outlines of findings that are marked present, in
    fractions of the file's own picture, before any turn.

    An earlier export in FOLDER is brought up to date, and loses its films of cases since deleted or
    unsigned. A purged film stays in a folder that has it, and is left out of a new one.
    """
    from uqcxr.review.access_log import log_exported
    from uqcxr.review.exports.files import write_dataset
    from uqcxr.review.store import open_store

    with _stoppable(), _reporting_damage() as on_damage:
        with progress_bar() as progress:
            log_exported(open_store(), "", "dataset")
            films = write_dataset(open_store(), folder, on_damage=on_damage)
            count = sum(1 for _ in progress.track(films, description="Exporting"))
        tell(f"Wrote {count:,} films and their labels to {folder}. They are not anonymised.")


@app.command()
def pdf(folder: _Folder, case: _Cases = None, hide_identities: _Hide = False) -> None:
    """A PDF for each case."""
    from uqcxr.review.exports.files import pdf_file

    _each_case(
        folder, case, "pdf", lambda store, it: pdf_file(store, it, hide_identities=hide_identities)
    )


@app.command()
def dicom(folder: _Folder, case: _Cases = None) -> None:
    """A Structured Report and pictures for each analysed or signed DICOM film.

    They are not anonymised. A finding that readers marked absent gets no outline or heatmap.
    """
    from uqcxr.review.exports.files import dicom_files

    _each_case(folder, case, "dicom", dicom_files, lambda it: it.has_dicom_export or it.is_damaged)


@contextmanager
def _stoppable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell("Stopped. No file is half written, and the same command does the export again.")
        raise typer.Exit(130) from None


@contextmanager
def _reporting_damage() -> Iterator[Callable[[int], None]]:
    """Yield what to tell of a damaged case. The export goes on, and then exits with status 1."""
    from uqcxr.review.rows import DAMAGED

    damaged: list[int] = []
    try:
        yield damaged.append
    finally:
        for case_id in damaged:
            complain(f"case {case_id}: {DAMAGED}")
    if damaged:
        raise typer.Exit(1)


@_stoppable()
def _table(file: Path, kind: "Export", write: Callable[..., int]) -> None:
    from uqcxr.review.access_log import log_exported
    from uqcxr.review.exports.files import saving
    from uqcxr.review.exports.spreadsheets import ENCODING
    from uqcxr.review.store import open_store

    remove_unfinished(file.parent)
    with _reporting_damage() as on_damage:
        with saving(file) as temporary, temporary.open("w", encoding=ENCODING, newline="") as out:
            count = write(open_store(), out, on_damage=on_damage)
        log_exported(open_store(), "", kind)
        tell(f"Wrote {count:,} rows to {file}.")


@_stoppable()
def _each_case(
    folder: Path,
    chosen: list[int] | None,
    kind: "Export",
    export: Callable[["Store", "Case"], dict[str, bytes]],
    suits: Callable[["Case"], bool] = lambda _: True,
) -> None:
    from uqcxr.review.access_log import log_exported
    from uqcxr.review.exports.files import save
    from uqcxr.review.listing import CaseFilter, case_ids
    from uqcxr.review.store import open_store

    remove_unfinished(folder)
    store, written, failed = open_store(), 0, False
    ids = chosen or case_ids(store, CaseFilter(state="all", blind=True))
    with progress_bar() as progress:
        for case_id in progress.track(ids, description="Exporting"):
            try:
                case = store.case(case_id)
                files = export(store, case) if chosen or suits(case) else {}
            except MissingError:
                if chosen:
                    raise
                continue
            except (ExportError, FilmError) as error:
                complain(f"case {case_id}: {error}")
                files, failed = {}, True
            for name, data in files.items():
                save(folder / name, data)
            if files:
                log_exported(store, "", kind, case_id)
            written += len(files)
    if not (written or failed):
        raise ExportError("The worklist holds no case that can be exported in this form.")
    tell(f"Wrote {written:,} {'file' if written == 1 else 'files'} to {folder}.")
    if failed:
        raise typer.Exit(1)
