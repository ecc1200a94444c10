import numpy as np
import pandas as pd
import pytest

from uqcxr.imaging.geometry import Orientation
from uqcxr.inference.scoring import upright_boxes


@pytest.mark.parametrize("turns", range(4))
def test_a_box_follows_its_film_when_that_is_set_upright(turns):
    picture = np.zeros((10, 20), bool)
    picture[1:4, 8:18] = True
    given = [("a", "Mass", 0.4, 0.1, 0.5, 0.3), ("unscored", "Mass", 0.0, 0.0, 1.0, 1.0)]
    boxes = pd.DataFrame(given, columns=["film", "finding", "x", "y", "w", "h"])

    [box] = upright_boxes(boxes, {"a": Orientation(turns)}).itertuples()

    turned = np.rot90(picture, turns)
    (top, left), (bottom, right) = (np.argwhere(turned)[[0, -1]] + [[0], [1]]) / turned.shape
    assert (box.x, box.y, box.w, box.h) == pytest.approx((left, top, right - left, bottom - top))
