"""Weighted logistic fits with a Gaussian prior, for a few dozen parameters."""

from collections.abc import Callable

import numpy as np

from uqcxr.uncertainty.decomposition import sigmoid
from uqcxr.uncertainty.stored import Floats

# From parameters to the loss, its gradient and its expected Hessian.
Objective = Callable[[Floats], tuple[float, Floats, Floats]]


def minimise(objective: Objective, prior_mean: Floats, prior_sd: Floats) -> Floats:
    """Return the most probable parameters, by Newton's method with step halving."""
    precision = prior_sd**-2.0
    best, lowest, step = prior_mean, np.inf, np.zeros_like(prior_mean)
    for _ in range(100):
        trial = best - step
        loss, gradient, hessian = objective(trial)
        loss += float(precision @ (trial - prior_mean) ** 2 / 2)
        if loss > lowest:
            step = step / 2
            continue
        best, lowest = trial, loss
        gradient = gradient + precision * (trial - prior_mean)
        step = np.linalg.solve(hessian + np.diag(precision), gradient).astype(np.float64)
        if gradient @ step < 1e-3:
            return best - step
    return best


def log_loss(logits: Floats, labels: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
    """Return the summed loss, and its first and second derivatives by each logit."""
    probability = sigmoid(logits)
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    loss = float(np.vdot(weights, softplus - labels * logits))
    return loss, weights * (probability - labels), weights * probability * (1 - probability)


def regress(
    features: Floats, labels: Floats, weights: Floats, prior_mean: Floats, prior_sd: Floats
) -> Floats:
    """Return the coefficients of features, (feature, film, finding), shared by all findings."""
    design = features.reshape(len(features), -1)

    def objective(coefficients: Floats) -> tuple[float, Floats, Floats]:
        loss, slope, curvature = log_loss(coefficients @ design, labels.ravel(), weights.ravel())
        return loss, design @ slope, (design * curvature) @ design.T

    return minimise(objective, prior_mean, prior_sd)
