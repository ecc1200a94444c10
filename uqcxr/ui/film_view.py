"""One film in the viewer, for a page that needs nothing back from it."""

from collections.abc import Sequence
from typing import NamedTuple

from uqcxr.imaging.film import Film
from uqcxr.results import Analysis
from uqcxr.ui import access, shell
from uqcxr.ui.components import component
from uqcxr.ui.downloads import offer
from uqcxr.ui.payloads import analysis_payload, film_mark, film_response


class Box(NamedTuple):
    """A marked region, in fractions of the film's width and height."""

    label: str
    left: float
    top: float
    width: float
    height: float


def film_view(
    film: Film,
    analysis: Analysis | None = None,
    *,
    key: str,
    finding: str | None = None,
    boxes: Sequence[Box] = (),
    height: str,
) -> None:
    """Show a film with its heatmaps, boxes and findings. `height` is a CSS length."""
    answer = analysis_payload(analysis, shell.bundle()) if analysis and analysis.findings else None
    data = {
        "id": [film.sha256, film.name, analysis and analysis.bundle, finding],
        "name": film.name,
        "film": offer(key, lambda: film_response(film)),
        "analysis": answer,
        "seen": film_mark(analysis) if analysis else None,
        "account": access.account(),
        "finding": finding,
        "boxes": [[box.label, *map(float, box[1:])] for box in boxes],
        "height": height,
    }
    component("evidence/film-view.js", "evidence/film-view.css")(key=key, data=data)
