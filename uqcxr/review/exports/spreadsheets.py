"""Results and verdicts as CSV, safe to open in a spreadsheet and usable as labels."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import TextIO

import sqlalchemy as sa

from uqcxr.datasets.film_names import film_key
from uqcxr.findings import FINDINGS
from uqcxr.review.cases import standing
from uqcxr.review.labelling import LABEL_COLUMNS, Labelled, labelled_cases
from uqcxr.review.schema import cases
from uqcxr.review.store import Store, histories

ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel garbles every script but Latin."""

CASE_COLUMNS = (
    *LABEL_COLUMNS,
    *("case", "file", "received", "queue", "status", "reason", "flags", "priority", "bundle"),
    *("readers", "signed", "verdict", "notes"),
    *(f"{finding}_probability" for finding in FINDINGS),
    *(f"{finding}_call" for finding in FINDINGS),
)
HISTORY_COLUMNS = ("case", "recorded", "reader", "kind", "stands", "bundle", *FINDINGS, "note")

# A spreadsheet that splits at semicolons or tabs ignores the quotes, and starts cells there too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])([\s"]*)(?=[=+@\uff1d\uff0b\uff20\uff0d-])""")


def write_cases(store: Store, out: TextIO, *, hide_identities: bool = False) -> int:
    """Write a row a case, and return how many. Patients' names and IDs are never among them."""

    def rows(connection: sa.Connection) -> Iterator[dict[str, object]]:
        uses = Counter(map(film_key, connection.scalars(sa.select(cases.c.file))))
        for each in labelled_cases(connection, usable_only=False):
            row = case_row(each, hide_identities=hide_identities)
            # Under its own name, a film matches the user's folders and other models' predictions.
            name = PurePath(each.case.file).name
            keeps_name = uses[film_key(name)] == 1 and as_text(name) == name
            if keeps_name and not hide_identities and not name.startswith("case-"):
                row["film"] = name
            yield row

    with store.database.reading() as connection:
        return write_rows(out, CASE_COLUMNS, rows(connection))


def write_history(store: Store, out: TextIO, *, hide_identities: bool = False) -> int:
    """Write a row for every first read, signature and undo, and return how many."""
    with store.database.reading() as connection:
        by_case = histories(connection)
    rows = (
        {
            "case": verdict.case_id,
            "recorded": verdict.recorded_at,
            "reader": verdict.reader,
            "kind": verdict.kind,
            "stands": int(verdict in standing(history)),
            "bundle": verdict.bundle,
            **verdict.marks,
            "note": None if hide_identities else verdict.note,
        }
        for _, history in sorted(by_case.items())
        for verdict in history
    )
    return write_rows(out, HISTORY_COLUMNS, rows)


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
        "signed": max((verdict.recorded_at for verdict in signed), default=None),
        "verdict": " | ".join(verdict.in_words() for verdict in signed),
    }
    if not hide_identities:
        row |= {"file": case.file, "notes": " | ".join(it.note for it in signed if it.note)}
    for finding, result in analysis.findings.items():
        if result:
            row[f"{finding}_probability"] = round(result.probability, 6)
            row[f"{finding}_call"] = result.call
    return row


def write_rows(out: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> int:
    writer = csv.writer(out)
    writer.writerow(columns)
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
