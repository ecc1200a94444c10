"""Shows the Worklist and Reading pages, which then talk to their routes."""

from uqcxr.findings import display_name
from uqcxr.review.cases import LONGEST_NOTE
from uqcxr.ui import access, shell
from uqcxr.ui.components import show_page
from uqcxr.ui.reading.requests import scope_of

_REASONS = {
    "urgent": "Urgent finding",
    "suspected": "Suspected finding",
    "incomplete": "Incomplete film",
    "disagreement": "Members disagree",
    "unfamiliar": "Unfamiliar film",
    "age_mismatch": "Age mismatch",
    "child": "Child",
    "manual": "Not analysed",
    "audit": "Audit",
}


def show_worklist() -> None:
    findings = {name: display_name(name) for name in sorted(shell.bundle().finding_names)}
    show_page("worklist", scope=scope_of(access.account()), findings=findings, reasons=_REASONS)


def show_reading() -> None:
    show_page("reading", scope=scope_of(access.account()), longestNote=LONGEST_NOTE)
