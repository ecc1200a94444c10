"""Grad-CAM++, which needs gradients and so torch."""

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAMPlusPlus
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn


def grad_cam_plus_plus(
    features: NDArray[np.float32], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the map of a feature map, (channel, row, column), under one row of a pooled head."""
    # Only the head lies behind the feature map, so no gradient passes through the backbone. It is
    # built for each call: pytorch-grad-cam's hooks fire on any thread's pass through a shared one.
    tap, linear = nn.Identity(), nn.Linear(len(weights), 1, bias=False)
    linear.weight = nn.Parameter(torch.tensor(weights[None]))
    head = nn.Sequential(tap, nn.AdaptiveAvgPool2d(1), nn.Flatten(), linear)
    with GradCAMPlusPlus(head, [tap]) as method:
        given = torch.tensor(features[None], requires_grad=True)
        return np.asarray(method(given, [ClassifierOutputTarget(0)])[0], np.float32)
