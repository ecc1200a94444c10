"""The server's half of the worklist."""

import base64
import io
from typing import Literal

from pydantic import Field

from uqcxr import examples
from uqcxr.findings import FINDINGS, display_name
from uqcxr.review.exports import spreadsheets
from uqcxr.review.listing import Selection, count_cases, list_cases
from uqcxr.review.store import Store
from uqcxr.ui import shell
from uqcxr.ui.components import component
from uqcxr.ui.reading.exchange import Answer, Message, Request, attachment, serve
from uqcxr.ui.reading.intake import open_intake
from uqcxr.ui.reading.sheets import sheet

PAGE_SIZE = 50
_REASONS = {
    "urgent": "Urgent finding",
    "disagreement": "Members disagree",
    "unfamiliar": "Unfamiliar film",
    "age_mismatch": "Age mismatch",
    "child": "Child",
    "manual": "Not analysed",
    "audit": "Audit",
}

_mount = component("reading/board.js", "reading/common.css", "reading/board.css")


class Command(Message):
    do: Literal["open", "csv", "history", "examples", "fetch", "dismiss"]
    case: int = 0


class BoardRequest(Request):
    page: int = Field(default=0, ge=0)
    command: Command | None = None


@shell.fragment
def show_board() -> None:
    findings = {name: display_name(name) for name in sorted(FINDINGS)}
    serve(
        _mount,
        "board",
        BoardRequest,
        _respond,
        findings=findings,
        reasons=_REASONS,
        inbox=open_intake().inbox.address,
    )


def _respond(store: Store, request: BoardRequest) -> Answer:
    done = _obey(store, request.command, request) if request.command else {}
    if "page" in done:
        return done
    # Progress is read first, so that a batch which has ended is wholly in the list.
    intake = open_intake().progress()
    counts = count_cases(store, request.selection)
    start = min(request.page, max(counts[request.filters.state] - 1, 0) // PAGE_SIZE) * PAGE_SIZE
    listed = list_cases(store, request.selection, start=start, limit=PAGE_SIZE)
    is_empty = not (counts["all"] or count_cases(store, Selection())["all"])
    return done | {
        "counts": counts,
        "start": start,
        "pageSize": PAGE_SIZE,
        "rows": [
            sheet(case, listed.histories[case.id], request)
            | {"thumbnail": case.thumbnail and base64.b64encode(case.thumbnail).decode()}
            for case in listed.cases
        ],
        "isEmpty": is_empty,
        "toFetch": len(examples.missing_examples()) if is_empty else 0,
        "intake": intake,
    }


def _obey(store: Store, command: Command, request: Request) -> Answer:
    if command.do == "open":
        return {"page": "reading", "query": {"case": str(command.case)}}
    if command.do in ("examples", "fetch"):
        open_intake().load_examples(fetch=command.do == "fetch")
        return {}
    if command.do == "dismiss":
        open_intake().dismiss()
        return {}
    write = spreadsheets.write_cases if command.do == "csv" else spreadsheets.write_history
    table = io.StringIO(newline="")
    write(store, table, hide_identities=request.hide_identities)
    name = "cases.csv" if command.do == "csv" else "history.csv"
    return attachment(name, table.getvalue().encode(spreadsheets.ENCODING))
