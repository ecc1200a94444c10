"""The routes of the Reading page. The other end is web/reading/reading-page.js."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, ValidationError
from starlette.responses import Response

from uqcxr.errors import ExportError, MissingError
from uqcxr.review import access_log, listing
from uqcxr.review.cases import Action, Case, Mark
from uqcxr.review.drafting import draft_report
from uqcxr.review.exports import files
from uqcxr.review.observations import MOST_FINDINGS, FindingName, Observations
from uqcxr.ui.api import Answer, Message, file_response, route
from uqcxr.ui.payloads import analysis_payload, film_response
from uqcxr.ui.reading.case_views import is_blind, other_film_view, whole_view
from uqcxr.ui.reading.requests import ReaderRequest, stamp, stamped_case

_QUEUE_AHEAD = 8
_CASES_AHEAD = 3
_MOST_LAG = timedelta(seconds=10)


class Position(ReaderRequest):
    case: int | None = None
    """The case on screen."""
    other: str | None = None
    """The stamp of the film that is open next to it."""
    near: tuple[int, ...] = Field(default=(), max_length=3)
    """Those that one key would bring back."""
    passed: tuple[int, ...] = ()
    """Cases that were signed or skipped here, and so are not offered again."""
    models_held: tuple[str, ...] = ()


class UnsentAction(Message):
    """Its other fields are checked as an Action, so that a bad one holds no other back."""

    model_config = ConfigDict(extra="allow")

    token: str
    stamp: str
    reader: str


class Outbox(ReaderRequest):
    actions: list[UnsentAction]
    sent_at: AwareDatetime
    """By the browser's clock, as the actions' own times are."""
    drafts: tuple[str, ...] = ()
    """The stamps of the cases on which the browser keeps unsigned marks or notes."""


class CaseRequest(ReaderRequest):
    stamp: str

    @property
    def case(self) -> Case:
        return stamped_case(self.store, self.stamp)


class DraftRequest(CaseRequest):
    marks: dict[FindingName, Mark] = Field(max_length=MOST_FINDINGS)
    observations: Observations


class ExportRequest(CaseRequest):
    kind: Literal["pdf", "dicom", "original"]


@route
def cases(request: Position) -> Answer:
    """Return the case on screen and those that come next, before the reader asks for them."""
    store, chosen = request.store, request.case_filter
    shown = [] if request.case is None else [request.case]
    taken = {*request.passed, *shown}
    ids = listing.case_ids(store, chosen, limit=len(taken) + _QUEUE_AHEAD)
    queue = [each for each in ids if each not in taken][:_QUEUE_AHEAD]
    views: dict[int, Answer] = {}
    models: dict[str, Answer] = {}
    for case_id in dict.fromkeys([*shown, *queue[:_CASES_AHEAD], *request.near]):
        try:
            case = store.case(case_id)
        except MissingError as error:
            views[case_id] = {"id": case_id, "missing": str(error)}
            continue
        views[case_id] = view = whole_view(store, case, request)
        if case_id == request.case:
            others = (each["id"] for each in view["others"] if each["stamp"] == request.other)
            for opened in (case_id, *others):
                access_log.log_opened(store, request.signer, opened)
        if view["analysed"] and not view["blind"] and stamp(case) not in request.models_held:
            models[stamp(case)] = analysis_payload(store.with_heatmaps(case))
    return {
        "queue": queue,
        "queueEnds": len(queue) < _QUEUE_AHEAD,
        "left": listing.count_cases(store, chosen)[chosen.state],
        "cases": views,
        "models": models,
        "warnings": store.warnings(),
    }


@route
def film(request: CaseRequest) -> Response:
    return film_response(request.store.film(request.case))


@route
def draft(request: DraftRequest) -> Answer:
    return draft_report(request.marks, request.observations, request.case.details.view).model_dump()


@route
def record(request: Outbox) -> Answer:
    """Say what became of each action. If the database fails midway, all can be sent again."""
    store, outcomes = request.store, {}
    # A wrong clock and a request that was held up look alike from here, and to correct the second
    # would put an old verdict after its amendment. So the browser corrects its times and resends.
    if abs(lag := datetime.now(UTC) - request.sent_at) > _MOST_LAG:
        return {"outcomes": {}, "deleted": [], "lagMs": lag // timedelta(milliseconds=1)}
    for sent in request.actions:
        # Another account's reads wait in the browser until that account is back.
        if request.account not in ("", sent.reader):
            continue
        try:
            action = Action.model_validate(sent.model_dump())
            stamped_case(store, sent.stamp)
            outcome: dict[str, Any] = {"superseded": store.record(action)}
        except MissingError as error:
            outcome = {"refusal": str(error)}
        except ValidationError as error:
            outcome = {"refusal": error.errors()[0]["msg"]}
        outcomes[sent.token] = outcome
    deleted = set(request.drafts)
    for each in request.drafts:
        with suppress(MissingError):
            deleted.discard(stamp(stamped_case(store, each)))
    return {"outcomes": outcomes, "deleted": sorted(deleted)}


@route
def export(request: ExportRequest) -> Response:
    store, case = request.store, request.case
    if request.kind == "original":
        made = files.original_file(store, case)
    elif is_blind(case, store.history(case.id), request):
        raise ExportError("An export shows the model. Commit your own read first.")
    elif request.kind == "pdf":
        made = files.pdf_file(store, case, hide_identities=request.hide_identities)
    else:
        made = {f"{case.export_name}-dicom.zip": files.zipped(files.dicom_files(store, case))}
    access_log.log_exported(store, request.signer, request.kind, case.id)
    return file_response(*made.popitem())


@route
def deleted_with(request: CaseRequest) -> Answer:
    case = request.case
    others = request.store.deleted_with(case.id)
    return {"others": [other_film_view(case, other, request) for other in others]}


@route
def delete(request: CaseRequest) -> None:
    access_log.delete_logged(request.store, request.signer, request.case.id)
