"""A reviewer's marks on a source's labels, and the new table that they make.

Marks belong to the labels, so two models' runs on one table share them. They name no film.
"""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Self

import pandas as pd
from pydantic import BaseModel, Field, model_validator

from uqcxr.datasets.labels import finding_columns
from uqcxr.errors import RunError
from uqcxr.evidence.source import Source, remembered
from uqcxr.paths import data_folder

KEPT, CORRECTED = "kept", "corrected"
TAGS = ""
"""In place of a finding: the mark is the film's tags."""
LONGEST_TAGS = 200
LabelsId = Annotated[str, Field(pattern="^[0-9a-f]{24}$")]
Marks = dict[int, dict[str, str]]
"""By a film's row, then by finding."""
_SCHEMA = """CREATE TABLE IF NOT EXISTS marks (
    number INTEGER PRIMARY KEY, token TEXT UNIQUE, labels TEXT, row INTEGER, finding TEXT,
    value TEXT, account TEXT, recorded_at TEXT DEFAULT CURRENT_TIMESTAMP
)"""


class Mark(BaseModel):
    """It replaces the one before on the same film and finding. An empty value takes that away."""

    token: str = Field(max_length=64)
    """A mark that is sent twice counts once."""
    labels: LabelsId
    row: int = Field(ge=0, lt=2**31)
    finding: str = Field(max_length=500)
    value: str = Field(max_length=LONGEST_TAGS)

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.finding != TAGS and self.value not in {KEPT, CORRECTED, ""}:
            raise ValueError("a label is kept or corrected")
        return self


@remembered
def labels_id(source: Source) -> str:
    """Return a digest of the films' names and labels, in their order."""
    labels = source.stated_labels.sort_index(axis=1)
    digest = hashlib.sha256("\n".join([*labels, *source.films["film"].tolist()]).encode())
    digest.update(labels.fillna(-1).to_numpy("int8").tobytes())
    return digest.hexdigest()[:24]


def record(marks: Iterable[Mark], account: str = "") -> None:
    with _database() as connection:
        connection.executemany(
            "INSERT OR IGNORE INTO marks (token, labels, row, finding, value, account) "
            "VALUES (:token, :labels, :row, :finding, :value, :account)",
            (mark.model_dump() | {"account": account} for mark in marks),
        )


def standing(labels: str) -> Marks:
    """Return the latest mark on each film and finding."""
    with _database() as connection:
        rows = connection.execute(
            "SELECT row, finding, value, max(number) FROM marks WHERE labels = ? "
            "GROUP BY row, finding",
            (labels,),
        ).fetchall()
    marks: Marks = defaultdict(dict)
    for row, finding, value, _ in rows:
        if value:
            marks[row][finding] = value
    return dict(marks)


def reviewed_labels(source: Source) -> bytes:
    """Return the whole table of labels as CSV, corrected, with the columns `review` and `tags`."""
    table = pd.concat([source.films, source.unscored], ignore_index=True)
    findings = list(finding_columns(table))
    notes: dict[str, dict[int, str]] = {"review": {}, "tags": {}}
    for row, marks in standing(labels_id(source)).items():
        if row >= len(source.films):
            continue
        decided = [finding for finding in findings if finding in marks]
        notes["review"][row] = "; ".join(f"{finding} {marks[finding]}" for finding in decided)
        notes["tags"][row] = marks.get(TAGS, "")
        for finding in decided:
            if marks[finding] == CORRECTED:
                table.loc[row, finding] = 1 - table[finding][row]
    for column, texts in notes.items():
        earlier = table[column].astype(str).fillna("") if column in table else [""] * len(table)
        table[column] = [
            "; ".join(filter(None, (text, texts.get(row)))) for row, text in enumerate(earlier)
        ]
    labelled = [finding for finding in findings if table[finding].notna().any()]
    # A blank would be read as absent where the films have CheXpert's names.
    table[labelled] = table[labelled].fillna(-1).astype(int)
    return _as_csv(table.drop(columns=list(set(findings) - set(labelled))))


def _as_csv(table: pd.DataFrame) -> bytes:
    """No cell may be taken for a formula, and yet each must read back as it was."""
    from uqcxr.review.exports.spreadsheets import as_text  # It loads the database's libraries.

    names = [name if as_text(name[0]) == name[0] else f"./{name}" for name in table["film"]]
    table = table.assign(film=names)
    for column in table.select_dtypes(exclude="number"):
        cells = table[column].fillna("")
        is_number = cells.str.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?")
        table[column] = cells.where(is_number, cells.map(as_text))
    # Under its plain name, a weight of 70 would be refused as a body's.
    table = table.rename(columns={"weight": "sample weight"}).rename(columns=as_text)
    return table.to_csv(index=False).encode("utf-8-sig")


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = data_folder() / "label-marks.sqlite"
    try:
        data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            connection.execute(_SCHEMA)
            yield connection
    except (OSError, sqlite3.Error) as error:
        raise RunError(f"The marks on labels in {path} cannot be used: {error}.") from error
