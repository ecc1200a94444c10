"""The sheets of an xlsx workbook as CSV, so that every kind of table is then read alike."""

import csv
import io
import re
from itertools import islice
from typing import Any

import pandas as pd

from uqcxr.errors import TableError

_LAST_ROW = 1_048_576
# A sheet may span this many cells, or so many times its filled ones, whichever is more.
_CELL_ALLOWANCE, _MOST_SPARSE = 5_000_000, 20

_Rows = dict[int, dict[int, Any]]
"""The filled cells by row and column, from 0. A cell that has only a style is left out."""


def sheets_as_csv(data: bytes, name: str) -> list[bytes]:
    try:
        sheets = _sheets(data, name, results=False)
        cells = (cell for rows in sheets for row in rows.values() for cell in row.values())
        if any(cell.data_type == "f" for cell in cells):
            # A formula that no spreadsheet has worked out stays, to be a fault and not a blank.
            for rows, results in zip(sheets, _sheets(data, name, results=True), strict=True):
                for number, row in results.items():
                    rows[number] |= row
        return [_csv_of(rows, name) for rows in sheets]
    except TableError:
        raise
    except Exception as error:
        raise TableError(f"{name} is not CSV or xlsx. Save it as one of those.") from error


def _sheets(data: bytes, name: str, *, results: bool) -> list[_Rows]:
    options = {"data_only": results}
    with pd.ExcelFile(io.BytesIO(data), engine="openpyxl", engine_kwargs=options) as file:
        book: Any = file.book
        return [_rows_of(sheet, name) for sheet in book.worksheets]


def _rows_of(sheet: Any, name: str) -> _Rows:
    sheet.reset_dimensions()  # Some writers state a wrong size.
    rows, seen, filled = {}, 0, 0
    for number, cells in enumerate(islice(sheet.rows, _LAST_ROW)):
        if row := {n: c for n, c in enumerate(cells) if c.value is not None or c.data_type != "n"}:
            rows[number] = row
        seen, filled = seen + len(cells), filled + len(row)
        _check_span(seen, filled, name, number)
    return rows


def _check_span(cells: int, filled: int, name: str, last_row: int) -> None:
    if cells > _CELL_ALLOWANCE and cells > _MOST_SPARSE * filled:
        raise TableError(
            f"{name} has cells far from its table, down to row {last_row + 1:,}. "
            "Clear them, or copy the table to a new workbook."
        )


def _csv_of(rows: _Rows, name: str) -> bytes:
    height, width = max(rows, default=-1) + 1, max(map(max, rows.values()), default=-1) + 1
    _check_span(height * width, sum(map(len, rows.values())), name, height - 1)
    writer = csv.writer(saved := io.StringIO())
    for row in (rows.get(number, {}) for number in range(height)):
        writer.writerow([_text(row[column]) if column in row else "" for column in range(width)])
    return saved.getvalue().encode()


def _text(cell: Any) -> str:
    """`read_excel` would make a blank of `#REF!`, and drop the sign from a cell that shows 12%."""
    if isinstance(cell.value, str | None):
        return cell.value or ""
    # A sign in quotes or after a backslash is only drawn, and scales nothing.
    if cell.data_type == "n" and "%" in re.sub(r'".*?"|\\.', "", cell.number_format):
        return f"{cell.value * 100:.15g}%"
    return str(cell.value).removesuffix(".0")
