"""Grad-CAM++, which needs gradients and so torch."""

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAMPlusPlus
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from uqcxr.findings import FINDINGS
from uqcxr.models.member import Member
from uqcxr.models.runtime import StoredMember
from uqcxr.models.storage import unpack_member


class _Head(nn.Module):
    """All that lies behind the feature map, so that no gradient passes through the backbone."""

    def __init__(self, member: Member) -> None:
        super().__init__()
        self.member, self.tap = member, nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return self.member.read_out(self.tap(features))


def grad_cam_plus_plus(
    stored: StoredMember, square: NDArray[np.uint8], finding: str
) -> NDArray[np.float32]:
    """Return (finding, row, column), NaN for every other finding."""
    # A private copy: pytorch-grad-cam's hooks fire on any thread's pass through a shared one.
    member = unpack_member(stored.spec, stored.read_weights())
    features = member.features(torch.from_numpy(square[None, None]).float())
    cams = np.full((len(FINDINGS), *features.shape[2:]), np.nan, np.float32)
    if finding in stored.spec.findings:
        head, index = _Head(member), FINDINGS.index(finding)
        with GradCAMPlusPlus(head, [head.tap]) as method:
            cams[index] = method(features.requires_grad_(), [ClassifierOutputTarget(index)])[0]
    return cams
