import subprocess
import sys

import numpy as np
import pytest

from uqcxr.bundle import Bundle
from uqcxr.models import graphs
from uqcxr.models.runtime import Networks
from uqcxr.paths import DEFAULT_BUNDLE

_BUNDLE = Bundle(DEFAULT_BUNDLE)
_NETWORKS = [*_BUNDLE.stored_members, _BUNDLE.stored_anatomy]


def test_the_shipped_graphs_are_those_of_the_shipped_networks():
    assert set(graphs.SHIPPED.iterdir()) == set(map(graphs.shipped_file, _NETWORKS))


@pytest.mark.parametrize(
    "stored", _NETWORKS, ids=lambda each: getattr(each.spec, "name", "anatomy")
)
def test_a_shipped_graph_computes_what_its_network_does(stored):
    size = stored.spec.preprocessing.size
    square = np.random.default_rng(0).integers(256, size=(size, size), dtype=np.uint8)
    graph = (
        graphs.openvino()
        .Core()
        .compile_model(graphs.graph_of(stored), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    )
    ours = graph(square[None, None].astype(np.float32)).to_tuple()
    for got, wanted in zip(
        ours, Networks([stored], "torch").start(0, square).result(), strict=True
    ):
        np.testing.assert_allclose(got[0], wanted, atol=2e-3 * np.abs(wanted).max())


def test_a_first_start_needs_no_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("UQCXR_CACHE", str(tmp_path))
    monkeypatch.setenv("UQCXR_RUNTIME", "openvino")
    code = "import sys, uqcxr; uqcxr.load(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
