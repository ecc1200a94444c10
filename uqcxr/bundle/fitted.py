"""All that is fitted on val, and what it makes of the members' outputs."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from uqcxr.bundle.maps import MapSettings
from uqcxr.findings import NIH_FINDINGS, Finding
from uqcxr.results import Age, Call, FindingResult, Flag, FlagKind
from uqcxr.uncertainty.abnormality import Abnormality
from uqcxr.uncertainty.calibration import Calibration
from uqcxr.uncertainty.conformal import NEGATIVE, UNCERTAIN, Calls
from uqcxr.uncertainty.decomposition import Decomposition, decompose
from uqcxr.uncertainty.disagreement import Disagreement
from uqcxr.uncertainty.hypuc import BANDS, AgeCalibration, Ages
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Mask, Stored
from uqcxr.uncertainty.triage import Flagging, Signals, Triage

if TYPE_CHECKING:
    from uqcxr.bundle.outputs import Outputs

_CALLS: tuple[Call, ...] = ("negative", "uncertain", "positive")
_UNSEEN = "Not called unlikely, since the lungs are not all on the film."


class Settings(Stored):
    """What the person who calibrates chooses."""

    miss_rate: float = Field(default=0.10, gt=0, le=0.5)
    """The target share of true findings that are called negative."""
    false_alarm_rate: float = Field(default=0.02, gt=0, le=0.5)
    """The target share of absent findings that are called positive."""
    review_budget: float = Field(default=0.30, gt=0, le=1)
    """The share of ordinary films in the first three tiers: critical, actionable and doubtful."""
    prevalences: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """A site's own, for the findings whose prevalence differs from val's."""
    left_out: tuple[str, ...] = ()
    """Findings that get no answer, whatever the members say."""

    def kept(self, logits: AnyFloats, findings: Sequence[Finding]) -> Floats:
        """Return the logits, (member, film, finding), with NaN for what is left out."""
        return np.where(
            [each.name in self.left_out for each in findings], np.nan, logits.astype(float)
        )


class Basis(Stored):
    """The films on which all was fitted."""

    films: int
    patients: int
    digest: str
    """Of the films' names."""
    prevalences: Array
    """(finding,), weighted; NaN for one that is never labelled."""


class Fitted(Stored):
    """Calibration, thresholds and triage: a bundle's fitted.json."""

    findings: tuple[Finding, ...] = NIH_FINDINGS
    """In a bundle, those of its manifest count."""
    settings: Settings
    basis: Basis
    calibration: Calibration
    calls: Calls
    disagreement: Disagreement
    age: AgeCalibration | None
    triage: Triage
    abnormality: Abnormality | None = None
    maps: MapSettings | None = None
    """None without boxes to fit them on: the maps then count equally, and give no outlines."""

    @property
    def outlined(self) -> tuple[str, ...]:
        """The findings whose outlines proved right on val."""
        return self.maps.outlined if self.maps else ()

    def why_never(self, finding: str) -> str | None:
        """Say why a finding is never called unlikely, or never suspected; else None."""
        return self.calls.why_never([each.name for each in self.findings].index(finding), finding)

    def assess(
        self,
        logits: AnyFloats,
        age_means: AnyFloats,
        age_sigmas: AnyFloats,
        *,
        abnormal_logits: AnyFloats | None = None,
        stated_ages: ArrayLike | None = None,
        unfamiliarity: ArrayLike | None = None,
        incomplete: Mask | None = None,
    ) -> "Assessment":
        """Judge films by logits, (member, film, finding), and age Gaussians, (member, film).

        Stated ages and unfamiliarity are (film,), with NaN where unknown.
        """
        members = self.calibration.members(self.settings.kept(logits, self.findings))
        parts, count = decompose(members, self.calibration.weights), logits.shape[1]
        abnormal, seems_clear = None, np.zeros(count, bool)
        if self.abnormality:
            abnormal = self.abnormality.probability(parts.probability, abnormal_logits)
            seems_clear = abnormal < (self.abnormality.clear_below or 0)
        calls = self.calls.make(parts.probability)
        incomplete = np.zeros(count, bool) if incomplete is None else incomplete
        calls[incomplete[:, None] & (calls == NEGATIVE)] = UNCERTAIN
        signals = Signals(
            findings=self.findings,
            probability=parts.probability,
            calls=calls,
            unfamiliarity=np.full(count, np.asarray(unfamiliarity, np.float64)),
            incomplete=incomplete,
            stated_ages=np.full(count, np.asarray(stated_ages, np.float64)),
            ages=self.age.estimate(age_means, age_sigmas) if self.age else None,
            seems_clear=seems_clear,
        )
        flagging = self.triage.flag(signals)
        return Assessment(
            **vars(parts),
            members=members,
            calls=calls,
            disagreement_rank=self.disagreement.rank(self.disagreement.excess(parts)),
            ages=signals.ages,
            abnormal=abnormal,
            tiers=flagging.tiers,
            flags=flagging.flags,
            priority=flagging.priority,
            flagging=flagging,
            _thresholds=self.calls,
        )

    def assess_outputs(self, outputs: "Outputs") -> "Assessment":
        """Judge stored films, taking the ages in their labels as stated."""
        return self.assess(
            outputs.logits,
            outputs.age_means,
            outputs.age_sigmas,
            abnormal_logits=outputs.abnormal_logits,
            stated_ages=outputs.films["age"].to_numpy(np.float64),
            unfamiliarity=outputs.unfamiliarity,
            incomplete=outputs.incomplete,
        )

    def to_json(self) -> bytes:
        """Return the stored form, with a line for each row of numbers."""
        text = json.dumps(self.model_dump(mode="json"), indent=1, allow_nan=False)
        rows = re.sub(r"\[[^\[\]{}]*\]", lambda row: json.dumps(json.loads(row[0])), text)
        return f"{rows}\n".encode()


