"""Shows the Worklist and Reading pages, which then talk to their routes."""

import streamlit as st

from uqcxr.errors import MissingError
from uqcxr.findings import display_name
from uqcxr.presentation.answer import TIER_WORDS
from uqcxr.review import links
from uqcxr.review.cases import LONGEST_NOTE
from uqcxr.review.observations import LONGEST_REPORT
from uqcxr.review.settings import site_settings
from uqcxr.review.store import open_store
from uqcxr.ui import access, shell
from uqcxr.ui.components import show_page
from uqcxr.ui.reading.requests import SILENT, scope_of
from uqcxr.ui.text import show_error

_REASONS = {
    "urgent": "Urgent finding",
    "suspected": "Suspected finding",
    "incomplete": "Incomplete film",
    "unfamiliar": "Unfamiliar film",
    "age_mismatch": "Age mismatch",
    "child": "Child",
    "manual": "Not analysed",
    "audit": "Audit",
}


def show_worklist() -> None:
    _stop_if_silent()
    findings = {name: display_name(name) for name in sorted(shell.bundle().finding_names)}
    choices = {"tiers": TIER_WORDS, "findings": findings, "reasons": _REASONS}
    show_page("worklist", scope=scope_of(access.account()), **choices)


def show_reading() -> None:
    _stop_if_silent()
    if links.is_link(asked := st.query_params.to_dict()):
        _follow_link(asked)
    limits = {"longestNote": LONGEST_NOTE, "longestReport": LONGEST_REPORT}
    show_page("reading", scope=scope_of(access.account()), **limits)


def _follow_link(asked: dict[str, str]) -> None:
    """Put the case's number in place of a PACS's link. One that fits no case opens none."""
    try:
        st.query_params.from_dict({"case": str(links.linked_case(open_store(), asked))})
    except MissingError as error:
        show_error(error)
        st.page_link("pages/worklist.py", label="Open the worklist")
        st.stop()


def _stop_if_silent() -> None:
    if site_settings().silent:
        st.info(SILENT)
        st.stop()
