"""The shipped gate, on real pictures that it was not fitted to."""

import numpy as np
import pytest

from uqcxr.imaging.geometry import ORIENTATIONS
from uqcxr.models.gate import feature_cells


def test_no_correction_mirrors_a_film():
    picture = np.arange(9, dtype=np.float32).reshape(3, 3) / 8
    turned = [np.rot90(picture, turns).tolist() for turns in range(4)]
    for change in ORIENTATIONS:
        moved = change.apply(picture)
        assert (1 - moved if change.inverted else moved).tolist() in turned


@pytest.mark.parametrize("side", [5, 7, 10])
def test_feature_cells_average_by_area(side):
    features = np.random.default_rng(0).random((3, side, side), np.float32)
    fine = features.repeat(5, 1).repeat(5, 2).reshape(3, 5, side, 5, side).mean((2, 4))
    np.testing.assert_allclose(feature_cells(features) ** 2, fine.reshape(3, 25).T, rtol=1e-4)


@pytest.mark.parametrize(("name", "most"), [("test", 0.01), ("openi", 0.03)])
def test_few_frontal_films_were_refused(analyzer, name, most):
    assert analyzer.bundle.outputs(name).refused.mean() <= most
