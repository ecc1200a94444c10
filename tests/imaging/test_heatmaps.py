import cv2
import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM, GradCAMPlusPlus
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from tests.imaging.saving import chest
from tests.models.untrained import ARCHITECTURES, bundle_of, untrained
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.chest import corners_of
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import GRID, Heatmaps, regions_of, scaled_to_peak
from uqcxr.imaging.preprocessing import Crop, Preprocessing, prepare
from uqcxr.inference.ensemble import Ensemble
from uqcxr.models.gradients import grad_cam_plus_plus

FILM = Film(name="", sha256="", pixels=chest() / np.float32(255))
VIEW = Preprocessing(size=64, trim_borders=False)


def reference_maps(method, bundle, findings):
    """Run pytorch-grad-cam through the whole member, and leave its maps at the cells' size."""
    member = bundle.stored_members[0].build().requires_grad_(True)
    member.register_forward_hook(lambda *call: call[2].logits)
    squares = torch.from_numpy(prepare(FILM.pixels, VIEW).pixels[None, None]).float()
    with method(member, [member.attention]) as cam:
        cam.get_target_width_height = lambda _: None
        return [cam(squares, [ClassifierOutputTarget(NIH_NAMES.index(f))])[0] for f in findings]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_maps_equal_pytorch_grad_cams(architecture, tmp_path):
    bundle = bundle_of(tmp_path, untrained(preprocessing=VIEW, **ARCHITECTURES[architecture]))
    maps, findings = Ensemble(bundle, "torch").read(FILM).heatmaps, NIH_NAMES[::4]
    expected = reference_maps(GradCAM, bundle, findings)
    assert np.max(expected) > 0.99
    for finding, cam in zip(findings, expected, strict=True):
        np.testing.assert_allclose(maps.cams[0][NIH_NAMES.index(finding)], cam, atol=1e-3)
        on_film = cv2.resize(cam, (GRID, GRID))
        np.testing.assert_allclose(maps.members(finding)[0], on_film, atol=1e-3)


def test_grad_cam_plus_plus_through_the_head_equals_that_through_the_member(tmp_path):
    bundle = bundle_of(tmp_path, untrained(attention=True, preprocessing=VIEW))
    features = Ensemble(bundle, "torch").read(FILM).features
    expected = reference_maps(GradCAMPlusPlus, bundle, NIH_NAMES[:3])
    ours = [grad_cam_plus_plus(features, row) for row in bundle.pooled_head(bundle.members[0])[:3]]
    assert np.max(expected) > 0.99
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def spot(row, column):
    class_maps = np.full((2, 10, 10), -1, np.float32)
    class_maps[0, row, column] = 3
    return scaled_to_peak(class_maps, dense=False)


def heatmaps(*cams, crop=None, weights=None):
    return Heatmaps(cams, (crop or Crop(),) * len(cams), ("Chest tube", "Mass"), weights)


def test_a_map_lies_where_its_member_looked():
    maps = heatmaps(spot(2, 7), crop=Crop(left=0.5, top=0.1, width=0.4, height=0.8))
    assert maps.peak("Chest tube") == pytest.approx((0.5 + 0.4 * 0.75, 0.1 + 0.8 * 0.25), abs=0.016)
    assert not maps.consensus("Chest tube")[:, : GRID // 2].any()


def test_members_that_point_apart_disagree_and_an_empty_map_has_no_peak():
    alike, apart = heatmaps(spot(2, 2), spot(2, 2)), heatmaps(spot(2, 2), spot(7, 7))
    assert alike.mean_disagreement("Chest tube") == 0
    assert apart.mean_disagreement("Chest tube") > 0.4
    assert apart.peak("Mass") is None
    assert not apart.consensus("Mass").any()


def test_consensus_and_disagreement_are_the_weighted_moments_of_the_maps_that_exist():
    weights = np.array([[0.1, 1], [0.5, 1], [0.4, 1]])
    maps = heatmaps(spot(2, 2), np.full((2, 1, 1), np.nan, "f4"), spot(7, 7), weights=weights)
    members = maps.members("Chest tube")
    mean = np.average(members, 0, [0.1, 0.4])
    deviation = np.sqrt(np.average((members - mean) ** 2, 0, [0.1, 0.4]))
    np.testing.assert_allclose(maps.consensus("Chest tube"), mean, atol=1e-6)
    np.testing.assert_allclose(maps.disagreement("Chest tube"), 2 * deviation, atol=1e-6)
    assert maps.peak("Chest tube") == pytest.approx((0.75, 0.75), abs=0.016)


def test_a_dense_map_halves_with_each_step_under_its_peak_whatever_the_peak():
    log_odds = np.array([[[-4, -5.5, -7]], [[9, 7.5, 6]]], np.float32)
    np.testing.assert_allclose(scaled_to_peak(log_odds, dense=True), [[[1, 0.5, 0.25]]] * 2)


def test_regions_are_the_three_highest_pieces_without_specks():
    cells = np.zeros((GRID, GRID), np.float32)
    for place, height in enumerate((0.7, 1, 0.55, 0.9, 0.8)):
        cells[8:16, 12 * place + 2 : 12 * place + 10] = height
    lefts = [corners_of(mask)[0] * GRID for mask in regions_of(cells, 0.5)]
    assert lefts == pytest.approx([14, 38, 50], abs=0.5)
    assert len(regions_of(np.where(np.isin(cells, cells[8, [14, 26]]), cells, 0), 0.5)) == 1
    assert regions_of(0 * cells, 0.5) == []


def test_maps_come_back_from_bytes():
    maps = heatmaps(
        spot(1, 2), spot(3, 4), crop=Crop(left=0.1), weights=np.array([[3.0, 1], [1, 1]])
    )
    back = Heatmaps.from_bytes(maps.to_bytes())
    np.testing.assert_array_equal(back.consensus("Chest tube"), maps.consensus("Chest tube"))
