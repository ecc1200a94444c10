"""A pilot's figures: agreement, waits, what the audit found, and whether the flag rate drifts."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy import stats

from uqcxr.results import TIERS
from uqcxr.review.cases import Mark, agreed_marks, first_read, standing
from uqcxr.review.labelling import caveat_on
from uqcxr.review.rows import DONE_AT, findings_by_bundle
from uqcxr.review.schema import actions, cases
from uqcxr.review.store import Store

CHANCE_LEVEL = 0.99
NO_TIER = "no tier"
_MOST_POINTS = 90
_PERIODS = {"day": "D", "week": "W", "month": "M", "year": "Y"}
# By the call's first letter, as `cases.calls` has it, and the readers' mark.
_MEETINGS = {
    "confirmed": ("p", "present"),
    "false_alarms": ("p", "absent"),
    "undecided_present": ("u", "present"),
    "undecided_absent": ("u", "absent"),
    "missed": ("n", "present"),
    "cleared": ("n", "absent"),
}


@dataclass(frozen=True, eq=False)
class FlagRates:
    """The share of analysed films that were flagged, period by period."""

    period: str
    table: pd.DataFrame
    """start, films, flagged, rate, expected; `low` and `high`, which chance alone stays within at
    CHANCE_LEVEL; and `drifted`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadFigures:
    """What the signed cases show. `low` and `high` are exact 95% intervals."""

    agreement: pd.DataFrame
    """A row a finding: how the calls met the marks, and `agreement` among the firm calls."""
    caveat: str | None
    waits: pd.DataFrame
    """A row a tier: `signed`, and the `median` and `slowest_tenth` minutes to a first signature."""
    audit: pd.DataFrame
    """A row a tier: audit films `signed`, those in which readers `found` any finding, its `share`,
    and the `findings` with their counts."""
    read_first: int
    changed: int
    """Verdicts that differ from their reader's own read before seeing the model."""
    towards_model: int
    """Those of them in which a mark changed to agree with a firm call."""


class _Read(NamedTuple):
    """As much of a RecordedAction as the figures need, which is far quicker to load."""

    case_id: int
    token: str
    kind: str
    undoes: str | None
    reader: str
    marks: dict[str, Mark]
    acted_at: datetime | None


def read_figures(store: Store) -> ReadFigures:
    columns = cases.c["id", "bundle", "calls", "tier", "queue", "received_at"]
    with store.database.reading() as connection:
        signed = connection.execute(sa.select(*columns).where(cases.c.is_signed == sa.true())).all()
        histories = _histories(connection)
        scored = {
            bundle: [finding.name for finding in findings]
            for bundle, findings in findings_by_bundle(connection).items()
        }
        grouped = cases.c["is_signed", "queue"]
        counted = connection.execute(sa.select(*grouped, sa.func.count()).group_by(*grouped))
        caveat = caveat_on(Counter({(row[1], row[0]): row[2] for row in counted}))
    meetings: Counter[tuple[str, str, Mark | None]] = Counter()
    changes: Counter[str] = Counter()
    waits, audited = defaultdict(list), defaultdict(list)
    for case_id, bundle, calls, tier, queue, received_at in signed:
        history, names = histories[case_id], scored.get(bundle, [])
        verdicts = standing(history)
        marks = verdicts[0].marks if len(verdicts) == 1 else agreed_marks(verdicts)
        meetings.update(zip(names, calls or "", map(marks.get, names), strict=False))
        first_signed = next((it.acted_at for it in history if it.kind == "signed"), None)
        if first_signed and received_at:
            waits[tier or NO_TIER].append(max((first_signed - received_at).total_seconds(), 0) / 60)
        if queue == "audit" and marks:
            audited[tier or NO_TIER].append([it for it in marks if marks[it] == "present"])
        for verdict in verdicts if len(history) > 1 else ():
            if first := first_read(history, verdict.reader):
                before, after = first.marks, verdict.marks
                changes["read_first"] += 1
                changes["changed"] += before != after
                changes["towards_model"] += any(
                    before.get(name) != after.get(name) == {"p": "present", "n": "absent"}[call]
                    for name, call in zip(names, calls or "", strict=False)
                    if call in "pn"
                )
    findings = list(dict.fromkeys(name for names in scored.values() for name in names))
    return ReadFigures(
        agreement=_agreement(findings, meetings),
        caveat=caveat,
        waits=_waits(waits),
        audit=_audit(audited),
        read_first=changes["read_first"],
        changed=changes["changed"],
        towards_model=changes["towards_model"],
    )


def _histories(connection: sa.Connection) -> defaultdict[int, list[Any]]:
    listed = sa.select(*actions.c[_Read._fields[:-1]], DONE_AT).order_by(DONE_AT, actions.c.id)
    by_case = defaultdict(list)
    for row in map(_Read._make, connection.execute(listed)):
        is_damaged = not isinstance(row.marks, dict)
        by_case[row.case_id].append(row._replace(marks={}) if is_damaged else row)
    return by_case


def _agreement(findings: list[str], meetings: Counter[tuple[str, str, Any]]) -> pd.DataFrame:
    counts = {
        column: [meetings[finding, call, mark] for finding in findings]
        for column, (call, mark) in _MEETINGS.items()
    }
    table = pd.DataFrame(counts, index=pd.Index(findings, name="finding"), dtype=int)
    table.insert(0, "marked", table.sum(axis=1))
    agreed, differed = table.confirmed + table.cleared, table.false_alarms + table.missed
    table["agreement"] = agreed / (agreed + differed)
    return table.assign(**_interval(agreed, differed)).reset_index()


def _waits(minutes: dict[str, list[float]]) -> pd.DataFrame:
    rows = [
        (tier, len(minutes[tier]), *np.quantile(minutes[tier], [0.5, 0.9]))
        for tier in (*TIERS, NO_TIER)
        if tier in minutes
    ]
    return pd.DataFrame(rows, columns=["tier", "signed", "median", "slowest_tenth"])


def _audit(present: dict[str, list[list[str]]]) -> pd.DataFrame:
    rows = [
        (tier, len(films), sum(map(bool, films)), Counter(it for film in films for it in film))
        for tier in (*TIERS, NO_TIER)
        if (films := present.get(tier))
    ]
    table = pd.DataFrame(rows, columns=["tier", "signed", "found", "findings"])
    table = table.astype({"signed": int, "found": int})
    interval = _interval(table.found, table.signed - table.found)
    return table.assign(share=table.found / table.signed, **interval)


def _interval(yes: "pd.Series[int]", no: "pd.Series[int]") -> dict[str, NDArray[np.float64]]:
    """Clopper and Pearson's, and NaN with nothing to count."""
    low = np.where(yes > 0, stats.beta.ppf(0.025, yes, no + 1), 0)
    high = np.where(no > 0, stats.beta.ppf(0.975, yes + 1, no), 1)
    return {"low": np.where(yes + no, low, np.nan), "high": np.where(yes + no, high, np.nan)}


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
