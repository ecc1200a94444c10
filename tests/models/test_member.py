import pytest
import torch

from tests.models.untrained import ARCHITECTURES, untrained
from uqcxr.models.member import Cbam, Member
from uqcxr.models.spec import MemberSpec
from uqcxr.models.storage import pack_weights, unpack_member


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("stride", "cells"), [(16, 10), (32, 5)])
def test_feature_map_has_the_stated_stride(architecture, stride, cells):
    with torch.device("meta"):
        member = Member(MemberSpec(name="a", stride=stride, **ARCHITECTURES[architecture])).eval()
        features = member.features(torch.zeros(2, 1, 160, 160))
    assert features.shape[2:] == (cells, cells)
    assert member.read_out(features).shape == (2, 16)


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
