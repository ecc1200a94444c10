"""An ONNX classifier as a member's graph. It gives logits, and neither features nor maps."""

from pathlib import Path
from typing import Any

import numpy as np

from uqcxr.errors import BundleError
from uqcxr.models.graphs import openvino, outputs_on_probes, pack_graph
from uqcxr.models.importing.sources import GREY, Found, Request, plain

_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Convert", "ConvertLike", "Identity")


def from_onnx(path: Path, request: Request) -> Found:
    try:
        model = openvino().Core().read_model(path)
    except RuntimeError as error:
        raise BundleError(f"{path} is damaged, or uses operators that OpenVINO lacks.") from error
    sides = _input_sides(model)
    channels_last = len(sides) == 4 and sides[3] in (1, 3)
    channels, *extent = (sides[:0:-1] if channels_last else sides[1:]) or [0]
    if channels not in (1, 3) or len(extent) != 2 or extent[0] != extent[1] or 0 < extent[0] < 32:
        raise BundleError(f"{path} must take one input: squares of floats, in 1 or 3 channels.")
    own = plain(size=extent[0] or 224, fit="stretch", **(GREY if channels == 1 else {}))
    view = request.view(own, channels)
    if extent[0] not in (0, view.size):
        raise BundleError(f"{path} takes {extent[0]} pixels a side, so leave out --size.")

    ops = openvino().opset13
    squares = ops.parameter([1, 1, view.size, view.size], np.float32)
    mean, std = (255 * np.array(each, np.float32)[:, None, None] for each in (view.mean, view.std))
    pictures = ops.divide(ops.subtract(squares, mean), std)
    pictures = ops.transpose(pictures, [0, 2, 3, 1]) if channels_last else pictures
    given = model.get_parameters()[0]
    given.output(0).replace(ops.convert(pictures, given.get_element_type()).output(0))
    scores, activation = _before_activation(model)
    logits = ops.reshape(ops.convert(scores, np.float32), [1, -1], False)
    blanks = [ops.reshape(logits, blank, False) for blank in ([1, -1, 1, 1], [1, 1, 1, -1])]
    try:
        graph = openvino().Model([*blanks, logits], [squares])
        graph.validate_nodes_and_infer_types()
        on_probes = outputs_on_probes(graph, view.size)[2]
    except RuntimeError as error:
        raise BundleError(f"{path} cannot run on one film of {view.size} pixels.") from error
    fields = {"kind": "graph", "backbone": "onnx", "preprocessing": view}
    abilities = {"has_features": False, "has_maps": False, "softmax": "Softmax" in activation}
    return Found(fields | abilities, pack_graph(graph), on_probes)


def _input_sides(model: Any) -> list[int]:
    """Return the shape of the one input, with 0 for a free axis; empty if it is no picture."""
    if len(model.inputs) != 1 or not model.inputs[0].element_type.is_real():
        return []
    shape = model.inputs[0].partial_shape
    return [each.get_length() if each.is_static else 0 for each in shape] if shape.rank == 4 else []


def _before_activation(model: Any) -> tuple[Any, str]:
    """Return the output named logits, or the first, without a last sigmoid or softmax."""
    output = next((each for each in model.outputs if "logits" in each.names), model.outputs[0])
    scores = source = output.get_node().input_value(0)
    while source.get_node().get_type_name() in _RESHAPING:
        source = source.get_node().input_value(0)
    if (kind := source.get_node().get_type_name()) in ("Sigmoid", "Softmax", "LogSoftmax"):
        return source.get_node().input_value(0), kind
    return scores, ""
