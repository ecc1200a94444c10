"""A case on one page."""

import logging
from collections.abc import Sequence
from datetime import datetime

from uqcxr.findings import display_name
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis
from uqcxr.review.cases import Case, Verdict, first_read, standing
from uqcxr.review.exports.pictures import caption, in_tenths, picture
from uqcxr.review.exports.typesetting import INK, MUTED, Page

_LEFT, _WIDTH, _FOOT = 15.0, 180.0, 279.0
_PICTURE_SIDE, _PICTURE_PIXELS = 88.0, 900
_ROW = 4.9
_COLUMNS = {"Finding": 0, "Model": 42, "Probability": 68, "Members' range": 92, "Readers": 126}

# Subsetting warns of each font table that it has no use for.
logging.getLogger("fontTools.subset").setLevel(logging.ERROR)


def case_pdf(
    case: Case, analysis: Analysis, history: Sequence[Verdict], *, hide_identities: bool = False
) -> bytes:
    """Lay out the patient, the film with its leading heatmap, the findings and the verdicts."""
    page = Page()
    page.set_title(f"Case {case.id}")
    page.set_draw_color(205, 210, 216)
    y = _heading(page, case, hide_identities)
    y = _pictures(page, case, analysis, y)
    reasons = ". ".join(text.rstrip(".") for text in (*case.reasons, *analysis.notices))
    y = page.put(f"{reasons}.", _LEFT, y + 2, _WIDTH, size=9.5, lines=4, bold=True)
    if analysis.status == "ok":
        y = _findings(page, case, standing(history), y + 3)
    _verdicts(page, history, y + 4, hide_identities)
    origin = f"uqcxr bundle {analysis.bundle}, analysed {_moment(case.received_at)}."
    page.put(f"{NOT_A_DEVICE} {origin}", _LEFT, _FOOT + 3, _WIDTH, size=7.5, colour=MUTED)
    return bytes(page.output())


def _heading(page: Page, case: Case, hide_identities: bool) -> float:
    page.put(f"Chest X-ray, case {case.id}", _LEFT, 11, _WIDTH, size=8, colour=MUTED)
    name = case.heading(hide_identities=hide_identities)
    y = page.put(name, _LEFT, 15, _WIDTH, size=14, lines=2, bold=True)
    stated = case.particulars(hide_identities=hide_identities)
    line = " · ".join(f"{label} {value}" for label, value in stated.items())
    return page.put(line, _LEFT, y, _WIDTH, lines=2) + 2 if line else y + 2


def _pictures(page: Page, case: Case, analysis: Analysis, y: float) -> float:
    if analysis.film is None:
        return y
    leading = [finding for finding, _ in case.ranked_findings()[:1]]
    for place, finding in enumerate([None, *leading]):
        x = _LEFT + place * (_WIDTH - _PICTURE_SIDE)
        page.rect(x, y, _PICTURE_SIDE, _PICTURE_SIDE, style="F")
        image = picture(analysis, finding, _PICTURE_PIXELS)
        page.image(image, x, y, _PICTURE_SIDE, _PICTURE_SIDE, keep_aspect_ratio=True)
        words = caption(analysis, finding) if finding else "Reduced in size: not for reading."
        page.put(words, x, y + _PICTURE_SIDE + 1, _PICTURE_SIDE, size=7.5, colour=MUTED)
    return y + _PICTURE_SIDE + 5


def _findings(page: Page, case: Case, signed: Sequence[Verdict], y: float) -> float:
    for title, x in _COLUMNS.items():
        page.put(title, _LEFT + x, y, 40, size=8, colour=MUTED)
    scored = dict(case.ranked_findings())
    for finding in [*scored, *(name for name in case.analysis.findings if name not in scored)]:
        y += _ROW
        page.line(_LEFT, y - 0.3, _LEFT + _WIDTH, y - 0.3)
        model, call = ["not learned", "", ""], None
        if result := scored.get(finding):
            call, spread = result.call, f"{in_tenths(result.low)} to {in_tenths(result.high)}"
            model = [CALL_WORDS[call], in_tenths(result.probability), spread]
        marks = " / ".join(verdict.marks.get(finding, "unmarked") for verdict in signed)
        stands_out = call == "positive" or "present" in marks
        colour = MUTED if call == "negative" and not stands_out else INK
        for cell, x in zip([display_name(finding), *model, marks], _COLUMNS.values(), strict=True):
            page.put(cell, _LEFT + x, y, _WIDTH - x, bold=stands_out, colour=colour)
    y += _ROW
    if age := case.analysis.age:
        suggested = f"{age.mean:.0f} (95% interval {age.low:.0f} to {age.high:.0f})"
        words = f"The film suggests an age of {suggested}."
        y = page.put(words, _LEFT, y + 1, _WIDTH, size=8, colour=MUTED)
    return y


def _verdicts(page: Page, history: Sequence[Verdict], y: float, hide_identities: bool) -> None:
    signed = standing(history)
    if not signed:
        page.put("No reader has signed this case.", _LEFT, y, _WIDTH, bold=True)
    for place, verdict in enumerate(signed):
        share = (_FOOT - y) / (len(signed) - place)
        if _FOOT - y < 22 and place < len(signed) - 1:
            rest = ", ".join(each.reader for each in signed[place:])
            page.put(f"Also signed by {rest}.", _LEFT, y, _WIDTH, lines=2)
            return
        end = y + share
        signature = f"Signed by {verdict.reader}, {_moment(verdict.recorded_at)}"
        y = page.put(signature, _LEFT, y, _WIDTH, bold=True)
        words = verdict.in_words()
        if (first := first_read(history, verdict.reader)) and first.marks != verdict.marks:
            words += f" Before seeing the model: {first.in_words()}"
        y = page.put(words, _LEFT, y, _WIDTH, lines=2)
        if verdict.note and not hide_identities:
            room = max(1, int((end - y) / 3.9))
            y = page.put(f"Note: {verdict.note}", _LEFT, y, _WIDTH, size=8, lines=room)
        y += 1.5


def _moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"
