"""Whether the members disagree more than they usually do at that probability."""

import numpy as np

from uqcxr.uncertainty.decomposition import Decomposition, logit
from uqcxr.uncertainty.sample import weighted_quantile
from uqcxr.uncertainty.stored import Array, Floats, Stored

# Closer together at high probabilities, where disagreement matters and films are few.
_KNOT_LEVELS = (0.05, 0.25, 0.5, 0.7, 0.85, 0.93, 0.98)
_LEAST_NEIGHBOURS = 40
_NO_SPREAD = 1e-4


class Disagreement(Stored):
    """The members' usual spread on val. A finding's rows are NaN if under two members know it."""

    log_odds: Array
    """(finding, knot), rising."""
    usual_spreads: Array
    """(finding, knot): the median spread of films near that probability."""
    excess_quantiles: Array
    """(finding, level): the excess on val, at evenly spaced levels from 0 to 1."""

    def excess(self, parts: Decomposition) -> Floats:
        """Return the spread as a multiple of what is usual at that probability, (film, finding)."""
        curves = zip(logit(parts.probability).T, self.log_odds, self.usual_spreads, strict=True)
        usual: Floats = np.array([np.interp(*curve) for curve in curves]).T
        return _spread(parts) / usual

    def rank(self, excess: Floats) -> Floats:
        """Return the share of val films of similar probability with less disagreement."""
        levels = np.linspace(0, 1, self.excess_quantiles.shape[1])
        pairs = zip(excess.T, self.excess_quantiles, strict=True)
        return np.array([np.interp(values, quantiles, levels) for values, quantiles in pairs]).T


def fit_disagreement(parts: Decomposition, weights: Floats) -> Disagreement:
    spreads, log_odds = _spread(parts).T, logit(parts.probability).T
    knots, usual = np.full((2, len(spreads), len(_KNOT_LEVELS)), np.nan)
    quantiles = np.full((len(spreads), 21), np.nan)
    neighbours = max(_LEAST_NEIGHBOURS, len(weights) // 20)
    for finding in np.flatnonzero((spreads > _NO_SPREAD).any(1)):
        spread, place = spreads[finding], log_odds[finding]
        knots[finding] = weighted_quantile(place, weights, _KNOT_LEVELS)
        for index, knot in enumerate(knots[finding]):
            near = np.argsort(np.abs(place - knot))[:neighbours]
            usual[finding, index] = weighted_quantile(spread[near], weights[near], 0.5)
        usual[finding] = usual[finding].clip(min=_NO_SPREAD)
        excess = spread / np.interp(place, knots[finding], usual[finding])
        quantiles[finding] = weighted_quantile(
            excess, weights, np.linspace(0, 1, quantiles.shape[1])
        )
    return Disagreement(
        log_odds=knots.round(4), usual_spreads=usual.round(4), excess_quantiles=quantiles.round(4)
    )


def _spread(parts: Decomposition) -> Floats:
    """Rescale epistemic uncertainty to about the standard deviation of the members' log-odds."""
    variance = np.maximum(parts.probability * (1 - parts.probability), 1e-12)
    return np.sqrt(2 * parts.epistemic / variance)
