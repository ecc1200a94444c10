"""From rows to cases and histories. A damaged row is marked as such, and the others still open."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from uqcxr.findings import NIH_NAMES, Finding
from uqcxr.imaging.film import FilmDetails
from uqcxr.results import Analysis
from uqcxr.review.arrival import KEPT_DETAILS
from uqcxr.review.cases import Case, RecordedAction
from uqcxr.review.schema import actions, bundles, cases, results

DAMAGED = "Its record in the database is damaged. Restore the worklist from a backup."
DONE_AT = sa.func.coalesce(actions.c.acted_at, actions.c.recorded_at)
_UNKNOWN_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_DETAILS = TypeAdapter(FilmDetails)
_FINDINGS = TypeAdapter(tuple[Finding, ...])

_Row = sa.Row[*tuple[Any, ...]]


def read_cases(connection: sa.Connection, ids: Sequence[int]) -> list[Case]:
    """Return those of these cases that exist, in the order asked for."""
    joined = sa.select(cases, results.c.analysis, results.c.thumbnail).outerjoin(results)
    rows = {row.id: row for row in connection.execute(joined.where(cases.c.id.in_(ids)))}
    return [_case(rows[each]) for each in ids if each in rows]


def details_by_case(
    connection: sa.Connection, *where: sa.ColumnElement[bool]
) -> dict[int, FilmDetails]:
    rows = connection.execute(sa.select(cases.c.id, *cases.c[KEPT_DETAILS]).where(*where))
    return {row.id: _details(row) or FilmDetails() for row in rows}


def histories(
    connection: sa.Connection, *where: sa.ColumnElement[bool]
) -> defaultdict[int, list[RecordedAction]]:
    """Return each case's actions in the order in which they were done."""
    by_case = defaultdict(list)
    for row in connection.execute(actions.select().where(*where).order_by(DONE_AT, actions.c.id)):
        by_case[row.case_id].append(_action(row))
    return by_case


def findings_by_bundle(connection: sa.Connection) -> dict[str, tuple[Finding, ...]]:
    """Return the findings of each bundle that scored a case, in the order of first use."""
    found = {}
    for row in connection.execute(bundles.select().order_by(bundles.c.id)):
        try:
            found[row.bundle] = _FINDINGS.validate_python(row.findings)
        except ValidationError:
            found[row.bundle] = ()
    return found


def _details(row: _Row) -> FilmDetails | None:
    try:
        return _DETAILS.validate_python({name: getattr(row, name) for name in KEPT_DETAILS})
    except ValidationError:
        return None


def _case(row: _Row) -> Case:
    details = _details(row)
    try:
        analysis = Analysis.model_validate_json(row.analysis)
        is_damaged = details is None or row.received_at is None
    except ValidationError:
        is_damaged = True
    if is_damaged:
        analysis = Analysis(file=row.file, status="error", reason=DAMAGED, bundle=row.bundle)
    return Case(
        id=row.id,
        file=row.file,
        is_dicom=row.is_dicom,
        received_at=row.received_at or _UNKNOWN_TIME,
        queue=row.queue,
        urgency=row.urgency,
        is_signed=row.is_signed,
        details=details or FilmDetails(),
        patient_key=row.patient_key,
        study_key=row.study_key,
        analysis=analysis,
        # The film's turn is lost with the analysis, so it is not shown.
        thumbnail=None if is_damaged else row.thumbnail,
        is_damaged=is_damaged,
        open_since=row.open_since,
        purged_at=row.purged_at,
    )


def _action(row: _Row) -> RecordedAction:
    stored: dict[str, Any] = row._asdict() | {
        "acted_at": row.acted_at or row.recorded_at,
        "findings": row.findings if row.acted_at else NIH_NAMES,
        "observations": row.observations or {},
    }
    try:
        return RecordedAction.model_validate(stored)
    except ValidationError:
        # It keeps its place, or the verdict that it amended would stand again.
        when = stored["acted_at"] or _UNKNOWN_TIME
        kept = {name: stored[name] for name in ("token", "case_id", "reader", "undoes", "bundle")}
        kept["kind"] = (
            row.kind if row.kind in ("first", "unblinded", "undone", "told") else "signed"
        )
        return RecordedAction.model_construct(
            **kept, acted_at=when, recorded_at=when, is_damaged=True
        )
