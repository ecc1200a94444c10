import numpy as np
import pytest
from sklearn import calibration, linear_model
from sklearn import metrics as oracle

from uqcxr.evaluation import metrics
from uqcxr.evaluation.bootstrap import Resamples
from uqcxr.uncertainty.decomposition import logit


def films(seed, count=300):
    """Tied probabilities, uneven weights, and some labels and probabilities missing."""
    generator = np.random.default_rng(seed)
    probability = generator.beta(1, 3, (count, 3)).round(2)
    labels = (generator.random((count, 3)) < probability).astype(float)
    labels[generator.random((count, 3)) < 0.1] = np.nan
    probability[generator.random((count, 3)) < 0.05] = np.nan
    return labels, probability, generator.uniform(0.1, 3, count)


def by_finding(function, labels, scores, weights):
    known = ~np.isnan(labels + scores)
    return [
        function(labels[rows, i], scores[rows, i], sample_weight=weights[rows])
        for i, rows in enumerate(known.T)
    ]


def specificity(labels, answers, sample_weight):
    return oracle.recall_score(labels, answers, pos_label=0, sample_weight=sample_weight)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.auroc, oracle.roc_auc_score),
        (metrics.auprc, oracle.average_precision_score),
        (metrics.brier, oracle.brier_score_loss),
        (metrics.nll, oracle.log_loss),
    ],
)
def test_scores_equal_scikit_learns(ours, theirs, seed):
    assert ours(*films(seed)) == pytest.approx(by_finding(theirs, *films(seed)), abs=1e-10)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("f1", oracle.f1_score),
        ("sensitivity", oracle.recall_score),
        ("precision", oracle.precision_score),
        ("specificity", specificity),
    ],
)
def test_yes_or_no_figures_equal_scikit_learns(name, theirs):
    labels, probability, weights = films(0)
    answers = metrics.decide(probability, 0.3)
    ours = getattr(metrics.confusion(labels, answers, weights), name)
    assert ours == pytest.approx(by_finding(theirs, labels, answers, weights))


@pytest.mark.parametrize(("binning", "strategy"), [("width", "uniform"), ("mass", "quantile")])
def test_ece_equals_the_gaps_of_scikit_learns_curve(binning, strategy):
    generator = np.random.default_rng(0)
    probability = generator.random(1000)
    labels = (generator.random(1000) < probability**2).astype(float)
    seen, said = calibration.calibration_curve(labels, probability, n_bins=10, strategy=strategy)
    sizes = np.histogram(probability, 10, (0, 1))[0] if binning == "width" else None
    ours = metrics.ece(labels[:, None], probability[:, None], np.ones(1000), binning)
    assert ours == pytest.approx([np.average(np.abs(seen - said), weights=sizes)])


def test_slope_and_observed_over_expected_pool_the_findings():
    labels, probability, weights = films(1)
    probability = probability.clip(0.01, 0.99)
    known = ~np.isnan(labels + probability)
    cells = np.broadcast_to(weights[:, None], labels.shape)[known]
    line = linear_model.LogisticRegression(C=np.inf, tol=1e-10)
    line.fit(logit(probability[known])[:, None], labels[known], cells)
    slope = metrics.calibration_slope(labels, probability, weights)
    assert slope == pytest.approx(line.coef_[0, 0], abs=1e-5)
    assert metrics.observed_over_expected(labels, probability, weights) == pytest.approx(
        cells @ labels[known] / (cells @ probability[known])
    )


@pytest.mark.parametrize("probability", [[0.3, 0.3, 0.3, 0.3], [0.1, 0.2, 0.8, 0.9]])
def test_no_slope_for_constant_or_separating_probabilities(probability):
    labels = np.array([[0.0], [0], [1], [1]])
    assert np.isnan(metrics.calibration_slope(labels, np.array(probability)[:, None], np.ones(4)))


@pytest.mark.parametrize("label", [0, 1, np.nan])
def test_a_finding_with_one_class_is_not_estimable_and_leaves_the_macro(label):
    labels, probability, weights = films(0)
    labels[:, 0] = label
    roc, precision = (area(labels, probability, weights) for area in (metrics.auroc, metrics.auprc))
    assert np.isnan([roc[0], precision[0]]).all()
    assert metrics.macro(roc) == pytest.approx(roc[1:].mean())


@pytest.mark.parametrize(
    "metric",
    [
        metrics.auroc,
        metrics.auprc,
        metrics.brier,
        metrics.nll,
        metrics.ece,
        metrics.prevalence_brier,
        metrics.observed_over_expected,
    ],
)
def test_each_draw_equals_the_figure_on_copied_patients(metric):
    labels, probability, weights = films(2)
    resamples = Resamples(np.arange(300) // 3, weights, samples=4)
    draws = metric(labels, probability, resamples)
    for draw, counts in enumerate(resamples.counts.T):
        rows = np.repeat(np.arange(300), counts[resamples.patient].astype(int))
        assert draws[..., draw] == pytest.approx(
            metric(labels[rows], probability[rows], weights[rows])
        )


def test_one_newton_step_is_close_to_refitting_the_slope():
    labels, probability, weights = films(3, count=2000)
    probability = probability.clip(0.01, 0.99)
    resamples = Resamples(np.arange(2000), weights, samples=5)
    refitted = [
        metrics.calibration_slope(labels, probability, weights * counts)
        for counts in resamples.counts.T
    ]
    stepped = metrics.calibration_slope(labels, probability, resamples)
    assert stepped == pytest.approx(np.array(refitted), abs=0.01)
