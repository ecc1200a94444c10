"""How common each finding is at a site, from a table."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.datasets.tables.notices import Tell, some_of, warn
from uqcxr.datasets.tables.reading import Source, read_table
from uqcxr.datasets.tables.table import Table, finding_in, has_heading
from uqcxr.errors import TableError
from uqcxr.findings import match_finding, spelling_key

_FINDING_HEADINGS = ("finding", "findings", "findinglabel", "label", "disease", "pathology", "name")
_SHARE_HEADINGS = (
    *("prevalence", "prevalences", "prevalencepercent", "percent", "percentage"),
    *("share", "rate", "frequency", "proportion", "fraction", "value"),
)


def read_prevalences(
    source: Source, *, name: str | None = None, tell: Tell = warn
) -> dict[str, float]:
    """Return the share of films that have each finding given: a row each, or a column each."""
    needs = "the columns `finding` and `prevalence`"
    table = read_table(source, _is_header, needs, name=name)
    return _in_rows(table, tell) if _has_rows(table.headings) else _in_columns(table)


def _has_rows(headings: list[str]) -> bool:
    return has_heading(headings, _FINDING_HEADINGS) and has_heading(headings, _SHARE_HEADINGS)


def _is_header(headings: list[str]) -> bool:
    return _has_rows(headings) or sum(finding_in(heading) is not None for heading in headings) > 1


def _in_rows(table: Table, tell: Tell) -> dict[str, float]:
    named = table.need(*_FINDING_HEADINGS)
    clear = table.mapped(named, spelling_key) == "nofinding"
    if clear.any():
        tell(f"{table.name}: the share with no finding is not used.")
    table = table.keep(~clear)
    findings = table.mapped(named, match_finding)
    table.check(findings.isna(), named, "which is not one of the 14 findings.")
    table.check(findings.duplicated(), named, "a duplicate of an earlier row. Keep one.")
    shares = _shares(table, table.need(*_SHARE_HEADINGS))
    return dict(zip(findings, shares.tolist(), strict=True))


def _in_columns(table: Table) -> dict[str, float]:
    if len(table.cells) > 1:
        raise TableError(
            f"{table.name} has a column for each finding, so it needs one row of prevalences, "
            f"and has {len(table.cells):,}."
        )
    columns = table.finding_columns()
    # The first cell may name the site.
    headings = table.headings[0 if table.text(0).str.match(r"[\d.,]+ ?%?$").all() else 1 :]
    if unknown := [heading for heading in headings if heading and not finding_in(heading)]:
        raise TableError(f"{table.name}: not among the 14 findings: {some_of(unknown)}.")
    return {finding: float(_shares(table, column)[0]) for finding, column in columns.items()}


def _shares(table: Table, column: int) -> NDArray[np.float64]:
    shares, heading = table.numbers(column), table.headings[column].casefold()
    if "%" in heading or "percent" in heading:
        shares = np.where(table.text(column).str.endswith("%"), shares, shares / 100)
    cause = "but a prevalence lies above 0 and below 1. Write a percentage as 12% or 0.12."
    table.check(~((shares > 0) & (shares < 1)), column, cause)
    return shares
