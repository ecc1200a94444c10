"""Reading stored weights, without torch."""

from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

SCALE = ":scale"
"""Ends the name of the tensor by which a kernel in 8 bits is multiplied."""


def unpack_weights(packed: bytes) -> dict[str, NDArray[Any]]:
    """Return the tensors by name, with all but the counters in float32."""
    tensors = safetensors.numpy.load(packed)
    for name in [name for name in tensors if name.endswith(SCALE)]:
        kernel = name.removesuffix(SCALE)
        tensors[kernel] = tensors[kernel] * tensors.pop(name)
    return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in tensors.items()}
