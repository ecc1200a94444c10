"""A member's weights as one safetensors file, with convolutions in 8 bits."""

import safetensors.torch
import torch
from torch import Tensor

from uqcxr.models.member import Member
from uqcxr.models.spec import MemberSpec

_SCALE = ":scale"
# Small kernels, such as the stem and depthwise ones, suffer most from rounding: they keep 16 bits.
_SMALLEST_ROUNDED_KERNEL = 64


def pack_member(member: Member, *, eight_bits: bool = True) -> bytes:
    """Serialise the weights, rounding each large kernel to 255 levels of its own range."""
    tensors: dict[str, Tensor] = {}
    for name, weights in member.state_dict().items():
        tensors[name] = values = weights.detach().cpu().contiguous()
        if eight_bits and values.ndim == 4 and values[0].numel() >= _SMALLEST_ROUNDED_KERNEL:
            scale = values.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-20) / 127
            tensors[name] = (values / scale).round().to(torch.int8)
            tensors[name + _SCALE] = scale
        elif eight_bits and values.ndim == 4:
            tensors[name] = values.half()
    return safetensors.torch.save(tensors)


def unpack_member(spec: MemberSpec, packed: bytes) -> Member:
    """Rebuild a member in float32, ready to predict."""
    tensors = safetensors.torch.load(packed)
    for name in [name for name in tensors if name.endswith(_SCALE)]:
        kernel = name.removesuffix(_SCALE)
        tensors[kernel] = tensors[kernel] * tensors.pop(name)
    member = Member(spec)
    member.load_state_dict(tensors)
    return member.eval().requires_grad_(False)
