"""One member: a timm backbone, optional attention, pooling, dropout and one linear layer."""

import timm
import torch
from torch import Tensor, nn

from uqcxr.findings import FINDINGS
from uqcxr.models.spec import MemberSpec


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


class Member(nn.Module):
    """Maps grey squares, (film, 1, size, size) from 0 to 255, to 14 logits and the age Gaussian."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: MemberSpec, *, pretrained: bool = False) -> None:
        super().__init__()
        self.spec = spec
        for name in ("mean", "std"):
            values = torch.tensor(getattr(spec.preprocessing, name)).view(1, -1, 1, 1)
            self.register_buffer(name, 255 * values, persistent=False)
        self.backbone = timm.create_model(
            spec.backbone,
            pretrained=pretrained,
            in_chans=len(spec.preprocessing.mean),
            num_classes=0,
            global_pool="",
        )
        if spec.stride == 16:
            _keep_last_resolution(self.backbone)
        channels = self.backbone.head_hidden_size
        assert isinstance(channels, int)
        self.attention = Cbam(channels) if spec.attention else nn.Identity()
        self.dropout = nn.Dropout(spec.dropout)
        self.head = nn.Linear(channels, len(FINDINGS) + 2)

    def features(self, squares: Tensor) -> Tensor:
        """Return the last feature map, (film, channel, row, column)."""
        features: Tensor = self.attention(self.backbone((squares - self.mean) / self.std))
        return features

    def read_out(self, features: Tensor) -> Tensor:
        """Return (film, 16): the logits, then the age's mean and log-variance."""
        outputs: Tensor = self.head(self.dropout(features.mean((2, 3))))
        return outputs

    def forward(self, squares: Tensor) -> Tensor:
        return self.read_out(self.features(squares))


class MapMaker(nn.Module):
    """A member that also returns its feature map, and its head applied at every cell of that."""

    def __init__(self, member: Member) -> None:
        super().__init__()
        self.member = member
        self.eval()

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.member.features(squares)
        class_maps = nn.functional.conv2d(features, self.member.head.weight[:, :, None, None])
        return features, class_maps, self.member.read_out(features)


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
