"""How much each member counts for each finding, chosen by cross-validation."""

import numpy as np

from uqcxr.uncertainty.decomposition import logit, member_mean
from uqcxr.uncertainty.logistic import log_loss, regress
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.scaling import pivots_of
from uqcxr.uncertainty.stored import Floats

_FOLDS = 5
# Imagined films that favour no member, from most to fewest.
_PRIOR_FILMS = (1e6, 30.0, 10.0, 3.0, 1.0)
# This much of the weight is dealt evenly, so that the spread is never that of two or three members.
_EVEN_SHARE = 0.25


def fit_finding_weights(members: Floats, sample: Sample) -> Floats:
    """Return (member, finding), from members that were each calibrated alone, on other patients."""
    labels, weights = sample.likelihood_terms(member_mean(members))

    def held_out_loss(prior_films: float) -> float:
        mean = np.empty_like(labels)
        for held in sample.folds(_FOLDS):
            shares = _mixture(members[:, ~held], labels[~held], weights[~held], prior_films)
            mean[held] = member_mean(members[:, held], shares[:, None])
        # The mean is sharpened later, so an even one must not lose for being underconfident.
        level = np.broadcast_to(pivots_of(mean, sample), mean.shape)
        terms = np.array([np.nan_to_num(logit(mean)) - level, level, np.ones_like(level)])
        line = regress(terms, labels, weights, np.array([1.0, 1, 0]), np.array([0.3, 1e-3, 0.3]))
        return log_loss(np.tensordot(line, terms, 1), labels, weights)[0]

    return _mixture(members, labels, weights, min(_PRIOR_FILMS, key=held_out_loss)).round(6)


def _mixture(members: Floats, labels: Floats, weights: Floats, prior_films: float) -> Floats:
    """Return the most likely mixtures, each finding's shrunk towards the one for all findings."""
    filled = np.nan_to_num(np.where(np.isnan(members), member_mean(members), members), nan=0.5)
    likelihoods = np.where(labels == 1, filled, 1 - filled).clip(min=1e-12)
    even = np.full((len(members), 1), 1 / len(members))
    overall = _most_likely(
        likelihoods.reshape(len(members), -1, 1), weights.reshape(-1, 1), even * prior_films
    )
    shares = _most_likely(likelihoods, weights, overall * prior_films)
    return np.asarray((1 - _EVEN_SHARE) * shares + _EVEN_SHARE * even)


def _most_likely(likelihoods: Floats, weights: Floats, imagined: Floats) -> Floats:
    """Fit a mixture for each finding, by Newton's method on the simplex, with a Dirichlet prior."""
    count, _, findings = likelihoods.shape
    shares = np.full((findings, count), 1 / count)
    values, counts = likelihoods.transpose(2, 0, 1), imagined.T.clip(min=1e-3)
    for _ in range(40):
        ratios = values / (shares[:, None] @ values)
        weighted = ratios * weights.T[:, None]
        gradient = weighted.sum(2) + counts / shares
        curvature = (
            weighted @ ratios.transpose(0, 2, 1) + np.eye(count) * (counts / shares**2)[:, None]
        )
        free, level = np.linalg.solve(curvature, np.stack([gradient, np.ones_like(gradient)], 2)).T
        step = (free - level * free.sum(0) / level.sum(0)).T
        # No share may fall by more than two thirds in one step, so all stay positive.
        shares += step / np.maximum((-1.5 * step / shares).max(1, keepdims=True), 1)
        if np.abs(step).max() < 1e-5:
            break
    return shares.T
