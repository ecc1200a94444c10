"""HypUC (hyperfine uncertainty calibration) of the age that a film suggests. Ages are in years.

The members' Gaussians are mixed. Sigma then gets one global scale by maximum likelihood, and a
scale for each bin of predicted age. An entropy filter sets the widest estimates aside, and boosted
trees choose an age band. Coverage holds by predicted age. By true age it is lower at the extremes,
since a best estimate leans towards the common ages.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from uqcxr.uncertainty.conformal import upper_threshold
from uqcxr.uncertainty.decomposition import member_mean
from uqcxr.uncertainty.sample import Sample, effective_size, weighted_quantile
from uqcxr.uncertainty.stored import AnyFloats, Array, Floats, Mask, Stored
from uqcxr.uncertainty.trees import BoostedTrees, fit_trees

LEVEL = 0.95
ADULT_AGE = 18
LEAST_AGED_PATIENTS = 50
BANDS = ("under 18", "18 to 39", "40 to 64", "65 or over")
_BAND_EDGES = (ADULT_AGE, 40, 65)

_RELIABLE_SHARE = 0.9
# A third of the 1% of correct ages that may be flagged, as so far a tail is poorly estimated.
_MISMATCH_RATE = 0.003
_BLEND_SD = 0.2
_FILMS_A_BIN = 100
_MOST_BINS = 30

Step = Literal["members", "global", "hyperfine"]


def half_width(level: float) -> float:
    """Return how many sigmas a two-sided interval reaches each way: 1.96 at 95%."""
    return NormalDist().inv_cdf((1 + level) / 2)


@dataclass(frozen=True, eq=False)
class Ages:
    """The ages that films suggest. Each array is (film,)."""

    mean: Floats
    steps: dict[Step, Floats]
    """Sigma as the members give it, and after each step of calibration."""
    calibration: "AgeCalibration"

    @property
    def sigma(self) -> Floats:
        return self.steps["hyperfine"]

    @cached_property
    def low(self) -> Floats:
        return np.maximum(self.mean - half_width(LEVEL) * self.sigma, 0)

    @cached_property
    def high(self) -> Floats:
        return self.mean + half_width(LEVEL) * self.sigma

    @cached_property
    def entropy(self) -> Floats:
        return _entropy(self.sigma)

    @cached_property
    def reliable(self) -> Mask:
        """False for what the entropy filter sets aside: on val, the widest tenth."""
        return self.entropy <= self.calibration.entropy_limit

    @cached_property
    def plain_band(self) -> NDArray[np.intp]:
        """The band in which the mean lies, as an index into BANDS."""
        return band_of(self.mean)

    @cached_property
    def band(self) -> NDArray[np.intp]:
        """The band that the boosted trees choose from mean and sigma."""
        trees = self.calibration.trees
        return trees.predict(np.column_stack([self.mean, self.sigma])) if trees else self.plain_band


class Blend(Stored):
    """How the members' ages are mixed. It undoes their bias and their pull towards the middle."""

    slope: float
    offsets: Array
    """(member,): a member's age becomes slope * age + offset."""
    shares: Array
    """(member,): its weight in the mixture; 0 without an age head."""

    def combine(self, means: AnyFloats, sigmas: AnyFloats) -> tuple[Floats, Floats]:
        return combine(self.slope * means + self.offsets[:, None], sigmas, self.shares)


class AgeCalibration(Stored):
    """Calibrated sigma = bin's scale * global scale * the members' sigma."""

    blend: Blend | None = None
    """None for the members' plain mixture."""
    global_scale: float
    bin_edges: Array
    """The predicted ages at which one bin gives way to the next."""
    bin_scales: Array
    entropy_limit: float
    mismatch_sigmas: float
    """A stated age further than this from the mean may be another patient's."""
    trees: BoostedTrees | None
    """None where all of val lay in one band."""

    def estimate(self, means: AnyFloats, sigmas: AnyFloats) -> Ages:
        """Combine and calibrate the members' Gaussians, (member, film)."""
        mean, sigma = self.blend.combine(means, sigmas) if self.blend else combine(means, sigmas)
        scaled = self.global_scale * sigma
        hyperfine = self.bin_scales[np.searchsorted(self.bin_edges, mean)] * scaled
        return Ages(mean, {"members": sigma, "global": scaled, "hyperfine": hyperfine}, self)

    def mismatched(self, estimate: Ages, stated_ages: AnyFloats) -> Mask:
        return np.abs(stated_ages - estimate.mean) > self.mismatch_sigmas * estimate.sigma


