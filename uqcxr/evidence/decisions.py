"""How often the product's decisions are right: calls, triage, tiers and the gate."""

from contextlib import suppress

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.bootstrap import group_totals, ratio, totals
from uqcxr.evaluation.intervals import share_intervals, shares
from uqcxr.evidence.metric_tables import ALL, exact, stack
from uqcxr.evidence.source import Source, remembered
from uqcxr.presentation.answer import TIER_WORDS
from uqcxr.results import TIERS
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN
from uqcxr.uncertainty.stored import Floats, Mask

TRIAGE, AT_RANDOM = "Triage", "At random"
BY_PROBABILITY, BY_URGENT = "Highest probability", "Highest urgent probability"
QUEUED = "The first three"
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
        shares(source.resamples, *map(with_pooled, masks), name=source.names, metric=metric)
        for metric, masks in rates.items()
    ]
    healthy = (source.healthy & known.any(1))[:, None]
    alarmed = healthy & source.false_alarms.any(1, keepdims=True)
    return stack(
        *tables, shares(source.resamples, alarmed, healthy, name=ALL, metric="healthy_suspected")
    )


def need_calls(source: Source) -> None:
    if source.stated_calls is None:
        raise MissingEvidenceError(
            "This source holds probabilities but no calls, so it promises no error rates."
        )


@remembered
def triage_yield(source: Source) -> pd.DataFrame:
    """Return what triage catches, beside other rules that flag the same share of films."""
    scored, weights = source.need_scored(), source.weights
    flagged = scored.assessment.flagged
    share = float(np.average(flagged, weights=weights))
    rules = {TRIAGE: flagged, BY_PROBABILITY: _highest(source.probability, weights, share)}
    if any(urgent := [each.tier == "critical" for each in scored.fitted.findings]):
        rules[BY_URGENT] = _highest(source.probability[:, urgent], weights, share)
    targets = {
        "flagged": np.ones(len(weights)),
        **_pneumothoraces(source),
        "errors_caught": (source.missed | source.false_alarms).sum(1),
        "misses_caught": source.missed.sum(1),
    }
    chosen = np.column_stack(list(rules.values()))
    caught = (
        shares(
            source.resamples, chosen * each[:, None], each[:, None], name=list(rules), metric=key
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
    source.need_estimable("Pneumothorax")
    ill = source.labels[:, source.columns_of("Pneumothorax")] == 1
    films, found = (
        group_totals(resamples, places, len(priorities), each) for each in (None, 1.0 * ill[:, 0])
    )
    budget = scored.fitted.settings.review_budget * totals(resamples, np.ones(ill.shape))
    read = films.cumsum(0) <= budget * (1 + _ROUNDING)
    caught = ratio((found * read).sum(0), totals(resamples, ill))
    return share_intervals(caught, resamples, ill, name=TRIAGE, metric="pneumothorax_caught")


@remembered
def tier_shares(source: Source) -> pd.DataFrame:
    """Return the share of films, and of pneumothoraces, in each tier and in the first three."""
    inside = source.need_scored().assessment.tiers[:, None] == np.array(TIERS)
    inside = np.column_stack([inside, inside[:, :3].any(1)])
    names = [*(TIER_WORDS[tier] for tier in TIERS), QUEUED]
    targets = {"share": np.ones(len(inside), bool), **_pneumothoraces(source)}
    return stack(
        *(
            shares(source.resamples, inside & each[:, None], each[:, None], name=names, metric=key)
            for key, each in targets.items()
        )
    )


def notices(source: Source) -> pd.DataFrame:
    """Return the share of films that get a notice, here and at other hospitals."""
    tables = []
    for each in (source, *source.external):
        if (noticed := each.need_scored().outputs.noticed) is None:
            raise MissingEvidenceError("This bundle cannot show notices: its outputs hold none.")
        tables.append(
            shares(each.resamples, noticed[:, None], 1, name=each.title, metric="noticed")
        )
    return stack(*tables)


def refusals(source: Source) -> pd.DataFrame:
    """Return the share of these films that the gate would refuse."""
    refused = source.need_scored().outputs.refused[:, None]
    return shares(source.resamples, refused, 1, name=source.title, metric="refused")


def gate_refusals(source: Source) -> pd.DataFrame:
    """Return the refusals here, at other hospitals, and on out-of-scope films where known."""
    tables = [refusals(each) for each in (source, *source.external)]
    with suppress(MissingEvidenceError):
        tables.append(source.aggregate("out_of_scope"))
    return stack(*tables)


def with_pooled(cells: Mask) -> Floats:
    """Add each film's count over the findings as a last column, to go with `Source.names`."""
    return np.column_stack([cells, cells.sum(1)]).astype(np.float64)


def _pneumothoraces(source: Source) -> dict[str, Mask]:
    if "Pneumothorax" not in source.findings:
        return {}
    return {"pneumothorax_caught": source.labels[:, source.findings.index("Pneumothorax")] == 1}


def _highest(probability: Floats, weights: Floats, share: float) -> Mask:
    """Flag this share of the films: those whose likeliest finding is likeliest."""
    order = np.argsort(-np.fmax.reduce(probability, axis=1, initial=0))
    chosen = np.empty(len(order), bool)
    chosen[order] = weights[order].cumsum() - weights[order] / 2 <= share * weights.sum()
    return chosen
