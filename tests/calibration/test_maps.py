import numpy as np
import pytest

from uqcxr.calibration.maps import BoxedFinding, choose_settings
from uqcxr.imaging.heatmaps import GRID

NAMES = ("Mass", "Nodule", "Effusion", "Hernia", "Edema")


def blob(x, y):
    """A map that falls to a half 0.1 from its peak."""
    rows, columns = (np.indices((GRID, GRID)) + 0.5) / GRID
    return np.exp2(-(np.hypot(columns - x, rows - y) ** 2) / 0.01).astype(np.float32)


def cases(finding, count, right_member, half_width=0.1):
    rng = np.random.default_rng(finding)
    for patient in range(count):
        x, y = rng.uniform(0.2, 0.35), rng.uniform(0.2, 0.8)
        maps = [blob(x, y) if member == right_member else blob(0.75, y) for member in range(3)]
        box = np.add([x, y, x, y], np.multiply([-1, -1, 1, 1], half_width))
        yield BoxedFinding(finding, patient, np.stack(maps), box[None])


@pytest.fixture(scope="module")
def settings():
    """The first member finds masses, the second nodules, and none effusions. Hernias are few."""
    every = [*cases(0, 15, 0, 0.125), *cases(1, 15, 1, 0.065), *cases(2, 6, None), *cases(3, 3, 0)]
    return choose_settings(every, NAMES)


def test_overlap_is_that_of_the_best_pair_of_boxes():
    case = BoxedFinding(0, 0, blob(0, 0)[None], np.array([[0, 0, 0.1, 0.1], [0.5, 0.4, 0.7, 0.6]]))
    assert case.overlap(blob(0.5, 0.5)) == pytest.approx(1 / 3, abs=0.02)
    assert (case.hit(blob(0.6, 0.5)), case.hit(blob(0.3, 0.5))) == (True, False)
    assert case.merit(0 * blob(0, 0)) == case.merit(np.nan * blob(0, 0)) == 0


def test_a_member_that_points_well_outweighs_two_that_agree_on_the_wrong_place(settings):
    np.testing.assert_allclose(settings.weights.sum(0), 1, atol=1e-5)
    assert min(settings.weights[0, 0], settings.weights[1, 1]) > 0.8
    assert settings.hit_shares[:3].tolist() == [1, 1, 0]


def test_only_findings_that_proved_right_on_enough_films_are_outlined(settings):
    assert settings.outlined == ("Mass", "Nodule")
    assert settings.boxed_films == (15, 15, 6, 3, 0)


def test_small_lesions_are_outlined_nearer_their_peak(settings):
    assert settings.levels[0] < 0.5 < settings.levels[1]
