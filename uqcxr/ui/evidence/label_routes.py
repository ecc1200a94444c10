"""The route that keeps marks on labels. The other end is web/evidence/label-marks.js."""

from uqcxr.evidence import label_marks
from uqcxr.ui.api import Answer, Request, route


class Marking(Request):
    labels: label_marks.LabelsId
    marks: list[label_marks.Mark] = []  # noqa: RUF012 - Pydantic copies it.
    """They may be on other labels too, from before a cut connection."""


@route
def mark(request: Marking) -> Answer:
    label_marks.record(request.marks, request.account)
    return {"marks": label_marks.standing(request.labels)}
