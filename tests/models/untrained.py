"""Members with random weights, for tests of the machinery around them."""

import torch

from uqcxr.bundle import ANATOMY, Bundle, weights_file
from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.anatomy import AnatomyNetwork
from uqcxr.models.member import Member
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.models.storage import pack_weights

ARCHITECTURES = {
    "densenet": {"backbone": "densenet121"},
    "cbam": {"backbone": "densenet121", "attention": True},
    "b2": {"backbone": "efficientnet_b2"},
    "b3": {"backbone": "efficientnet_b3"},
}
TINY = "test_efficientnet"


def settled(model, squares):
    """Give batch norm the statistics of its inputs; without them, features die or explode."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(squares)
    return model.eval()


def untrained(name="only", *, seed=0, size=64, backbone=TINY, **fields):
    torch.manual_seed(seed)
    fields.setdefault("preprocessing", Preprocessing(size=size))
    member = Member(MemberSpec(name=name, backbone=backbone, **fields))
    return settled(member, 255 * torch.rand(4, 1, size, size))


def bundle_of(folder, *members, anatomy=False):
    files = {weights_file(each.spec): pack_weights(each) for each in members}
    spec = AnatomySpec(backbone="test_convnext", preprocessing=Preprocessing(size=64))
    if anatomy:
        files[ANATOMY] = pack_weights(AnatomyNetwork(spec))
    specs = [each.spec for each in members]
    return Bundle.write(folder, specs, {}, files, anatomy=spec if anatomy else None)
