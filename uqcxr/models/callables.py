"""A Python callable as a member. A bundle holds no code, so it keeps the answers to the probes."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.errors import BundleError
from uqcxr.models.probes import probes
from uqcxr.models.runtime import Arrays
from uqcxr.models.spec import MemberSpec

Function = Callable[[NDArray[np.float32]], Any]
"""From a square film, with 0 for black and 1 for white, to the log-odds of each label."""

# In log-odds. It allows for another processor's rounding.
_SAME_ANSWER = 0.05


def fingerprint(function: Function, spec: MemberSpec) -> bytes:
    """Return what the bundle stores in place of weights."""
    return safetensors.numpy.save({"logits": _on_probes(function, spec)})


class CallableMember:
    def __init__(self, spec: MemberSpec, stored: bytes, given: Mapping[str, Function]) -> None:
        if spec.name not in given:
            raise BundleError(
                f"The member {spec.name} is a Python callable, which a bundle cannot hold. Open "
                f"the bundle in Python: uqcxr.load(FOLDER, members={{{spec.name!r}: FUNCTION}})"
            )
        self._spec, self._function = spec, given[spec.name]
        change = _on_probes(self._function, spec) - safetensors.numpy.load(stored)["logits"]
        if np.abs(change).max() > _SAME_ANSWER:
            raise BundleError(
                f"{spec.name} does not answer as it did when the bundle was calibrated. Give the "
                "same function, with any dropout off, or make a new bundle."
            )
        # One call at a time, since it may not be safe between threads.
        self._thread = ThreadPoolExecutor(1)

    def start(self, square: NDArray[np.uint8]) -> Future[Arrays]:
        return self._thread.submit(self._outputs, square)

    def _outputs(self, square: NDArray[np.uint8]) -> Arrays:
        logits = _call(self._function, self._spec, square)
        return logits[:, None, None], logits[:, None, None], logits


def _on_probes(function: Function, spec: MemberSpec) -> NDArray[np.float32]:
    return np.stack([_call(function, spec, each) for each in probes(spec.preprocessing.size)])


def _call(function: Function, spec: MemberSpec, square: NDArray[np.uint8]) -> NDArray[np.float32]:
    answer = function(np.divide(square, 255, dtype=np.float32))
    # A tensor that has gradients, or that lies on a GPU, gives its numbers only as a list.
    logits = np.array(answer.tolist() if hasattr(answer, "tolist") else answer, np.float32).ravel()
    if len(logits) != len(spec.outputs) or not np.isfinite(logits).all():
        raise BundleError(
            f"{spec.name} must return {len(spec.outputs)} finite log-odds, one a label, "
            f"and returned {np.array2string(logits, threshold=20)}."
        )
    return logits
