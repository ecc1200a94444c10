"""Results and verdicts as CSV, safe to open in a spreadsheet and usable as labels."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import TextIO

import numpy as np
import sqlalchemy as sa

from uqcxr.datasets.film_names import film_key
from uqcxr.imaging.geometry import Orientation
from uqcxr.presentation.answer import with_side
from uqcxr.review.cases import RecordedAction, agreed_marks, standing
from uqcxr.review.exports.pictures import shapes
from uqcxr.review.labelling import FILM_COLUMNS, Labelled, Labelling, findings_in_use
from uqcxr.review.rows import histories
from uqcxr.review.schema import accesses, cases
from uqcxr.review.store import Store

OnDamage = Callable[[int], object]
"""Is given the number of each case whose record in the database is damaged."""

ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel garbles every script but Latin."""

BOX_COLUMNS = ("film", "finding", "x", "y", "w", "h", "case")
_REPORT_COLUMNS = ("measurements", "report_findings", "report_impression")

# A spreadsheet that splits at semicolons or tabs ignores the quotes, and starts cells there too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])([\s"]*)(?=[=+@\uff1d\uff0b\uff20\uff0d-])""")


def write_cases(
    store: Store,
    out: TextIO,
    *,
    hide_identities: bool = False,
    on_damage: OnDamage = lambda _: None,
) -> int:
    """Write a row a case, and return how many. Patients' names and IDs are never among them."""
    labelling = Labelling(store)
    with store.database.reading() as connection:
        uses = Counter(map(film_key, connection.scalars(sa.select(cases.c.file))))

    def rows() -> Iterator[dict[str, object]]:
        for each in labelling.cases(usable_only=False):
            if each.is_damaged:
                on_damage(each.case.id)
            row = case_row(each, hide_identities=hide_identities)
            # Under its own name, a film matches the user's folders and other models' predictions.
            name = PurePath(each.case.file).name
            keeps_name = uses[film_key(name)] == 1 and as_text(name) == name
            if keeps_name and not hide_identities and not name.startswith("case-"):
                row["film"] = name
            yield row

    return write_case_rows(out, labelling, rows())


def write_history(
    store: Store,
    out: TextIO,
    *,
    hide_identities: bool = False,
    on_damage: OnDamage = lambda _: None,
) -> int:
    """Write a row for everything that a reader did, and return how many."""
    with store.database.reading() as connection:
        by_case = histories(connection)
        findings = findings_in_use(connection, by_case.values())
    for case_id, history in by_case.items():
        if any(action.is_damaged for action in history):
            on_damage(case_id)
    rows = (
        {
            **action.marks,
            "case": action.case_id,
            "recorded": action.recorded_at,
            "reader": action.reader,
            "kind": action.kind,
            "stands": int(action in standing(history)),
            "bundle": action.bundle,
            "note": None if hide_identities else action.note,
            "acted": action.acted_at,
            **_report_cells([action], hide_identities),
        }
        for _, history in sorted(by_case.items())
        for action in history
    )
    first = ("case", "recorded", "reader", "kind", "stands", "bundle")
    return write_rows(out, (*first, *findings, "note", "acted", *_REPORT_COLUMNS), rows)


def write_accesses(store: Store, out: TextIO) -> int:
    """Write the access log, and return how many rows it has."""
    columns = ("at", "who", "what", "case")
    with store.database.reading() as connection:
        listed = sa.select(*accesses.c["at", "who", "what", "case_id"]).order_by(accesses.c.id)
        rows = (dict(zip(columns, row, strict=True)) for row in connection.execute(listed))
        return write_rows(out, columns, rows)


def write_case_rows(out: TextIO, labelling: Labelling, rows: Iterable[dict[str, object]]) -> int:
    columns = (
        *FILM_COLUMNS,
        *labelling.findings,
        *("case", "file", "received", "queue", "status", "reason", "flags", "priority", "bundle"),
        *("readers", "signed", "verdict", "notes"),
        *(f"{finding}_probability" for finding in labelling.findings),
        *(f"{finding}_call" for finding in labelling.findings),
        *("sample_gap", "tier", "abnormal", "ctr", "suspected"),
        *(*_REPORT_COLUMNS, "open_since"),
    )
    gap = {"sample_gap": labelling.weighting.gap}
    return write_rows(out, columns, (row | gap for row in rows))


def case_row(labelled: Labelled, *, hide_identities: bool) -> dict[str, object]:
    case, analysis, signed = labelled.case, labelled.case.analysis, standing(labelled.history)
    row = labelled.row() | {
        "case": case.id,
        "received": case.received_at,
        "queue": case.queue,
        "status": analysis.status,
        "reason": analysis.reason,
        "flags": " | ".join(analysis.flags),
        "priority": round(analysis.priority, 4),
        "bundle": analysis.bundle,
        "readers": " | ".join(verdict.reader for verdict in signed),
        "signed": max((verdict.acted_at for verdict in signed), default=None),
        "verdict": " | ".join(verdict.in_words() for verdict in signed),
        "tier": analysis.tier,
        "abnormal": analysis.abnormal and round(analysis.abnormal, 6),
        "ctr": analysis.ctr,
        "suspected": " | ".join(with_side(*each) for each in case.suspected.items()),
        "open_since": case.open_since,
        **_report_cells(signed, hide_identities),
    }
    if not hide_identities:
        row |= {"file": case.file, "notes": " | ".join(it.note for it in signed if it.note)}
    for finding, result in analysis.findings.items():
        if result:
            row[f"{finding}_probability"] = round(result.probability, 6)
            row[f"{finding}_call"] = result.call
    return row


def box_rows(labelled: Labelled) -> Iterator[dict[str, object]]:
    """Yield what readers drew or accepted of present findings, on the file's own pixels."""
    case, signed = labelled.case, standing(labelled.history)
    back, marks = Orientation(case.analysis.quarter_turns).inverse(), agreed_marks(signed)
    for shape in shapes(case, signed):
        if shape.is_confirmed and marks.get(shape.finding) == "present":
            points = back.move(shape.points).clip(0, 1)
            sides = np.round([*points.min(0), *np.ptp(points, axis=0)], 5).tolist()
            yield dict(zip(BOX_COLUMNS[1:], (shape.finding, *sides, case.id), strict=True))


def _report_cells(verdicts: Sequence[RecordedAction], hide_identities: bool) -> dict[str, str]:
    """A report's text may name the patient, as a note may."""
    reports = [it.report for it in verdicts if it.report and not hide_identities]
    cells = (
        (words for it in verdicts for words in it.observations.measurements_in_words()),
        (report.findings for report in reports),
        (report.impression for report in reports),
    )
    return dict(zip(_REPORT_COLUMNS, map(" | ".join, cells), strict=True))


def write_rows(out: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> int:
    writer = csv.writer(out)
    writer.writerow(map(as_text, columns))
    count = 0
    for row in rows:
        writer.writerow([_cell(row.get(column)) for column in columns])
        count += 1
    return count


def as_text(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'\2", text)


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return as_text(value) if isinstance(value, str) else value
