"""Each film's tier, and why: what is suspected, then what a budget of reviews still allows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uqcxr.findings import Finding, display_name
from uqcxr.results import TIERS, Flag, FlagKind, percent, stated_age
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE
from uqcxr.uncertainty.hypuc import ADULT_AGE, Ages
from uqcxr.uncertainty.stored import Floats, Mask, Stored

_UNFAMILIAR_SHARE_OF_BUDGET = 0.03
_LEAST_URGENT_SHARE_OF_BUDGET = 0.2


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    """What triage looks at. NaN stands for unknown, and raises no flag."""

    findings: tuple[Finding, ...]
    probability: Floats
    """(film, finding)."""
    calls: NDArray[np.int8]
    unfamiliarity: Floats
    incomplete: Mask
    stated_ages: Floats
    ages: Ages | None
    seems_clear: Mask

    @cached_property
    def is_urgent(self) -> Mask:
        """(finding,)."""
        return np.array([finding.tier == "critical" for finding in self.findings])

    @cached_property
    def suspected(self) -> Mask:
        return np.asarray(self.calls == POSITIVE)

    @cached_property
    def urgent_probability(self) -> Floats:
        """(film, finding), NaN unless it is an urgent finding that is not unlikely."""
        return np.where((self.calls != NEGATIVE) & self.is_urgent, self.probability, np.nan)

    @cached_property
    def urgencies(self) -> Floats:
        return np.array([finding.urgency for finding in self.findings])

    @cached_property
    def child(self) -> Mask:
        child = self.stated_ages < ADULT_AGE
        if self.ages is not None:
            looks_a_child = np.minimum(self.ages.band, self.ages.plain_band) == 0
            child |= np.isnan(self.stated_ages) & looks_a_child & ~np.isnan(self.ages.mean)
        return child

    @cached_property
    def age_mismatch(self) -> Mask:
        if self.ages is None:
            return np.zeros(len(self.stated_ages), bool)
        return self.ages.calibration.mismatched(self.ages, self.stated_ages)


class Triage(Stored):
    """The limits above which a film is doubtful; None for one that never makes it so."""

    urgent_above: dict[str, float | None]
    """A probability for each finding, which counts while that finding is urgent."""
    unfamiliarity_above: float | None
    expected_rate: float
    """The share of the fitted films, weighted, that is flagged for any reason."""

    def flag(self, signals: Signals) -> "Flagging":
        limits = np.array([self.urgent_above.get(each.name) for each in signals.findings], float)
        return Flagging(
            signals=signals,
            possible=(signals.urgent_probability > limits) & ~signals.suspected,
            unfamiliar=signals.unfamiliarity > np.array(self.unfamiliarity_above, np.float64),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Flagging:
    """What triage made of some films."""

    signals: Signals
    possible: Mask
    """(film, finding): urgent and likely enough to be looked at, though not suspected."""
    unfamiliar: Mask

    @cached_property
    def flags(self) -> dict[FlagKind, Mask]:
        """Which films have each kind of reason."""
        signals = self.signals
        return {
            "urgent": (self._critical | self.possible).sum(1) > 0,
            "suspected": (signals.suspected & ~signals.is_urgent).sum(1) > 0,
            "incomplete": signals.incomplete,
            "age_mismatch": signals.age_mismatch,
            "unfamiliar": self.unfamiliar,
            "child": signals.child,
        }

    @cached_property
    def tiers(self) -> NDArray[np.str_]:
        return np.array(TIERS)[self._ranks]

    @cached_property
    def priority(self) -> Floats:
        """From 0 (not flagged) to 1: by tier, then by the probability of what raised it."""
        signals = self.signals
        urgent = signals.probability * signals.urgencies
        strengths = [
            urgent * self._critical,
            signals.probability * signals.suspected,
            urgent * self.possible,
        ]
        highest = [np.fmax.reduce(each, axis=1, initial=1e-6) for each in strengths]
        in_tier = [self._ranks == rank for rank in range(3)]
        values = [(2 - rank + each) / 3 for rank, each in enumerate(highest)]
        return np.asarray(np.select(in_tier, values, 0.0))

    @cached_property
    def _critical(self) -> Mask:
        return self.signals.suspected & self.signals.is_urgent

    @cached_property
    def _ranks(self) -> NDArray[np.intp]:
        """Each film's place in TIERS."""
        flagged = np.any(list(self.flags.values()), 0)
        applies = [
            self._critical.any(1),
            self.flags["suspected"],
            flagged,
            ~self.signals.seems_clear,
        ]
        return np.select(applies, list(range(4)), 4)

    def reasons(self, film: int) -> tuple[Flag, ...]:
        """Say why a film is flagged, most pressing first."""
        signals, reasons = self.signals, self._finding_reasons(film)
        if signals.incomplete[film]:
            reasons.append(Flag(kind="incomplete", text="the lungs are not all on the film"))
        stated, ages = signals.stated_ages[film], signals.ages
        if ages is not None and signals.age_mismatch[film]:
            text = (
                f"stated age is {stated_age(stated)} but the film suggests "
                f"{ages.low[film]:.0f} to {ages.high[film]:.0f}: it may be another patient's"
            )
            reasons.append(Flag(kind="age_mismatch", text=text))
        if self.unfamiliar[film]:
            reasons.append(Flag(kind="unfamiliar", text="unlike the films that the model knows"))
        if signals.child[film]:
            who = "looks like a child's film" if np.isnan(stated) else "a child by stated age"
            reasons.append(Flag(kind="child", text=f"{who}, and the model saw few children"))
        return tuple(reasons)

    def _finding_reasons(self, film: int) -> list[Flag]:
        signals, reasons = self.signals, []
        suspected, probability = signals.suspected[film], signals.probability[film]
        order = np.lexsort([-probability, ~signals.is_urgent, ~suspected])
        for index in order[(suspected | self.possible[film])[order]]:
            name, word = (
                signals.findings[index].name,
                "suspected" if suspected[index] else "possible",
            )
            text = f"{word} {display_name(name, in_sentence=True)} ({percent(probability[index])})"
            kind: FlagKind = "urgent" if signals.is_urgent[index] else "suspected"
            reasons.append(Flag(kind=kind, text=text, finding=name))
        return reasons


