import numpy as np
import pytest
from scipy import ndimage

from tests.generated import parts
from uqcxr.training.lesions import Lesions, choose_kind, with_lesion

LUNGS = np.select(parts(64)[:2], [1, 2]).astype(np.uint8)
INSIDE = np.any(parts(224)[:2], 0)
FILM = (np.where(INSIDE, 70, 190) + np.random.default_rng(0).normal(0, 5, INSIDE.shape)).astype(
    "u1"
)


def drawn(name):
    """Yield the change to the film and the mask, for some lesions of one kind."""
    rng = np.random.default_rng(0)
    kind = choose_kind(Lesions(**{f"{name}_share": 1}), rng)
    for _ in range(20):
        square, mask = with_lesion(FILM, LUNGS, kind, rng)
        yield square - FILM.astype(float), mask > 0


@pytest.mark.parametrize(
    ("name", "sign"), [("nodule", 1), ("mass", 1), ("effusion", 1), ("pneumothorax", -1)]
)
def test_a_lesion_shows_where_its_mask_is_in_one_lung_or_the_other(name, sign):
    sides, contrasts = set(), []
    for change, mask in drawn(name):
        assert mask.any()
        assert INSIDE[mask].mean() > 0.35
        on_left = ndimage.center_of_mass(mask)[1] < 112
        assert not change[:, np.s_[140:] if on_left else np.s_[:84]].any()
        contrasts.append(sign * change[mask].mean() - np.abs(change[~mask]).mean())
        sides.add(on_left)
    assert np.median(contrasts) > 3
    assert sides == {True, False}


def test_masses_are_larger_than_nodules_and_fluid_lies_below_air():
    def median(name, measure):
        return np.median([measure(mask) for _, mask in drawn(name)])

    def across(mask):
        return 2 * ndimage.distance_transform_edt(mask).max() / 224

    def height(mask):
        return ndimage.center_of_mass(mask)[0] / 224

    assert 0.015 < median("nodule", across) < 0.08 < median("mass", across) < 0.2
    assert median("pneumothorax", height) < 0.4 < 0.6 < median("effusion", height)


def test_kinds_are_drawn_at_their_shares():
    rng, settings = np.random.default_rng(0), Lesions(nodule_share=0.2, effusion_share=0.1)
    names = np.array([getattr(choose_kind(settings, rng), "finding", "") for _ in range(3000)])
    shares = [(names == name).mean() for name in ("Nodule", "Effusion", "")]
    assert shares == pytest.approx([0.2, 0.1, 0.7], abs=0.025)
