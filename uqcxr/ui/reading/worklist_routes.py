"""The routes of the Worklist page. The other end is web/worklist/worklist-page.js."""

import io
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from pydantic import Field
from starlette.responses import Response

from uqcxr import examples
from uqcxr.errors import ExportError
from uqcxr.imaging.inputs import Input
from uqcxr.review import access_log
from uqcxr.review.comparison import previous_films
from uqcxr.review.exports import spreadsheets
from uqcxr.review.ingest import ingest
from uqcxr.review.listing import CaseFilter, count_cases, list_cases
from uqcxr.review.store import Store
from uqcxr.ui import shell
from uqcxr.ui.api import Answer, file_response, route
from uqcxr.ui.payloads import data_url
from uqcxr.ui.reading.case_views import case_view
from uqcxr.ui.reading.requests import ReaderRequest
from uqcxr.ui.uploads import Upload

PAGE_SIZE = 50
_MOST_PINNED = 5


class PageRequest(ReaderRequest):
    page: int = Field(default=0, ge=0)


class WorklistUpload(ReaderRequest, Upload):
    pass


class ExamplesRequest(ReaderRequest):
    fetch: bool


class ExportRequest(ReaderRequest):
    table: Literal["cases", "history"]


@route
def page(request: PageRequest) -> Answer:
    store, chosen = request.store, request.case_filter
    counts = count_cases(store, chosen)
    start = min(request.page, max(counts[chosen.state] - 1, 0) // PAGE_SIZE) * PAGE_SIZE
    pinned = _open_rows(request) if (chosen.state, start) == ("waiting", 0) else []
    is_empty = not (counts["all"] or count_cases(store, CaseFilter())["all"])
    return {
        "counts": counts,
        "start": start,
        "pageSize": PAGE_SIZE,
        "pinned": len(pinned),
        "rows": pinned + _rows(request, chosen, start, PAGE_SIZE),
        "isEmpty": is_empty,
        "toFetch": len(examples.missing_examples()) if is_empty else 0,
        "warnings": store.warnings(),
    }


def _open_rows(request: ReaderRequest) -> list[Answer]:
    """Return the oldest open cases, which stay above those to read. None is one to read blind."""
    chosen = CaseFilter(state="open", search=request.filters.search)
    rows = _rows(request, chosen, 0, PAGE_SIZE if request.read_first else _MOST_PINNED)
    return [row for row in rows if not row["blind"]][:_MOST_PINNED]


def _rows(request: ReaderRequest, chosen: CaseFilter, start: int, limit: int) -> list[Answer]:
    listed = list_cases(request.store, chosen, start=start, limit=limit)
    previous = previous_films(request.store, listed.cases)
    return [
        case_view(case, listed.histories[case.id], previous.get(case.id), request)
        | {"thumbnail": case.thumbnail and data_url("jpeg", case.thumbnail)}
        for case in listed.cases
    ]


@route
def upload(request: WorklistUpload) -> Answer:
    return request.take(lambda inputs: _add(request.store, inputs), into=request.scope)


@route
def load_examples(request: ExamplesRequest) -> Answer:
    if request.fetch:
        examples.fetch_examples()
    found = examples.available_examples()
    return _add(request.store, (Input.from_bytes(it.name, it.path.read_bytes()) for it in found))


@route
def export(request: ExportRequest) -> Response:
    if request.read_first:
        raise ExportError("An export shows the model and other readers. Turn Read first off.")
    write = spreadsheets.write_cases if request.table == "cases" else spreadsheets.write_history
    table = io.StringIO(newline="")
    write(request.store, table, hide_identities=request.hide_identities)
    access_log.log_exported(request.store, request.signer, request.table)
    return file_response(f"{request.table}.csv", table.getvalue().encode(spreadsheets.ENCODING))


def _add(store: Store, inputs: Iterable[Input]) -> Answer:
    """The count never says what was flagged, since Read first may be turned on afterwards."""
    outcomes = ingest(store, shell.load_analyzer(), inputs)
    return {"tally": Counter(outcome.blind_word for outcome in outcomes)}
