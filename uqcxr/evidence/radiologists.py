"""The model against radiologists who read the same films. Only aggregates leave this module."""

from dataclasses import replace
from itertools import combinations
from string import ascii_uppercase

import numpy as np
import pandas as pd

from uqcxr.datasets.labels import finding_columns
from uqcxr.errors import RunError
from uqcxr.evaluation import metrics
from uqcxr.evaluation.association import rank_correlation
from uqcxr.evaluation.bootstrap import MOST_SAMPLES
from uqcxr.evaluation.curves import confusion_along
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence.comparison import shared_films
from uqcxr.evidence.metric_tables import ALL, exact, stack, tabulate
from uqcxr.evidence.mistakes import cells_of
from uqcxr.evidence.scores import with_macro
from uqcxr.evidence.source import Source
from uqcxr.evidence.uncertainty import mean_by_tenth
from uqcxr.uncertainty.stored import Floats, Mask

LEAST_POSITIVES = 25
ABNORMAL = "Films that the radiologists call abnormal"
_PANEL = 3


def against_radiologists(
    test: Source, majority: pd.DataFrame, reads: list[pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Return the aggregates from a majority's labels and each radiologist's own.

    Films count once each: the test weights restore the mix of the whole test set, not of these.
    """
    rows, places = shared_films(test.films, majority)
    if not len(rows):
        raise RunError("The radiologists read none of the bundle's test films.")
    read = replace(test.take(rows).unweighted(), samples=MOST_SAMPLES)
    truth = np.where(np.isnan(read.probability), np.nan, _aligned(majority, read))
    tables = {
        "radiologists": _against_majority(read, truth),
        "label_doubts": _overruled(read, truth),
    }
    assessment = test.need_scored().assessment
    if (abnormal := assessment.abnormal) is not None:
        clear = assessment.tiers[rows] == "clear"
        stated = _abnormal(majority.iloc[places])
        tables["abnormal"] = _against_abnormal(read, stated, abnormal[rows], clear)
    if reads:
        readers = np.stack([_aligned(each, read) for each in reads])
        independent = _independent(readers, truth)
        if len(independent):
            tables["readers"] = _against_readers(read, truth, independent)
        if read.has_members and len(readers) > 1:
            tables |= _disagreement(read, readers)
    return {name: table.assign(films=len(rows)) for name, table in tables.items()}


def _against_majority(read: Source, truth: Floats) -> pd.DataFrame:
    common, names = _common(read, truth)
    areas = metrics.auroc(truth, read.probability, read.resamples)[common]
    positives = (truth == 1).sum(0)[common].astype(np.float64)
    return stack(
        exact({"positives": positives}, names[:-1]), tabulate({"auroc": with_macro(areas)}, names)
    )


def _abnormal(majority: pd.DataFrame) -> Floats:
    """Return (film, 1): the table's `Abnormal`, which covers more, or else any finding."""
    any_finding = majority[list(finding_columns(majority))].max(axis=1)
    return majority["Abnormal"].fillna(any_finding).to_numpy(np.float64)[:, None]


def _against_abnormal(read: Source, truth: Floats, score: Floats, clear: Mask) -> pd.DataFrame:
    areas, ill = metrics.auroc(truth, score[:, None], read.resamples), truth == 1
    cleared = shares(read.resamples, ill & clear[:, None], ill, name=ABNORMAL, metric="cleared")
    counts = {"positives": cleared["of"].to_numpy(), "films_cleared": cleared["count"].to_numpy()}
    return stack(tabulate({"auroc": areas}, [ABNORMAL]), exact(counts, [ABNORMAL]), cleared)


def _against_readers(read: Source, truth: Floats, readers: Floats) -> pd.DataFrame:
    """Set the model to each radiologist's specificity, anew in each resample."""
    common, names = _common(read, truth)
    tables = []
    for letter, answers in zip(ascii_uppercase, readers, strict=False):
        labels = np.where(np.isnan(answers), np.nan, truth)
        theirs = metrics.confusion(labels, answers, read.resamples)
        ours = np.full(theirs.found.shape, np.nan)
        for index in np.flatnonzero(common):
            scores = read.probability[:, index]
            thresholds = np.append(np.unique(scores), np.inf)
            along = confusion_along(labels[:, index], scores, read.resamples, thresholds)
            as_specific = along.specificity >= theirs.specificity[index] - 1e-9
            ours[index] = np.where(as_specific, along.sensitivity, 0).max(0)
        values = {
            "specificity": theirs.specificity,
            "sensitivity": theirs.sensitivity,
            "model_sensitivity": ours,
            "sensitivity_gap": ours - theirs.sensitivity,
        }
        table = tabulate({key: with_macro(each[common]) for key, each in values.items()}, names)
        tables.append(table.assign(reader=f"Radiologist {letter}"))
    return stack(*tables)


def _disagreement(read: Source, readers: Floats) -> dict[str, pd.DataFrame]:
    """Does aleatoric uncertainty tell where radiologists split, beyond the probability?"""
    probability, aleatoric, resamples = read.probability, read.parts.aleatoric, read.resamples
    disputed = np.where(np.isnan(probability), np.nan, np.ptp(readers, axis=0))
    common, names = _common(read, disputed)
    by_aleatoric, by_probability = (
        metrics.auroc(disputed, x, resamples) for x in (aleatoric, probability)
    )
    given = [probability, read.parts.total]
    values = {
        "auroc_aleatoric": by_aleatoric,
        "auroc_probability": by_probability,
        "difference": by_aleatoric - by_probability,
        "partial_correlation": rank_correlation(aleatoric, disputed, resamples, given=given),
    }
    return {
        "disputes": tabulate(
            {key: with_macro(each[common]) for key, each in values.items()}, names
        ),
        "disputes_by_tenth": mean_by_tenth(read, aleatoric, disputed).assign(readers=len(readers)),
    }


def _overruled(read: Source, truth: Floats) -> pd.DataFrame:
    """How often the majority overrules a label that the model doubts, and any other label."""
    known, doubted = ~np.isnan(truth + read.labels), cells_of(read, "label_doubts")
    groups = {"Likely label errors": known & doubted, "Other labels": known & ~doubted}
    among = np.column_stack([cells.sum(1) for cells in groups.values()])
    hits = np.column_stack([(cells & (truth != read.labels)).sum(1) for cells in groups.values()])
    return shares(read.resamples, hits, among, name=list(groups), metric="overruled")


def _independent(readers: Floats, truth: Floats) -> Floats:
    """Leave out the three whose majority the labels are, as they cannot be judged against it."""
    for panel in combinations(range(len(readers)), _PANEL):
        if not (np.abs(np.median(readers[list(panel)], axis=0) - truth) == 1).any():
            return np.delete(readers, panel, axis=0)
    return readers[:0]


def _common(read: Source, labels: Floats) -> tuple[Mask, list[str]]:
    common = (labels == 1).sum(0) >= LEAST_POSITIVES
    return common, [*np.array(read.findings)[common].tolist(), ALL]


def _aligned(labels: pd.DataFrame, read: Source) -> Floats:
    rows, places = shared_films(read.films, labels)
    aligned = np.full(read.labels.shape, np.nan)
    aligned[rows] = labels[list(read.findings)].to_numpy(np.float64)[places]
    return aligned