def fit_triage(signals: Signals, weights: Floats, budget: float) -> Triage:
    """Set the limits so that all reasons together flag this share of the weighted films.

    Suspected findings, incomplete films, children and age mismatches are always flagged, and so
    are the likeliest urgent findings. Where the budget cannot hold those, it is exceeded.
    """
    shares = weights / weights.sum()
    flagged = signals.suspected.any(1) | signals.incomplete | signals.child | signals.age_mismatch

    def spend(scores: Floats, *, least: float = 0, most: float = 1) -> float | None:
        """Flag the films that score highest with what is left, between two shares of the budget."""
        limit = np.clip(
            _limit(scores, shares * ~flagged, budget - shares @ flagged),
            _limit(scores, shares, budget * most),
            _limit(scores, shares, budget * least),
        )
        flagged[scores > limit] = True
        return None if np.isnan(limit) else float(limit)

    share = _UNFAMILIAR_SHARE_OF_BUDGET
    unfamiliarity = spend(signals.unfamiliarity, least=share, most=share)
    urgency = np.fmax.reduce(signals.urgent_probability * signals.urgencies, axis=1)
    line = spend(urgency, least=_LEAST_URGENT_SHARE_OF_BUDGET)
    return Triage(
        urgent_above={
            each.name: None if line is None else line / each.urgency for each in signals.findings
        },
        unfamiliarity_above=unfamiliarity,
        expected_rate=round(float(shares @ flagged), 6),
    )


def _limit(scores: Floats, shares: Floats, allowance: float) -> float:
    """Return the lowest limit that at most `allowance` of the films exceed; NaN without scores."""
    known = ~np.isnan(scores)
    if not known.any():
        return np.nan
    order = np.argsort(-scores[known])
    too_many = np.cumsum(shares[known][order]) > allowance
    # The margin keeps the film at the limit, and its ties, below it whatever the rounding.
    return float(scores[known][order][too_many.argmax()]) + 1e-9 if too_many.any() else 0.0
