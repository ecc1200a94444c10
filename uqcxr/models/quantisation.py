"""Convolutions in 8-bit integers, for the networks whose ranges of values are shipped."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from uqcxr.models.graphs import openvino
from uqcxr.paths import ASSETS

if TYPE_CHECKING:
    from uqcxr.models.runtime import StoredNetwork

SHIPPED = ASSETS / "ranges"
# Without VNNI, x86 sums two products in 16 bits, which now and then overflow. Weights of 7 bits
# would prevent that, but move the ensemble's answer as much.
_LARGEST_WEIGHT = 127
_LEVELS = 256
# The inputs' share of the channels' differences in scale; the weights bear the rest, as in
# SmoothQuant (Xiao et al., 2023). Chosen on val.
_SMOOTHING = 0.75
# A channel that was silent on the measured films may not be so on the next.
_LEAST_SHARE_OF_WIDEST = 0.01
_FEWEST_CHANNELS = 16


def ranges_file(stored: "StoredNetwork") -> Path:
    return SHIPPED / f"{stored.id}.safetensors"


def measure_ranges(graph: Any, squares: Iterable[NDArray[np.uint8]]) -> bytes:
    """Return the least, greatest and mean value of each channel that a convolution takes in."""
    ops, convolutions = openvino().opset13, dict(_convolutions(graph))
    summaries = [
        reduce(node.input_value(0), np.array([0, 2, 3])).output(0)
        for node in convolutions.values()
        for reduce in (ops.reduce_min, ops.reduce_max, ops.reduce_mean)
    ]
    model = openvino().Model(summaries, graph.get_parameters())
    run = openvino().Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    films = [run(square[None, None].astype(np.float32)).to_tuple() for square in squares]
    seen = map(np.stack, zip(*films, strict=True))
    ranges = {}
    for (name, node), low, high, mean in zip(convolutions.items(), seen, seen, seen, strict=True):
        # Padding is level 0, which must then stand for zero.
        if low.min() >= 0 or not any(node.get_pads_begin()):
            ranges[name] = np.array([low.min(0), high.max(0), mean.mean(0)], np.float16)
    return safetensors.numpy.save(ranges)


def quantise(graph: Any, measured: bytes) -> None:
    """Replace each convolution that `measure_ranges` described."""
    ranges = safetensors.numpy.load(measured)
    for name, node in list(_convolutions(graph)):
        if name in ranges:
            node.output(0).replace(_in_integers(node, *ranges[name].astype(np.float32)).output(0))


def _convolutions(graph: Any) -> Iterator[tuple[str, Any]]:
    """Yield, by their weights' names, all but the stem, the heads and those on pooled features."""
    for node in graph.get_ops():
        if node.get_type_name() == "Convolution":
            weights = node.input_value(1)
            if min(list(weights.shape)[:2]) >= _FEWEST_CHANNELS and node.output(0).shape[2] > 1:
                yield weights.get_node().friendly_name, node


def _in_integers(
    node: Any, low: NDArray[np.float32], high: NDArray[np.float32], mean: NDArray[np.float32]
) -> Any:
    """Each input channel has a step and an offset of its own, which the weights and a bias undo."""
    ops, weights = openvino().opset13, node.input_value(1).get_node().data
    low = np.minimum(low, 0)
    span = np.maximum(high, 0) - low
    span = np.maximum(span, _LEAST_SHARE_OF_WIDEST * span.max())
    strength = np.sqrt(np.einsum("oihw,oihw->i", weights, weights)) + 1e-9
    relative = span**_SMOOTHING / strength ** (1 - _SMOOTHING)
    step = relative * (span / relative).max() / (_LEVELS - 1)
    # Zero, the commonest value, falls on a level.
    low = np.floor(low / step) * step

    scaled = weights * step[:, None, None]
    unit = np.abs(scaled).max((1, 2, 3), keepdims=True) / _LARGEST_WEIGHT + 1e-20
    integers = np.rint(scaled / unit)
    # It also takes out the mean error of rounding the weights.
    bias = np.einsum("oihw,i->o", weights, mean)
    bias -= unit.ravel() * np.einsum("oihw,i->o", integers, (mean - low) / step)

    bounds = map(_by_channel, (low, low + (_LEVELS - 1) * step, 0, _LEVELS - 1))
    levels = ops.fake_quantize(node.input_value(0), *bounds, _LEVELS)
    kernel = ops.multiply(ops.convert(ops.constant(integers.astype(np.int8)), "f32"), unit)
    geometry = node.get_strides(), node.get_pads_begin(), node.get_pads_end(), node.get_dilations()
    return ops.add(ops.convolution(levels, kernel, *geometry), _by_channel(bias))


def _by_channel(values: ArrayLike) -> Any:
    return openvino().op.Constant(np.array(values, np.float32).reshape(1, -1, 1, 1))
