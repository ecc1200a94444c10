import numpy as np
import pytest
from scipy.ndimage import center_of_mass

from uqcxr.training.augmentation import Augmentation, augment, retexture


@pytest.mark.parametrize("seed", range(20))
def test_a_mask_moves_with_what_it_holds(seed):
    square = np.zeros((160, 160), np.uint8)
    square[40:56, 96:120] = 255
    settings = Augmentation(rotation_degrees=8, zoom=0.15, shift=0.05, flip_share=0.5)
    masks = np.zeros((2, 40, 40), np.uint8)
    masks[1, 10:14, 24:30] = 255
    moved, (empty, mask) = augment(square, masks, settings, np.random.default_rng(seed))
    assert not empty.any()
    np.testing.assert_allclose(
        np.add(center_of_mass(mask), 0.5) / 40, np.add(center_of_mass(moved), 0.5) / 160, atol=0.005
    )


def test_brightness_scales_every_shade_alike():
    square, masks = np.tile(np.uint8([100, 200]), (2, 1)), np.zeros((1, 4, 4), np.uint8)
    rng, settings = np.random.default_rng(0), Augmentation(brightness=0.1)
    factors = np.array([augment(square, masks, settings, rng)[0][0] / square[0] for _ in range(99)])
    np.testing.assert_allclose(factors[:, 0], factors[:, 1], atol=0.01)
    assert (factors.min(), factors.max()) == pytest.approx((0.9, 1.1), abs=0.011)


def test_the_defaults_change_nothing():
    rng = np.random.default_rng(0)
    square = rng.integers(256, size=(32, 32), dtype=np.uint8)
    same, _ = augment(square, np.zeros((1, 4, 4), np.uint8), Augmentation(), rng)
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
