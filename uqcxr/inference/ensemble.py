"""A bundle's gate, anatomy network and members on one film, before any calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle import GATE, Bundle
from uqcxr.bundle.fitted import Assessment, Fitted
from uqcxr.imaging.film import Film
from uqcxr.imaging.geometry import UPRIGHT
from uqcxr.imaging.heatmaps import Heatmaps, scaled_to_peak
from uqcxr.imaging.preprocessing import Views
from uqcxr.inference.film_check import FilmCheck
from uqcxr.inference.members import Members, Started
from uqcxr.models.gate import LAYOUT_VIEW, Gate
from uqcxr.models.runtime import Runtime
from uqcxr.models.spec import AGE_CENTRE, AGE_SCALE
from uqcxr.paths import DEFAULT_BUNDLE
from uqcxr.results import Refusal


class Scores(NamedTuple):
    """The few numbers by which a film is judged."""

    logits: NDArray[np.float32]
    """(member, finding)."""
    abnormal_logits: NDArray[np.float32]
    """(member,), as the ages are."""
    age_means: NDArray[np.float32]
    age_sigmas: NDArray[np.float32]
    unfamiliarity: np.float32
    incomplete: bool
    stated_age: float | None


def assess(fitted: Fitted, films: Sequence[Scores]) -> Assessment:
    logits, abnormal, means, sigmas, unfamiliarity, incomplete, ages = zip(*films, strict=True)
    return fitted.assess(
        np.stack(logits, 1),
        np.stack(means, 1),
        np.stack(sigmas, 1),
        abnormal_logits=np.stack(abnormal, 1),
        stated_ages=np.array(ages, float),
        unfamiliarity=unfamiliarity,
        incomplete=np.array(incomplete),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class RawAnswer:
    """What the networks made of a film. What a member never learned is NaN."""

    film: Film
    """Set upright."""
    refusal: Refusal | None
    """The gate's."""
    check: FilmCheck
    scores: Scores
    heatmaps: Heatmaps
    """With equal weights."""
    features: NDArray[np.float32]
    """The encoder's last feature map, or else the first member's: what the gate judges."""
    member_features: tuple[NDArray[np.float32], ...]


class Ensemble:
    """Reads films, from any thread."""

    def __init__(self, bundle: Bundle, runtime: Runtime | None = None) -> None:
        self.specs, self.findings = bundle.members, bundle.finding_names
        self.gate = Gate.from_bytes(bundle.read(GATE)) if GATE in bundle else None
        # No film goes unchecked: a bundle without an anatomy network borrows the shipped one.
        anatomy = bundle.stored_anatomy or Bundle(DEFAULT_BUNDLE).stored_anatomy
        assert anatomy is not None
        self._members = Members(bundle, anatomy, runtime)

    def read(self, film: Film) -> RawAnswer:
        views = Views(film.pixels)
        change = self.gate.correction(views.prepare(LAYOUT_VIEW).pixels) if self.gate else UPRIGHT
        if change != UPRIGHT:
            film = film.turned(change)
            views = Views(film.pixels)
        check, started = self._start(views)
        if check.film_area:
            for abandoned in started:
                abandoned.outputs.cancel()
            views = Views(film.pixels, within=check.film_area)
            closer, started = self._start(views)
            check = check.then(closer)

        # The gate judges while the later members still run.
        features = started[0].outputs.result()[0]
        layout = views.prepare(LAYOUT_VIEW).pixels
        refusal, unfamiliarity = self.gate.judge(layout, features) if self.gate else (None, np.nan)
        outputs, crops = self._members.finish(started)
        pairs = list(zip(self.specs, outputs, strict=True))
        logits = [spec.arrange(spec.log_odds(each.logits), self.findings) for spec, each in pairs]
        ages = np.array([each.age if spec.has_age else [np.nan] * 2 for spec, each in pairs], "f4")
        abnormal = [each.abnormal[0] if spec.has_abnormal else np.nan for spec, each in pairs]
        cams = [
            spec.arrange(scaled_to_peak(each.class_maps, dense=spec.dense), self.findings)
            if spec.has_maps
            else np.full((len(self.findings), 1, 1), np.nan, np.float32)
            for spec, each in pairs
        ]
        return RawAnswer(
            film=film,
            refusal=refusal,
            check=check,
            scores=Scores(
                logits=np.stack(logits),
                abnormal_logits=np.array(abnormal, np.float32),
                age_means=np.asarray(AGE_CENTRE + AGE_SCALE * ages[:, 0]),
                age_sigmas=np.asarray(AGE_SCALE * np.exp(ages[:, 1] / 2)),
                unfamiliarity=np.float32(unfamiliarity),
                incomplete=bool(check.unseen),
                stated_age=film.details.age_years,
            ),
            heatmaps=Heatmaps(tuple(cams), crops, self.findings),
            features=features,
            member_features=tuple(each.features for each in outputs),
        )

    def _start(self, views: Views) -> tuple[FilmCheck, list[Started]]:
        """Check the film and start every member. Only those that see the lungs alone must wait."""
        readers = self._members.readers
        anatomy = self._members.anatomy.start(views)
        early = [None if each.view.crop_to_lungs else each.start(views) for each in readers]
        check = FilmCheck.from_outputs(anatomy.outputs.result(), anatomy.crop)
        lungs = check.chest.lungs_with_margin if check.chest else None
        pairs = zip(early, readers, strict=True)
        return check, [started or each.start(views, lungs) for started, each in pairs]
