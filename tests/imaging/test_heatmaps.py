import cv2
import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM, GradCAMPlusPlus
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from tests.models.untrained import ARCHITECTURES, bundle_of, untrained
from uqcxr.findings import FINDINGS
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import GRID, Heatmaps
from uqcxr.imaging.preprocessing import Crop, Preprocessing
from uqcxr.inference.ensemble import Ensemble, stored_members
from uqcxr.models.gradients import grad_cam_plus_plus
from uqcxr.models.storage import unpack_member


def reference_maps(method, stored, square, findings):
    """Run pytorch-grad-cam through the whole member, and leave its maps at the cells' size."""
    member = unpack_member(stored.spec, stored.read_weights()).requires_grad_(True)
    squares = torch.from_numpy(square[None, None]).float()
    with method(member, [member.attention]) as cam:
        cam.get_target_width_height = lambda _: None
        return [cam(squares, [ClassifierOutputTarget(FINDINGS.index(f))])[0] for f in findings]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_maps_equal_pytorch_grad_cams(architecture, tmp_path):
    settings = Preprocessing(size=64, trim_borders=False)
    bundle = bundle_of(tmp_path, untrained(preprocessing=settings, **ARCHITECTURES[architecture]))
    film = Film(name="", sha256="", pixels=np.random.default_rng(0).random((64, 64), np.float32))
    ensemble, findings = Ensemble(bundle, "torch"), FINDINGS[::4]
    square, maps = ensemble.prepare(film)[0].pixels, ensemble.read(film).heatmaps

    expected = reference_maps(GradCAM, stored_members(bundle)[0], square, findings)
    assert np.max(expected) > 0.99
    for finding, cam in zip(findings, expected, strict=True):
        np.testing.assert_allclose(maps.cams[0][FINDINGS.index(finding)], cam, atol=1e-3)
        on_film = cv2.resize(cam, (GRID, GRID))
        np.testing.assert_allclose(maps.members(finding)[0], on_film, atol=1e-3)


def test_grad_cam_plus_plus_through_the_head_equals_that_through_the_member(tmp_path):
    stored = stored_members(bundle_of(tmp_path, untrained(attention=True)))[0]
    square = np.random.default_rng(1).integers(256, size=(64, 64), dtype=np.uint8)
    [expected] = reference_maps(GradCAMPlusPlus, stored, square, ["Mass"])
    ours = grad_cam_plus_plus(stored, square, "Mass")[FINDINGS.index("Mass")]
    assert expected.max() > 0.99
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def spot(row, column):
    class_maps = np.full((len(FINDINGS), 10, 10), -1, np.float32)
    class_maps[0, row, column] = 3
    return class_maps


def test_a_map_lies_where_its_member_looked():
    region = Crop(left=0.5, top=0.1, width=0.4, height=0.8)
    maps = Heatmaps.from_class_maps([spot(2, 7)], [region])
    assert maps.peak(FINDINGS[0]) == pytest.approx((0.5 + 0.4 * 0.75, 0.1 + 0.8 * 0.25), abs=0.016)
    assert not maps.consensus(FINDINGS[0])[:, : GRID // 2].any()


def test_members_that_point_apart_disagree_and_an_empty_map_has_no_peak():
    alike = Heatmaps.from_class_maps([spot(2, 2)] * 2, [Crop()] * 2)
    apart = Heatmaps.from_class_maps([spot(2, 2), spot(7, 7)], [Crop()] * 2)
    assert alike.mean_disagreement(FINDINGS[0]) == 0
    assert apart.mean_disagreement(FINDINGS[0]) > 0.4
    assert apart.peak(FINDINGS[1]) is None
    assert not apart.consensus(FINDINGS[1]).any()


def test_maps_come_back_from_bytes():
    maps = Heatmaps.from_class_maps([spot(1, 2), spot(3, 4)], [Crop(), Crop(left=0.1)])
    back = Heatmaps.from_bytes(maps.to_bytes())
    np.testing.assert_array_equal(back.members(FINDINGS[0]), maps.members(FINDINGS[0]))
