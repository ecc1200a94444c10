"""What the Worklist and Reading pages send with every request."""

import hashlib

from pydantic import Field

from uqcxr.errors import MissingError, UqcxrError
from uqcxr.review.cases import Case
from uqcxr.review.listing import CaseFilter, State
from uqcxr.review.settings import site_settings
from uqcxr.review.store import Store, open_store
from uqcxr.ui.api import ExpiredError, Message, Request

SILENT = "Silent mode: films are analysed and recorded, and nothing is shown or sent."


class Filters(Message):
    state: State = "waiting"
    tier: str = ""
    finding: str = ""
    reason: str = ""
    search: str = Field(default="", max_length=200)


class ReaderRequest(Request):
    scope: str
    reader: str = ""
    read_first: bool = False
    hide_identities: bool = False
    filters: Filters = Filters()

    @property
    def store(self) -> Store:
        if site_settings().silent:
            raise UqcxrError(SILENT)
        if self.scope != scope_of(self.account):
            raise ExpiredError("The server has another worklist or account now. Reload the page.")
        return open_store()

    @property
    def case_filter(self) -> CaseFilter:
        return CaseFilter(**self.filters.model_dump(), blind=self.read_first)

    @property
    def signer(self) -> str:
        """Behind a sign-in, only the account can sign."""
        return self.account or self.reader.strip()


def scope_of(account: str) -> str:
    """Name a worklist and an account, so that what a browser keeps for one reaches no other."""
    return hashlib.sha256(ascii((open_store().database.place, account)).encode()).hexdigest()[:12]


def stamp(case: Case) -> str:
    """Return what tells a case from one of the same number in a worklist that was made anew."""
    return f"{case.id}-{case.received_at:%Y%m%d%H%M%S%f}"


def stamped_case(store: Store, given: str) -> Case:
    number = given.partition("-")[0][:10]
    case = store.case(int(number) if number.isdecimal() else 0)
    if stamp(case) != given:
        raise MissingError(f"Case {case.id} is no longer the case that was read.")
    return case
