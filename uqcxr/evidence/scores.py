"""Discrimination, calibration and uncertainty: by finding, by method and by member."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from uqcxr.evaluation import metrics
from uqcxr.evaluation.bootstrap import Weights, mean, ratio
from uqcxr.evaluation.intervals import intervals, recentred, share_intervals
from uqcxr.evaluation.thresholds import f1_thresholds
from uqcxr.evidence.metric_tables import ALL, ENSEMBLE, exact, stack, tabulate
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.calibration import METHOD_TITLES
from uqcxr.uncertainty.decomposition import member_mean
from uqcxr.uncertainty.stored import Floats

UNCERTAINTIES = ("total", "aleatoric", "epistemic")
YES_OR_NO = ("f1", "sensitivity", "specificity")
BASELINE = "Always the prevalence"

_METRICS: dict[str, Callable[[Floats, Floats, Weights], Floats]] = {
    "auroc": metrics.auroc,
    "auprc": metrics.auprc,
    "prevalence": metrics.prevalence,
    "brier": metrics.brier,
    "prevalence_brier": metrics.prevalence_brier,
    "nll": metrics.nll,
    "ece": lambda y, p, weights: recentred(metrics.ece(y, p, weights)),
    "ece_mass": lambda y, p, weights: recentred(metrics.ece(y, p, weights, "mass")),
}
_MOST_SIZES = 9
_SUBSETS_A_SIZE = 3


@remembered
def draws(source: Source, metric: str) -> Floats:
    """Return a metric for each finding, (finding, draw)."""
    if metric in UNCERTAINTIES:
        return mean(source.resamples, getattr(source.parts, metric))
    if metric in YES_OR_NO:
        counts = metrics.confusion(source.labels, source.answers, source.resamples)
        return np.asarray(getattr(counts, metric))
    return _METRICS[metric](source.labels, source.probability, source.resamples)


def with_macro(by_finding: Floats) -> Floats:
    """Add the mean of the findings as a last row, to go with a source's `names`."""
    return np.concatenate([by_finding, metrics.macro(by_finding)[None]])


@remembered
def by_finding(source: Source, *keys: str) -> pd.DataFrame:
    """Return these metrics for each finding, and their macro mean."""
    if len(keys) > 1:
        return stack(*(by_finding(source, metric) for metric in keys))
    (metric,), labels = keys, source.labels
    cases = {"prevalence": labels >= 0, "sensitivity": labels == 1, "specificity": labels == 0}
    each = draws(source, metric)
    table = (
        share_intervals(each, source.resamples, cases[metric], name=source.findings, metric=metric)
        if metric in cases
        else intervals(each, name=source.findings, metric=metric)
    )
    return stack(table, intervals(metrics.macro(each), name=ALL, metric=metric))


@remembered
def full_table(source: Source) -> pd.DataFrame:
    """Return the paper's Table III, with the metrics that it lacks."""
    return stack(
        exact({"positives": (source.labels == 1).sum(0).astype(np.float64)}, source.findings),
        by_finding(source, "prevalence", "auroc", "auprc"),
        exact({"threshold": source.thresholds}, source.findings),
        by_finding(source, *YES_OR_NO, "brier", "prevalence_brier", "nll", "ece", "ece_mass"),
        *([by_finding(source, *UNCERTAINTIES)] if source.has_members else []),
    )


def common_findings(source: Source, least_positives: int) -> list[str]:
    positives = zip(source.findings, (source.labels == 1).sum(0), strict=True)
    return [finding for finding, count in positives if count >= least_positives]


def macro_of(source: Source, metric: str, findings: Sequence[str]) -> pd.DataFrame:
    each = draws(source, metric)[np.isin(source.findings, findings)]
    return tabulate({metric: metrics.macro(each)}, [ALL])


@remembered
def brier_gains(source: Source) -> pd.DataFrame:
    """Return the share by which the Brier score beats always answering with the prevalence."""
    brier, baseline = (with_macro(draws(source, each)) for each in ("brier", "prevalence_brier"))
    return tabulate({"brier_gain": 1 - ratio(brier, baseline)}, source.names)


