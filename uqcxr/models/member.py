"""One member: a timm backbone under a pooled linear head, and if dense, a map a finding."""

import math
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.pyramid import Pyramid
from uqcxr.models.spec import POOLED_SHARE, MemberSpec


class Cbam(nn.Module):
    """Channel attention, then spatial attention (Woo et al., 2018)."""

    def __init__(self, channels: int, *, ratio: int = 16) -> None:
        super().__init__()
        hidden = max(channels // ratio, 1)
        self.channel = nn.Sequential(
            nn.Conv2d(channels, hidden, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(hidden, channels, 1, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        average, peak = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        # Doubled, so that an untrained gate passes the pretrained features at their own scale.
        features = features * (2 * torch.sigmoid(self.channel(average) + self.channel(peak)))
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * (2 * torch.sigmoid(self.spatial(summary)))


class Tensors(NamedTuple):
    """`MemberOutputs`, for a batch."""

    features: Tensor
    class_maps: Tensor
    logits: Tensor
    age: Tensor
    abnormal: Tensor


class Normalised(nn.Module):
    """A network that reads grey squares, (film, 1, size, size) from 0 to 255."""

    mean: Tensor
    std: Tensor

    def __init__(self, view: Preprocessing) -> None:
        super().__init__()
        for name in ("mean", "std"):
            values = torch.tensor(getattr(view, name)).view(1, -1, 1, 1)
            self.register_buffer(name, 255 * values, persistent=False)

    def normalised(self, squares: Tensor) -> Tensor:
        return (squares - self.mean) / self.std


class Member(Normalised):
    def __init__(self, spec: MemberSpec, *, pretrained: bool = False) -> None:
        super().__init__(spec.preprocessing)
        self.spec = spec
        self.backbone: Any = timm.create_model(
            spec.backbone,
            pretrained=pretrained,
            in_chans=len(spec.preprocessing.mean),
            num_classes=0,
            global_pool="",
        )
        if spec.stride == 16:
            _keep_last_resolution(self.backbone)
        channels: Any = self.backbone.head_hidden_size
        self.attention = Cbam(channels) if spec.attention else nn.Identity()
        self.dropout = nn.Dropout(spec.dropout)
        # Its last two rows are the age's.
        self.head = nn.Linear(channels, len(spec.outputs) + 2)
        if spec.dense:  # Its last map is of anything abnormal.
            self.pyramid = Pyramid(self.backbone, stride=8, outputs=len(spec.outputs) + 1)

    def pooled_head(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the age that the last feature map's mean gives."""
        # Not in mixed precision, whose logits would come in steps of 0.03.
        with torch.autocast(features.device.type, enabled=False):
            outputs = self.head(self.dropout(features.float().mean((2, 3))))
        return outputs[:, :-2], outputs[:, -2:]

    def forward(self, squares: Tensor) -> Tensors:
        pictures = self.normalised(squares)
        if not self.spec.dense:
            features = self.attention(self.backbone(pictures))
            class_maps = nn.functional.conv2d(features, self.head.weight[:-2, :, None, None])
            logits, age = self.pooled_head(features)
            return Tensors(features, class_maps, logits, age, logits.amax(1, keepdim=True))
        last, stages = self.backbone.forward_intermediates(pictures, self.pyramid.stages)
        features = self.attention(self.backbone.forward_head(last))
        maps = self.pyramid(stages).float()
        cells = maps.flatten(2)
        local = cells.logsumexp(2) - math.log(cells.shape[2])
        # A diffuse finding shows at no one cell, so the pooled head has a share in the logit.
        pooled, age = self.pooled_head(features)
        logits = local[:, :-1] + POOLED_SHARE * pooled
        return Tensors(features, maps[:, :-1], logits, age, local[:, -1:])


def _keep_last_resolution(backbone: nn.Module) -> None:
    """Cancel the last halving: at small inputs the stock feature map is too coarse to point with.

    timm's `output_stride` dilates as well, which DenseNet lacks and which CPUs train slowly.
    """
    stages = getattr(backbone, "feature_info", [])
    layers = dict(backbone.named_modules())
    names = list(layers)
    stage = next(stage["module"] for stage in stages if stage["reduction"] == 16)
    for name in names[names.index(stage) + 1 :]:
        if name.startswith(f"{stage}."):
            continue
        if isinstance(layer := layers[name], nn.Conv2d):
            layer.stride = (1, 1)
        elif isinstance(layer, nn.AvgPool2d):
            backbone.set_submodule(name, nn.Identity())
