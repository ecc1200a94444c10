"""From the members' logits to one probability: the product's method, and those it is set beside.

The product answers with the weighted mean of the calibrated members. It is compared with the first
member alone, that member's MC dropout, the paper's plain mean of raw sigmoids, temperature scaling,
the calibrated members' equal mean, and stacking by ridge logistic regression.
"""

from typing import Literal

import numpy as np

from uqcxr.uncertainty.decomposition import logit, member_mean, sigmoid
from uqcxr.uncertainty.logistic import regress
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.scaling import Scaling, Shrinkage, choose_shrinkage, fit_scaling, out_of_fold
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Stored
from uqcxr.uncertainty.weighting import fit_finding_weights

Method = Literal["single", "dropout", "plain", "temperature", "calibrated", "weighted", "stacked"]
METHOD_TITLES: dict[Method, str] = {
    "single": "Single member",
    "dropout": "MC dropout",
    "plain": "Plain mean",
    "temperature": "Temperature scaling",
    "calibrated": "Calibrated mean",
    "weighted": "Weighted mean",
    "stacked": "Stacking",
}


class Calibration(Stored):
    """The parameters of every method. The product answers with `method`."""

    scaling: Scaling
    shrinkage: Shrinkage
    anchor: Scaling | None
    """For a site's bundle, the first calibration of these weights, which it was shrunk towards."""
    prevalence_shifts: Array
    """(finding,): added to the calibrated logits, for a site that gave its prevalences."""
    temperatures: Array
    """(member,)."""
    member_weights: Array
    """(member, finding), for the weighted mean. Format 1's (member,) is only compared."""
    stacking: Array
    """A coefficient for each member's calibrated logit, then an intercept."""

    @property
    def method(self) -> Method:
        return "weighted" if self.member_weights.ndim == 2 else "calibrated"

    @property
    def weights(self) -> Floats | None:
        """The members' weights in the product's answer, (member, finding); None if equal."""
        return self.member_weights if self.method == "weighted" else None

    def members(self, logits: AnyFloats) -> Floats:
        """Return each member's calibrated probability, (member, film, finding)."""
        return sigmoid(self.scaling.apply(logits) + self.prevalence_shifts)

    def compare(
        self, logits: AnyFloats, dropout_logits: AnyFloats | None = None
    ) -> dict[Method, Floats]:
        """Return every method's probabilities, (film, finding). MC dropout needs its samples."""
        members = self.members(logits)
        stacked = np.tensordot(self.stacking, _stacking_features(self.scaling.apply(logits)), 1)
        methods: dict[Method, Floats] = {"single": sigmoid(logits[0])}
        if dropout_logits is not None and len(dropout_logits):
            methods["dropout"] = member_mean(sigmoid(dropout_logits))
        methods["plain"] = member_mean(sigmoid(logits))
        methods["temperature"] = member_mean(sigmoid(logits / self.temperatures[:, None, None]))
        methods["calibrated"] = member_mean(members)
        methods["weighted"] = member_mean(members, self.member_weights.reshape(len(members), 1, -1))
        methods["stacked"] = sigmoid(stacked + self.prevalence_shifts)
        return methods


def fit_calibration(
    logits: Floats,
    sample: Sample,
    prevalences: Floats,
    anchor: Scaling | None = None,
    weights: Floats | None = None,
) -> Calibration:
    """Fit every method, for use where the findings have these prevalences, (finding,).

    The members' `weights`, (member, finding), are fitted unless they are given.
    """
    shrinkage = choose_shrinkage(logits, sample, anchor)
    if weights is None:
        held_out = next(out_of_fold(logits, sample, [shrinkage], anchor, sharpened=False))
        weights = fit_finding_weights(held_out, sample)
    scaling = fit_scaling(logits, sample, shrinkage, anchor, weights)
    calibrated = scaling.apply(logits)
    return Calibration(
        scaling=scaling,
        shrinkage=shrinkage,
        anchor=anchor,
        # Bayes' rule: a change of prevalence multiplies every film's odds alike.
        prevalence_shifts=np.nan_to_num(logit(prevalences) - logit(sample.prevalences)).round(6),
        temperatures=np.round([_fit_temperature(member, sample) for member in logits], 6),
        member_weights=weights,
        stacking=_fit_stacking(calibrated, sample).round(6),
    )


def _fit_temperature(logits: Floats, sample: Sample) -> float:
    terms = sample.likelihood_terms(logits)
    (inverse,) = regress(np.nan_to_num(logits)[None], *terms, np.ones(1), np.full(1, 10.0))
    return float(1 / max(inverse, 0.01))


def _fit_stacking(logits: Floats, sample: Sample) -> Floats:
    features = _stacking_features(logits)
    even = np.append(np.full(len(logits), 1 / len(logits)), 0)
    terms = sample.likelihood_terms(features[0])
    return regress(np.nan_to_num(features), *terms, even, np.full_like(even, 0.3))


def _stacking_features(logits: Floats) -> Floats:
    """Stand the others' mean in for a member that lacks a finding, and add a constant."""
    filled = np.where(np.isnan(logits), member_mean(logits), logits)
    return np.concatenate([filled, np.ones_like(filled[:1])])