@remembered
def pooled_calibration(source: Source) -> pd.DataFrame:
    arrays = source.labels, source.probability, source.resamples
    values = {
        "slope": metrics.calibration_slope(*arrays),
        "observed_over_expected": metrics.observed_over_expected(*arrays),
    }
    return stack(tabulate(values, [ALL]), brier_gains(source)[-1:])


@remembered
def by_method(source: Source, *keys: str) -> pd.DataFrame:
    """Return macro metrics for each way to combine the members, and for the prevalence."""
    methods = each_method(source)
    prevalence = metrics.prevalence(source.labels, source.probability, source.weights)
    methods[BASELINE] = np.broadcast_to(prevalence, source.labels.shape)
    table = {
        metric: np.array([_macro(source, metric, each) for each in methods.values()])
        for metric in keys
    }
    return tabulate(table, list(methods))


@remembered
def by_member(source: Source) -> pd.DataFrame:
    """Return each member's macro AUROC, the ensemble's, and its paired gain over their mean."""
    areas, ensemble = _member_areas(source), metrics.macro(draws(source, "auroc"))
    return stack(
        tabulate({"auroc": np.vstack([areas, ensemble])}, [*member_names(source), ENSEMBLE]),
        intervals(ensemble - metrics.macro(areas), name=ENSEMBLE, metric="difference"),
    )


def with_f1(
    source: Source, table: pd.DataFrame, models: Callable[[Source], dict[str, Floats]]
) -> pd.DataFrame:
    """Add each model's macro F1, at the user's threshold or its own best on val. Needs val."""
    if (val := source.val) is None:
        return table
    scores, on_val = {}, models(val)
    for name, probability in models(source).items():
        thresholds = (
            source.thresholds
            if source.has_one_threshold
            else f1_thresholds(val.labels, on_val[name], val.weights)
        )
        answers = metrics.decide(probability, thresholds)
        scores[name] = metrics.macro(metrics.confusion(source.labels, answers, source.resamples).f1)
    return stack(table, tabulate({"f1": np.array(list(scores.values()))}, list(scores)))


def each_method(source: Source) -> dict[str, Floats]:
    scored = source.need_scored()
    compared = scored.fitted.calibration.compare(
        scored.outputs.logits, scored.outputs.dropout_logits
    )
    return {METHOD_TITLES[method]: probability for method, probability in compared.items()}


def each_member(source: Source) -> dict[str, Floats]:
    members = dict(zip(member_names(source), source.members, strict=True))
    return members | {ENSEMBLE: source.probability}


def member_names(source: Source) -> tuple[str, ...]:
    return source.member_names or tuple(f"Member {i + 1}" for i in range(len(source.members)))


@remembered
def by_ensemble_size(source: Source) -> pd.DataFrame:
    """Return what ensembles of each size gain in macro AUROC on their own average member.

    Each size is the mean of a few subsets. Setting each against its own members keeps a lucky
    choice of members from looking like a gain.
    """
    alone, count = _member_areas(source), len(source.members)
    order = np.random.default_rng(0).permutation(count)
    sizes = np.unique(np.linspace(1, count, _MOST_SIZES).round().astype(int))
    gains = [np.zeros(alone.shape[1])]
    for size in sizes[1:]:
        starts = np.arange(_SUBSETS_A_SIZE if size < count else 1) * count // _SUBSETS_A_SIZE
        subsets = [np.roll(order, -start)[:size] for start in starts]
        together = [_macro(source, "auroc", member_mean(source.members[each])) for each in subsets]
        gains.append(np.mean(together, axis=0) - alone[np.concatenate(subsets)].mean(0))
    return intervals(np.array(gains), members=sizes)


@remembered
def _member_areas(source: Source) -> Floats:
    source.need_members()
    return np.array([_macro(source, "auroc", member) for member in source.members])


def _macro(source: Source, metric: str, probability: Floats) -> Floats:
    return metrics.macro(_METRICS[metric](source.labels, probability, source.resamples))
