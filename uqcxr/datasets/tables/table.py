"""A table's columns, found by heading and read as names or numbers."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from uqcxr.datasets.tables.notices import Tell, counted, printable, rows_named
from uqcxr.errors import TableError
from uqcxr.findings import spelling_key

FILM_HEADINGS = (
    *("film", "imageindex", "imageid", "image", "imagename", "imagefile", "filename", "file"),
    *("path", "imagepath", "filepath", "dicomid", "sopinstanceuid", "img", "id", "name"),
)
BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-")
_SUMMARIES = ("Total", "TOTAL", "total", "Grand Total", "Sum", "Mean", "mean", "Average")


@dataclass(frozen=True)
class Table:
    """The rows under a header. Columns are found by heading, and named by their position."""

    name: str
    headings: list[str]
    cells: pd.DataFrame
    """Indexed by the row's number as a spreadsheet shows it. A blank cell is NaN."""

    def find(self, *spellings: str) -> int | None:
        """Return the column with the first of these headings that is there."""
        keys = [spelling_key(heading) for heading in self.headings]
        found = next((key for key in spellings if key in keys), None)
        if found and keys.count(found) > 1:
            raise self._twice(self.headings[keys.index(found)])
        return keys.index(found) if found else None

    def need(self, *spellings: str) -> int:
        if (column := self.find(*spellings)) is None:
            raise TableError(f"{self.name} has no `{spellings[0]}` column.")
        return column

    def film_column(self) -> int:
        """Return the column of film names, which pandas writes first and with no heading."""
        unheaded = self.find(*FILM_HEADINGS) is None and self.headings[0] == ""
        is_first = unheaded and not self.text(0).str.fullmatch(r"\d*").all()
        column = 0 if is_first else self.need(*FILM_HEADINGS)
        self.check(
            self.cells[column].isin(_SUMMARIES), column, "which is no film. Take the row out."
        )
        return column

    def by_name(self, names: dict[int, str], *, preferred: Collection[int]) -> dict[str, int]:
        """Return each name's column. Of `Mass` and `prob_Mass`, one must be preferred."""
        first: dict[str, int] = {}
        second: dict[str, int] = {}
        for column, name in names.items():
            if (first if column in preferred else second).setdefault(name, column) != column:
                raise self._twice(name)
        return second | first

    def text(self, column: int | None) -> "pd.Series[str]":
        """Return a column's cells without surrounding space; all blank for a missing column."""
        if column is None:
            return pd.Series("", index=self.cells.index, dtype=str)
        return self.cells[column].astype(str).where(self.cells[column].notna(), "").str.strip()

    def films(self) -> "pd.Series[str]":
        column = self.film_column()
        names = self.text(column)
        self.check(names == "", column, "but every row needs its film's name.")
        self.check(names.str.contains("\ufffd"), column, "which is not UTF-8. Save as CSV UTF-8.")
        return names

    def mapped(self, column: int | None, read: Callable[[str], object]) -> "pd.Series[Any]":
        """Return `read` of each cell's text, calling it once for each different cell."""
        cells = self.text(None) if column is None else self.cells[column]
        codes, different = pd.factorize(cells)
        # A blank has the code -1, and so takes the last value.
        values = pd.Series([*(read(str(cell).strip()) for cell in different), read("")])
        return values.take(codes).set_axis(self.cells.index)

    def numbers(self, column: int) -> NDArray[np.float64]:
        """Return a column's numbers, NaN for a blank. `0,25` and `25%` are both 0.25."""
        if self.cells[column].dtype.kind in "fiub":
            return self.cells[column].to_numpy(np.float64)
        text = self.text(column)
        if (has_comma := text.str.contains(",", regex=False)).any():
            # 1,250 is in doubt unless another cell of the column shows that commas are decimal.
            if text[has_comma].str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all():
                self.check(has_comma, column, "which may have thousands or decimals. Use a point.")
            text = text.str.replace(",", ".", regex=False)
        is_percent = text.str.endswith("%").to_numpy(bool)
        text = text.str.rstrip("% \xa0\u202f").str.replace("\u2212", "-", regex=False)
        is_number = text.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
        self.check(~is_number & ~text.isin(BLANKS), column, "which is not a number.")
        values = text.where(is_number).astype(np.float64).to_numpy()
        return np.where(is_percent, values / 100, values)

    def unrepeated(self, keys: pd.DataFrame, values: pd.DataFrame, tell: Tell) -> NDArray[np.bool_]:
        """Return which rows to keep. A row given twice counts once; two that differ are a fault."""
        repeated = keys.duplicated()
        if repeated.any():
            differs = repeated & ~pd.concat([keys, values], axis=1, ignore_index=True).duplicated()
            row: int = keys.index[differs if differs.any() else repeated][0]
            first = (keys == keys.loc[row]).all(axis=1).idxmax()
            film = printable(keys["film"][row])
            pair = f"{self.name}, rows {first} and {row}: {film} is a duplicate"
            if differs.any():
                raise TableError(f"{pair}, and the two rows differ. Keep one row for each film.")
            tell(f"{pair}. Left out {counted(repeated.sum(), 'row')} that repeated an earlier one.")
        return ~repeated.to_numpy(bool)

    def keep(self, rows: ArrayLike) -> "Table":
        return replace(self, cells=self.cells[np.asarray(rows, bool)])

    def check(self, faulty: ArrayLike, column: int, cause: str) -> None:
        """Raise for the first faulty row: "labels.csv, row 7: Mass is 'x', " and the cause."""
        rows = self.cells.index[np.asarray(faulty, bool)]
        if rows.empty:
            return
        cell = self.text(column)[rows[0]]
        heading = self.headings[column] or f"column {column + 1}"
        others = f" So too in {rows_named(rows[1:])}." if len(rows) > 1 else ""
        raise TableError(
            f"{self.name}, row {rows[0]}: {heading} is {repr(cell[:60]) if cell else 'blank'}, "
            f"{cause}{others}"
        )

    def _twice(self, what: str) -> TableError:
        return TableError(f"{self.name} has two columns for {what}. Keep one.")


def has_heading(headings: Iterable[str], spellings: Sequence[str]) -> bool:
    return any(spelling_key(heading) in spellings for heading in headings)