def combine(
    means: AnyFloats, sigmas: AnyFloats, shares: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the mean and sigma of the members' mixture. Members without an age head are NaN."""
    mean = member_mean(means, shares)
    variance = member_mean(np.square(sigmas, dtype=np.float64) + (means - mean) ** 2, shares)
    return np.maximum(mean, 0), np.sqrt(variance)


def band_of(ages: AnyFloats) -> NDArray[np.intp]:
    return np.searchsorted(_BAND_EDGES, ages, side="right")


def fit_age(
    means: AnyFloats, sigmas: AnyFloats, ages: Floats, sample: Sample
) -> AgeCalibration | None:
    """Fit every step. Return None without an age head, or with too few patients of known age."""
    known = (member_mean(sigmas) > 0) & np.isfinite(ages)
    means, sigmas, ages, sample = means[:, known], sigmas[:, known], ages[known], sample.take(known)
    # One age for everyone is an anonymiser's stand-in.
    if len(set(sample.patients)) < LEAST_AGED_PATIENTS or np.ptp(ages) == 0:
        return None
    blend = _fit_blend(means, ages, sample.weights)
    mean, sigma = blend.combine(means, sigmas)
    weights, errors = sample.weights, np.abs(ages - mean)
    scale = round(float(np.sqrt(np.average((errors / sigma) ** 2, weights=weights))), 6)
    edges, bin_scales = _fit_bins(mean, errors / (scale * sigma), weights)
    sigma = bin_scales[np.searchsorted(edges, mean)] * scale * sigma
    # One wrong date of birth can lie any distance out, so a small sample's maximum is no limit.
    furthest = upper_threshold(errors / sigma, weights, sample.patients, _MISMATCH_RATE)
    bands = band_of(ages)
    return AgeCalibration(
        blend=blend,
        global_scale=scale,
        bin_edges=edges,
        bin_scales=bin_scales,
        entropy_limit=float(weighted_quantile(_entropy(sigma), weights, _RELIABLE_SHARE)),
        mismatch_sigmas=float(
            np.clip(np.nan_to_num(furthest, nan=3.5), half_width(1 - _MISMATCH_RATE), 5)
        ),
        trees=fit_trees(np.column_stack([mean, sigma]), bands, weights) if np.ptp(bands) else None,
    )


def _fit_blend(means: AnyFloats, ages: Floats, weights: Floats) -> Blend:
    """Regress age on the members' ages, with no negative weight, shrunk to their plain mean."""
    from scipy.optimize import nnls  # Too slow to import for analysis.

    aged = ~np.isnan(means).any(1)
    even = aged / aged.sum()
    means = np.nan_to_num(means.astype(np.float64))
    centres, middle = np.average(means, 1, weights), np.average(ages, weights=weights)
    design, target = means.T - centres, ages - middle
    noise = np.sqrt(np.average((target - design @ even) ** 2, weights=weights))
    roots = np.sqrt(weights * effective_size(weights) / weights.sum())
    prior = noise / _BLEND_SD
    coefficients, _ = nnls(
        np.vstack([design * roots[:, None], prior * np.eye(len(even))]),
        np.concatenate([target * roots, prior * even]),
    )
    # Members that know nothing of age keep a share, so that the mixture has a sigma.
    coefficients = aged * np.maximum(coefficients, 1e-3)
    slope = coefficients.sum()
    return Blend(
        slope=round(float(slope), 6),
        offsets=(aged * (middle - slope * centres)).round(6),
        shares=(coefficients / slope).round(6),
    )


def _fit_bins(mean: Floats, sigmas_out: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give each bin of predicted age the scale that covers LEVEL of it, shrunk to the whole's."""
    count = int(np.clip(effective_size(weights) // _FILMS_A_BIN, 1, _MOST_BINS))
    edges = np.unique(
        weighted_quantile(mean, weights, np.arange(1, count + 1) / count)[:-1].round(2)
    )
    bins = np.searchsorted(edges, mean)
    overall = weighted_quantile(sigmas_out, weights, LEVEL)
    reaches = np.full(len(edges) + 1, overall)
    for index in np.unique(bins):
        rows = bins == index
        size = effective_size(weights[rows])
        own = weighted_quantile(sigmas_out[rows], weights[rows], LEVEL)
        reaches[index] += (own - overall) * size / (size + _FILMS_A_BIN)
    return edges, (reaches / half_width(LEVEL)).round(6)


def _entropy(sigma: Floats) -> Floats:
    entropy: Floats = np.log(2 * np.pi * np.e * sigma**2) / 2
    return entropy
