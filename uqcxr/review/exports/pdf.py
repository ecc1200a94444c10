"""A case as a PDF: one page, and more where its findings or notes need them."""

from collections.abc import Sequence
from datetime import datetime

from fpdf import FontFace

from uqcxr.findings import display_name
from uqcxr.presentation.wording import estimated_age, ranked_findings
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis, percent
from uqcxr.review.cases import Case, RecordedAction, disputed, first_read, standing
from uqcxr.review.exports.pdf_fonts import AnyScriptPdf
from uqcxr.review.exports.pictures import caption, picture

_Colour = tuple[int, int, int]
_INK, _MUTED = (20, 24, 30), (100, 108, 118)
_MARGIN, _PICTURE_SIDE, _PICTURE_PIXELS = 15.0, 88.0, 900
_COLUMNS = {"Finding": 42, "Model": 26, "Probability": 24, "Members' range": 34, "Readers": 54}


class _Report(AnyScriptPdf):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self._case = case
        self.set_title(f"Case {case.id}")
        self.set_margins(_MARGIN, 11)
        self.set_auto_page_break(True, 18)
        self.set_draw_color(205, 210, 216)
        self.c_margin = 0
        self.add_page()

    def header(self) -> None:
        page = f", page {self.page_no()}" * (self.page_no() > 1)
        self.paragraph(f"Chest X-ray, case {self._case.id}{page}", size=8, colour=_MUTED)

    def footer(self) -> None:
        self.set_y(-15)
        origin = f"bundle {self._case.analysis.bundle}, analysed {_moment(self._case.received_at)}"
        self.paragraph(f"{NOT_A_DEVICE} uqcxr {origin}.", size=7.5, colour=_MUTED)

    def paragraph(
        self,
        text: str,
        *,
        size: float = 9,
        bold: bool = False,
        colour: _Colour = _INK,
        width: float = 0,
    ) -> None:
        self.set_font("sans", "B" if bold else "", size)
        self.set_text_color(colour)
        self.multi_cell(width, size * 0.48, self.printable(text), align="L", new_x="LMARGIN")


def case_pdf(
    case: Case,
    analysis: Analysis,
    history: Sequence[RecordedAction],
    *,
    hide_identities: bool = False,
) -> bytes:
    """Lay out the patient, the film with its leading heatmap, the findings and the verdicts."""
    pdf = _Report(case)
    pdf.paragraph(case.heading(hide_identities=hide_identities), size=14, bold=True)
    stated = case.particulars(hide_identities=hide_identities)
    pdf.paragraph(" · ".join(f"{label} {value}" for label, value in stated.items()))
    pdf.ln(2)
    if analysis.film is not None:
        _pictures(pdf, analysis)
    reasons = ". ".join(text.rstrip(".") for text in (*case.reasons, *analysis.notices))
    pdf.paragraph(f"{reasons}.", size=9.5, bold=True)
    pdf.ln(2)
    if analysis.status == "ok":
        _findings(pdf, analysis, standing(history))
    _verdicts(pdf, history, hide_identities)
    return bytes(pdf.output())


def _pictures(pdf: _Report, analysis: Analysis) -> None:
    top, leading = pdf.y, [finding for finding, _ in ranked_findings(analysis)[:1]]
    for place, finding in enumerate([None, *leading]):
        left = _MARGIN + place * (pdf.epw - _PICTURE_SIDE)
        pdf.rect(left, top, _PICTURE_SIDE, _PICTURE_SIDE, style="F")
        image = picture(analysis, finding, _PICTURE_PIXELS)
        pdf.image(image, left, top, _PICTURE_SIDE, _PICTURE_SIDE, keep_aspect_ratio=True)
        pdf.set_xy(left, top + _PICTURE_SIDE + 1)
        words = caption(analysis, finding) if finding else "Reduced in size: not for reading."
        pdf.paragraph(words, size=7.5, colour=_MUTED, width=_PICTURE_SIDE)
    pdf.ln(2)


def _findings(pdf: _Report, analysis: Analysis, verdicts: Sequence[RecordedAction]) -> None:
    scored = dict(ranked_findings(analysis))
    pdf.set_font("sans", "", 9)
    with pdf.table(
        col_widths=tuple(_COLUMNS.values()),
        text_align="LEFT",
        line_height=4.9,
        borders_layout="HORIZONTAL_LINES",
        headings_style=FontFace(color=_MUTED, size_pt=8),
    ) as table:
        table.row(list(_COLUMNS))
        for finding in dict.fromkeys([*scored, *analysis.findings]):
            model, call = ["not learned", "", ""], None
            if result := scored.get(finding):
                call, spread = result.call, f"{percent(result.low)} to {percent(result.high)}"
                model = [CALL_WORDS[call], percent(result.probability), spread]
            marks = " / ".join(verdict.marks.get(finding, "unmarked") for verdict in verdicts)
            stands_out = call == "positive" or "present" in marks
            colour = _MUTED if call == "negative" and not stands_out else _INK
            style = FontFace(emphasis="B" if stands_out else "", color=colour)
            table.row([pdf.printable(display_name(finding)), *model, marks], style=style)
    if age := estimated_age(analysis):
        pdf.ln(1)
        pdf.paragraph(age, size=8, colour=_MUTED)
    pdf.ln(3)


def _verdicts(pdf: _Report, history: Sequence[RecordedAction], hide_identities: bool) -> None:
    verdicts = standing(history)
    if not verdicts:
        pdf.paragraph("No reader has signed this case.", bold=True)
    if differing := disputed(verdicts):
        pdf.paragraph(
            f"The readers disagree: {', '.join(map(display_name, differing))}.", bold=True
        )
        pdf.ln(1.5)
    for verdict in verdicts:
        pdf.paragraph(f"Signed by {verdict.reader}, {_moment(verdict.acted_at)}", bold=True)
        words = verdict.in_words()
        if (first := first_read(history, verdict.reader)) and first.marks != verdict.marks:
            words += f" Before seeing the model: {first.in_words()}"
        pdf.paragraph(words)
        if verdict.note and not hide_identities:
            pdf.paragraph(f"Note: {verdict.note}", size=8)
        pdf.ln(1.5)


def _moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"
