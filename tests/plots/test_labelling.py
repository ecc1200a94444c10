from itertools import combinations

import numpy as np
import pytest

from uqcxr.findings import NIH_NAMES
from uqcxr.plots.labelling import label_offsets, label_size


@pytest.mark.parametrize("seed", range(10))
def test_labels_of_crowded_points_cover_neither_each_other_nor_a_point(seed):
    rng = np.random.default_rng(seed)
    points, radii = rng.normal((250, 150), (70, 45), (14, 2)), rng.uniform(3, 12, 14)
    centres = points + label_offsets(points, radii, NIH_NAMES, (500, 300))
    labels = [
        (centre, label_size(name) / 2) for centre, name in zip(centres, NIH_NAMES, strict=True)
    ]
    for (one, half), (other, reach) in combinations(labels, 2):
        assert (np.abs(one - other) >= half + reach).any()
    for centre, half in labels:
        assert (np.abs(points - centre) >= half + radii[:, None]).any(1).all()
