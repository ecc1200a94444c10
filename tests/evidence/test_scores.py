from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as oracle

from tests.evidence.made_up import small_source
from uqcxr.bundle.fitted import Settings
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import (
    ages,
    answers,
    decisions,
    mistakes,
    operating,
    outlines,
    scores,
    uncertainty,
)
from uqcxr.evidence.metric_tables import ALL, pick, tabulate
from uqcxr.evidence.one_film import labels_on, with_stored_answers
from uqcxr.evidence.source import Scored
from uqcxr.findings import NIH_NAMES
from uqcxr.results import Analysis

EFFUSION = NIH_NAMES.index("Effusion")
HALF = np.array([0.5])


def test_table_three_is_scikit_learns_at_the_thresholds_from_val(source, bundle):
    val = bundle.outputs("val")
    on_val = bundle.fitted.assess_outputs(val).probability[:, EFFUSION]
    precision, recall, thresholds = oracle.precision_recall_curve(
        val.labels[:, EFFUSION], on_val, sample_weight=val.weights
    )
    threshold = thresholds[(precision * recall / (precision + recall + 1e-12)).argmax()]
    labels, probability = source.labels[:, EFFUSION], source.probability[:, EFFUSION]
    weighted = {"sample_weight": source.weights}
    expected = {
        "threshold": threshold,
        "auroc": oracle.roc_auc_score(labels, probability, **weighted),
        "f1": oracle.f1_score(labels, probability >= threshold, **weighted),
        "brier": oracle.brier_score_loss(labels, probability, **weighted),
        "total": np.average(stats.bernoulli(probability).entropy(), weights=source.weights),
    }
    table = scores.full_table(source)
    assert {key: pick(table, key, "Effusion")["value"] for key in expected} == pytest.approx(
        expected
    )


def test_f1_without_val_is_not_fitted_to_the_films_that_it_scores():
    """On pure noise, a threshold fitted to the same films would look better than it is."""
    gains = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        noise = small_source(rng.random(100) < 0.1, [rng.random(100)])
        own = noise.probability[:, 0] >= noise.thresholds[0]
        fitted = oracle.f1_score(noise.labels[:, 0], own)
        gains.append(fitted - scores.draws(noise, "f1")[0, 0])
    assert np.mean(gains) > 0.05


def test_the_weighted_method_is_the_product_and_the_baseline_knows_nothing(source):
    table = scores.by_method(source, "auroc", "brier")
    whole = scores.by_finding(source, "brier", "prevalence_brier")
    for method, metric in {"Weighted mean": "brier", scores.BASELINE: "prevalence_brier"}.items():
        assert pick(table, "brier", method)["value"] == pytest.approx(pick(whole, metric)["value"])
    assert pick(table, "auroc", scores.BASELINE)["value"] == pytest.approx(0.5)


@pytest.mark.parametrize("changes", [{}, {"stated_thresholds": np.full(14, 0.5)}])
def test_the_products_f1_is_the_same_in_every_table(source, changes):
    source = replace(source, **changes)
    f1 = pick(scores.by_finding(source, "f1"), "f1")["value"]
    for models, name in {
        scores.each_method: "Weighted mean",
        scores.each_member: "Ensemble",
    }.items():
        table = scores.with_f1(source, scores.by_member(source), models)
        assert pick(table, "f1", name)["value"] == pytest.approx(f1)


def test_the_gain_by_size_ends_at_the_ensembles_over_its_average_member(source):
    sizes = scores.by_ensemble_size(source)
    *alone, together = (
        oracle.roc_auc_score(source.labels, each, sample_weight=source.weights)
        for each in (*source.members, source.members.mean(0))
    )
    assert sizes["members"].tolist() == [1, 2, 3]
    assert sizes["value"].iloc[[0, -1]].tolist() == pytest.approx([0, together - np.mean(alone)])


def test_calls_are_counted_with_weights_and_pooled_over_findings(source):
    table, weights = decisions.call_rates(source), source.weights[:, None]
    present, calls = source.labels == 1, source.calls
    cells = {
        "missed": (calls == -1, present),
        "false_alarms": (calls == 1, ~present),
        "uncertain": (calls == 0, present | ~present),
        "suspected_right": (present, calls == 1),
        "unlikely_right": (~present, calls == -1),
    }
    for metric, (hits, among) in cells.items():
        expected = (weights * (hits & among)).sum() / (weights * among).sum()
        assert pick(table, metric)["value"] == pytest.approx(expected)


