"""How the worklist and the reading room talk to the server: a request, then its answer.

The browser holds the state and repeats a request that gets no answer, so each may come twice.
The other end is assets/reading/line.js.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import streamlit as st
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from uqcxr.errors import MissingError, UqcxrError
from uqcxr.results import Analysis
from uqcxr.review.cases import Case, Entry
from uqcxr.review.listing import Selection
from uqcxr.review.store import Store, open_store
from uqcxr.ui import access

Answer = dict[str, Any]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, hide_input_in_errors=True)


class Filters(Message):
    state: Literal["waiting", "signed", "unflagged", "all"] = "waiting"
    finding: str = ""
    reason: str = ""
    search: str = Field(default="", max_length=200)


class Request(Message):
    """What both pages send."""

    id: str
    reader: str = ""
    read_first: bool = False
    hide_identities: bool = False
    filters: Filters = Filters()
    entries: list[dict[str, Any]] = []
    """Those that the browser keeps until it hears that they are on disk."""

    @property
    def selection(self) -> Selection:
        """In "read first", neither the order nor a filter may tell what the model thinks."""
        state, search = self.filters.state, self.filters.search
        if self.read_first:
            return Selection(state=state, search=search, by_arrival=True)
        return Selection(**self.filters.model_dump())

    @property
    def signer(self) -> str:
        return _signer(self.reader)


_Kind = TypeVar("_Kind", bound=Request)


def serve(
    mount: Callable[..., Any],
    key: str,
    kind: type[_Kind],
    respond: Callable[[Store, _Kind], Answer],
    **context: Any,
) -> None:
    """Show a component, with the answer to its newest request if that has none yet."""
    store = open_store()
    answer: Answer | None = None
    asked = (st.session_state.get(key) or {}).get("request")
    if asked and asked["id"] != st.session_state.get("answered_request"):
        request = kind.model_validate(asked)
        answer = {"id": request.id, "saved": [], "refused": {}}
        try:
            record_entries(store, request.entries, answer)
            answer |= respond(store, request)
        except UqcxrError as error:
            answer["fault"] = str(error)
        st.session_state["answered_request"] = request.id
        if page := answer.get("page"):
            st.switch_page(f"pages/{page}.py", query_params=answer.get("query"))
    user = _signer("")
    # What a browser keeps for one worklist or user must never reach another.
    scope = hashlib.sha256(ascii((store.database.place, user)).encode()).hexdigest()[:12]
    data = {"scope": scope, "user": user, "answer": answer, "seen": _sent_here(), **context}
    mount(key=key, data=data, on_request_change=lambda: None)


def stamp(case: Case) -> str:
    """Return what tells a case from one of the same number in a worklist that was made anew."""
    return f"{case.id}-{case.received_at:%Y%m%d%H%M%S%f}"


def film_mark(analysis: Analysis) -> str | None:
    """Return what a browser remembers of a film on which it has shown the model's answer."""
    return analysis.sha256[:16] if analysis.sha256 and analysis.status == "ok" else None


def _sent_here() -> list[str | None]:
    """Return the films that this browser sent from the Analyse page, which showed the model."""
    entries = st.session_state["desk"].entries if "desk" in st.session_state else []
    return [film_mark(entry.analysis) for entry in entries if entry.case_id and entry.analysis]


def attachment(name: str, data: bytes) -> Answer:
    return {"file": {"name": name, "content": base64.b64encode(data).decode()}}


def _signer(stated: str) -> str:
    """Behind a sign-in, only the account can sign."""
    user = access.signed_in()
    return user.email if user else stated.strip()


def record_entries(store: Store, entries: Iterable[dict[str, Any]], answer: Answer) -> None:
    """Note each in the answer as it is saved or refused, since the database may fail midway."""
    for sent in entries:
        # Another account's reads wait in the browser until that account is back.
        if (reader := _signer(sent["reader"])) != sent["reader"].strip():
            continue
        try:
            entry = Entry.model_validate(sent | {"reader": reader})
            if sent["stamp"] != stamp(store.case(entry.case_id)):
                raise MissingError(f"Case {entry.case_id} is no longer the case that was read.")
            store.record(entry)
        except MissingError as error:
            answer["refused"][sent["token"]] = str(error)
        except ValidationError as error:
            answer["refused"][sent["token"]] = error.errors()[0]["msg"]
        else:
            answer["saved"].append(sent["token"])
