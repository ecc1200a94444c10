"""A film in, one Analysis out: the only path, for pages, command line and Python alike."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle import Bundle
from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.chest import Chest, outline_of
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.preprocessing import Crop
from uqcxr.imaging.sources import Input
from uqcxr.inference.ensemble import Ensemble, RawAnswer, assess
from uqcxr.inference.objections import notices_for, objection_to
from uqcxr.inference.overlapping import overlapped
from uqcxr.models.runtime import Runtime
from uqcxr.results import Analysis, Anatomy, FindingResult, Region

# A region with less than this share on one side of the chest lies on neither.
_ONE_SIDED = 0.8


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
        """Return one finding's Grad-CAM++ for an Analysis's film. Dense members keep their maps."""
        from uqcxr.models.gradients import grad_cam_plus_plus

        raw, index = self._ensemble.read(film), self.bundle.finding_names.index(finding)
        cams = tuple(np.full_like(cam, np.nan) for cam in raw.heatmaps.cams)
        for place, spec in enumerate(self.bundle.members):
            cams[place][index] = raw.heatmaps.cams[place][index]
            if finding in spec.findings and not spec.dense:
                head = self.bundle.pooled_head(spec)[index]
                cams[place][index] = grad_cam_plus_plus(raw.features[place], head)
        return replace(self._weighted(raw), cams=cams)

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
        refusal, objection = objection_to(raw)
        refused = Analysis(
            file=name,
            status="refused",
            reason=objection,
            refusal=refusal,
            notices=tuple(notices_for(raw, scored=False)),
            sha256=raw.film.sha256,
            bundle=self.bundle.id,
            quarter_turns=raw.film.orientation.quarter_turns,
            inverted=raw.film.orientation.inverted,
            film=raw.film,
        )
        if refusal and not force:
            return refused
        notices = notices_for(raw, scored=True)
        if refusal:
            notices.append(f"{objection} It was scored on request; do not trust the figures.")
        scored = {"status": "ok", "reason": None, "notices": tuple(notices)}
        return refused.model_copy(update=scored | self._scores(raw))

    def _scores(self, raw: RawAnswer) -> dict[str, Any]:
        assessment = assess(self._fitted, [raw.scores])
        heatmaps = self._weighted(raw)
        # Half a chest has no ratio, and a borrowed network only checks the film.
        chest = raw.check.chest if self.bundle.manifest.anatomy and not raw.check.unseen else None
        sided = None if raw.check.is_mirrored else chest
        return {
            "tier": str(assessment.tiers[0]),
            "abnormal": None if assessment.abnormal is None else float(assessment.abnormal[0]),
            "anatomy": _anatomy(chest) if chest else None,
            "ctr": round(chest.cardiothoracic_ratio, 4) if chest else None,
            "reasons": assessment.reasons(0),
            "priority": float(assessment.priority[0]),
            "findings": {
                name: result and self._located(name, result, heatmaps, sided)
                for name, result in assessment.findings(0).items()
            },
            "age": assessment.age(0),
            "heatmaps": heatmaps,
        }

    def _weighted(self, raw: RawAnswer) -> Heatmaps:
        return self._fitted.maps.weighted(raw.heatmaps) if self._fitted.maps else raw.heatmaps

    def _located(
        self, finding: str, result: FindingResult, heatmaps: Heatmaps, chest: Chest | None
    ) -> FindingResult:
        regions = None
        if (maps := self._fitted.maps) and finding in maps.outlined:
            masks = [] if result.call == "negative" else maps.regions(heatmaps, finding)
            regions = tuple(_region(mask, chest) for mask in masks)
        return result.model_copy(update={"peak": heatmaps.peak(finding), "regions": regions})


def _region(mask: NDArray[np.bool_], chest: Chest | None) -> Region:
    outline = outline_of(mask, Crop())
    if chest is None:
        return Region(outline=outline)
    places = (np.arange(len(mask)) + 0.5) / len(mask)
    on_left = np.average(places < chest.midline, weights=mask.sum(0))
    # A film is shown as if facing the patient.
    side = "right" if on_left > _ONE_SIDED else "left" if on_left < 1 - _ONE_SIDED else None
    zone = chest.zone_at(float(np.average(places, weights=mask.sum(1))))
    return Region.model_validate({"outline": outline, "side": side, "zone": zone})


def _anatomy(chest: Chest) -> Anatomy:
    return Anatomy(
        right_lung=outline_of(chest.lung_on_left, chest.crop),
        left_lung=outline_of(chest.lung_on_right, chest.crop),
        heart=outline_of(chest.heart, chest.crop),
        heart_line=chest.heart_line,
        chest_line=chest.chest_line,
    )
