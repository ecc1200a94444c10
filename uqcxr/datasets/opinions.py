"""What radiologists said of some films, apart from their labels: classes and opacity boxes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from uqcxr.datasets.labels import BOX_COLUMNS, box_sides, has_box_sides
from uqcxr.datasets.marks import marks_in
from uqcxr.datasets.tables.notices import Tell, warn
from uqcxr.datasets.tables.reading import TableFile, read_table
from uqcxr.datasets.tables.table import BLANKS, FILM_HEADINGS, Table, has_heading
from uqcxr.findings import match_finding, spelling_key

_CLASS, _PNEUMOTHORAX, _PROBLEM = "rsnaclass", "pneumothoraxconfirmed", "problem"
_ABNORMAL = {"normal": 0.0, "opacity": 1.0, "other abnormality": 1.0}
_UNUSABLE = {"not frontal": 1.0, "rotated": 1.0, "poor quality": 0.0}
_SEEN_AS_OPACITY = ("Infiltration", "Pneumonia", "Consolidation", "Edema")


def read_opinions(source: TableFile, *, tell: Tell = warn) -> pd.DataFrame:
    """Return a row a film: film, abnormal and pneumothorax (1, 0 or NaN), and unusable."""

    def is_header(headings: list[str]) -> bool:
        has_opinion = has_heading(headings, (_CLASS, _PNEUMOTHORAX, _PROBLEM))
        return has_opinion and has_heading(headings, FILM_HEADINGS)

    needs = "a column of films, and `rsna_class`, `pneumothorax_confirmed` or `problem`"
    table = read_table(source, is_header, needs)
    confirmed = marks_in(table, table.find(_PNEUMOTHORAX))
    opinions = pd.DataFrame(
        {
            "film": table.films(),
            "abnormal": _coded(table, _CLASS, _ABNORMAL),
            "pneumothorax": np.where(confirmed < 0, np.nan, confirmed),
            "unusable": _coded(table, _PROBLEM, _UNUSABLE) == 1,
        }
    )
    return opinions[table.unrepeated(opinions[["film"]], opinions, tell)]


def read_opacities(source: TableFile) -> pd.DataFrame:
    """Return a row a box, as `read_boxes` does, but with no finding."""
    table = read_table(source, has_box_sides, "film, x, y, w and h")
    return pd.DataFrame({"film": table.films(), **box_sides(table)}).drop_duplicates()


def with_opacities(
    boxes: pd.DataFrame, opacities: pd.DataFrame, films: pd.DataFrame, findings: Iterable[str]
) -> pd.DataFrame:
    """Add the opacity boxes to each finding that shows as one, where it is present and unboxed."""
    parts = [boxes]
    for finding in (name for name in findings if match_finding(name) in _SEEN_AS_OPACITY):
        present = opacities["film"].isin(films["film"][films[finding] == 1])
        boxed = opacities["film"].isin(boxes["film"][boxes["finding"] == finding])
        parts.append(opacities[present & ~boxed].assign(finding=finding)[BOX_COLUMNS])
    return pd.concat([part for part in parts if len(part)] or [boxes], ignore_index=True)


def _coded(table: Table, heading: str, codes: dict[str, float]) -> "pd.Series[float]":
    column = table.find(heading)
    by_key = {spelling_key(word): code for word, code in codes.items()}
    values = table.mapped(column, lambda text: by_key.get(spelling_key(text), np.nan))
    if column is not None:
        unknown = values.isna() & ~table.text(column).isin(BLANKS)
        table.check(unknown, column, f"but it must be blank or one of: {', '.join(codes)}.")
    return values
