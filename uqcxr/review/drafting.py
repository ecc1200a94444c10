"""A report's first text. It is given nothing of the model's, so it can repeat no call."""

from collections.abc import Mapping

from uqcxr.findings import display_name
from uqcxr.presentation.answer import with_side
from uqcxr.presentation.wording import sentence_case
from uqcxr.review.cases import Mark
from uqcxr.review.observations import Observations, Report
from uqcxr.review.settings import site_settings


def draft_report(marks: Mapping[str, Mark], observations: Observations, view: str | None) -> Report:
    """Write Findings and Impression, urgent findings first. An unmarked finding is not named."""
    urgent = site_settings().urgent_among(marks)
    names = sorted(marks, key=lambda name: (marks[name] != "present", name not in urgent, name))
    seen = [name for name in names if marks[name] != "absent"]
    absent = [display_name(name, in_sentence=True) for name in names if name not in seen]
    findings, impression = [], []
    for name in seen:
        words = "possible " * (marks[name] == "unsure")
        words = sentence_case(words + with_side(name, observations.sides.get(name)))
        sizes = [length.in_words() for length in observations.lengths if length.finding == name]
        findings.append(f"{words}, {_listed(sizes, 'and')}." if sizes else f"{words}.")
        impression.append(f"{words}.")
    if others := [it.in_words() for it in observations.lengths if it.finding not in seen]:
        findings.append(f"Measured: {_listed(others, 'and')}.")
    if ratio := observations.ratio:
        magnified = " on an AP view, which magnifies the heart" * (view == "AP")
        findings.append(f"Cardiothoracic ratio {ratio.value:.2f}{magnified}.")
    if absent:
        findings.append(f"No {_listed(absent, 'or')}.")
    if absent and not seen:
        impression.append("None of the findings listed is seen.")
    return Report(findings="\n".join(findings), impression=" ".join(impression))


def _listed(words: list[str], last: str) -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]
