import numpy as np
import pytest
import safetensors.numpy
import torch

from uqcxr.bundle import Bundle
from uqcxr.models import graphs, quantisation
from uqcxr.paths import DEFAULT_BUNDLE

CHANNELS, SIDE = 32, 12


def two_layers(stem, shift, kernel, *, relu):
    """Spread a square over channels of very different scales, and convolve those."""
    openvino = graphs.openvino()
    ops, padding = openvino.opset13, [kernel.shape[2] // 2] * 2
    square = ops.parameter([1, 1, SIDE, SIDE], np.float32)
    maps = ops.add(ops.convolution(square, stem, [1, 1], [1, 1], [1, 1], [1, 1]), shift)
    weights = ops.constant(kernel, name="kernel")
    last = ops.convolution(
        ops.relu(maps) if relu else maps, weights, [1, 1], padding, padding, [1, 1]
    )
    return openvino.Model([last], [square])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("side", "relu", "is_replaced"), [(1, False, True), (3, True, True), (3, False, False)]
)
def test_integers_give_what_floats_do_whatever_the_channels_scales(seed, side, relu, is_replaced):
    rng = np.random.default_rng(seed)
    scales = np.exp(rng.uniform(-2, 2, CHANNELS))
    stem = np.float32(rng.normal(size=(CHANNELS, 1, 3, 3)) * scales[:, None, None, None] / 255)
    shift = np.float32(rng.normal(size=CHANNELS) * scales).reshape(1, -1, 1, 1)
    kernel = np.float32(rng.normal(size=(CHANNELS, CHANNELS, side, side)) / scales[:, None, None])
    *measured, new = rng.integers(256, size=(41, SIDE, SIDE), dtype=np.uint8)
    graph = two_layers(stem, shift, kernel, relu=relu)
    ranges = quantisation.measure_ranges(graph, measured)
    assert list(safetensors.numpy.load(ranges)) == ["kernel"] * is_replaced

    quantisation.quantise(graph, ranges)
    assert is_replaced == any(node.get_type_name() == "FakeQuantize" for node in graph.get_ops())
    run = graphs.openvino().Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    square = np.float32(new[None, None])
    maps = torch.conv2d(torch.tensor(square), torch.tensor(stem), padding=1) + torch.tensor(shift)
    wanted = torch.conv2d(maps.relu() if relu else maps, torch.tensor(kernel), padding=side // 2)
    # Without VNNI a few sums overflow, which takes the error from 0.5% to as much as 4%.
    assert np.sqrt(np.square(run(square)[0] - wanted.numpy()).mean()) < 0.06 * wanted.std()


def test_the_shipped_ranges_are_those_of_the_shipped_members():
    members = Bundle(DEFAULT_BUNDLE).stored_members
    assert set(quantisation.SHIPPED.iterdir()) == set(map(quantisation.ranges_file, members))
