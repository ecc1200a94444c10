"""What a threshold or a bin of probability means in films: curves, counts and reliability."""

from typing import Literal

import numpy as np
import pandas as pd

from uqcxr.evaluation import curves
from uqcxr.evaluation.bootstrap import Weights, ratio
from uqcxr.evaluation.intervals import intervals
from uqcxr.evaluation.metrics import Confusion, bin_edges
from uqcxr.evidence.metric_tables import stack
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.stored import Floats

Bins = Literal["fine", "mass", "width"]
# Most probabilities are under 0.1, where ten bins of equal width have one.
_FINE_EDGES = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6])
_THRESHOLDS = np.linspace(0.02, 1, 99) ** 2


@remembered
def all_curves(source: Source) -> pd.DataFrame:
    """Return the points of every finding's ROC and precision-recall curve."""
    source.need_estimable()
    tables = []
    for finding in source.estimable:
        thresholds, counts = _along_curve(source, finding, source.weights)
        rates = {
            rate: getattr(counts, rate) for rate in ("sensitivity", "specificity", "precision")
        }
        tables.append(pd.DataFrame({"finding": finding, "threshold": thresholds, **rates}))
    return stack(*tables)


@remembered
def curve(source: Source, finding: str) -> pd.DataFrame:
    """Return one finding's curve, with the interval of each rate at each threshold."""
    source.need_estimable(finding)
    thresholds, counts = _along_curve(source, finding, source.resamples)
    rates = {rate: getattr(counts, rate) for rate in ("sensitivity", "specificity", "precision")}
    return _side_by_side(thresholds, rates)


def per_thousand(source: Source, finding: str, threshold: float | None = None) -> pd.DataFrame:
    """Return how many of 1,000 films are found, missed, false alarms and cleared.

    There is a row for the threshold, or without one for each of a range.
    """
    source.need_estimable(finding)
    thresholds = _THRESHOLDS if threshold is None else np.array([threshold])
    counts = curves.confusion_along(*_column(source, finding), source.resamples, thresholds)
    films = np.sum(counts, axis=0)
    scaled = {outcome: 1000 * ratio(count, films) for outcome, count in counts._asdict().items()}
    return _side_by_side(thresholds, scaled)


@remembered
def reliability(source: Source, finding: str | None, bins: Bins) -> pd.DataFrame:
    """Return the reliability diagram of one finding, or of all pooled."""
    labels, probability = (
        x[:, source.columns_of(finding)] for x in (source.labels, source.probability)
    )
    edges = _FINE_EDGES
    if bins != "fine":
        known = ~np.isnan(labels)
        weights = np.broadcast_to(source.weights[:, None], known.shape)
        edges = bin_edges(probability[known], weights[known], bins)
    return curves.reliability(labels, probability, source.resamples, edges)


def _column(source: Source, finding: str) -> tuple[Floats, Floats]:
    index = source.findings.index(finding)
    return source.labels[:, index], source.probability[:, index]


def _along_curve(source: Source, finding: str, weights: Weights) -> tuple[Floats, Confusion]:
    thresholds = curves.curve_thresholds(*_column(source, finding))
    return thresholds, curves.confusion_along(*_column(source, finding), weights, thresholds)


def _side_by_side(thresholds: Floats, draws: dict[str, Floats]) -> pd.DataFrame:
    tables = (
        intervals(each).set_axis([name, f"{name}_low", f"{name}_high"], axis=1)
        for name, each in draws.items()
    )
    return pd.concat([pd.DataFrame({"threshold": thresholds}), *tables], axis=1)
