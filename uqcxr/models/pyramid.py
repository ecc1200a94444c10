"""A light feature pyramid, which turns a backbone's stages into fine maps."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn


class Pyramid(nn.Module):
    """Sums a backbone's last stages at the finest one's size, and gives a map for each output."""

    def __init__(self, backbone: nn.Module, *, stride: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        described: Any = backbone.feature_info
        # The last stage at each stride: some backbones list several.
        channels = {stage["reduction"]: stage["num_chs"] for stage in described}
        places = {stage["reduction"]: place for place, stage in enumerate(described)}
        self.stages = [place for reduction, place in places.items() if reduction >= stride]
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, width, 1), nn.GroupNorm(1, width))
            for reduction, count in channels.items()
            if reduction >= stride
        )
        self.mix = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU())
        self.maps = nn.Conv2d(width, outputs, 1)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        *finer, total = (layer(each) for layer, each in zip(self.laterals, stages, strict=True))
        for each in reversed(finer):
            total = each + nn.functional.interpolate(total, each.shape[2:], mode="bilinear")
        maps: Tensor = self.maps(self.mix(total))
        return maps
