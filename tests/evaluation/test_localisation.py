import numpy as np
import pandas as pd

from uqcxr.evaluation.localisation import Boxes


def test_a_box_takes_its_best_region_and_none_counts_as_nothing():
    drawn = pd.DataFrame({"film": list("abcc"), "finding": "Tube", "x": [0, 0, 0, 0.5]})
    boxes = Boxes(drawn.assign(y=0, w=0.5, h=0.5), pd.Series(list("abcd")), ["Tube"])
    regions = np.full((4, 1, 3, 4), np.nan)
    regions[0, 0, :2] = [[0.6, 0.6, 1, 1], [0.25, 0, 0.75, 0.5]]
    regions[2:, 0, 0] = [0, 0, 0.5, 0.5]
    peaks = np.array([[0.2, 0.2], [np.nan, np.nan], [0.9, 0.2], [0.2, 0.2]])[:, None]
    np.testing.assert_allclose(boxes.overlaps(regions)[:, 0], [1 / 3, 0, 1 / 2, np.nan])
    np.testing.assert_allclose(boxes.hits(peaks)[:, 0], [1, 0, 1, np.nan])
