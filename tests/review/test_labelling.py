from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import stats

from tests.review.made_up import ALL_ABSENT, add, sign, undo, unflagged_seeds
from uqcxr.findings import NIH_NAMES
from uqcxr.review.labelling import site_verdicts, weigh
from uqcxr.review.summary import flag_rates, read_figures


def test_weights_recover_the_prevalence_from_flags_audits_and_curious_readers():
    rng, estimates, naive = np.random.default_rng(0), [], []
    for _ in range(300):
        ill = rng.random(4000) < 0.1
        flagged = rng.random(4000) < np.where(ill, 0.6, 0.15)
        queues = np.where(
            flagged, "flagged", np.where(rng.random(4000) < 0.05, "audit", "unflagged")
        )
        # Of unflagged films, readers open mostly the ill ones.
        read = rng.random(4000) < np.where(queues == "unflagged", np.where(ill, 0.3, 0.01), 0.7)
        estimates.append(np.average(ill, weights=weigh(queues, read).weights))
        naive.append(ill[read].mean())
    assert np.mean(estimates) == pytest.approx(0.1, abs=0.012)
    assert np.mean(naive) > 0.25


def simulated(rng, films, flagged_read, audit_read):
    """Return scores, truth and weighting where flagged films are read from the top."""
    ill = rng.random(films) < 0.05
    score = rng.normal(1.5 * ill)
    # A film is also flagged for other findings, so its priority follows this score loosely.
    order = np.argsort(-(score + rng.normal(0, 0.5, films)))
    place = np.arange(films) / (0.2 * films)
    queues = np.where(
        place < 1, "flagged", np.where(rng.random(films) < 0.05, "audit", "unflagged")
    )
    read = (place < flagged_read) | ((queues == "audit") & (rng.random(films) < audit_read))
    return score[order], ill[order], weigh(queues, read)


def test_weights_allow_for_flagged_films_being_read_from_the_top():
    rng, by_band, by_queue = np.random.default_rng(0), [], []
    for _ in range(300):
        _, ill, weighting = simulated(rng, 4000, 0.5, 1)
        weights = weighting.weights
        assert weights.sum() == pytest.approx(4000)
        by_band.append(np.average(ill, weights=weights))
        by_queue.append(np.average(ill, weights=np.r_[2 * (weights[:800] > 0), weights[800:]]))
    assert abs(np.mean(by_band) - 0.05) < (np.mean(by_queue) - 0.05) / 2


@pytest.mark.parametrize(
    ("films", "flagged_read", "audit_read", "can_bear"),
    [
        (1000, 1, 1, False),
        (10_000, 1, 0, False),
        (10_000, 0.3, 1, False),
        (4000, 1, 1, True),
        (10_000, 1, 1, True),
        (20_000, 0.99, 0.7, True),
    ],
)
def test_the_gap_allows_only_thresholds_that_miss_as_few_as_promised(
    films, flagged_read, audit_read, can_bear
):
    rng, misses, allowed = np.random.default_rng(0), [], []
    for _ in range(200):
        score, ill, weighting = simulated(rng, films, flagged_read, audit_read)
        weights = weighting.weights[ill]
        threshold = np.quantile(score[ill], 0.1, weights=weights, method="inverted_cdf")
        misses.append(stats.norm.cdf(threshold - 1.5))
        allowed.append(weights.sum() >= 9 * weighting.gap)
    assert np.mean(allowed) > 0.5 if can_bear else not any(allowed)
    if can_bear:
        assert np.mean(misses, where=allowed) < 0.14
    elif flagged_read == 1:
        assert np.mean(misses) > 2 * 0.1


