import numpy as np
import pytest
from scipy.ndimage import center_of_mass

from tests.generated import parts
from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.spec import CHECKS
from uqcxr.training.spoiled_films import SIDE, MaskedFilm, spoiled


@pytest.fixture(scope="module")
def examples():
    masks = np.dstack([*parts(SIDE), np.ones((SIDE, SIDE))])
    rng = np.random.default_rng(0)
    pixels = np.float32(0.7 - 0.5 * masks[..., :2].max(2) + rng.uniform(-0.1, 0.1, (SIDE, SIDE)))
    film, view = MaskedFilm(pixels, np.uint8(255 * masks)), Preprocessing(size=64)
    made = [spoiled(film, pixels, [], view, rng) for _ in range(200)]
    return [(each, dict(zip(CHECKS, each.checks, strict=True))) for each in made]


def test_every_fault_is_shown_both_ways(examples):
    assert all({0, 1} <= {checks[check] for _, checks in examples} for check in CHECKS)


def test_masks_follow_the_picture_and_the_heart_tells_a_mirrored_one(examples):
    faults = [check for check in CHECKS if check not in ("mirrored", "photo")]
    whole = [pair for pair in examples if all(pair[1][check] == 0 for check in faults)]
    assert len(whole) > 50
    for example, _ in whole:
        left, right, _, film = example.masks > 0.5
        assert example.square[left | right].mean() < example.square[film & ~left & ~right].mean()
        left, right, heart = (center_of_mass(mask)[1] for mask in example.masks[:3])
        assert left < heart < right
    leaning = [
        (center_of_mass(each.masks[2])[1] < center_of_mass(each.masks[:2].sum(0))[1])
        == checks["mirrored"]
        for each, checks in whole
    ]
    assert np.mean(leaning) > 0.9
