"""Any model's probabilities from a table, and their pairing with labels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.film_names import candidates
from uqcxr.datasets.tables.notices import Tell, counted, printable, rows_named, some_of, warn
from uqcxr.datasets.tables.reading import TableFile, read_table
from uqcxr.datasets.tables.table import FILM_HEADINGS, Table, has_heading
from uqcxr.datasets.vocabulary import NO_FINDING_KEYS, Expected, Vocabulary, probability_of
from uqcxr.errors import TableError
from uqcxr.findings import spelling_key

_NOT_FINDINGS = {
    *NO_FINDING_KEYS,
    *FILM_HEADINGS,
    "member",
    "weight",
    "sampleweight",
    "priority",
    "samplegap",
}


@dataclass(frozen=True, eq=False)
class Predictions:
    films: NDArray[np.object_]
    """Names, in the table's order."""
    members: tuple[str, ...]
    """Empty where the table has no `member` column."""
    probabilities: NDArray[np.float64]
    """(member, film, finding), with one member at least. NaN for a finding that one lacks."""
    findings: tuple[str, ...]
    """The expected ones, then the table's others."""


def read_predictions(
    source: TableFile,
    *,
    name: str | None = None,
    expected: Expected = (),
    tell: Tell = warn,
) -> Predictions:
    """Read a row a film and a column a finding; with a `member` column, a row a film and member."""
    vocabulary = Vocabulary(expected)
    table = read_table(
        source,
        partial(_is_header, vocabulary),
        "a column of films and a column for each finding",
        name=name,
        holds_numbers=lambda heading: spelling_key(heading) not in ("", *_NOT_FINDINGS),
    )
    member_column = table.find("member")
    columns = _columns(table, vocabulary, tell)
    findings = vocabulary.in_order(columns)
    values = np.full((len(table.cells), len(findings)), np.nan)
    for finding, column in columns.items():
        values[:, findings.index(finding)] = _probabilities(table, column)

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
    probabilities = np.full((len(members), len(films), len(findings)), np.nan)
    probabilities[member_codes, film_codes] = values
    gaps = np.isnan(values) & ~np.isnan(probabilities).all(axis=1)[member_codes]
    for finding, column in columns.items():
        cause = "though other films have a probability for it."
        table.check(gaps[:, findings.index(finding)], column, cause)
    names = () if member_column is None else tuple(members)
    return Predictions(films.to_numpy(object), names, probabilities, tuple(findings))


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
                f"The predictions have duplicates of the labels' {printable(labelled[row])}: "
                f"{some_of(predicted[place] for place in fitting)}. Keep one."
            )
        if fitting and paired.setdefault(fitting[0], row) != row:
            raise TableError(
                f"The labels have duplicates of the predictions' {printable(predicted[fitting[0]])}"
                f": {some_of([labelled[paired[fitting[0]]], labelled[row]])}. Keep one."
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


def _is_header(vocabulary: Vocabulary, headings: list[str]) -> int:
    knows_finding = any(map(vocabulary.knows_heading, headings))
    if has_heading(headings, FILM_HEADINGS) and sum(map(bool, headings)) > 1:
        return 3 if knows_finding else 2
    # pandas writes an index of film names as a first column with no heading.
    if headings[:1] == [""] and any(headings):
        return 3 if knows_finding else 1
    return 0


def _columns(table: Table, vocabulary: Vocabulary, tell: Tell) -> dict[str, int]:
    """A finding's column has a known name, or is headed as a probability, or else holds some."""
    film = table.film_column()
    headings = {n: each for n, each in enumerate(table.headings) if each and n != film}
    headed = {n: word for n, each in headings.items() if (word := probability_of(each))}
    words = {n: w for n, w in (headings | headed).items() if spelling_key(w) not in _NOT_FINDINGS}
    named = {
        column: vocabulary.name(word)
        for column, word in words.items()
        if vocabulary.knows(word)
        or ((column in headed or not headed) and _holds_probabilities(table, column))
    }
    if not named:
        raise TableError(
            f"{table.name} has no column of probabilities between 0 and 1. "
            "If it holds logits, apply a sigmoid; if percentages, divide them by 100."
        )
    columns = table.by_name(named, preferred=headed)
    used = {*columns.values(), table.find("member")}
    if unused := [heading for column, heading in headings.items() if column not in used]:
        tell(f"{table.name}: not read as a finding's probabilities: {some_of(unused, 20)}.")
    if lacking := [name for name in vocabulary.expected if name not in columns]:
        tell(f"{table.name} has no column for {some_of(lacking, 20)}.")
    for name in columns:
        if meant := vocabulary.misspelled(name):
            tell(f"{table.name}: {name} counts as a finding of its own. Is it meant for {meant}?")
    if empty := [name for name, column in columns.items() if table.cells[column].isna().all()]:
        tell(f"{table.name} has only blanks for {some_of(empty, 20)}: left out of every figure.")
    return {name: column for name, column in columns.items() if name not in empty}


def _holds_probabilities(table: Table, column: int) -> bool:
    """A column of only 0 and 1 is more likely a label or a fact about the film."""
    try:
        values = table.numbers(column)
    except TableError:
        return False
    return bool(((values > 0) & (values < 1)).any() and not ((values < 0) | (values > 1)).any())


def _probabilities(table: Table, column: int) -> NDArray[np.float64]:
    values = table.numbers(column)
    if (values < 0).any():
        advice = "If these are logits, apply a sigmoid first."
    else:
        advice = "If these are percentages, divide them by 100; if logits, apply a sigmoid."
    cause = f"but a probability lies between 0 and 1. {advice}"
    table.check((values < 0) | (values > 1), column, cause)
    return values
