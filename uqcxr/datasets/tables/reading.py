"""From a CSV, gzip or xlsx file to the rows under its header."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from uqcxr.datasets.tables.notices import printable
from uqcxr.datasets.tables.table import BLANKS, Table
from uqcxr.datasets.tables.workbooks import sheets_as_csv
from uqcxr.errors import TableError
from uqcxr.findings import spelling_key

MAX_TABLE_BYTES = 500_000_000

_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)

# A terminal would act on these when a message quotes a cell. They become spaces.
_ASCII_CONTROLS = bytes({*range(32), 127} - set(b"\t\r\n"))
_TO_SPACES = bytes.maketrans(_ASCII_CONTROLS, b" " * len(_ASCII_CONTROLS))
_OTHER_CONTROLS = re.compile(rb"\xc2[\x80-\x9f]")
_COLOUR_CODES = re.compile(rb"\x1b\[[0-9;]*m")

TableFile = str | Path | bytes
HeaderTest = Callable[[list[str]], int]
"""How well a row's cells would serve as the header: 0 for not at all, and more for better."""


class _Header(NamedTuple):
    fit: int
    row: int
    """From 0."""
    separator: str


def read_table(
    source: TableFile,
    is_header: HeaderTest,
    needs: str,
    *,
    name: str | None = None,
    holds_numbers: Callable[[str], bool] = lambda _: False,
) -> Table:
    """Read on from the first of the best header rows. `needs` says in words what one has.

    A column whose heading `holds_numbers` is left to the parser, which is ten times faster.
    """
    name = printable(name or ("The table" if isinstance(source, bytes) else str(source)))
    first_row, tables = "", []
    try:
        for sheet in _sheets(_bytes_of(source, name), name):
            lines = _first_lines(sheet)
            if found := _header_among(lines, is_header):
                tables.append((sheet, lines, found))
            first_row = first_row or next((line.strip() for line in lines if line.strip()), "")
    except _DAMAGE as error:
        raise TableError(f"{name} is damaged or cut off. Save or copy it again.") from error
    except OSError as error:
        raise TableError(f"{name} cannot be read: {error.strerror}.") from error
    best = max((header.fit for *_, header in tables), default=0)
    tables = [table for table in tables if table[2].fit == best]
    if len(tables) > 1:
        raise TableError(
            f"{name} has such a table on {len(tables)} sheets. Join them, or save one by itself."
        )
    if tables:
        return _parse(*tables[0], name, holds_numbers)
    if not first_row:
        raise TableError(f"{name} is empty.")
    raise TableError(f"{name} has no header with {needs}. It begins {first_row[:100]!r}.")


def header_fit(path: Path, is_header: HeaderTest) -> int:
    """Return what `is_header` makes of a file's best row; 0 for a file that cannot be read."""
    try:
        sheets = _sheets(_bytes_of(path, path.name), path.name)
        headers = (_header_among(_first_lines(sheet), is_header) for sheet in sheets)
        return max((header.fit for header in headers if header), default=0)
    except (TableError, OSError, *_DAMAGE):
        return 0


def _bytes_of(source: TableFile, name: str) -> bytes:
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


def _sheets(data: bytes, name: str) -> list[bytes]:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise TableError(f"{name} is saved as UTF-16. Save it as CSV UTF-8.")
    sheets = [data]
    if data.startswith(b"PK\x03\x04"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        _check_length(sum(member.file_size for member in members), name)
        sheets = sheets_as_csv(data, name)
    elif b"\0" in data:
        raise TableError(f"{name} is not CSV or xlsx, or is damaged. Save or copy it again.")
    sheets = [_COLOUR_CODES.sub(b"", sheet).translate(_TO_SPACES) for sheet in sheets]
    return [_OTHER_CONTROLS.sub(b" ", sheet) for sheet in sheets]


def _first_lines(sheet: bytes) -> list[str]:
    text = io.StringIO(sheet[: 2**16].decode("utf-8-sig", "replace"), newline="")
    return list(islice(text, _HEADER_WITHIN_ROWS))


def _header_among(lines: list[str], is_header: HeaderTest) -> _Header | None:
    found = [
        _Header(fit, row, separator)
        for separator in _SEPARATORS
        for row, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if (fit := is_header([cell.strip() for cell in cells]))
    ]
    return max(found, key=lambda header: (header.fit, -header.row), default=None)


def _parse(
    sheet: bytes, lines: list[str], header: _Header, name: str, holds_numbers: Callable[[str], bool]
) -> Table:
    _, header_row, separator = header
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))[header_row:]
    headings = [" ".join(heading.split()) for heading in rows[0]]
    while not headings[-1]:
        headings.pop()
    columns = range(max(map(len, rows)))
    numeric = [column for column, heading in enumerate(headings) if holds_numbers(heading)]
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
