"""A network as an OpenVINO graph, whose weights are filled in without torch.

Tracing needs torch and takes seconds a network, so the shipped bundle's graphs are shipped too.
Another library's model is stored as a graph, weights and all.
"""

import gzip
import hashlib
import shutil
import sys
import tempfile
import threading
import warnings
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.models.probes import probes
from uqcxr.models.weights import unpack_weights
from uqcxr.paths import ASSETS

if TYPE_CHECKING:
    from uqcxr.models.runtime import StoredNetwork

SHIPPED = ASSETS / "graphs"
# Raise it when what a network computes changes, in integers too, so that old graphs and
# compilations are not used.
VERSION = 3
_tracing = threading.Lock()


@cache
def openvino() -> Any:
    # Importing OpenVINO reports to Intel, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def shipped_file(stored: "StoredNetwork") -> Path:
    key = hashlib.sha256(f"{VERSION} {stored.spec.model_dump_json()}".encode()).hexdigest()[:12]
    return SHIPPED / f"{key}.safetensors.gz"


def graph_of(stored: "StoredNetwork") -> Any:
    """Return the network as an OpenVINO model that takes one square."""
    if stored.is_graph:
        return _unpacked(stored.read_weights())
    file = shipped_file(stored)
    graph = _unpacked(gzip.decompress(file.read_bytes()) if file.exists() else _traced(stored))
    weights = unpack_weights(stored.read_weights())
    square, *others = graph.get_parameters()
    for each in others:
        constant = openvino().op.Constant(weights[each.friendly_name])
        constant.friendly_name = each.friendly_name
        each.output(0).replace(constant.output(0))
    return openvino().Model(graph.get_results(), [square])


def write_shipped(networks: "list[StoredNetwork]") -> None:
    shutil.rmtree(SHIPPED, ignore_errors=True)
    SHIPPED.mkdir()
    for stored in networks:
        shipped_file(stored).write_bytes(gzip.compress(_traced(stored), mtime=0))


def _traced(stored: "StoredNetwork") -> bytes:
    with _tracing, warnings.catch_warnings(action="ignore"):
        from uqcxr.models.tracing import trace

        traced, inputs = trace(stored.build(), stored.spec.preprocessing.size)
        shapes = [each.shape for each in inputs.values()]
        graph = openvino().convert_model(traced, example_input=tuple(inputs.values()), input=shapes)
    for parameter, name in zip(graph.get_parameters(), inputs, strict=True):
        parameter.friendly_name = name
    return pack_graph(graph)


def pack_graph(graph: Any) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        openvino().save_model(graph, Path(scratch, "graph.xml"), compress_to_fp16=False)
        parts = {
            end: np.fromfile(Path(scratch, f"graph.{end}"), np.uint8) for end in ("xml", "bin")
        }
    return safetensors.numpy.save(parts)


def _unpacked(packed: bytes) -> Any:
    parts = safetensors.numpy.load(packed)
    return openvino().Core().read_model(parts["xml"].tobytes(), parts["bin"].tobytes())


def outputs_on_probes(graph: Any, size: int) -> list[NDArray[np.float32]]:
    """Run a graph in float32, and return each of its outputs with the probes on the first axis."""
    compiled = openvino().Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = [compiled(each[None, None].astype(np.float32)).to_tuple() for each in probes(size)]
    return [np.concatenate(each) for each in zip(*outputs, strict=True)]
