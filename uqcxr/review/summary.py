"""How readers and the model agree, and whether the flag rate drifts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import sqlalchemy as sa
from scipy import stats

from uqcxr.review.cases import first_read, standing
from uqcxr.review.labelling import SiteVerdicts
from uqcxr.review.rows import histories
from uqcxr.review.schema import actions, cases
from uqcxr.review.store import Store

CHANCE_LEVEL = 0.99
_MOST_POINTS = 90
_PERIODS = {"day": "D", "week": "W", "month": "M", "year": "Y"}


@dataclass(frozen=True, eq=False)
class FlagRates:
    """The share of analysed films that were flagged, period by period."""

    period: str
    table: pd.DataFrame
    """start, films, flagged, rate, expected; `low` and `high`, which chance alone stays within at
    CHANCE_LEVEL; and `drifted`."""


def agreement(site: SiteVerdicts) -> pd.DataFrame:
    """Count, for each finding, how the calls on the films that were read met the readers' marks.

    `agreement` is among firm calls (suspected or unlikely), with its exact 95% interval.
    """
    labels = site.films[list(site.findings)].to_numpy(np.float64)
    present, absent = labels == 1, labels == 0
    suspected, unlikely = site.calls == "positive", site.calls == "negative"
    undecided = site.calls == "uncertain"
    counts = {
        "confirmed": suspected & present,
        "false_alarms": suspected & absent,
        "undecided_present": undecided & present,
        "undecided_absent": undecided & absent,
        "missed": unlikely & present,
        "cleared": unlikely & absent,
    }
    table = pd.DataFrame(
        {name: mask.sum(0) for name, mask in counts.items()}, index=list(site.findings)
    )
    table.insert(0, "marked", table.sum(axis=1))
    agreed, differed = table.confirmed + table.cleared, table.false_alarms + table.missed
    table["agreement"] = agreed / (agreed + differed)
    low = np.where(agreed > 0, stats.beta.ppf(0.025, agreed, differed + 1), 0)
    high = np.where(differed > 0, stats.beta.ppf(0.975, agreed + 1, differed), 1)
    estimable = table["agreement"].notna()
    table = table.assign(
        low=np.where(estimable, low, np.nan), high=np.where(estimable, high, np.nan)
    )
    return table.rename_axis("finding").reset_index()


def flag_rates(store: Store, *, by_study_date: bool = False) -> FlagRates:
    """Group by the day of arrival in UTC, or of the study, and by longer periods over many days."""
    day = cases.c.study_date if by_study_date else sa.func.date(cases.c.received_at)
    counted = sa.select(
        day.label("day"),
        sa.func.count().label("films"),
        sa.func.count().filter(cases.c.queue == "flagged").label("flagged"),
        sa.func.sum(cases.c.expected_flag_rate).label("due"),
    ).where(cases.c.status == "ok", day.is_not(None))
    with store.database.reading() as connection:
        rows = connection.execute(counted.group_by(day)).all()
    daily = pd.DataFrame(rows, columns=["day", "films", "flagged", "due"])
    days = pd.to_datetime(daily.pop("day"))
    starts = {name: days.dt.to_period(code).dt.start_time for name, code in _PERIODS.items()}
    period = next((name for name in starts if starts[name].nunique() <= _MOST_POINTS), "year")
    table = daily.astype(float).groupby(starts[period].rename("start")).sum().reset_index()
    expected = table.pop("due") / table.films
    low, high = stats.binom.interval(CHANCE_LEVEL, table.films, expected)
    table = table.assign(
        rate=table.flagged / table.films,
        expected=expected,
        low=low / table.films,
        high=high / table.films,
        drifted=(table.flagged < low) | (table.flagged > high),
    )
    return FlagRates(period, table.astype({"films": int, "flagged": int}))


def changed_reads(store: Store) -> tuple[int, int]:
    """Of signed verdicts that were read first, count those changed after the model, and all."""
    read_first = sa.select(actions.c.case_id).filter_by(kind="first")
    with store.database.reading() as connection:
        by_case = histories(connection, actions.c.case_id.in_(read_first))
    changes = [
        first.marks != final.marks
        for history in by_case.values()
        for final in standing(history)
        if (first := first_read(history, final.reader))
    ]
    return sum(changes), len(changes)
