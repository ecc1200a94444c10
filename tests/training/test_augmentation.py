import numpy as np
import pytest

from uqcxr.training.augmentation import Augmentation, augment, retexture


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
    np.testing.assert_array_equal(retexture(same, Augmentation(), rng), square)


def test_retexturing_roughens_and_smooths_but_keeps_the_shade():
    rng = np.random.default_rng(0)
    square = rng.integers(120, 137, size=(64, 64), dtype=np.uint8)
    changed = np.stack(
        [retexture(square, Augmentation(sharpness=0.6, grain=8), rng) for _ in range(40)]
    )
    roughness = changed.std((1, 2)) / square.std()
    assert roughness.min() < 0.8 < 1.4 < roughness.max()
    np.testing.assert_allclose(changed.mean((1, 2)), square.mean(), atol=0.5)
