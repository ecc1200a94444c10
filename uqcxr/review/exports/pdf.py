"""A case as a PDF: one page, and more where its findings or notes need them."""

from collections.abc import Sequence
from datetime import datetime

from fpdf import FontFace

from uqcxr.findings import display_name
from uqcxr.presentation.wording import estimated_age, ranked_findings
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis, percent
from uqcxr.review.cases import Case, RecordedAction, agreed_marks, disputed, first_read, standing
from uqcxr.review.drafting import draft_report
from uqcxr.review.exports import pictures
from uqcxr.review.exports.pdf_fonts import AnyScriptPdf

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
    """Lay out the patient, the film with its outlines, the readers' reports and the findings."""
    pdf = _Report(case)
    pdf.paragraph(case.heading(hide_identities=hide_identities), size=14, bold=True)
    stated = case.particulars(hide_identities=hide_identities)
    pdf.paragraph(" · ".join(f"{label} {value}" for label, value in stated.items()))
    pdf.ln(2)
    if analysis.film is not None:
        _pictures(pdf, case, analysis, standing(history))
    _verdicts(pdf, case, history, hide_identities)
    said = "The model: " * (analysis.status == "ok") + case.answer_in_words
    notices = dict.fromkeys((*analysis.notices, *case.notices))
    pdf.paragraph(" ".join((said, *notices)), size=9.5, bold=not standing(history))
    pdf.ln(2)
    if analysis.status == "ok":
        _findings(pdf, analysis, standing(history))
    return bytes(pdf.output())


def _pictures(
    pdf: _Report, case: Case, analysis: Analysis, verdicts: Sequence[RecordedAction]
) -> None:
    drawn, marks, top = pictures.shapes(case, verdicts), agreed_marks(verdicts), pdf.y
    shown = [
        (pictures.outlined(analysis, drawn, _PICTURE_PIXELS), pictures.outlines_caption(drawn))
    ]
    ranked = [finding for finding, _ in ranked_findings(analysis) if marks.get(finding) != "absent"]
    for finding in ranked[:1]:
        heatmap = pictures.heatmap(analysis, finding, _PICTURE_PIXELS)
        shown.append((heatmap, pictures.heatmap_caption(analysis, finding)))
    bottom = top
    for place, (image, words) in enumerate(shown):
        left = _MARGIN + place * (pdf.epw - _PICTURE_SIDE)
        pdf.rect(left, top, _PICTURE_SIDE, _PICTURE_SIDE, style="F")
        pdf.image(image, left, top, _PICTURE_SIDE, _PICTURE_SIDE, keep_aspect_ratio=True)
        pdf.set_xy(left, top + _PICTURE_SIDE + 1)
        pdf.paragraph(words, size=7.5, colour=_MUTED, width=_PICTURE_SIDE)
        bottom = max(bottom, pdf.y)
    pdf.set_y(bottom + 2)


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


def _verdicts(
    pdf: _Report, case: Case, history: Sequence[RecordedAction], hide_identities: bool
) -> None:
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
        measured = (f"{each}." for each in verdict.observations.measurements_in_words())
        words = " ".join((verdict.in_words(), *measured))
        if (first := first_read(history, verdict.reader)) and first.marks != verdict.marks:
            words += f" Before seeing the model: {first.in_words()}"
        if report := verdict.report:
            # What a reader typed may name the patient.
            if hide_identities:
                report = draft_report(verdict.marks, verdict.observations, case.details.view)
            for title, text in (("Findings", report.findings), ("Impression", report.impression)):
                if text.strip():
                    pdf.paragraph(title, size=8, bold=True, colour=_MUTED)
                    pdf.paragraph(text)
        pdf.paragraph(words, size=8, colour=_MUTED)
        if verdict.note and not hide_identities:
            pdf.paragraph(f"Note: {verdict.note}", size=8)
        pdf.ln(1.5)
    for told in (action for action in history if action.kind == "told"):
        whom = "somebody" if hide_identities else told.note
        pdf.paragraph(f"{told.reader}, {_moment(told.acted_at)}, told: {whom}")
    if case.open_since:
        pdf.paragraph("It is not yet recorded who was told of the critical finding.", bold=True)


def _moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"
