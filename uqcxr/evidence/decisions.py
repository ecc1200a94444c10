"""How often the product's decisions are right: calls, triage, the gate and the heatmap's peak."""

from contextlib import suppress

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.bootstrap import group_totals, mean, ratio, totals
from uqcxr.evaluation.intervals import share_intervals, shares
from uqcxr.evaluation.localisation import pointing_hits
from uqcxr.evaluation.metrics import macro
from uqcxr.evidence.figures import ALL, exact, stack, tabulate
from uqcxr.evidence.scores import NAMES
from uqcxr.evidence.source import Source, remembered
from uqcxr.findings import FINDINGS
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN
from uqcxr.uncertainty.stored import Floats, Mask
from uqcxr.uncertainty.triage import URGENCY

TRIAGE, AT_RANDOM = "Triage", "At random"
BY_PROBABILITY, BY_URGENT = "Highest probability", "Highest urgent probability"
_ROUNDING = 1e-9


@remembered
def call_rates(source: Source) -> pd.DataFrame:
    """Return how the calls fall for each finding, and pooled over the findings."""
    present, known = source.labels == 1, ~np.isnan(source.labels)
    suspected, unlikely = (known & (source.calls == call) for call in (POSITIVE, NEGATIVE))
    rates = {
        "missed": (source.missed, present),
        "false_alarms": (source.false_alarms, source.labels == 0),
        "uncertain": (known & (source.calls == UNCERTAIN), known),
        "sensitivity": (suspected & present, present),
        "suspected_right": (suspected & present, suspected),
        "unlikely_right": (unlikely & ~present, unlikely),
    }
    tables = [
        shares(source.resamples, *map(with_pooled, masks), name=NAMES, figure=figure)
        for figure, masks in rates.items()
    ]
    healthy = (source.healthy & known.any(1))[:, None]
    alarmed = healthy & source.false_alarms.any(1, keepdims=True)
    return stack(
        *tables, shares(source.resamples, alarmed, healthy, name=ALL, figure="healthy_suspected")
    )


def need_calls(source: Source) -> None:
    if source.stated_calls is None:
        raise MissingEvidenceError(
            "This source holds probabilities but no calls, so it promises no error rates."
        )


@remembered
def triage_yield(source: Source) -> pd.DataFrame:
    """Return what triage catches, beside other rules that flag the same share of films."""
    flagged, weights = source.need_scored().assessment.flagged, source.weights
    share = float(np.average(flagged, weights=weights))
    urgent = source.probability[:, [FINDINGS.index(finding) for finding in URGENCY]]
    rules = {
        TRIAGE: flagged,
        BY_PROBABILITY: _highest(source.probability, weights, share),
        BY_URGENT: _highest(urgent, weights, share),
    }
    targets = {
        "flagged": np.ones(len(weights)),
        "pneumothorax_caught": source.labels[:, FINDINGS.index("Pneumothorax")] == 1,
        "errors_caught": (source.missed | source.false_alarms).sum(1),
        "misses_caught": source.missed.sum(1),
    }
    chosen = np.column_stack(list(rules.values()))
    caught = (
        shares(
            source.resamples, chosen * each[:, None], each[:, None], name=list(rules), figure=key
        )
        for key, each in targets.items()
    )
    by_chance = {key: np.array([share if each.any() else np.nan]) for key, each in targets.items()}
    return stack(*caught, exact(by_chance, [AT_RANDOM]))


def caught_within_budget(source: Source) -> pd.DataFrame:
    """Return the share of pneumothoraces read, if reading by priority stops at the review budget.

    Limits fitted on val may flag more than the budget here. The cut looks at no label, and is
    made anew in each resample. Films of equal priority fit together or not at all.
    """
    scored, resamples = source.need_scored(), source.resamples
    priorities, places = np.unique(-scored.assessment.priority, return_inverse=True)
    places[~scored.assessment.flagged] = -1
    ill = source.labels[:, [FINDINGS.index("Pneumothorax")]] == 1
    films, found = (
        group_totals(resamples, places, len(priorities), each) for each in (None, 1.0 * ill[:, 0])
    )
    budget = scored.fitted.settings.review_budget * totals(resamples, np.ones(ill.shape))
    read = films.cumsum(0) <= budget * (1 + _ROUNDING)
    caught = ratio((found * read).sum(0), totals(resamples, ill))
    return share_intervals(caught, resamples, ill, name=TRIAGE, figure="pneumothorax_caught")


def refusals(source: Source) -> pd.DataFrame:
    """Return the share of these films that the gate would refuse."""
    refused = source.need_scored().outputs.refused[:, None]
    return shares(source.resamples, refused, 1, name=source.title, figure="refused")


def gate_refusals(source: Source) -> pd.DataFrame:
    """Return the refusals here, at other hospitals, and on out-of-scope films where known."""
    tables = [refusals(each) for each in (source, *source.external)]
    with suppress(MissingEvidenceError):
        tables.append(source.aggregate("out_of_scope"))
    return stack(*tables)


@remembered
def pointing(source: Source) -> pd.DataFrame:
    """Return how often the consensus map's peak is in the box. Each boxed film counts once."""
    outputs = source.need_scored().outputs
    hits, central = (
        pointing_hits(outputs.films["film"], outputs.boxes, peaks)
        for peaks in (outputs.peaks, np.full_like(outputs.peaks, 0.5))
    )
    boxed = ~np.isnan(hits) & ~np.isnan(source.probability)
    if not boxed.any():
        raise MissingEvidenceError("These films have no radiologist's boxes.")
    resamples = source.unweighted().resamples
    tables = []
    for figure, inside in {"pointing": hits, "centre": central}.items():
        table = shares(resamples, boxed & (inside == 1), boxed, name=FINDINGS, figure=figure)
        overall = macro(mean(resamples, np.where(boxed, inside, np.nan)))
        tables += [
            table[table["of"] > 0],
            tabulate({figure: overall}, [ALL]).assign(of=boxed.sum()),
        ]
    return stack(*tables)


def with_pooled(cells: Mask) -> Floats:
    """Add each film's count over the findings as a last column, to go with NAMES."""
    return np.column_stack([cells, cells.sum(1)]).astype(np.float64)


def _highest(probability: Floats, weights: Floats, share: float) -> Mask:
    """Flag this share of the films: those whose likeliest finding is likeliest."""
    order = np.argsort(-np.fmax.reduce(probability, axis=1, initial=0))
    chosen = np.empty(len(order), bool)
    chosen[order] = weights[order].cumsum() - weights[order] / 2 <= share * weights.sum()
    return chosen
