"""What is kept of an analysed film, and which queue it enters."""

import io
from datetime import datetime
from typing import Any

import numpy as np
from PIL import Image

from uqcxr.imaging.film import Film, FilmDetails
from uqcxr.imaging.preprocessing import resize
from uqcxr.results import Analysis
from uqcxr.review import identity
from uqcxr.review.cases import Queue

AUDIT_RATE = 0.05
THUMBNAIL_SIDE = 96
KEPT_DETAILS = (
    "patient_name",
    "patient_id",
    "issuer",
    "birth_date",
    "accession",
    "age_years",
    "sex",
    "study_date",
    "study_time",
    "view",
    "study_uid",
)

# A flagged film has its priority, from 0 to 1, and so comes before all of these.
URGENCY: dict[Queue, float] = {"manual": -1.0, "audit": -2.0, "unflagged": -3.0, "joined": -4.0}
_CLEAR_URGENCY = -3.5


def case_row(
    analysis: Analysis,
    details: FilmDetails,
    received_at: datetime,
    expected_flag_rate: float | None,
) -> dict[str, Any]:
    """Return the film's row in the table of cases."""
    fingerprint = identity.fingerprint(analysis)
    queue = queue_of(analysis, fingerprint)
    is_clear = queue == "unflagged" and analysis.tier == "clear"
    return {
        "fingerprint": fingerprint,
        "sha256": analysis.sha256,
        "file": analysis.file,
        "is_dicom": bool(analysis.film and analysis.film.is_dicom),
        "received_at": received_at,
        "bundle": analysis.bundle,
        "expected_flag_rate": expected_flag_rate,
        "status": analysis.status,
        "is_lateral": analysis.status == "refused" and analysis.refusal == "lateral",
        "queue": queue,
        "urgency": _CLEAR_URGENCY if is_clear else URGENCY.get(queue, analysis.priority),
        "tier": analysis.tier,
        "calls": "".join(it.call[0] if it else "-" for it in analysis.findings.values()),
        "is_signed": False,
        **{name: getattr(details, name) for name in KEPT_DETAILS},
        "patient_key": identity.patient_key(details),
        "study_key": identity.study_key(details),
        "tags": "".join(map(tag, sorted(_tags(analysis, queue)))),
        "search_text": identity.search_text(details, analysis.file),
    }


def queue_of(analysis: Analysis, fingerprint: str) -> Queue:
    if analysis.status != "ok":
        return "manual"
    if analysis.reasons:
        return "flagged"
    # A hash is as good as a random draw, and gives the same result if the film arrives again.
    return "audit" if int(fingerprint[:8], 16) < AUDIT_RATE * 16**8 else "unflagged"


def tag(name: str) -> str:
    """Return a finding, a kind of flag or a queue as it is searched for among a case's tags."""
    return f"<{name}>"


def reduced(film: Film, side: int) -> Image.Image:
    """Return the film in its default window, in 8 bits and with this longer side."""
    scale = side / max(film.pixels.shape)
    height, width = (max(1, round(each * scale)) for each in film.pixels.shape)
    grey = np.clip(resize(film.pixels, width, height), 0, 1) * 255
    return Image.fromarray(grey.astype(np.uint8))


def thumbnail(film: Film, side: int = THUMBNAIL_SIDE) -> bytes:
    encoded = io.BytesIO()
    reduced(film, side).save(encoded, "JPEG", quality=80)
    return encoded.getvalue()


def _tags(analysis: Analysis, queue: Queue) -> set[str]:
    suspected = (name for name, it in analysis.findings.items() if it and it.call == "positive")
    named = (flag.finding for flag in analysis.reasons if flag.finding)
    return {queue, *suspected, *named, *(flag.kind for flag in analysis.reasons)}
