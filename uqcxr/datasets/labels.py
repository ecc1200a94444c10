"""Tables of labels and boxes, in one shape whatever their source."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.tables.notices import Tell, counted, rows_named, some_of, warn
from uqcxr.datasets.tables.reading import Source, read_table
from uqcxr.datasets.tables.table import BLANKS, FILM_HEADINGS, Table, finding_in, has_heading
from uqcxr.errors import TableError
from uqcxr.findings import FINDINGS, match_finding, spelling_key
from uqcxr.imaging.demographics import age_in_years, sex_letter

BOX_COLUMNS = ["film", "finding", "x", "y", "w", "h"]
_NIH_SIDE = 1024

_LIST_HEADINGS = ("findinglabels", "findinglabel", "findings", "finding", "labels", "label")
_PATIENT_HEADINGS = ("patientid", "patient", "subjectid", "subject", "patientnumber", "mrn")
_NO_FINDING = ("nofinding", "nofindings", "normal")
_NOT_FINDINGS = {*_NO_FINDING, "abnormal", "other", "followup", "case", "priority", "queue", ""}
_UNSURE = -1.0
_MARKS = (
    dict.fromkeys(("1", "yes", "y", "true", "present", "positive"), 1.0)
    | dict.fromkeys(("0", "no", "n", "false", "absent", "negative"), 0.0)
    | dict.fromkeys(("-1", "\u22121", "unsure", "uncertain"), _UNSURE)
    | dict.fromkeys(map(str.casefold, BLANKS), np.nan)
)
_SPLITS = (
    dict.fromkeys(("train", "training"), "train")
    | dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val")
    | dict.fromkeys(("test", "testing"), "test")
    | {"": ""}
)
# NIH's 00000013_005.png, and CheXpert's patient00013/study1/view1_frontal.jpg.
_PATIENT_IN_NAME = re.compile(r"(?:^|[\\/])(?:(\d{8})_\d{3}(?:\.\w+)?$|(patient\d+)[\\/])")


def read_labels(source: Source, *, name: str | None = None, tell: Tell = warn) -> pd.DataFrame:
    """Return a row a film: film, patient, split, weight, age, sex, view and the 14 findings.

    A finding is 1.0, 0.0 or NaN where it is not labelled. Age is in years, NaN when unknown.
    Split is "train", "val", "test" or "". Sex ("F", "M") and view ("PA", "AP") may be "".
    """
    needs = "a column of films, and either `Finding Labels` or a column for each finding"
    table = _without_laterals(read_table(source, is_labels_header, needs, name=name), tell)
    marks = _in_columns(table, tell) if table.finding_columns() else _in_lists(table)
    labelled = ~np.isnan(marks).all(axis=1)
    if not labelled.any():
        raise TableError(f"{table.name} has no labels: every finding is blank or unsure.")
    if not labelled.all():
        rows = rows_named(table.keep(~labelled).cells.index)
        tell(f"{table.name}: left out {counted((~labelled).sum(), 'film')} with no label: {rows}.")
    table, marks = table.keep(labelled), marks[labelled]
    labels = _details(table, tell)
    labels[list(FINDINGS)] = marks
    return labels[table.unrepeated(labels[["film"]], labels, tell)].reset_index(drop=True)


def read_boxes(source: Source, *, name: str | None = None) -> pd.DataFrame:
    """Return a row a box: film, finding, and x, y, w, h in fractions of the film's size."""
    sides = (("x", "bboxx"), ("y",), ("w", "width"), ("h", "height"))

    def is_header(headings: list[str]) -> bool:
        return all(has_heading(headings, each) for each in (FILM_HEADINGS, _LIST_HEADINGS, *sides))

    table = read_table(source, is_header, "film, finding, x, y, w and h", name=name)
    named = table.need(*_LIST_HEADINGS)
    boxes = pd.DataFrame({"film": table.films(), "finding": table.mapped(named, match_finding)})
    table.check(boxes["finding"].isna(), named, "which is not one of the 14 findings.")
    # NIH's own table, whose header has `Bbox [x,y,w,h]`, counts pixels of its square films.
    scale = 1 if table.find("bboxx") is None else _NIH_SIDE
    for spellings in sides:
        column = table.need(*spellings)
        boxes[spellings[0]] = shares = table.numbers(column) / scale
        table.check(~((shares >= 0) & (shares <= 1)), column, "not a fraction of the film's size.")
    return boxes.reset_index(drop=True)


