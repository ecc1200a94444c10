import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.fitted import Fitted
from uqcxr.calibration.fitting import fit
from uqcxr.findings import NIH_NAMES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def val():
    """No member knows hernia, only the first knows mass, and the last has no age head."""
    outputs = simulated_outputs(600)
    outputs.logits[:, :, NIH_NAMES.index("Hernia")] = np.nan
    outputs.logits[1:, :, NIH_NAMES.index("Mass")] = np.nan
    outputs.age_means[2] = outputs.age_sigmas[2] = np.nan
    return outputs


@pytest.fixture(scope="module")
def fitted(val):
    return fit(val)


def answer(assessment, film):
    return assessment.findings(film), assessment.age(film), assessment.reasons(film)


def test_what_is_stored_answers_exactly_as_what_was_fitted(fitted, val):
    stored = Fitted.model_validate_json(fitted.to_json())
    assert stored == fitted
    ours, theirs = fitted.assess_outputs(val), stored.assess_outputs(val)
    assert all(answer(ours, film) == answer(theirs, film) for film in range(50))


def test_a_film_gets_the_same_answer_alone_as_among_others(fitted, val):
    together = fitted.assess_outputs(val)
    for film in together.priority.argsort()[::60]:
        alone = fitted.assess_outputs(val.take(np.arange(600) == film))
        assert answer(alone, 0) == answer(together, film)


def test_results_show_only_what_the_members_learned(fitted, val):
    results = fitted.assess_outputs(val).findings(0)
    assert list(results) == list(NIH_NAMES)
    assert results["Hernia"] is None
    mass, edema = results["Mass"], results["Edema"]
    assert (len(mass.members), mass.epistemic, mass.disagreement_rank) == (1, 0, None)
    weights = fitted.calibration.weights[:, NIH_NAMES.index("Edema")]
    assert edema.probability == pytest.approx(np.average(edema.members, weights=weights))
    assert (edema.low, edema.high) == (min(edema.members), max(edema.members))
    for probability in fitted.calibration.compare(val.logits).values():
        assert np.isnan(probability).any(0).tolist() == [name == "Hernia" for name in NIH_NAMES]


def test_each_call_agrees_with_the_thresholds_shown_beside_it(fitted, val):
    assessment = fitted.assess_outputs(val)
    shares = {}
    for film in range(300):
        result = assessment.findings(film)["Effusion"]
        assert (result.call == "negative") == (result.probability < result.negative_below)
        assert (result.call == "positive") == (result.probability > result.positive_above)
        shares[result.call] = result.present_share
    assert shares["negative"] < shares["uncertain"] < shares["positive"]


def test_without_an_age_head_only_a_stated_age_tells_a_child(val):
    ageless = replace(val, age_means=val.age_means * np.nan, age_sigmas=val.age_sigmas * np.nan)
    assessment = fit(ageless).assess_outputs(ageless)
    assert assessment.age(0) is None
    np.testing.assert_array_equal(assessment.flags["child"], val.films["age"] < 18)


def test_assessing_needs_no_slow_library(fitted, tmp_path):
    (tmp_path / "fitted.json").write_bytes(fitted.to_json())
    script = """
import sys, numpy as np
from uqcxr.bundle.fitted import Fitted
fitted = Fitted.model_validate_json(open(sys.argv[1]).read())
assert fitted.assess(np.zeros((3, 1, 14)), np.ones((3, 1)), np.ones((3, 1))).age(0)
assert not {"pandas", "scipy", "sklearn", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "fitted.json"], check=True)
