import numpy as np
import pytest

from uqcxr.training.augmentation import Augmentation, augment


@pytest.mark.parametrize("seed", range(20))
def test_a_box_moves_with_what_it_holds(seed):
    square = np.zeros((160, 160), np.uint8)
    square[40:56, 96:120] = 255
    settings = Augmentation(rotation_degrees=8, zoom=0.15, shift=0.05, flip_share=0.5)
    boxes = np.array([[96, 40, 120, 56]], np.float32) / 160
    moved, [box] = augment(square, boxes, settings, np.random.default_rng(seed))
    rows, columns = np.nonzero(moved > 127)
    lit = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(box * 160, lit, atol=1.5)


def test_the_defaults_change_nothing():
    rng = np.random.default_rng(0)
    square = rng.integers(256, size=(32, 32), dtype=np.uint8)
    same, _ = augment(square, np.zeros((0, 4), np.float32), Augmentation(), rng)
    np.testing.assert_array_equal(same, square)
