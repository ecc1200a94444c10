import numpy as np
import pandas as pd
from scipy.special import expit
from uqcxr.training.teaching import soft_labels

from uqcxr.findings import FINDINGS
from uqcxr.training.prepared import PreparedFilms


def test_trains_labels_move_to_the_true_chances_whatever_the_teachers_scales():
    rng = np.random.default_rng(0)
    truth = rng.normal(-2, 1.5, (3000, 14))
    table = pd.DataFrame(1.0 * (rng.random(truth.shape) < expit(truth)), columns=FINDINGS)
    table = table.assign(split=["train"] * 100 + ["val"] * 2900, weight=1, patient=range(3000))
    table.loc[0, "Mass"] = np.nan
    films = PreparedFilms(table, *[np.empty(0)] * 3)

    soft = soft_labels(films, np.stack([0.4 * truth + 1, 2 * truth]), 0.25)
    expected = 0.75 * films.labels[:100] + 0.25 * expit(truth[:100])
    np.testing.assert_allclose(soft[:100], expected, atol=0.02)
    np.testing.assert_array_equal(soft[100:], films.labels[100:])
