"""A film in, one Analysis out: the only path, for pages, command line and Python alike."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from uqcxr.bundle import Bundle
from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.findings import FINDINGS
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.sources import Input
from uqcxr.inference.ensemble import Ensemble, RawAnswer, overlapped, stored_members
from uqcxr.models.runtime import Runtime
from uqcxr.results import Analysis, Refusal

_LATERAL_VIEWS = {"LL", "RL", "LAT", "LATERAL", "XTABLE LATERAL"}
_COLOUR_PICTURE = 0.05
_OBJECTIONS: dict[Refusal, str] = {
    "not_a_radiograph": "This is a colour picture, not a radiograph.",
    "not_a_chest": "This does not look like a chest X-ray.",
    "lateral": "This does not look like a frontal chest film. It may be a lateral view.",
    "orientation": "This film looks rotated, upside down or inverted. Save it upright.",
}
_TURNS = {
    1: "The film lay on its side, and was turned 90° anticlockwise.",
    2: "The film was upside down, and was turned 180°.",
    3: "The film lay on its side, and was turned 90° clockwise.",
}


class Analyzer:
    """A calibrated bundle, ready for films from any thread."""

    def __init__(self, bundle: Bundle, runtime: Runtime | None = None) -> None:
        self.bundle = bundle
        self._fitted = bundle.fitted
        self._ensemble = Ensemble(bundle, runtime)

    def analyze(
        self, source: str | Path | bytes | Film, *, name: str | None = None, force: bool = False
    ) -> Analysis:
        """Analyse one file. One that is unreadable or refused gets a status and a reason.

        With `force`, a film that the gate objects to is scored all the same.
        """
        if isinstance(source, Film):
            return self._answer(self._ensemble.read(source), name or source.name, force=force)
        name = name or ("film" if isinstance(source, bytes) else Path(source).name)
        try:
            film = read_film(source, name=name)
        except FilmError as error:
            digest = hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else None
            return self._unread(name, error, digest)
        return self.analyze(film, force=force)

    def analyze_all(self, inputs: Iterable[Input], *, force: bool = False) -> Iterator[Analysis]:
        """Analyse many, in order, with every core busy and memory flat."""

        def fetch(each: Input) -> tuple[str, bytes | FilmError]:
            try:
                return each.name, each.read()
            except FilmError as error:
                return each.name, error

        def answer(fetched: tuple[str, bytes | FilmError]) -> Analysis:
            name, data = fetched
            if isinstance(data, FilmError):
                return self._unread(name, data, None)
            return self.analyze(data, name=name, force=force)

        return overlapped(answer, map(fetch, inputs))

    def grad_cam_plus_plus(self, film: Film, finding: str) -> Heatmaps:
        """Return one finding's Grad-CAM++ for an Analysis's film. It takes seconds."""
        from uqcxr.models.gradients import grad_cam_plus_plus

        prepared = self._ensemble.prepare(film)
        cams = [
            grad_cam_plus_plus(member, each.pixels, finding)
            for member, each in zip(stored_members(self.bundle), prepared, strict=True)
        ]
        return Heatmaps(tuple(cams), tuple(each.region for each in prepared))

    def _unread(self, name: str, error: FilmError, sha256: str | None) -> Analysis:
        refused = isinstance(error, NotAFilmError)
        return Analysis(
            file=name,
            status="refused" if refused else "error",
            reason=str(error),
            refusal="not_a_radiograph" if refused else None,
            sha256=sha256,
            bundle=self.bundle.id,
        )

    def _answer(self, raw: RawAnswer, name: str, *, force: bool) -> Analysis:
        film, (turns, inverted) = raw.film, raw.correction
        refusal, objection = _objection(raw)
        notices = [_TURNS[turns]] if turns else []
        if inverted:
            notices.append("The film was a negative, so black and white were swapped.")
        refused = Analysis(
            file=name,
            status="refused",
            reason=objection,
            refusal=refusal,
            notices=tuple(notices),
            sha256=film.sha256,
            bundle=self.bundle.id,
            quarter_turns=turns,
            inverted=inverted,
            film=film,
        )
        if refusal and not force:
            return refused
        if refusal:
            notices.append(f"{objection} It was scored on request; do not trust the figures.")
        assessment = self._fitted.assess(
            raw.logits[:, None],
            raw.age_means[:, None],
            raw.age_sigmas[:, None],
            stated_ages=np.array([film.details.age_years], float),
            unfamiliarity=np.array([raw.gate_result.unfamiliarity]),
        )
        peaks = {finding: raw.heatmaps.peak(finding) for finding in FINDINGS}
        answer = {
            "status": "ok",
            "reason": None,
            "notices": tuple(notices),
            "reasons": tuple(assessment.reasons(0)),
            "priority": float(assessment.priority[0]),
            "findings": assessment.findings(0, peaks),
            "age": assessment.age(0),
            "heatmaps": raw.heatmaps,
        }
        return refused.model_copy(update=answer)


def _objection(raw: RawAnswer) -> tuple[Refusal | None, str | None]:
    """The picture decides, since tags are often wrong; but a film tagged lateral is not scored."""
    refusal, film = raw.gate_result.refusal, raw.film
    if (view := (film.details.view or "").upper()) in _LATERAL_VIEWS:
        return "lateral", f"The file says that this is a lateral view ({view})."
    if refusal and film.colourfulness > _COLOUR_PICTURE:
        refusal = "not_a_radiograph"
    return refusal, _OBJECTIONS[refusal] if refusal else None
