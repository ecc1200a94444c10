"""One number for the film: the probability that a radiologist would find anything."""

import numpy as np

from uqcxr.uncertainty.conformal import upper_threshold
from uqcxr.uncertainty.decomposition import logit, member_mean, sigmoid
from uqcxr.uncertainty.logistic import regress
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Stored

CLEAR_MISS_RATE = 0.02
_LEAST_OPINIONS = 100


class Abnormality(Stored):
    coefficients: Array
    """Of the log-odds of any of the findings, of the members' own log-odds, and an intercept."""
    clear_below: float | None
    """None where too few patients were abnormal to support a threshold."""
    by_radiologists: bool
    """Whether it was fitted to radiologists' opinions, or to the labels alone."""

    def probability(self, findings: Floats, own_logits: AnyFloats | None) -> Floats:
        """`findings` are probabilities, (film, finding); the members' logits are (member, film)."""
        return sigmoid(self.coefficients @ _features(findings, own_logits))


def fit_abnormality(
    findings: Floats, own_logits: AnyFloats | None, sample: Sample, opinions: AnyFloats | None
) -> Abnormality | None:
    """Fit to radiologists' opinions, (film,), where there are any, and elsewhere to the labels.

    Return None unless some films are abnormal and some are known not to be.
    """
    labelled = np.where(np.isnan(sample.labels).all(1), np.nan, (sample.labels == 1).any(1))
    said = np.full(len(labelled), np.nan) if opinions is None else opinions.astype(np.float64)
    by_radiologists = bool((~np.isnan(said)).sum() >= _LEAST_OPINIONS)
    abnormal = np.where(np.isnan(said), labelled, said)
    if not ((abnormal == 0).any() and (abnormal == 1).any()):
        return None
    # Labels name few findings and radiologists see more, so labels get an intercept of their own.
    from_labels = np.isnan(said) & by_radiologists
    features = np.vstack([_features(findings, own_logits), from_labels])[:, :, None]
    terms = Sample(abnormal[:, None], sample.weights, sample.patients).likelihood_terms(features[0])
    # Sure of a slope for each, since the two log-odds go together too closely for val to tell.
    own_share = 0.5 * features[1].any()
    prior = np.array([1 - own_share, own_share, 0, 0]), np.array([0.3, 0.3, 2, 2])
    coefficients = regress(features, *terms, *prior)[:3].round(6)

    rows = (abnormal == 1) & ~from_labels
    probability = sigmoid(coefficients @ features[:3, rows, 0])
    limit = -upper_threshold(
        -probability, sample.weights[rows], sample.patients[rows], CLEAR_MISS_RATE
    )
    return Abnormality(
        coefficients=coefficients,
        clear_below=None if np.isnan(limit) else limit,
        by_radiologists=by_radiologists,
    )


def _features(findings: Floats, own_logits: AnyFloats | None) -> Floats:
    any_finding = logit(1 - np.nanprod(1 - findings, 1))
    own = 0 * any_finding if own_logits is None else np.nan_to_num(member_mean(own_logits))
    return np.array([any_finding, own, np.ones_like(own)])
