"""Tables of labels and boxes, in one shape whatever their source."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.marks import LIST_HEADINGS, read_marks
from uqcxr.datasets.tables.notices import Tell, counted, rows_named, some_of, warn
from uqcxr.datasets.tables.reading import TableFile, read_table
from uqcxr.datasets.tables.table import BLANKS, FILM_HEADINGS, Table, has_heading
from uqcxr.datasets.vocabulary import Expected, Vocabulary
from uqcxr.errors import TableError
from uqcxr.imaging.archives import told_apart
from uqcxr.imaging.demographics import age_in_years, sex_letter

DETAIL_COLUMNS = ("film", "patient", "split", "weight", "age", "sex", "view", "path", "sample_gap")
"""The columns that are neither findings nor extra. Only a `Dataset` has `path`, and only
exported verdicts have `sample_gap`: the most films that one gap in the reading can hide."""
BOX_COLUMNS = ["film", "finding", "x", "y", "w", "h"]
_BOX_SIDES = (("x", "bboxx"), ("y",), ("w", "width"), ("h", "height"))
_NIH_SIDE = 1024

_HEADINGS = {
    "patient": ("patientid", "patient", "subjectid", "subject", "patientnumber", "mrn"),
    "split": ("split", "subset", "partition"),
    "weight": ("sampleweight", "weight"),
    "sample_gap": ("samplegap",),
    "age": ("patientage", "age", "ageyears"),
    "sex": ("patientgender", "patientsex", "sex", "gender", "patientsexdicom"),
    "view": ("viewposition", "view", "appa", "projection"),
    "side": ("frontallateral", "viewposition", "view", "projection"),
}
_VIEWS = {"PA": "PA", "AP": "AP", "AP_HORIZONTAL": "AP"}
_SPLITS = (
    dict.fromkeys(("train", "training"), "train")
    | dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val")
    | dict.fromkeys(("test", "testing"), "test")
    | {"": ""}
)
# NIH's 00000013_005.png, and CheXpert's patient00013/study1/view1_frontal.jpg.
_PATIENT_IN_NAME = re.compile(r"(?:^|[\\/])(?:(\d{8})_\d{3}(?:\.\w+)?$|(patient\d+)[\\/])")


def read_labels(
    source: TableFile,
    *,
    name: str | None = None,
    expected: Expected = (),
    tell: Tell = warn,
) -> pd.DataFrame:
    """Return a row a film: film, patient, split, weight, age, sex, view, findings, extra columns.

    Age is in years, NaN when unknown. Split is "train", "val", "test" or "". Sex ("F", "M") and
    view ("PA", "AP") may be "". A finding is 1.0, 0.0 or NaN where it is not labelled, and the
    `expected` ones come first. An extra column is text, "" where blank.

    A column of labels is a finding if it is expected, NIH's or CheXpert's. If nothing is
    expected, every column of labels is one.
    """
    vocabulary = Vocabulary(expected)
    table = read_table(
        source,
        partial(is_labels_header, vocabulary=vocabulary),
        "a column of films, and either `Finding Labels` or a column for each finding",
        name=name,
        holds_numbers=vocabulary.knows,
    )
    table = _without_laterals(table, tell)
    details = {table.film_column(), *(table.find(*each) for each in _HEADINGS.values())}
    free = [n for n, heading in enumerate(table.headings) if heading and n not in details]
    marks, used = read_marks(table, free, vocabulary, tell)
    findings = _findings(table, marks, vocabulary, tell)
    labelled = findings.notna().any(axis=1)
    if not labelled.any():
        cause = "every finding is blank or unsure" if marks else "no column holds only 1 and 0"
        raise TableError(f"{table.name} has no labels: {cause}.")
    if not labelled.all():
        rows = rows_named(findings.index[~labelled])
        tell(f"{table.name}: left out {counted((~labelled).sum(), 'film')} with no label: {rows}.")
    table = table.keep(labelled)
    labels = pd.concat([_details(table, tell), findings[labelled]], axis=1)
    extras = _extras(table, [n for n in free if n not in used], list(findings.columns), tell)
    kept = table.unrepeated(labels[["film"]], labels, tell)
    return pd.concat([labels, extras], axis=1)[kept].reset_index(drop=True)


def finding_columns(films: pd.DataFrame) -> tuple[str, ...]:
    """Return the findings of what `read_labels` gave: its floats, but for the details."""
    types = films.dtypes.drop(list(DETAIL_COLUMNS), errors="ignore")
    return tuple(str(column) for column, dtype in types.items() if dtype.kind == "f")


def extra_columns(films: pd.DataFrame) -> tuple[str, ...]:
    """Return the other columns that the table had, such as `drain` or `site`."""
    taken = {*DETAIL_COLUMNS, *finding_columns(films)}
    return tuple(column for column in films.columns if column not in taken)


def read_boxes(
    source: TableFile, *, name: str | None = None, expected: Expected = ()
) -> pd.DataFrame:
    """Return a row a box: film, finding, and x, y, w, h in fractions of the film's size."""

    def is_header(headings: list[str]) -> bool:
        return has_box_sides(headings) and has_heading(headings, LIST_HEADINGS)

    table = read_table(source, is_header, "film, finding, x, y, w and h", name=name)
    films = table.films()
    findings = Vocabulary(expected).named_in(table, table.need(*LIST_HEADINGS))
    boxes = pd.DataFrame({"film": films, "finding": findings, **box_sides(table)})
    return boxes.drop_duplicates().reset_index(drop=True)


