"""Tracing a network with its weights as inputs, so that the trace holds none of them."""

from typing import Any

import torch
from timm.layers.norm import LayerNorm2d
from torch import Tensor, nn


class _ChannelNorm(nn.Module):
    """LayerNorm2d without its two transposes, which cost OpenVINO a fifth of a ConvNeXt's time."""

    def __init__(self, norm: LayerNorm2d) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, maps: Tensor) -> Tensor:
        centred = maps - maps.mean(1, keepdim=True)
        scaled = centred * torch.rsqrt((centred * centred).mean(1, keepdim=True) + self.eps)
        return scaled * self.weight[:, None, None] + self.bias[:, None, None]


def trace(network: nn.Module, size: int) -> tuple[Any, dict[str, Tensor]]:
    """Return the trace and its inputs by name: a square, then weights. It spoils the network."""
    for name, layer in list(network.named_modules()):
        if type(layer) is LayerNorm2d and layer.elementwise_affine:
            network.set_submodule(name, _ChannelNorm(layer))
    weights = {
        name: each for name, each in network.state_dict().items() if each.is_floating_point()
    }

    def run(square: Tensor, *given: Tensor) -> tuple[Tensor, ...]:
        # torch.func.functional_call refuses to run under a trace.
        for name, tensor in zip(weights, given, strict=True):
            owner, _, attribute = name.rpartition(".")
            delattr(network.get_submodule(owner), attribute)
            setattr(network.get_submodule(owner), attribute, tensor)
        return tuple(network(square))

    inputs = {"square": torch.zeros(1, 1, size, size), **weights}
    # Checking the trace would run it twice more.
    return torch.jit.trace(run, tuple(inputs.values()), check_trace=False), inputs  # type: ignore[no-untyped-call]