def is_labels_header(headings: list[str]) -> bool:
    has_labels = has_heading(headings, _LIST_HEADINGS) or any(map(finding_in, headings))
    return has_labels and has_heading(headings, FILM_HEADINGS)


def split_named(word: str) -> str | None:
    """Return the split that a word such as `Validation` means, "" for a blank, or None."""
    return _SPLITS.get(word.casefold())


def _without_laterals(table: Table, tell: Tell) -> Table:
    views = table.text(table.find("frontallateral", "viewposition", "view")).str.upper()
    lateral = views.isin(["LATERAL", "LAT", "LL", "RL"])
    if lateral.any():
        rows = rows_named(views.index[lateral])
        tell(f"{table.name}: left out {counted(lateral.sum(), 'lateral film')}: {rows}.")
    return table.keep(~lateral)


def _in_lists(table: Table) -> NDArray[np.float64]:
    """Read NIH's form, `Effusion|Mass`, in which a finding that is not listed is absent."""
    column = table.need(*_LIST_HEADINGS)
    codes, lists = pd.factorize(table.text(column))
    marks = np.zeros((len(lists), len(FINDINGS)))
    for code, listed in enumerate(lists):
        if listed in BLANKS:
            marks[code] = np.nan
            continue
        for word in filter(spelling_key, re.split(r"[|,;]", listed)):
            if finding := match_finding(word):
                marks[code, FINDINGS.index(finding)] = 1
            elif spelling_key(word) not in _NO_FINDING:
                cause = f"and {word.strip()!r} is not one of the 14 findings, nor `No Finding`."
                table.check(codes == code, column, cause)
    return marks[codes]


def _in_columns(table: Table, tell: Tell) -> NDArray[np.float64]:
    """Read a column a finding. A blank is not labelled, unless `No Finding` is 1."""
    columns = table.finding_columns()
    marks = np.full((len(table.cells), len(FINDINGS)), np.nan)
    clear = _marks(table, table.find(*_NO_FINDING)) == 1
    for finding, column in columns.items():
        values = _marks(table, column)
        marks[:, FINDINGS.index(finding)] = np.where(clear & np.isnan(values), 0, values)
    if unsure := int(np.count_nonzero(marks == _UNSURE)):
        tell(f"{table.name}: counted {counted(unsure, 'label')} of -1 (unsure) as not labelled.")
    if absent := [finding for finding in FINDINGS if finding not in columns]:
        tell(f"{table.name} has no column for {some_of(absent, 14)}: counted as not labelled.")
    if unknown := _unknown_findings(table):
        tell(f"{table.name}: not among the 14 findings, so not used: {some_of(unknown, 14)}.")
    return np.where(marks == _UNSURE, np.nan, marks)


def _marks(table: Table, column: int | None) -> NDArray[np.float64]:
    values = table.mapped(column, _mark).to_numpy(np.float64)
    if column is not None:
        table.check(np.isinf(values), column, "but a label is 1, 0, -1 for unsure, or blank.")
    return values


def _mark(text: str) -> float:
    """Return 1, 0, -1, NaN for a blank, or infinity for what is no label."""
    return _MARKS.get(re.sub(r"[.,]0+(e\+?0+)?$", "", text.casefold()), np.inf)


