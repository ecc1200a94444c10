from dataclasses import astuple

import cv2
import numpy as np
import pytest

from tests.generated import ellipse, parts
from uqcxr.imaging.chest import Chest, outline_of
from uqcxr.imaging.preprocessing import Crop


def log_odds(masks):
    """Return coarse maps, as the anatomy network gives them."""
    return np.stack(
        [cv2.resize(np.float32(16 * m - 8), (64, 64), None, 0, 0, cv2.INTER_AREA) for m in masks]
    )


@pytest.mark.parametrize("crop", [Crop(), Crop(0.1, 0.3, 0.6, 0.5)])
def test_the_ratio_is_the_hearts_width_over_the_lungs_wherever_the_film_lies(crop):
    chest = Chest.from_log_odds(log_odds(parts()), crop)
    assert chest.cardiothoracic_ratio == pytest.approx(0.36 / 0.8, abs=0.01)
    lungs = crop.part(Crop(0.1, 0.15, 0.8, 0.6))
    assert astuple(chest.lungs) == pytest.approx(astuple(lungs), abs=0.01)
    heart, ribs = np.array([chest.heart_line, chest.chest_line])
    assert np.ptp(heart[:, 0]) / np.ptp(ribs[:, 0]) == pytest.approx(
        chest.cardiothoracic_ratio, 1e-3
    )
    assert heart[:, 1] == pytest.approx(crop.top + 0.66 * crop.height, abs=0.03)
    assert chest.midline == pytest.approx(crop.left + crop.width / 2, abs=0.005)
    heights = crop.top + crop.height * np.array([0, 0.33, 0.37, 0.53, 0.57, 1])
    assert list(map(chest.zone_at, heights)) == ["upper"] * 2 + ["middle"] * 2 + ["lower"] * 2


LEFT, RIGHT, HEART = parts()
IMPLAUSIBLE = {
    "no lung": log_odds([LEFT, RIGHT & False, HEART]),
    "a tiny lung": log_odds([LEFT, ellipse(0.8, 0.4, 0.05, 0.1), HEART]),
    "a lung in two": log_odds([LEFT, RIGHT & ~ellipse(0.7, 0.45, 0.5, 0.05), HEART]),
    "swapped lungs": log_odds([RIGHT, LEFT, HEART]),
    "a heart at the top": log_odds([LEFT, RIGHT, HEART[::-1]]),
    "a heart as wide as the chest": log_odds([LEFT, RIGHT, ellipse(0.5, 0.66, 0.38, 0.12)]),
    "vague edges": log_odds(parts()) / 10,
}


@pytest.mark.parametrize("fault", IMPLAUSIBLE)
def test_an_implausible_chest_is_none(fault):
    assert Chest.from_log_odds(IMPLAUSIBLE[fault], Crop()) is None


def test_the_crop_holds_the_lungs_and_is_never_small():
    for across in (0.17, 0.04):
        lungs = [ellipse(0.5 + side * 1.2 * across, 0.45, across, 0.2) for side in (-1, 1)]
        chest = Chest(*lungs, HEART, Crop())
        inner, outer = chest.lungs, chest.lungs_with_margin
        assert min(outer.width, outer.height) >= 0.6
        assert outer.left < inner.left < inner.left + inner.width < outer.left + outer.width
        assert outer.top < inner.top < inner.top + inner.height < outer.top + outer.height


def test_an_outline_follows_its_mask_and_always_encloses_something():
    points = np.array(outline_of(HEART, Crop(0.5, 0, 0.5, 1)))
    distances = np.hypot((points[:, 0] - 0.77) / 0.09, (points[:, 1] - 0.66) / 0.12)
    np.testing.assert_allclose(distances, 1, atol=0.04)
    dot = np.zeros((4, 4), bool)
    dot[1, 2] = True
    assert outline_of(dot, Crop()) == ((0.5, 0.25), (0.75, 0.25), (0.75, 0.5), (0.5, 0.5))