def test_triage_is_compared_with_rules_that_flag_as_many_films(source):
    table = decisions.triage_yield(source)
    flagged, ill = source.scored.assessment.flagged, source.films["Pneumothorax"] == 1
    share = np.average(flagged, weights=source.weights)
    assert table[table["metric"] == "flagged"]["value"].tolist() == pytest.approx(
        [share] * 4, abs=0.003
    )
    assert pick(table, "pneumothorax_caught", decisions.TRIAGE)["value"] == pytest.approx(
        np.average(flagged[ill], weights=source.weights[ill])
    )


@pytest.mark.parametrize("budget", [0.03, 0.1, 1])
def test_within_the_budget_only_the_foremost_flagged_films_are_read(source, budget):
    """The limits stay, so they flag more than the small budgets and less than the large one."""
    fitted = source.scored.fitted.model_copy(update={"settings": Settings(review_budget=budget)})
    source = replace(source, scored=Scored(source.scored.outputs, fitted))
    films = source.films.assign(priority=source.scored.assessment.priority)
    films = films.sort_values("priority", ascending=False)
    read = (films["priority"] > 0) & (films["weight"].cumsum() <= budget * films["weight"].sum())
    expected = np.average(read, weights=films["weight"] * films["Pneumothorax"])
    row = decisions.caught_within_budget(source).iloc[0]
    assert row["low"] < row["value"] == pytest.approx(expected)
    assert row["value"] < row["high"]


def test_pointing_counts_each_boxed_film_once(source):
    table = outlines.pointing(source)
    assert pick(table, "pointing")["value"] == pytest.approx(30 / 40)
    assert pick(table, "centre")["value"] == 0
    assert pick(table, "centre")["high"] == pick(table, "centre", "Effusion")["high"] > 0
    assert set(table["name"]) == {"Effusion", ALL}


def test_overlap_is_given_for_the_regions_shown_and_for_all(source):
    shown = (source.calls[:30, EFFUSION] != -1).sum()
    table = outlines.overlap(source)
    assert 0 < shown < 30
    assert pick(table, "overlap_any")["value"] == pytest.approx(0.5 * 30 / 40)
    assert pick(table, "overlap", "Effusion")["value"] == pytest.approx(0.5 * shown / 40)
    never = Scored(source.scored.outputs, source.scored.fitted.model_copy(update={"maps": None}))
    assert pick(outlines.overlap(replace(source, scored=never)), "overlap")["value"] == 0


def test_tiers_and_notices_are_weighted_shares(source):
    table, tiers = decisions.tier_shares(source), source.scored.assessment.tiers
    queued, weights = np.isin(tiers, ["critical", "actionable", "doubtful"]), source.weights
    ours = [
        pick(table, "share", "Probably clear"),
        pick(table, "share", decisions.QUEUED),
        pick(table, "pneumothorax_caught", decisions.QUEUED),
        decisions.notices(source).iloc[0],
    ]
    assert [row["value"] for row in ours] == pytest.approx(
        [
            np.average(tiers == "clear", weights=weights),
            np.average(queued, weights=weights),
            np.average(queued, weights=weights * source.films["Pneumothorax"]),
            weights[::10].sum() / weights.sum(),
        ]
    )


def test_the_viewer_is_given_the_sources_numbers(source):
    copy = Analysis(
        file="a", status="ok", bundle="b", findings=source.scored.assessment.findings(0)
    )
    ours = with_stored_answers(copy, source, 5)
    assert [each.probability for each in ours.findings.values()] == source.probability[5].tolist()
    assert ours.tier == source.scored.assessment.tiers[5]


def test_a_threshold_splits_a_thousand_films():
    source = small_source([1, 1, 0, 0, 0], [[0.9, 0.2, 0.5, 0.1, 0.1]])
    row = operating.per_thousand(source, "Effusion", 0.5).iloc[0]
    assert row[["found", "missed", "false_alarms", "cleared"]].tolist() == [200, 200, 200, 400]


def test_the_drawn_curve_has_the_stated_area(source):
    curve = operating.curve(source, "Effusion")
    area = np.trapezoid([1, *curve["sensitivity"], 0], [0, *curve["specificity"], 1])
    assert area == pytest.approx(scores.draws(source, "auroc")[EFFUSION, 0], abs=0.01)