@dataclass(frozen=True, kw_only=True, eq=False)
class Assessment(Decomposition):
    """The answers for some films. Arrays are (film, finding) unless they say otherwise."""

    members: Floats
    """(member, film, finding): calibrated probabilities."""
    calls: NDArray[np.int8]
    """NEGATIVE, UNCERTAIN or POSITIVE."""
    disagreement_rank: Floats
    ages: Ages | None
    abnormal: Floats | None
    """(film,)."""
    tiers: NDArray[np.str_]
    """(film,)."""
    flags: dict[FlagKind, Mask]
    """(film,) for each kind of reason."""
    priority: Floats
    """(film,)."""
    flagging: Flagging
    _thresholds: Calls

    @property
    def flagged(self) -> Mask:
        return self.priority > 0

    def findings(self, film: int) -> dict[str, FindingResult | None]:
        """Return one film's results, with None for a finding that no member learned."""
        names = (finding.name for finding in self.flagging.signals.findings)
        return {name: self._finding(film, index, name) for index, name in enumerate(names)}

    def age(self, film: int) -> Age | None:
        if self.ages is None or np.isnan(self.ages.mean[film]):
            return None
        return Age(
            mean=self.ages.mean[film],
            low=self.ages.low[film],
            high=self.ages.high[film],
            band=BANDS[self.ages.band[film]],
            reliable=bool(self.ages.reliable[film]),
        )

    def reasons(self, film: int) -> tuple[Flag, ...]:
        """Say why triage flagged a film, most pressing first."""
        return self.flagging.reasons(film)

    def _finding(self, film: int, index: int, name: str) -> FindingResult | None:
        cell = film, index
        if math.isnan(self.probability[cell]):
            return None
        call = int(self.calls[cell]) - NEGATIVE
        withheld = (
            self.calls[cell] != NEGATIVE
            and self.probability[cell] < self._thresholds.negative_below[index]
        )
        share = self._thresholds.present_shares[call, index]
        return FindingResult(
            probability=self.probability[cell],
            low=self.low[cell],
            high=self.high[cell],
            members=tuple(p for p in self.members[:, film, index].tolist() if not math.isnan(p)),
            call=_CALLS[call],
            total=self.total[cell],
            aleatoric=self.aleatoric[cell],
            epistemic=self.epistemic[cell],
            negative_below=_or_none(self._thresholds.negative_below[index]),
            positive_above=_or_none(self._thresholds.positive_above[index]),
            present_share=None if withheld else _or_none(share),
            disagreement_rank=_or_none(self.disagreement_rank[cell]),
            caveat=_UNSEEN if withheld else self._thresholds.why_never(index, name),
        )


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
