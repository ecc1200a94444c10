"""Per-member calibration: a line for each member and finding, shrunk towards the member's own."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from uqcxr.uncertainty.decomposition import logit, member_mean, sigmoid
from uqcxr.uncertainty.logistic import log_loss, minimise
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Stored

_FOLDS = 5
_VAGUE_SD = 2.0
# Calibration may flatten a useless member, but never turn it against its own heatmap.
_LEAST_SLOPE = 0.01


class Shrinkage(Stored):
    """How far a finding's line may stray from the member's, as standard deviations of a prior."""

    slope_sd: float
    intercept_sd: float


_NO_STRAYING = Shrinkage(slope_sd=1e-4, intercept_sd=1e-4)
SHRINKAGES = tuple(
    Shrinkage(slope_sd=slope, intercept_sd=intercept)
    for slope, intercept in itertools.product((0.03, 0.1, 0.3), (0.1, 0.3, 1.0))
)


class Scaling(Stored):
    """Calibrated logit = slope * logit + intercept. Each is (member, finding)."""

    slopes: Array
    intercepts: Array

    def apply(self, logits: AnyFloats) -> Floats:
        return self.slopes[:, None] * logits + self.intercepts[:, None]

    def then(self, slopes: Floats, intercepts: Floats) -> "Scaling":
        """Return this scaling followed by another."""
        return Scaling(
            slopes=(self.slopes * slopes).round(6),
            intercepts=(self.intercepts * slopes + intercepts).round(6),
        )


def choose_shrinkage(logits: Floats, sample: Sample, anchor: Scaling | None = None) -> Shrinkage:
    """Return the shrinkage whose mean has the least weighted log loss on held-out patients."""
    labels, weights = sample.likelihood_terms(member_mean(logits))
    means = map(member_mean, out_of_fold(logits, sample, SHRINKAGES, anchor, sharpened=True))
    losses = [log_loss(np.nan_to_num(logit(mean)), labels, weights)[0] for mean in means]
    return SHRINKAGES[np.argmin(losses)]


def out_of_fold(
    logits: Floats,
    sample: Sample,
    shrinkages: Sequence[Shrinkage],
    anchor: Scaling | None,
    *,
    sharpened: bool,
) -> Iterator[Floats]:
    """For each shrinkage, yield the members' probabilities as calibrated on other patients.

    If `sharpened`, it is their plain mean that is calibrated, and otherwise each of them.
    """
    folds = [(held, logits[:, ~held], sample.take(~held)) for held in sample.folds(_FOLDS)]
    starts = [anchor or _shared_lines(rest, others) for _, rest, others in folds]
    fit = _fit_from if sharpened else _fit_members
    for shrinkage in shrinkages:
        members = np.empty_like(logits)
        for (held, rest, others), start in zip(folds, starts, strict=True):
            members[:, held] = fit(start, rest, others, shrinkage).apply(logits[:, held])
        yield sigmoid(members)


def fit_scaling(
    logits: Floats,
    sample: Sample,
    shrinkage: Shrinkage,
    anchor: Scaling | None = None,
    member_weights: Floats | None = None,
) -> Scaling:
    """Calibrate logits, (member, film, finding), so that the members' mean is calibrated.

    An `anchor` is an earlier calibration to shrink towards. Unlabelled findings keep it.
    `member_weights` are the members' in that mean, (member, finding).
    """
    start = anchor or _shared_lines(logits, sample)
    scaling = _fit_from(start, logits, sample, shrinkage, member_weights)
    if anchor is None:
        return scaling
    unlabelled = np.isnan(sample.prevalences)
    return Scaling(
        slopes=np.where(unlabelled, anchor.slopes, scaling.slopes),
        intercepts=np.where(unlabelled, anchor.intercepts, scaling.intercepts),
    )


def _shared_lines(logits: Floats, sample: Sample) -> Scaling:
    """Give each member one line for all findings, which puts focal and ZLPR on one scale."""
    ones = np.ones_like(logits[:, 0])
    return _fit_members(Scaling(slopes=ones, intercepts=0 * ones), logits, sample, _NO_STRAYING)


def _fit_from(
    start: Scaling,
    logits: Floats,
    sample: Sample,
    shrinkage: Shrinkage,
    member_weights: Floats | None = None,
) -> Scaling:
    scaling = _fit_members(start, logits, sample, shrinkage)
    return scaling.then(*_sharpen(scaling.apply(logits), sample, member_weights))


def _fit_members(start: Scaling, logits: Floats, sample: Sample, shrinkage: Shrinkage) -> Scaling:
    lines = np.array([_fit_member(member, sample, shrinkage) for member in start.apply(logits)])
    return start.then(lines[:, 0], lines[:, 1])


def _fit_member(logits: Floats, sample: Sample, shrinkage: Shrinkage) -> tuple[Floats, Floats]:
    """Return each finding's slope and intercept for one member's logits, (film, finding)."""
    labels, weights = sample.likelihood_terms(logits)
    pivots = pivots_of(sigmoid(logits), sample)
    centred = np.nan_to_num(logits - pivots)
    # The parameters are a shared slope and intercept, then each finding's departures from them.
    count = len(pivots)
    ones, own, none = np.ones((count, 1)), np.eye(count), np.zeros((count, count))
    to_slopes = np.hstack([ones, 0 * ones, own, none])
    to_levels = np.hstack([pivots[:, None], ones, none, own])

    def objective(parameters: Floats) -> tuple[float, Floats, Floats]:
        fitted = centred * (to_slopes @ parameters) + to_levels @ parameters
        loss, slope, curvature = log_loss(fitted, labels, weights)
        gradient = (slope * centred).sum(0) @ to_slopes + slope.sum(0) @ to_levels
        moment = curvature * centred
        mixed = to_slopes.T * moment.sum(0) @ to_levels
        hessian = to_slopes.T * (moment * centred).sum(0) @ to_slopes + mixed + mixed.T
        return loss, gradient, hessian + to_levels.T * curvature.sum(0) @ to_levels

    spread = np.repeat([_VAGUE_SD, shrinkage.slope_sd, shrinkage.intercept_sd], [2, count, count])
    parameters = minimise(objective, np.eye(len(spread))[0], spread)
    slopes = np.maximum(to_slopes @ parameters, _LEAST_SLOPE)
    return slopes, to_levels @ parameters - slopes * pivots


def _sharpen(
    logits: Floats, sample: Sample, member_weights: Floats | None
) -> tuple[Floats, Floats]:
    """Steepen all members alike: the mean of calibrated members is itself underconfident."""
    mean = member_mean(sigmoid(logits))
    labels, weights = sample.likelihood_terms(mean)
    pivots = pivots_of(mean, sample)
    centred = np.nan_to_num(logits - pivots)
    counted = ~np.isnan(logits) * (1 if member_weights is None else member_weights[:, None])
    shares = counted / np.maximum(counted.sum(0), 1e-12)

    def objective(line: Floats) -> tuple[float, Floats, Floats]:
        members = sigmoid(line[0] * centred + line[1] + pivots)
        mean = (shares * members).sum(0).clip(1e-9, 1 - 1e-9)
        loss, slope, curvature = log_loss(logit(mean), labels, weights)
        pull = shares * members * (1 - members)
        design = (np.array([(pull * centred).sum(0), pull.sum(0)]) / (mean * (1 - mean))).reshape(
            2, -1
        )
        return loss, design @ slope.ravel(), (design * curvature.ravel()) @ design.T

    slope, shift = minimise(objective, np.array([1.0, 0.0]), np.full(2, 0.3))
    slopes = np.full_like(pivots, max(slope, _LEAST_SLOPE))
    return slopes, shift + (1 - slopes) * pivots


def pivots_of(probabilities: Floats, sample: Sample) -> Floats:
    """Return each finding's logit about which a line can turn and barely change the mean."""
    return np.nan_to_num(logit(member_mean(probabilities, sample.weights)))
