"""A film in, one Analysis out: the only path, for pages, command line and Python alike."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from uqcxr.bundle import Bundle
from uqcxr.errors import BundleError, FilmError, NotAFilmError
from uqcxr.imaging.arrays import as_file
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.sources import Input
from uqcxr.inference.ensemble import Ensemble, RawAnswer, assess
from uqcxr.inference.objections import notices_for, objection_to
from uqcxr.inference.outlines import anatomy_of, located
from uqcxr.inference.overlapping import overlapped
from uqcxr.models.runtime import Runtime
from uqcxr.results import Analysis

Picture = str | Path | bytes | Film | Image.Image | ArrayLike
"""A file, its bytes, a decoded film, a PIL image, or an array of grey or RGB values."""

_NO_MAPS = "This model gives no heatmaps."


class Analyzer:
    """A calibrated bundle, ready for films from any thread."""

    def __init__(self, bundle: Bundle, runtime: Runtime | None = None) -> None:
        self.bundle = bundle
        self._fitted = bundle.fitted
        self._ensemble = Ensemble(bundle, runtime)

    def analyze(self, source: Picture, *, name: str | None = None, force: bool = False) -> Analysis:
        """Analyse one film. One that is unreadable or refused gets a status and a reason.

        With `force`, a film that the gate objects to is scored all the same.
        """
        name = name or _name_of(source)
        try:
            film = _film(source, name)
        except FilmError as error:
            digest = hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else None
            return self._unread(name, error, digest)
        return self._answer(self._ensemble.read(film), name, force=force)

    def embed(self, source: Picture, member: str | None = None) -> NDArray[np.float32]:
        """Return a film's pooled features, (channel,): a member's, or else those the gate judges.

        A film that would be refused has them too. One that cannot be read raises FilmError.
        """
        names = [spec.name for spec in self.bundle.members]
        featured = [spec.name for spec in self.bundle.members if spec.has_features]
        if member is not None and member not in featured:
            raise BundleError(
                f"{member!r} has no features. These have: {', '.join(featured) or 'none'}."
            )
        raw = self._ensemble.read(_film(source, _name_of(source)))
        features = raw.features if member is None else raw.member_features[names.index(member)]
        return np.asarray(features.mean((1, 2)))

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
        """Return one finding's Grad-CAM++ for an Analysis's film.

        Dense members, and those without a pooled linear head of ours, keep their own maps.
        """
        from uqcxr.models.gradients import grad_cam_plus_plus

        raw, index = self._ensemble.read(film), self.bundle.finding_names.index(finding)
        cams = tuple(np.full_like(cam, np.nan) for cam in raw.heatmaps.cams)
        for place, spec in enumerate(self.bundle.members):
            cams[place][index] = raw.heatmaps.cams[place][index]
            if finding in spec.findings and spec.kind == "timm" and not spec.dense:
                head = self.bundle.pooled_head(spec)[index]
                cams[place][index] = grad_cam_plus_plus(raw.member_features[place], head)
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
        if not self.bundle.has_maps:
            notices.append(_NO_MAPS)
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
            "anatomy": anatomy_of(chest) if chest else None,
            "ctr": round(chest.cardiothoracic_ratio, 4) if chest else None,
            "reasons": assessment.reasons(0),
            "priority": float(assessment.priority[0]),
            "findings": {
                name: result and located(result, name, heatmaps, self._fitted.maps, sided)
                for name, result in assessment.findings(0).items()
            },
            "age": assessment.age(0),
            "heatmaps": heatmaps if self.bundle.has_maps else None,
        }

    def _weighted(self, raw: RawAnswer) -> Heatmaps:
        return self._fitted.maps.weighted(raw.heatmaps) if self._fitted.maps else raw.heatmaps


def _name_of(source: Picture) -> str:
    if isinstance(source, str | Path):
        return Path(source).name
    return source.name if isinstance(source, Film) else "film"


def _film(source: Picture, name: str) -> Film:
    if isinstance(source, Film):
        return source
    return read_film(
        source if isinstance(source, str | Path | bytes) else as_file(source), name=name
    )
