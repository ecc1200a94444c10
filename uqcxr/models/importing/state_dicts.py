"""Reading the weights out of a checkpoint, without running any of its code."""

import argparse
import io
import pathlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from uqcxr.errors import BundleError

Weights = dict[str, Tensor]

_SCALAR, _ARRAY = np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0]
# What training scripts save beside the weights. Each only holds values.
_PLAIN_DATA: list[Any] = [
    *(_SCALAR, (_SCALAR, "numpy.core.multiarray.scalar")),
    *(_ARRAY, (_ARRAY, "numpy.core.multiarray._reconstruct")),
    *(np.ndarray, np.dtype, argparse.Namespace),
    *(type(np.dtype(code)) for code in "?bhilqBHILQefdU"),
    *((pathlib.PurePath, f"pathlib.{name}") for name in ("PosixPath", "WindowsPath")),
]


def read_state_dict(path: pathlib.Path) -> Weights:
    """Return the model's tensors, less its counters, under the names that its library has today."""
    data = path.read_bytes()
    try:
        if path.suffix.casefold() == ".safetensors":
            saved: Any = safetensors.torch.load(data)
        else:
            with torch.serialization.safe_globals(_PLAIN_DATA):
                saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:
        raise BundleError(
            f"{path} is damaged, or holds Python objects, and opening those would run its code. "
            "If you trust it, load it in the program that wrote it, and save the weights alone: "
            "torch.save(model.state_dict(), 'weights.pth')"
        ) from error
    # Training scripts nest the weights among other things, under names of their own.
    places = [saved, *saved.values()] if isinstance(saved, Mapping) else []
    weights = max(map(_tensors_in, places), key=len, default={})
    if not weights:
        raise BundleError(f"{path} holds no weights.")
    return weights


def _tensors_in(place: Any) -> Weights:
    return {
        _todays_name(str(key)): value
        for key, value in (place.items() if isinstance(place, Mapping) else ())
        if isinstance(value, Tensor) and not str(key).endswith("num_batches_tracked")
    }


def _todays_name(key: str) -> str:
    """Undo DataParallel's and torch.compile's prefixes, and an old DenseNet's `norm.1`."""
    key = re.sub(r"^(module\.|_orig_mod\.)+", "", key)
    return re.sub(r"(denselayer\d+\.(?:norm|conv))\.([12])\.", r"\1\2.", key)


def unwrapped(weights: Weights, first: str) -> Weights:
    """Drop the prefix that a wrapping module put before the tensor `first`, and before the rest."""
    prefixes = (key.removesuffix(first) for key in weights if f".{key}".endswith(f".{first}"))
    prefix = min(prefixes, key=len, default="")
    return {key.removeprefix(prefix): tensor for key, tensor in weights.items()}