def _unknown_findings(table: Table) -> list[str]:
    """Return the headings of columns that hold labels, though of nothing that is known here."""
    known = {*_NOT_FINDINGS, *_PATIENT_HEADINGS, *FILM_HEADINGS, "weight", "sampleweight"}
    unknown = []
    for column, heading in enumerate(table.headings):
        if spelling_key(heading) in known or match_finding(heading.rpartition("_")[0]):
            continue
        cells = [] if finding_in(heading) else table.cells[column].dropna().unique()
        if 0 < len(cells) < len(_MARKS) and not np.isinf([_mark(c.strip()) for c in cells]).any():
            unknown.append(heading)
    return unknown


def _details(table: Table, tell: Tell) -> pd.DataFrame:
    films = table.films()
    split_column = table.find("split", "subset", "partition")
    splits = table.mapped(split_column, split_named)
    if split_column is not None:
        table.check(splits.isna(), split_column, "but a split is train, val or test.")
    ages = _detail(table, ("patientage", "age", "ageyears"), age_in_years, tell)
    sexes = _detail(table, ("patientgender", "patientsex", "sex", "gender"), sex_letter, tell)
    views = _detail(table, ("viewposition", "view", "appa"), _view, tell)
    details = {
        "film": films,
        "patient": _patients(table, films, tell),
        "split": splits,
        "weight": _weights(table),
        "age": ages.to_numpy(np.float64, na_value=np.nan),
        "sex": sexes.fillna("").astype(str),
        "view": views.fillna("").astype(str),
    }
    return pd.DataFrame(details)


def _patients(table: Table, films: "pd.Series[str]", tell: Tell) -> "pd.Series[str]":
    column = table.find(*_PATIENT_HEADINGS)
    patients = table.text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    # NIH's patient 13 must be spelled one way, or it would not be known as trained on.
    doubtful = (patients == "") | patients.str.startswith("0")
    pairs = zip(patients[doubtful].tolist(), films[doubtful].tolist(), strict=True)
    patients[doubtful] = np.array([_patient_of(given, film) for given, film in pairs], object)
    if column is None and (patients == films).any():
        tell(f"{table.name} has no `patient` column, so each film counts as its own patient.")
    return patients


def _patient_of(given: str, film: str) -> str:
    match = _PATIENT_IN_NAME.search(film)
    named = (match[2] or match[1].lstrip("0")) if match else ""
    return named if named and given.lstrip("0") in ("", named) else given or film


def _weights(table: Table) -> NDArray[np.float64]:
    if (column := table.find("sampleweight", "weight")) is None:
        return np.ones(len(table.cells))
    weights = table.numbers(column)
    if table.find("sampleweight") is None and _could_be_bodies(weights[weights > 0]):
        raise TableError(
            f"{table.name}: `{table.headings[column]}` looks like body weights, but would be taken "
            "as how much each film counts. Head it `body weight` or `sample weight`."
        )
    table.check(~(np.isfinite(weights) & (weights > 0)), column, "but a weight must be above 0.")
    return weights


def _could_be_bodies(weights: NDArray[np.float64]) -> bool:
    """Adults in kilograms or pounds. An export's weights have a value a queue, so three at most."""
    return len(np.unique(weights)) > 3 and bool(((weights > 25) & (weights < 500)).mean() >= 0.9)


def _detail(
    table: Table, headings: tuple[str, ...], read: Callable[[str], object], tell: Tell
) -> "pd.Series[Any]":
    """Read a column that may be missing. A cell that `read` makes None of counts as unknown."""
    column = table.find(*headings)
    values = table.mapped(column, read)
    odd = table.text(column)[values.isna()].loc[lambda text: ~text.isin([*BLANKS, "0"])]
    if column is not None and len(odd):
        tell(
            f"{table.name}, {rows_named(odd.index)}: {table.headings[column]} such as "
            f"{odd.iloc[0][:20]!r} counts as unknown."
        )
    return values


def _view(text: str) -> str | None:
    return text.upper() if text.upper() in ("PA", "AP") else None
