"""A network's weights as one safetensors file, with convolutions in 8 bits."""

from typing import TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from uqcxr.models.anatomy import AnatomyNetwork
from uqcxr.models.member import Member
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.models.weights import SCALE, unpack_weights

_Network = TypeVar("_Network", bound=nn.Module)
# Small kernels, such as the stem and depthwise ones, suffer most from rounding: they keep 16 bits.
_SMALLEST_ROUNDED_KERNEL = 64


def pack_weights(network: nn.Module, *, eight_bits: bool = True) -> bytes:
    """Serialise the weights, rounding each large kernel to 255 levels of its own range."""
    tensors: dict[str, Tensor] = {}
    for name, weights in network.state_dict().items():
        tensors[name] = values = weights.detach().cpu().contiguous()
        if eight_bits and values.ndim == 4 and values[0].numel() >= _SMALLEST_ROUNDED_KERNEL:
            scale = values.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-20) / 127
            tensors[name] = (values / scale).round().to(torch.int8)
            tensors[name + SCALE] = scale
        elif eight_bits and values.ndim == 4:
            tensors[name] = values.half()
    return safetensors.torch.save(tensors)


def unpack_member(spec: MemberSpec, packed: bytes) -> Member:
    return _loaded(Member(spec), packed)


def unpack_anatomy(spec: AnatomySpec, packed: bytes) -> AnatomyNetwork:
    return _loaded(AnatomyNetwork(spec), packed)


def _loaded(network: _Network, packed: bytes) -> _Network:
    """Return the network with these weights in float32, ready to predict."""
    network.load_state_dict({k: torch.tensor(v) for k, v in unpack_weights(packed).items()})
    return network.eval().requires_grad_(False)
