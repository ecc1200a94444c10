"""All that is fitted on val, and what it makes of the members' outputs."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from uqcxr.findings import FINDINGS
from uqcxr.results import Age, Call, FindingResult, Flag, FlagKind
from uqcxr.uncertainty.calibration import Calibration
from uqcxr.uncertainty.conformal import NEGATIVE, Calls
from uqcxr.uncertainty.decomposition import Decomposition, decompose
from uqcxr.uncertainty.disagreement import Disagreement
from uqcxr.uncertainty.hypuc import BANDS, AgeCalibration, Ages
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Mask, Stored
from uqcxr.uncertainty.triage import Flagging, Signals, Triage

if TYPE_CHECKING:
    from uqcxr.bundle.outputs import Outputs

_CALLS: tuple[Call, ...] = ("negative", "uncertain", "positive")


class Settings(Stored):
    """What the person who calibrates chooses."""

    miss_rate: float = Field(default=0.10, gt=0, le=0.5)
    """The target share of true findings that are called negative."""
    false_alarm_rate: float = Field(default=0.02, gt=0, le=0.5)
    """The target share of absent findings that are called positive."""
    review_budget: float = Field(default=0.20, gt=0, le=1)
    """The share of ordinary films that triage may flag."""
    prevalences: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """A site's own, for the findings whose prevalence differs from val's."""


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

    settings: Settings
    basis: Basis
    calibration: Calibration
    calls: Calls
    disagreement: Disagreement
    age: AgeCalibration | None
    triage: Triage

    def assess(
        self,
        logits: AnyFloats,
        age_means: AnyFloats,
        age_sigmas: AnyFloats,
        *,
        stated_ages: ArrayLike | None = None,
        unfamiliarity: ArrayLike | None = None,
    ) -> "Assessment":
        """Judge films by logits, (member, film, finding), and age Gaussians, (member, film).

        Stated ages and unfamiliarity are (film,), with NaN where unknown.
        """
        members = self.calibration.members(logits)
        parts = decompose(members)
        ages = self.age.estimate(age_means, age_sigmas) if self.age else None
        signals = gather_signals(
            parts, self.calls, self.disagreement, ages, stated_ages, unfamiliarity
        )
        flagging = self.triage.flag(signals)
        return Assessment(
            **vars(parts),
            members=members,
            calls=signals.calls,
            disagreement_rank=signals.disagreement_rank,
            ages=ages,
            flags=flagging.flags,
            priority=flagging.priority,
            _flagging=flagging,
            _thresholds=self.calls,
        )

    def assess_outputs(self, outputs: "Outputs") -> "Assessment":
        """Judge stored films, taking the ages in their labels as stated."""
        return self.assess(
            outputs.logits,
            outputs.age_means,
            outputs.age_sigmas,
            stated_ages=outputs.films["age"].to_numpy(np.float64),
            unfamiliarity=outputs.unfamiliarity,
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
    flags: dict[FlagKind, Mask]
    """(film,) for each kind of reason."""
    priority: Floats
    """(film,)."""
    _flagging: Flagging
    _thresholds: Calls

    @property
    def flagged(self) -> Mask:
        return self.priority > 0

    def findings(
        self, film: int, peaks: Mapping[str, tuple[float, float] | None]
    ) -> dict[str, FindingResult | None]:
        """Return one film's 14 results, with None for a finding that no member learned."""
        return {
            finding: self._finding(film, index, peaks.get(finding))
            for index, finding in enumerate(FINDINGS)
        }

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
        return self._flagging.reasons(film)

    def _finding(
        self, film: int, index: int, peak: tuple[float, float] | None
    ) -> FindingResult | None:
        cell = film, index
        if math.isnan(self.probability[cell]):
            return None
        call = int(self.calls[cell]) - NEGATIVE
        return FindingResult(
            probability=self.probability[cell],
            low=self.low[cell],
            high=self.high[cell],
            members=tuple(p for p in self.members[:, film, index].tolist() if not math.isnan(p)),
            call=_CALLS[call],
            total=self.total[cell],
            aleatoric=self.aleatoric[cell],
            epistemic=self.epistemic[cell],
            peak=peak,
            negative_below=_or_none(self._thresholds.negative_below[index]),
            positive_above=_or_none(self._thresholds.positive_above[index]),
            present_share=_or_none(self._thresholds.present_shares[call, index]),
            disagreement_rank=_or_none(self.disagreement_rank[cell]),
            caveat=self._thresholds.why_never(FINDINGS[index]),
        )


def gather_signals(
    parts: Decomposition,
    calls: Calls,
    disagreement: Disagreement,
    ages: Ages | None,
    stated_ages: ArrayLike | None,
    unfamiliarity: ArrayLike | None,
) -> Signals:
    """Work out what triage looks at, the same way for fitting it and for using it."""
    excess = disagreement.excess(parts)
    return Signals(
        parts=parts,
        calls=calls.make(parts.probability),
        excess=excess,
        disagreement_rank=disagreement.rank(excess),
        unfamiliarity=np.full(len(excess), np.asarray(unfamiliarity, np.float64)),
        stated_ages=np.full(len(excess), np.asarray(stated_ages, np.float64)),
        ages=ages,
    )


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
