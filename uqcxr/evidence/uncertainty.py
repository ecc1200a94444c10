"""What uncertainty is good for: does it go with errors, strange films and scattered heatmaps?"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from uqcxr.evaluation import metrics
from uqcxr.evaluation.association import correlation_of_findings, rank_correlation
from uqcxr.evaluation.bootstrap import MOST_SAMPLES, group_totals, mean, ratio
from uqcxr.evaluation.curves import remaining_mean
from uqcxr.evaluation.intervals import intervals
from uqcxr.evidence.metric_tables import exact, stack, tabulate
from uqcxr.evidence.scores import by_finding, with_macro
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.decomposition import member_mean
from uqcxr.uncertainty.sample import weighted_quantile
from uqcxr.uncertainty.stored import Floats

QUANTILES = {"p05": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95}
_DEFERRED = np.arange(0, 0.81, 0.05).round(2)


def against_auroc(source: Source, kind: str) -> tuple[dict[str, float], dict[str, float]]:
    """Return an uncertainty's correlation with AUROC, plain and with prevalence held fixed."""
    tables = (by_finding(source, each) for each in (kind, "auroc", "prevalence"))
    x, auroc, share = (table["value"].to_numpy()[:-1] for table in tables)
    log_share = np.log(np.where(share > 0, share, np.nan))
    return correlation_of_findings(x, auroc), correlation_of_findings(x, auroc, log_share)


@remembered
def deferral(source: Source, finding: str | None) -> pd.DataFrame:
    """Return the share of wrong yes-or-no answers that is left as films are deferred, by rule."""
    source.need_estimable(finding)
    columns = source.columns_of(finding)
    wrong = _film_means(np.abs(source.labels - source.answers)[:, columns])
    rules = {"Total uncertainty": source.parts.total}
    if source.has_members:
        rules["Epistemic uncertainty"] = source.parts.epistemic
    rules["Probability alone"] = source.probability
    return stack(
        *(
            remaining_mean(
                wrong, _film_means(each[:, columns]), source.resamples, _DEFERRED
            ).assign(name=rule)
            for rule, each in rules.items()
        )
    )


def epistemic_by_set(sets: Mapping[str, Source]) -> pd.DataFrame:
    """Return a film's mean epistemic uncertainty in each set of films, against the first set.

    It grows with the probability, so `rank` places it among val films of like probability.
    """
    tables, reference = [], None
    for seed, (name, source) in enumerate(sets.items()):
        source.need_members()
        rank = source.need_scored().assessment.disagreement_rank
        values = np.column_stack([_film_means(source.parts.epistemic), _film_means(rank)])
        means = mean(replace(source, samples=MOST_SAMPLES, seed=seed).resamples, values)
        reference = means if reference is None else reference
        found = {"epistemic": means[0]}
        if seed:
            found |= {
                "ratio": ratio(means[0], reference[0]),
                "rank_rise": means[1] - reference[1],
            }
        spread = weighted_quantile(values[:, 0], source.weights, list(QUANTILES.values()))
        table = stack(
            exact({"films": np.array([len(values)], float)}, [name]), tabulate(found, [name])
        )
        tables.append(table.assign(**dict(zip(QUANTILES, spread, strict=True))))
    return stack(*tables)


@remembered
def epistemic_elsewhere(source: Source) -> pd.DataFrame:
    """Return the stored table, which has out-of-scope films, or else one of other hospitals'."""
    if source.external and isinstance(source.aggregates, str):
        return epistemic_by_set({each.title: each for each in (source, *source.external)})
    return source.aggregate("epistemic")


@remembered
def heatmap_correlation(source: Source) -> pd.DataFrame:
    """Return how epistemic uncertainty goes with the heatmaps' disagreement, by finding."""
    source.need_members()
    arrays = source.parts.epistemic, source.need_maps().map_disagreement, source.resamples
    values = {
        "correlation": rank_correlation(*arrays),
        "partial_correlation": rank_correlation(*arrays, given=[source.probability]),
    }
    return tabulate({key: with_macro(each) for key, each in values.items()}, source.names)


def mean_by_tenth(source: Source, ranked: Floats, values: Floats) -> pd.DataFrame:
    """Return the mean of `values` in each tenth of `ranked`, pooling two (film, finding) arrays."""
    known = ~np.isnan(ranked + values)
    weights = np.broadcast_to(source.weights[:, None], known.shape)
    edges = metrics.bin_edges(ranked[known], weights[known], "mass")
    tenths = np.where(known, metrics.bin_of(ranked, edges), -1)

    def pooled(terms: Floats) -> Floats:
        columns = zip(tenths.T, terms.T, strict=True)
        return np.asarray(
            sum(group_totals(source.resamples, t, len(edges) + 1, x) for t, x in columns)
        )

    sizes = pooled(np.ones(known.shape))
    return intervals(
        ratio(pooled(values), sizes),
        centre=ratio(pooled(ranked), sizes)[:, 0],
        of=np.bincount(tenths[known], minlength=len(edges) + 1),
    ).dropna()


def _film_means(cells: Floats) -> Floats:
    return member_mean(cells.T)
