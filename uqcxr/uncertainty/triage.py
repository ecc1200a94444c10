"""Which films a reader should see first, and why, within a budget of reviews."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uqcxr.findings import FINDINGS, display_name
from uqcxr.results import Flag, FlagKind
from uqcxr.uncertainty.conformal import LEAST_POSITIVE, NEGATIVE, POSITIVE
from uqcxr.uncertainty.decomposition import Decomposition
from uqcxr.uncertainty.hypuc import ADULT_AGE, Ages
from uqcxr.uncertainty.stored import Floats, Mask, Stored

# Most pressing first. One line is drawn across probability * urgency, so an effusion must be
# five times as likely as a pneumothorax to take the same place in the budget.
URGENCY = {"Pneumothorax": 1.0, "Edema": 0.4, "Effusion": 0.2, "Consolidation": 0.3}
_URGENT = [FINDINGS.index(finding) for finding in URGENCY]
_OTHER_KINDS: tuple[FlagKind, ...] = ("age_mismatch", "unfamiliar", "child", "disagreement")

_UNFAMILIAR_SHARE_OF_BUDGET = 0.05
_DISAGREEMENT_SHARE_OF_BUDGET = 0.05
_LEAST_URGENT_SHARE_OF_BUDGET = 1 / 3
_LEAST_UNUSUAL_RANK = 0.9


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    """What triage looks at. NaN stands for unknown, and raises no flag."""

    parts: Decomposition
    calls: NDArray[np.int8]
    excess: Floats
    """(film, finding): the members' spread, as a multiple of the usual at that probability."""
    disagreement_rank: Floats
    unfamiliarity: Floats
    stated_ages: Floats
    ages: Ages | None

    @cached_property
    def urgent_probability(self) -> Floats:
        """(film, urgent finding), NaN where it is called unlikely."""
        return np.where(self.calls == NEGATIVE, np.nan, self.parts.probability)[:, _URGENT]

    @cached_property
    def telling_excess(self) -> Floats:
        """The excess, where it is unusual and some member finds the finding at all likely."""
        telling = (self.disagreement_rank >= _LEAST_UNUSUAL_RANK) & (self.calls != NEGATIVE)
        return np.where(telling & (self.parts.high >= LEAST_POSITIVE), self.excess, np.nan)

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
    """The limits above which a film is flagged; None for one that never flags."""

    urgent_above: dict[str, float | None]
    """A probability for each urgent finding."""
    excess_above: float | None
    unfamiliarity_above: float | None
    expected_rate: float
    """The share of val, weighted, that is flagged for any reason."""

    def flag(self, signals: Signals) -> "Flagging":
        limits = np.array([self.urgent_above[finding] for finding in URGENCY], np.float64)
        return Flagging(
            signals=signals,
            urgent=signals.urgent_probability > limits,
            disputed=signals.telling_excess > np.array(self.excess_above, np.float64),
            unfamiliar=signals.unfamiliarity > np.array(self.unfamiliarity_above, np.float64),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Flagging:
    """What triage made of some films."""

    signals: Signals
    urgent: Mask
    """(film, urgent finding)."""
    disputed: Mask
    """(film, finding)."""
    unfamiliar: Mask

    @cached_property
    def flags(self) -> dict[FlagKind, Mask]:
        """Which films have each kind of reason."""
        return {
            "urgent": self.urgent.sum(1) > 0,
            "age_mismatch": self.signals.age_mismatch,
            "unfamiliar": self.unfamiliar,
            "child": self.signals.child,
            "disagreement": self.disputed.sum(1) > 0,
        }

    @cached_property
    def priority(self) -> Floats:
        """From 0 (not flagged) to 1: by the most pressing reason, then by probability."""
        raised = np.column_stack([self.urgent, *(self.flags[kind] for kind in _OTHER_KINDS)])
        likeliest = np.fmax.reduce(self.signals.parts.probability, axis=1, initial=0)
        strengths = np.column_stack(
            [self.signals.urgent_probability, *[likeliest] * len(_OTHER_KINDS)]
        )
        tiers = np.arange(raised.shape[1])[::-1]
        priority: Floats = np.where(raised, tiers + strengths.clip(min=1e-6), 0).max(1) / len(tiers)
        return priority

    def reasons(self, film: int) -> tuple[Flag, ...]:
        """Say why a film is flagged, most pressing first."""
        signals, parts = self.signals, self.signals.parts
        reasons = []
        for index in np.compress(self.urgent[film], _URGENT):
            word = "suspected" if signals.calls[film, index] == POSITIVE else "possible"
            name = display_name(FINDINGS[index]).lower()
            text = f"{word} {name} ({_percent(parts.probability[film, index])})"
            reasons.append(Flag(kind="urgent", text=text, finding=FINDINGS[index]))
        stated, ages = signals.stated_ages[film], signals.ages
        if ages is not None and signals.age_mismatch[film]:
            text = (
                f"stated age is {int(stated)} but the film suggests {ages.low[film]:.0f} to "
                f"{ages.high[film]:.0f}: it may be another patient's"
            )
            reasons.append(Flag(kind="age_mismatch", text=text))
        if self.unfamiliar[film]:
            reasons.append(Flag(kind="unfamiliar", text="unlike the films that the model knows"))
        if signals.child[film]:
            who = "looks like a child's film" if np.isnan(stated) else "a child by stated age"
            reasons.append(Flag(kind="child", text=f"{who}, and the model saw few children"))
        for index in sorted(
            np.flatnonzero(self.disputed[film]), key=lambda i: -signals.excess[film, i]
        ):
            spread = f"{_percent(parts.low[film, index])} to {_percent(parts.high[film, index])}"
            text = f"members disagree on {display_name(FINDINGS[index])} ({spread})"
            reasons.append(Flag(kind="disagreement", text=text, finding=FINDINGS[index]))
        return tuple(reasons)


def fit_triage(signals: Signals, weights: Floats, budget: float) -> Triage:
    """Set the limits so that all reasons together flag this share of the weighted films.

    Children and age mismatches are always flagged, but never crowd out the most urgent findings.
    Where the budget cannot hold both, it is exceeded.
    """
    shares = weights / weights.sum()
    flagged = signals.child | signals.age_mismatch

    def spend(scores: Floats, *, least: float = 0, most: float = 1) -> float | None:
        """Flag the films that score highest with what is left, between two shares of the budget."""
        limit = np.clip(
            _limit(scores, shares * ~flagged, budget - shares @ flagged),
            _limit(scores, shares, budget * most),
            _limit(scores, shares, budget * least),
        )
        flagged[scores > limit] = True
        return None if np.isnan(limit) else float(limit)

    unfamiliarity = spend(signals.unfamiliarity, most=_UNFAMILIAR_SHARE_OF_BUDGET)
    excess = spend(
        np.fmax.reduce(signals.telling_excess, axis=1), most=_DISAGREEMENT_SHARE_OF_BUDGET
    )
    urgency = np.fmax.reduce(signals.urgent_probability * list(URGENCY.values()), axis=1)
    line = spend(urgency, least=_LEAST_URGENT_SHARE_OF_BUDGET)
    return Triage(
        urgent_above={
            finding: None if line is None else line / factor for finding, factor in URGENCY.items()
        },
        excess_above=excess,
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


def _percent(probability: float) -> str:
    return "under 1%" if probability < 0.005 else f"{min(probability, 0.99):.0%}"
