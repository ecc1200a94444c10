"""The small network that outlines the lungs and the heart, and checks the picture."""

from typing import Any

import timm
from torch import Tensor, nn

from uqcxr.models.pyramid import Pyramid
from uqcxr.models.spec import CHECKS, PARTS, AnatomySpec


class AnatomyNetwork(nn.Module):
    """Maps grey squares from 0 to 255 to log-odds: (film, part, row, column) and (film, check)."""

    def __init__(self, spec: AnatomySpec, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: Any = timm.create_model(
            spec.backbone, pretrained=pretrained, in_chans=1, num_classes=0
        )
        self.pyramid = Pyramid(self.backbone, stride=4, outputs=len(PARTS), width=32)
        self.mean, self.std = 255 * spec.preprocessing.mean[0], 255 * spec.preprocessing.std[0]
        channels: Any = self.backbone.num_features
        # Not pooled, since what is cut off shows at one edge.
        self.checks = nn.Sequential(
            nn.Conv2d(channels, 48, 1),
            nn.GroupNorm(1, 48),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(48 * (spec.preprocessing.size // 32) ** 2, len(CHECKS)),
        )

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        last, stages = self.backbone.forward_intermediates(
            (squares - self.mean) / self.std, self.pyramid.stages
        )
        return self.pyramid(stages), self.checks(last)
