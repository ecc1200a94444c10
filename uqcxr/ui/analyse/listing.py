"""What the Analyse page's component is told of each file."""

from uqcxr.bundle import Bundle
from uqcxr.findings import display_name
from uqcxr.presentation.wording import percent, sentence_case, stated_age
from uqcxr.results import Analysis
from uqcxr.ui.analyse.entries import RELEASED, Entry
from uqcxr.ui.payloads import Payload, analysis_payload, film_payload


def row(entry: Entry) -> Payload:
    """Describe a file for the list."""
    state, summary = _outcome(entry.analysis)
    return {
        "id": entry.id,
        "version": _version(entry),
        "name": entry.name,
        "example": entry.is_example,
        "thumbnail": entry.thumbnail,
        "state": state,
        "summary": summary,
        "captions": _captions(entry),
        "kept": entry.data is not None,
        "case": entry.case_id,
        "plus": entry.plus,
    }


def view(entry: Entry, bundle: Bundle) -> Payload | None:
    """Return what is too large to send with every look at the list."""
    version = _version(entry)
    if (analysis := entry.opened()) is None:
        return None
    return {
        "version": version,
        "film": film_payload(analysis.film) if analysis.film else None,
        "noFilm": RELEASED if entry.thumbnail else "There is no picture to show.",
        "analysis": analysis_payload(analysis, bundle),
    }


def _version(entry: Entry) -> str:
    return f"{entry.id}-forced" if entry.forced else entry.id


def _outcome(analysis: Analysis | None) -> tuple[str, str]:
    if analysis is None:
        return "waiting", "Waiting…"
    if analysis.status != "ok":
        return analysis.status, "Not scored" if analysis.status == "refused" else "Unreadable"
    if analysis.refusal:
        return "refused", "Scored on request"
    state = "flagged" if analysis.reasons else "ok"
    suspected = [
        (result.probability, name)
        for name, result in analysis.findings.items()
        if result and result.call == "positive"
    ]
    if not suspected:
        return state, sentence_case(analysis.flags[0]) if analysis.flags else "None suspected"
    probability, finding = max(suspected)
    return state, f"{display_name(finding)} {percent(probability)}"


def _captions(entry: Entry) -> Payload:
    """Return lines for the viewer's left and right corners, with identities apart."""
    details = entry.details
    age = None if details.age_years is None else stated_age(details.age_years)
    day = details.study_date and details.study_date.isoformat()
    identity = [[details.patient_name, details.patient_id], [details.accession, day]]
    return {
        "identity": [[], []] if entry.is_example else identity,
        "general": [
            " ".join(filter(None, [age, details.sex])),
            " ".join(filter(None, [details.modality, details.view])),
        ],
    }
