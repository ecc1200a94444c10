"""From a CSV, gzip or xlsx file to the rows under its header."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from uqcxr.datasets.tables.table import BLANKS, Table, finding_in
from uqcxr.errors import TableError
from uqcxr.findings import spelling_key

MAX_TABLE_BYTES = 500_000_000

_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)

Source = str | Path | bytes
_Cells = list[list[Any]]


def read_table(
    source: Source, is_header: Callable[[list[str]], bool], needs: str, *, name: str | None = None
) -> Table:
    """Read on from the first row that `is_header`. `needs` says in words what such a row has."""
    name = name or ("The table" if isinstance(source, bytes) else str(source))
    first_row, tables = "", []
    try:
        for sheet in _sheets(_bytes_of(source, name), name):
            lines = _first_lines(sheet)
            if found := _header_among(lines, is_header):
                tables.append((sheet, lines, *found))
            first_row = first_row or next((line.strip() for line in lines if line.strip()), "")
    except _DAMAGE as error:
        raise TableError(f"{name} is damaged or cut off. Save or copy it again.") from error
    except OSError as error:
        raise TableError(f"{name} cannot be read: {error.strerror}.") from error
    if len(tables) > 1:
        raise TableError(
            f"{name} has such a table on {len(tables)} sheets. Join them, or save one by itself."
        )
    if tables:
        return _parse(*tables[0], name)
    if not first_row:
        raise TableError(f"{name} is empty.")
    raise TableError(f"{name} has no header with {needs}. It begins {first_row[:100]!r}.")


def has_header(path: Path, is_header: Callable[[list[str]], bool]) -> bool:
    try:
        sheets = _sheets(_bytes_of(path, path.name), path.name)
        return any(_header_among(_first_lines(sheet), is_header) for sheet in sheets)
    except (TableError, OSError, *_DAMAGE):
        return False


def _bytes_of(source: Source, name: str) -> bytes:
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as stream:
        data = stream.read(MAX_TABLE_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_TABLE_BYTES + 1)
    _check_length(len(data), name)
    return data


def _check_length(length: int, name: str) -> None:
    if length > MAX_TABLE_BYTES:
        raise TableError(
            f"{name} is too large: the limit is {MAX_TABLE_BYTES // 10**6} MB unpacked."
        )


def _sheets(data: bytes, name: str) -> Iterator[bytes]:
    """Yield each sheet as CSV, so that every kind of file is then read alike."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise TableError(f"{name} is saved as UTF-16. Save it as CSV UTF-8.")
    if not data.startswith(b"PK\x03\x04"):
        if b"\0" in data[:4096]:
            raise TableError(f"{name} is not CSV or xlsx. Save it as one of those.")
        yield data
        return
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    _check_length(sum(member.file_size for member in members), name)
    try:
        sheets = _cells_of(data, results=False)
        if any(cell.data_type == "f" for rows in sheets for row in rows for cell in row):
            sheets = list(map(_with_results, sheets, _cells_of(data, results=True)))
        saved = list(map(_csv_of, sheets))
    except Exception as error:
        raise TableError(f"{name} is not CSV or xlsx. Save it as one of those.") from error
    yield from saved


def _cells_of(data: bytes, *, results: bool) -> list[_Cells]:
    options = {"data_only": results}
    with pd.ExcelFile(io.BytesIO(data), engine="openpyxl", engine_kwargs=options) as file:
        book: Any = file.book
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some writers state a wrong size.
        return [list(sheet.rows) for sheet in book.worksheets]


def _with_results(written: _Cells, results: _Cells) -> _Cells:
    """A formula that no spreadsheet has worked out stays, so that it is a fault and not a blank."""

    def shown(formula: Any, result: Any) -> Any:
        return formula if result.value is None and result.data_type == "n" else result

    return [list(map(shown, *rows)) for rows in zip(written, results, strict=True)]


def _csv_of(cells: _Cells) -> bytes:
    """`read_excel` would make a blank of `#REF!`, and drop the sign from a cell that shows 12%."""

    def text(cell: Any) -> str:
        if isinstance(cell.value, str | None):
            return cell.value or ""
        # A sign in quotes or after a backslash is only drawn, and scales nothing.
        if cell.data_type == "n" and "%" in re.sub(r'".*?"|\\.', "", cell.number_format):
            return f"{cell.value * 100:.15g}%"
        return str(cell.value).removesuffix(".0")

    rows = [list(map(text, row)) for row in cells]
    width = max(map(len, rows), default=0)
    csv.writer(saved := io.StringIO()).writerows(row + [""] * (width - len(row)) for row in rows)
    return saved.getvalue().encode()


def _first_lines(sheet: bytes) -> list[str]:
    text = io.StringIO(sheet[: 2**16].decode("utf-8-sig", "replace"), newline="")
    return list(islice(text, _HEADER_WITHIN_ROWS))


def _header_among(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str] | None:
    """Return the header's row, from 0, and the separator that makes it one."""
    found = [
        (row, separator)
        for separator in _SEPARATORS
        for row, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if is_header([cell.strip() for cell in cells])
    ]
    return min(found, default=None)


def _parse(sheet: bytes, lines: list[str], header_row: int, separator: str, name: str) -> Table:
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))[header_row:]
    headings = [heading.strip() for heading in rows[0]]
    while not headings[-1]:
        headings.pop()
    columns = range(max(map(len, rows)))
    # The findings' columns are left to the parser, which reads plain numbers ten times faster.
    numeric = [column for column, heading in enumerate(headings) if finding_in(heading)]
    blanks: dict[Any, Any] = {column: BLANKS if column in numeric else [""] for column in columns}
    try:
        cells = pd.read_csv(
            io.BytesIO(sheet),
            sep=separator,
            names=columns,
            skiprows=header_row + 1,
            dtype={column: str for column in columns if column not in numeric},
            keep_default_na=False,
            na_values=blanks,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            encoding_errors="replace",
        )
    except pd.errors.ParserError as error:
        detail = str(error).rpartition("error: ")[2].strip()
        raise TableError(f"{name} has a stray separator or quotation mark: {detail}.") from error
    cells.index += header_row + 2
    table = Table(name, headings + [""] * (len(columns) - len(headings)), cells)
    for column in columns[len(headings) :]:
        table.check(
            cells[column].notna(), column, "past the header's end. Is a comma not in quotes?"
        )
    first = next(column for column, heading in enumerate(headings) if heading)
    # Tables that were joined end to end repeat their header.
    again = cells[first].isin([headings[first], f"\ufeff{headings[first]}"])
    headers = table.keep(again)
    for column, heading in enumerate(headings if again.any() else ()):
        moved = headers.mapped(column, spelling_key) != spelling_key(heading)
        headers.check(moved, column, "so the columns change here. Give all rows one order.")
    table = table.keep(cells.notna().any(axis=1) & ~again)
    if table.cells.empty:
        raise TableError(f"{name} has a header but no rows.")
    return table