@pytest.mark.parametrize("bins", ["fine", "mass", "width"])
def test_reliability_bins_hold_every_answer_once(source, bins):
    table = operating.reliability(source, None, bins)
    assert (table["of"].sum(), table["count"].sum()) == (source.labels.size, source.labels.sum())
    assert table["said"].between(table["above"], table["up_to"]).all()


def test_deferring_the_uncertain_films_removes_their_errors():
    sure, unsure = [0.99, 0.01] * 40, [0.4, 0.6] * 10
    source = small_source([1, 0] * 50, [sure + unsure], stated_thresholds=HALF)
    table = uncertainty.deferral(source, "Effusion")
    left = table[table["name"] == "Total uncertainty"].set_index("deferred")["value"]
    assert left[[0, 0.1, 0.2]].tolist() == pytest.approx([20 / 100, 10 / 90, 0])


def test_epistemic_uncertainty_rises_where_the_members_are_noisier(source):
    table = uncertainty.epistemic_by_set(
        {"Test": source, "Noisy": source.external[0], "Same": source}
    )
    noisy, same = (pick(table, "ratio", name) for name in ("Noisy", "Same"))
    assert noisy["low"] > 2
    assert same["low"] < 1 < same["high"]


def test_age_error_and_coverage(source):
    estimate, stated = source.scored.assessment.ages, source.films["age"]
    table = ages.age_metrics(source)
    inside = np.abs(stated - estimate.mean) <= stats.norm.ppf(0.975) * estimate.sigma
    assert pick(table, "mae", ages.AGE)["value"] == pytest.approx(
        oracle.mean_absolute_error(stated, estimate.mean, sample_weight=source.weights)
    )
    assert pick(table, "coverage", ages.AGE)["value"] == pytest.approx(
        np.average(inside, weights=source.weights)
    )
    assert ages.coverage_by_decade(source)["of"].sum() == len(stated)


@pytest.mark.parametrize(
    ("table", "lacking"),
    [
        (scores.by_member, "`member` column"),
        (ages.age_metrics, "raw outputs"),
        (decisions.need_calls, "no calls"),
    ],
)
def test_plain_probabilities_say_what_they_lack(table, lacking):
    with pytest.raises(MissingEvidenceError, match=lacking):
        table(small_source([1, 0], [[0.8, 0.1]]))


def test_thin_evidence_is_called_thin(source):
    few = small_source([1, 0, 0], [[0.8, 0.1, 0.2]])
    assert "only 3 patients" in few.warnings[0]
    assert few.scarce == ("Effusion",)
    assert not source.warnings + source.scarce


def test_finding_all_of_three_is_not_a_certain_sensitivity():
    source = small_source([1] * 3 + [0] * 9, [[0.9] * 3 + [0.1] * 9], stated_thresholds=HALF)
    table = scores.full_table(source)
    for metric, count in {"sensitivity": 3, "specificity": 9}.items():
        wilson = stats.binomtest(count, count).proportion_ci(method="wilson")
        assert pick(table, metric, "Effusion")["low"] == pytest.approx(wilson.low)


def test_a_healthy_film_has_no_finding_that_is_unsure_or_that_the_model_lacks():
    source = small_source([0, 0, np.nan, 1, 0], [[0.1, 0.9, 0.9, 0.9, 0.9]], stated_thresholds=HALF)
    source = replace(source, films=source.films.assign(Hernia=[0, 1, 0, 0, np.nan], Mass=np.nan))
    healthy = pick(decisions.call_rates(source), "healthy_suspected")
    assert mistakes.films_labelled(source, "No finding").tolist() == [True] + [False] * 4
    assert healthy[["count", "of"]].tolist() == [0, 1]
    assert [labels_on(source, row) for row in (0, 1, 4)] == [
        "No finding",
        "Hernia",
        "unsure or blank: Hernia",
    ]


def test_swapped_ages_are_drawn_by_weight(source):
    """Among patients of one age, a swap cannot be noticed."""
    alike = source.films["age"].between(50, 53)
    source = replace(source, films=source.films.assign(weight=alike.astype(float)))
    assert pick(ages.age_metrics(source), "mismatch_swapped", ages.AGE)["value"] < 0.03


@pytest.mark.parametrize(("value", "words"), [(0.1, "rises only weakly with"), (0.5, "rises with")])
def test_a_weak_correlation_is_called_weak(value, words):
    draws = dict.fromkeys(("correlation", "partial_correlation"), np.full(9, value))
    assert words in answers.with_heatmaps(tabulate(draws, [ALL]))
