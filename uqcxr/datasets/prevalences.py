"""How common each finding is at a site, from a table."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.datasets.tables.notices import Tell, some_of, warn
from uqcxr.datasets.tables.reading import TableFile, read_table
from uqcxr.datasets.tables.table import Table, has_heading
from uqcxr.datasets.vocabulary import NO_FINDING_KEYS, Expected, Vocabulary
from uqcxr.errors import TableError
from uqcxr.findings import spelling_key

_FINDING_HEADINGS = ("finding", "findings", "findinglabel", "label", "disease", "pathology", "name")
_SHARE_HEADINGS = (
    *("prevalence", "prevalences", "prevalencepercent", "percent", "percentage"),
    *("share", "rate", "frequency", "proportion", "fraction", "value"),
)


def read_prevalences(
    source: TableFile,
    *,
    name: str | None = None,
    expected: Expected = (),
    tell: Tell = warn,
) -> dict[str, float]:
    """Return the share of films that have each finding given: a row each, or a column each.

    If findings are `expected`, any other is a fault, since its share could not be used.
    """
    vocabulary = Vocabulary(expected)

    def is_header(headings: list[str]) -> bool:
        return _has_rows(headings) or sum(map(vocabulary.knows, headings)) > 1

    table = read_table(source, is_header, "the columns `finding` and `prevalence`", name=name)
    if _has_rows(table.headings):
        return _in_rows(table, vocabulary, tell)
    return _in_columns(table, vocabulary)


def _has_rows(headings: list[str]) -> bool:
    return has_heading(headings, _FINDING_HEADINGS) and has_heading(headings, _SHARE_HEADINGS)


def _in_rows(table: Table, vocabulary: Vocabulary, tell: Tell) -> dict[str, float]:
    named = table.need(*_FINDING_HEADINGS)
    clear = table.mapped(named, spelling_key).isin(NO_FINDING_KEYS)
    if clear.any():
        tell(f"{table.name}: the share with no finding is not used.")
    table = table.keep(~clear)
    findings = vocabulary.named_in(table, named)
    if vocabulary.expected:
        unexpected = ~findings.isin(list(vocabulary.expected))
        table.check(unexpected, named, "which is not one of the model's findings.")
    table.check(findings.duplicated(), named, "a duplicate of an earlier row. Keep one.")
    shares = _shares(table, table.need(*_SHARE_HEADINGS))
    return dict(zip(findings, shares.tolist(), strict=True))


def _in_columns(table: Table, vocabulary: Vocabulary) -> dict[str, float]:
    if len(table.cells) > 1:
        raise TableError(
            f"{table.name} has a column for each finding, so it needs one row of prevalences, "
            f"and has {len(table.cells):,}."
        )
    # The first cell may name the site.
    first = 0 if table.text(0).str.match(r"[\d.,]+ ?%?$").all() else 1
    named = {n: vocabulary.name(each) for n, each in enumerate(table.headings) if each}
    named = {n: each for n, each in named.items() if n >= first or vocabulary.knows(each)}
    columns = table.by_name(named, preferred=())
    if vocabulary.expected and (others := [it for it in columns if it not in vocabulary.expected]):
        raise TableError(f"{table.name}: not among the model's findings: {some_of(others)}.")
    return {finding: float(_shares(table, column)[0]) for finding, column in columns.items()}


def _shares(table: Table, column: int) -> NDArray[np.float64]:
    shares, heading = table.numbers(column), table.headings[column].casefold()
    if "%" in heading or "percent" in heading:
        shares = np.where(table.text(column).str.endswith("%"), shares, shares / 100)
    cause = "but a prevalence lies above 0 and below 1. Write a percentage as 12% or 0.12."
    table.check(~((shares > 0) & (shares < 1)), column, cause)
    return shares
