"""Which answers are wrong, in what way, and for whom."""

from typing import Literal

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation import subgroups as groups
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence.decisions import with_pooled
from uqcxr.evidence.metric_tables import stack, tabulate
from uqcxr.evidence.source import Source, remembered
from uqcxr.results import Call
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN
from uqcxr.uncertainty.stored import Mask

Kind = Literal["any", "errors", "missed", "false_alarms", "confident", "label_doubts"]
KINDS: dict[Kind, str] = {
    "any": "Every film",
    "errors": "Wrong calls",
    "missed": "Misses",
    "false_alarms": "False alarms",
    "confident": "Confident errors",
    "label_doubts": "Likely label errors",
}
CALLS: dict[Call, int] = {"negative": NEGATIVE, "uncertain": UNCERTAIN, "positive": POSITIVE}
LABELS = {"present": 1, "absent": 0}
CONFIDENT_MISS, CONFIDENT_ALARM = 0.01, 0.5
NO_FINDING = "No finding"
MOST_GROUPS = 12
_FAR_INSIDE = 0.9


@remembered
def cells_of(source: Source, kind: Kind) -> Mask:
    """Return (film, finding): the answers of this kind."""
    missed, alarms, probability = source.missed, source.false_alarms, source.probability
    match kind:
        case "any":
            return ~np.isnan(source.labels)
        case "missed":
            return missed
        case "false_alarms":
            return alarms
        case "errors":
            return missed | alarms
        case "confident":
            return missed & (probability < CONFIDENT_MISS) | alarms & (
                probability >= CONFIDENT_ALARM
            )
        case "label_doubts":
            # Every member finds the film more typical of the other class than most of that class.
            absent, present = (
                pd.DataFrame(np.where(source.labels == label, probability, np.nan))
                for label in (0, 1)
            )
            looks_absent = source.parts.high < absent.quantile(1 - _FAR_INSIDE).to_numpy()
            looks_present = source.parts.low > present.quantile(_FAR_INSIDE).to_numpy()
            return np.asarray(missed & looks_absent | alarms & looks_present)


@remembered
def rates_of(source: Source, kind: Kind) -> pd.DataFrame:
    """Return the share of answers that are of this kind, by finding and pooled."""
    cells = (with_pooled(cells_of(source, each)) for each in (kind, "any"))
    return shares(source.resamples, *cells, name=source.names, metric=kind)


def confusion(source: Source, finding: str | None, films: Mask) -> pd.DataFrame:
    """Return, for those of these films with and without the finding, the share of each call."""
    labels, calls = (x[:, source.columns_of(finding)] for x in (source.labels, source.calls))
    made = [call for call in CALLS if call != "uncertain" or source.stated_calls is not None]
    tables = []
    for label, number in LABELS.items():
        among = (labels == number) & films[:, None]
        hits = np.column_stack([(among & (calls == CALLS[call])).sum(1) for call in made])
        tables.append(shares(source.resamples, hits, among.sum(1)[:, None], label=label, call=made))
    return stack(*tables)


@remembered
def by_subgroup(source: Source, finding: str | None, only: str | None = None) -> pd.DataFrame:
    """Return AUROC and the calls' error rates in a column's largest groups, or by demographics."""
    wanted = [
        each for each in ([only] if only else groups.DEMOGRAPHICS) if each in source.groupings
    ]
    if not wanted:
        raise MissingEvidenceError("The labels of these films state no sex, age or view.")
    columns = source.columns_of(finding)
    labels, scores = source.labels[:, columns], source.probability[:, columns]
    rates = {"missed": (source.missed, 1), "false_alarms": (source.false_alarms, 0)}
    tables = []
    for column in wanted:
        grouping = source.groupings[column]
        largest = np.sort(np.argsort(-grouping.value_counts().to_numpy())[:MOST_GROUPS])
        names, rows = list(grouping.categories[largest]), grouping.codes[:, None] == largest
        areas = groups.auroc_by_group(labels, scores, source.resamples, list(rows.T))
        table = [tabulate({"auroc": areas}, names).assign(of=rows.sum(0))]
        for metric, (wrong, label) in rates.items():
            hits, among = (
                rows * x.sum(1, keepdims=True) for x in (wrong[:, columns], labels == label)
            )
            table.append(shares(source.resamples, hits, among, name=names, metric=metric))
        tables.append(stack(*table).assign(column=column))
    return stack(*tables)


@remembered
def mistaken_for(source: Source) -> pd.DataFrame:
    """Return, among films labelled with one finding and without another, the share called it."""
    source.need_estimable()
    tables = []
    for labelled in (*source.estimable, NO_FINDING):
        rows = films_labelled(source, labelled)[:, None]
        hits, among = rows & source.false_alarms, rows & (source.labels == 0)
        tables.append(
            shares(source.resamples, hits, among, labelled=labelled, called=source.findings)
        )
    table = stack(*tables)
    return table[(table["of"] > 0) & table["called"].isin(source.estimable)]


def films_labelled(source: Source, finding: str) -> Mask:
    return source.healthy if finding == NO_FINDING else (source.films[finding] == 1).to_numpy(bool)