def has_box_sides(headings: list[str]) -> bool:
    return all(has_heading(headings, each) for each in (FILM_HEADINGS, *_BOX_SIDES))


def box_sides(table: Table) -> dict[str, NDArray[np.float64]]:
    # NIH's own table, whose header has `Bbox [x,y,w,h]`, counts pixels of its square films.
    scale = 1 if table.find("bboxx") is None else _NIH_SIDE
    sides = {}
    for spellings in _BOX_SIDES:
        column = table.need(*spellings)
        sides[spellings[0]] = shares = table.numbers(column) / scale
        table.check(~((shares >= 0) & (shares <= 1)), column, "not a fraction of the film's size.")
    return sides


def is_labels_header(headings: list[str], vocabulary: Vocabulary | None = None) -> int:
    """Return 2 for films and known labels, 1 for films and what may be a table's own findings."""
    vocabulary = vocabulary or Vocabulary()
    if not has_heading(headings, FILM_HEADINGS):
        return 0
    if has_heading(headings, LIST_HEADINGS) or any(map(vocabulary.knows_heading, headings)):
        return 2
    return not vocabulary.expected and sum(map(bool, headings)) > 1


def split_named(word: str) -> str | None:
    """Return the split that a word such as `Validation` means, "" for a blank, or None."""
    return _SPLITS.get(word.casefold())


def _without_laterals(table: Table, tell: Tell) -> Table:
    views = table.text(table.find(*_HEADINGS["side"])).str.upper()
    lateral = views.isin(["LATERAL", "LAT", "L", "LL", "RL"])
    if lateral.any():
        rows = rows_named(views.index[lateral])
        tell(f"{table.name}: left out {counted(lateral.sum(), 'lateral film')}: {rows}.")
    return table.keep(~lateral)


def _findings(
    table: Table, marks: dict[str, NDArray[np.float64]], vocabulary: Vocabulary, tell: Tell
) -> pd.DataFrame:
    if taken := [name for name in marks if name in DETAIL_COLUMNS]:
        raise TableError(f"{table.name}: a finding cannot be named `{taken[0]}`. Rename it.")
    if lacking := [name for name in vocabulary.expected if name not in marks]:
        tell(f"{table.name} has no labels for {some_of(lacking, 20)}: counted as not labelled.")
    if own := [name for name in marks if not vocabulary.knows(name)]:
        tell(f"{table.name}: read as findings of its own: {some_of(own, 20)}.")
    columns = {name: marks.get(name, np.nan) for name in vocabulary.in_order(marks)}
    return pd.DataFrame(columns, index=table.cells.index)


def _extras(table: Table, columns: list[int], findings: list[str], tell: Tell) -> pd.DataFrame:
    taken = [*DETAIL_COLUMNS, *findings]
    names = list(told_apart([*taken, *(table.headings[n] for n in columns)]))[len(taken) :]
    if names:
        tell(f"{table.name}: kept as extra columns, not as findings: {some_of(names, 20)}.")
    texts = dict(zip(names, map(table.text, columns), strict=True))
    return pd.DataFrame(texts, index=table.cells.index)


def _details(table: Table, tell: Tell) -> pd.DataFrame:
    films = table.films()
    split_column = table.find(*_HEADINGS["split"])
    splits = table.mapped(split_column, split_named)
    if split_column is not None:
        table.check(splits.isna(), split_column, "but a split is train, val or test.")
    ages = _detail(table, _HEADINGS["age"], age_in_years, tell)
    sexes = _detail(table, _HEADINGS["sex"], sex_letter, tell)
    views = _detail(table, _HEADINGS["view"], lambda text: _VIEWS.get(text.upper()), tell)
    details = {
        "film": films,
        "patient": _patients(table, films, tell),
        "split": splits,
        "weight": _weights(table),
        "age": ages.to_numpy(np.float64, na_value=np.nan),
        "sex": sexes.fillna("").astype(str),
        "view": views.fillna("").astype(str),
    }
    if (gap := table.find(*_HEADINGS["sample_gap"])) is not None:
        details["sample_gap"] = table.numbers(gap)
    return pd.DataFrame(details)


def _patients(table: Table, films: "pd.Series[str]", tell: Tell) -> "pd.Series[str]":
    column = table.find(*_HEADINGS["patient"])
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
    if (column := table.find(*_HEADINGS["weight"])) is None:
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
