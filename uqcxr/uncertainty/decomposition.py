"""Splitting an ensemble's uncertainty into what the film leaves open and what the members do.

The probability fixes the total. So whatever the aleatoric part tells beyond the probability is the
epistemic part with its sign turned. With one member, that part is 0 and says nothing.
"""

from dataclasses import dataclass

import numpy as np

from uqcxr.uncertainty.stored import AnyFloats, Floats

_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Each is (film, finding), NaN where no member learned the finding. Entropies are in nats."""

    probability: Floats
    low: Floats
    high: Floats
    total: Floats
    aleatoric: Floats
    epistemic: Floats


def decompose(members: AnyFloats, weights: Floats | None = None) -> Decomposition:
    """Summarise probabilities of shape (member, film, finding), leaving out those that are NaN.

    `weights` are (member, finding), and equal if None.
    """
    members = members.astype(np.float64, copy=False)
    shares = None if weights is None else weights[:, None]
    low, high = np.fmin.reduce(members), np.fmax.reduce(members)
    # Rounding must not put the mean outside the members, nor make epistemic negative.
    probability = np.clip(member_mean(members, shares), low, high)
    total = entropy(probability)
    aleatoric = np.minimum(member_mean(entropy(members), shares), total)
    return Decomposition(probability, low, high, total, aleatoric, total - aleatoric)


def member_mean(values: AnyFloats, weights: Floats | None = None) -> Floats:
    """Average over the first axis, leaving out NaN; NaN where nothing is left.

    `weights` have that axis alone, or else all the axes, to be broadcast.
    """
    known = ~np.isnan(values)
    shares = known if weights is None else (known.T * weights.T).T
    with np.errstate(invalid="ignore"):
        mean: Floats = (np.where(known, values, 0) * shares).sum(0, np.float64) / shares.sum(0)
    return mean


def entropy(probability: AnyFloats) -> Floats:
    """Return the binary entropy in nats, which is exactly 0 at probabilities 0 and 1."""
    present = np.asarray(probability, np.float64)
    absent = 1 - present
    nats: Floats = np.abs(
        present * np.log(present + (present == 0)) + absent * np.log(absent + (absent == 0))
    )
    return nats


def sigmoid(logits: AnyFloats) -> Floats:
    probability: Floats = 1 / (1 + np.exp(-np.maximum(logits, -700, dtype=np.float64)))
    return probability


def logit(probability: AnyFloats) -> Floats:
    """Return the log-odds, kept finite at probabilities 0 and 1."""
    clipped = np.clip(np.asarray(probability, np.float64), _TINY, 1 - _TINY)
    log_odds: Floats = np.log(clipped) - np.log1p(-clipped)
    return log_odds