def test_site_verdicts_hold_labels_weights_and_what_was_shown(store):
    flagged = add(store, 1, patient_id="P1", patient_name="Doe, Jane", age_years=40.0, sex="F")
    add(store, 2)
    audit = add(store, unflagged_seeds("audit", 1)[0], priority=0, members=3)
    for seed in unflagged_seeds("unflagged", 4):
        add(store, seed, priority=0)
    sign(store, add(store, 3, lateral=True))
    sign(store, flagged, "A", Effusion="present", Mass="present", Edema="unsure", Hernia="absent")
    sign(store, flagged, "B", Mass="absent", Hernia="unsure")
    undo(store, flagged, sign(store, flagged, "C"), "C")
    assert "No audit film" in site_verdicts(store).caveat
    sign(store, audit)

    site = site_verdicts(store)

    assert site.films["case"].tolist() == [flagged, audit]
    assert site.films["weight"].tolist() == [2, 5]
    assert site.films.loc[0, list(NIH_NAMES)].dropna().to_dict() == {"Effusion": 1, "Hernia": 0}
    assert site.films["patient"].tolist() == ["patient-000001", "case-000003"]
    assert site.parts.probability[:, NIH_NAMES.index("Effusion")].tolist() == [0.6, 0.01]
    assert site.members.shape == (3, 2, 14)
    np.testing.assert_allclose(np.nanmean(site.members, 0), site.parts.probability)


def test_an_empty_worklist_has_empty_summaries(store):
    site = site_verdicts(store)
    assert site.parts.probability.shape == (0, 0)
    assert read_figures(store).agreement.empty
    assert flag_rates(store).table.empty
    assert (len(read_figures(store).waits), len(read_figures(store).audit)) == (0, 0)


def test_agreement_by_finding(sqlite_store):
    for seed, marks in enumerate(({"Effusion": "present"},) * 3 + ({"Mass": "present"},)):
        case_id = add(sqlite_store, seed)
        sign(sqlite_store, case_id, kind="first", **ALL_ABSENT | {"Effusion": "present"})
        sign(sqlite_store, case_id, **ALL_ABSENT | marks)

    figures = read_figures(sqlite_store)
    table = figures.agreement.set_index("finding")

    assert table.loc["Effusion", ["confirmed", "false_alarms", "missed"]].tolist() == [3, 1, 0]
    assert table.loc["Mass", ["missed", "cleared", "agreement"]].tolist() == [1, 3, 0.75]
    for finding, agreed in (("Mass", 3), ("Hernia", 4)):
        exact = stats.binomtest(agreed, 4).proportion_ci()
        assert table.loc[finding, ["low", "high"]].tolist() == pytest.approx(list(exact))
    assert (figures.read_first, figures.changed, figures.towards_model) == (4, 1, 0)


def test_a_day_on_which_all_is_flagged_has_drifted(store):
    usual, odd = datetime(2030, 1, 1, 23, tzinfo=UTC), datetime(2030, 1, 2, 1, tzinfo=UTC)
    for seed in range(5):
        add(store, seed, priority=0.5 * (seed == 0), received_at=usual)
        add(store, seed + 5, received_at=odd)
    add(store, 20, lateral=True, received_at=usual)

    table = flag_rates(store).table

    assert table["rate"].tolist() == [0.2, 1]
    assert table["expected"].tolist() == pytest.approx([0.2, 0.2])
    assert table["drifted"].tolist() == [False, True]
    assert flag_rates(store, by_study_date=True).table.empty


def test_the_pilots_figures(store):
    arrived = datetime(2020, 1, 1, tzinfo=UTC)
    for seed, minutes in enumerate((10, 20, 60)):
        case_id = add(store, seed, tier="critical", received_at=arrived)
        sign(store, case_id, kind="first", acted_at=arrived)
        sign(store, case_id, acted_at=arrived + timedelta(minutes=minutes), Effusion="present")
        sign(store, case_id, Effusion="present")
    for seed, mark in zip(unflagged_seeds("audit", 2), ("present", "absent"), strict=True):
        sign(store, add(store, seed, priority=0, tier="clear"), Nodule=mark)

    figures = read_figures(store)

    assert figures.waits.iloc[0].tolist() == ["critical", 3, 20, 52]
    assert figures.audit.iloc[0, :5].tolist() == ["clear", 2, 1, {"Nodule": 1}, 0.5]
    assert (figures.read_first, figures.changed, figures.towards_model) == (3, 3, 3)
