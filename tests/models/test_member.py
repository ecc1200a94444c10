import numpy as np
import pytest
import torch
from scipy.special import expit, logsumexp, softmax

from tests.models.untrained import ARCHITECTURES, untrained
from uqcxr.models.member import Cbam, Member
from uqcxr.models.spec import MemberSpec
from uqcxr.models.storage import pack_weights, unpack_member


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("stride", "cells"), [(16, 4), (32, 2)])
def test_feature_map_has_the_stated_stride(architecture, stride, cells):
    member = Member(MemberSpec(name="a", stride=stride, **ARCHITECTURES[architecture])).eval()
    outputs = member(torch.zeros(1, 1, 64, 64))
    assert outputs.features.shape[2:] == (cells, cells)
    assert (outputs.class_maps.shape, outputs.logits.shape) == ((1, 14, cells, cells), (1, 14))


@pytest.mark.parametrize(
    "backbone", ["convnext_atto", "densenet121", "efficientnet_b2", "resnet18"]
)
def test_a_dense_member_has_a_map_at_stride_8_on_any_backbone(backbone):
    own = {"outputs": ("A", "B"), "findings": ("A",), "attention": True}
    member = Member(MemberSpec(name="a", backbone=backbone, dense=True, stride=32, **own))
    outputs = member.eval()(torch.zeros(1, 1, 64, 64))
    assert [each.shape[1:] for each in outputs[1:]] == [(2, 8, 8), (2,), (2,), (1,)]


def test_a_dense_logit_is_the_maps_log_mean_exp_and_half_the_pooled_heads():
    member = untrained(dense=True, stride=32).requires_grad_(False)
    member.pyramid.maps.weight.mul_(30)
    features, maps, logits, *_ = member(255 * torch.rand(2, 1, 64, 64))
    pooled = member.head(features.mean((2, 3)))[:, :14].numpy()
    local = logsumexp(maps, (2, 3), b=1 / 64)
    np.testing.assert_allclose(logits, local + pooled / 2, atol=1e-4)
    assert (local - maps.mean((2, 3)).numpy()).min() > 0.1


def test_outputs_are_arranged_by_name_and_a_softmax_keeps_its_probabilities():
    spec = MemberSpec(
        name="a", backbone="a", outputs=("B", "", "A"), findings=("A", "B"), softmax=True
    )
    logits = np.float32([1, 40, 3])
    np.testing.assert_array_equal(spec.arrange(logits, ["A", "C", "B"]), [3, np.nan, 1])
    np.testing.assert_allclose(expit(spec.log_odds(logits)), softmax(logits), rtol=1e-4)


def test_attention_that_has_learned_nothing_changes_nothing():
    attention, features = Cbam(32), torch.rand(2, 32, 5, 5)
    for weights in attention.parameters():
        torch.nn.init.zeros_(weights)
    torch.testing.assert_close(attention(features), features)


def test_eight_bits_round_each_kernel_to_its_own_range_and_shrink_the_file():
    member = untrained(backbone="densenet121")
    packed = pack_weights(member)
    restored = unpack_member(member.spec, packed).state_dict()
    for name, weights in member.state_dict().items():
        step = weights.abs().amax((1, 2, 3), keepdim=True) / 127 if weights.ndim == 4 else 0
        assert ((restored[name] - weights).abs() <= step * 0.501).all(), name
    assert len(packed) < 0.3 * len(pack_weights(member, eight_bits=False))
