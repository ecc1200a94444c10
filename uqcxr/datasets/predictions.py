"""Any model's probabilities from a table, and their pairing with labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.film_names import candidates
from uqcxr.datasets.tables.notices import Tell, counted, rows_named, some_of, warn
from uqcxr.datasets.tables.reading import Source, read_table
from uqcxr.datasets.tables.table import FILM_HEADINGS, Table, finding_in, has_heading
from uqcxr.errors import TableError
from uqcxr.findings import FINDINGS


@dataclass(frozen=True, eq=False)
class Predictions:
    films: NDArray[np.object_]
    """Names, in the table's order."""
    members: tuple[str, ...]
    """Empty where the table has no `member` column."""
    probabilities: NDArray[np.float64]
    """(member, film, finding), with one member at least. NaN for a finding that one lacks."""


def read_predictions(source: Source, *, name: str | None = None, tell: Tell = warn) -> Predictions:
    """Read a row a film and a column a finding; with a `member` column, a row a film and member."""
    needs = "a column of films and a column for each finding"
    table = read_table(source, _is_header, needs, name=name)
    columns = table.finding_columns(decorated_first=True)
    member_column = table.find("member")
    _tell_of_columns(table, columns, tell)
    values = np.full((len(table.cells), len(FINDINGS)), np.nan)
    for finding, column in columns.items():
        values[:, FINDINGS.index(finding)] = table.numbers(column)
    _check_range(table, columns, values)

    scored = ~np.isnan(values).all(axis=1)
    if not scored.any():
        raise TableError(f"{table.name} has no probabilities: every finding is blank.")
    if not scored.all():
        tell(f"{table.name}, {rows_named(table.cells.index[~scored])}: left out, being blank.")
    table, values = table.keep(scored), values[scored]
    keys = pd.DataFrame({"film": table.films(), "member": table.text(member_column)})
    if member_column is not None:
        table.check(keys["member"] == "", member_column, "but every row needs its member.")
    kept = table.unrepeated(keys, pd.DataFrame(values, index=keys.index), tell)
    table, keys, values = table.keep(kept), keys[kept], values[kept]

    film_codes, films = pd.factorize(keys["film"])
    member_codes, members = pd.factorize(keys["member"])
    if member_column is not None:
        short = np.bincount(film_codes)[film_codes] < len(members)
        cause = f"which lacks a row for some of the {counted(len(members), 'member')}."
        table.check(short, table.film_column(), cause)
    probabilities = np.full((len(members), len(films), len(FINDINGS)), np.nan)
    probabilities[member_codes, film_codes] = values
    gaps = np.isnan(values) & ~np.isnan(probabilities).all(axis=1)[member_codes]
    for finding, column in columns.items():
        cause = "though other films have a probability for it."
        table.check(gaps[:, FINDINGS.index(finding)], column, cause)
    names = () if member_column is None else tuple(members)
    return Predictions(films.to_numpy(object), names, probabilities)


def pair_with_labels(
    predictions: Predictions, labels: pd.DataFrame, *, tell: Tell = warn
) -> tuple[Predictions, pd.DataFrame]:
    """Keep the films that are in both, in the labels' order, and tell of the rest."""
    labelled, predicted = labels["film"].tolist(), predictions.films.tolist()
    places = candidates(labelled, predicted)
    paired: dict[int, int] = {}
    for row, fitting in enumerate(places):
        if len(fitting) > 1:
            raise TableError(
                f"The predictions have duplicates of the labels' {labelled[row]}: "
                f"{some_of(predicted[place] for place in fitting)}. Keep one."
            )
        if fitting and paired.setdefault(fitting[0], row) != row:
            raise TableError(
                f"The labels have duplicates of the predictions' {predicted[fitting[0]]}: "
                f"{labelled[paired[fitting[0]]]}, {labelled[row]}. Keep one."
            )
    if not paired:
        raise TableError(
            f"No film is in both tables. The predictions name {some_of(predicted, 2)}; "
            f"the labels name {some_of(labelled, 2)}."
        )
    unlabelled = [film for place, film in enumerate(predicted) if place not in paired]
    unpredicted = [film for film, fitting in zip(labelled, places, strict=True) if not fitting]
    for films, table in ((unlabelled, "labels"), (unpredicted, "predictions")):
        if films:
            count = counted(len(films), "film")
            tell(f"Left out {count} missing from the {table}: {some_of(films)}.")
    order = np.fromiter(paired, np.intp)
    kept = replace(
        predictions,
        films=predictions.films[order],
        probabilities=predictions.probabilities[:, order],
    )
    return kept, labels.iloc[list(paired.values())].reset_index(drop=True)


def _is_header(headings: list[str]) -> bool:
    # pandas writes an index of film names as a first column with no heading.
    names_films = has_heading(headings, FILM_HEADINGS) or headings[:1] == [""]
    return names_films and any(map(finding_in, headings))


def _tell_of_columns(table: Table, columns: dict[str, int], tell: Tell) -> None:
    if absent := [finding for finding in FINDINGS if finding not in columns]:
        tell(f"{table.name} has no column for {some_of(absent, 14)}.")
    used = {*columns.values(), table.film_column(), table.find("member")}
    if unused := [
        each for column, each in enumerate(table.headings) if each and column not in used
    ]:
        tell(f"{table.name}: not among the 14 findings, so not used: {some_of(unused, 14)}.")


def _check_range(table: Table, columns: dict[str, int], values: NDArray[np.float64]) -> None:
    outside = (values < 0) | (values > 1)
    if not outside.any():
        return
    if (values < 0).any():
        advice = "If these are logits, apply a sigmoid first."
    else:
        advice = "If these are percentages, divide them by 100; if logits, apply a sigmoid."
    finding = int(np.argwhere(outside)[0, 1])
    cause = f"but a probability lies between 0 and 1. {advice}"
    table.check(outside[:, finding], columns[FINDINGS[finding]], cause)
