import numpy as np
import pytest
import torch

from tests.models.untrained import bundle_of, untrained
from uqcxr.models import graphs, quantisation, runtime
from uqcxr.models.probes import probes
from uqcxr.models.runtime import Networks
from uqcxr.training.run import _accelerator

SQUARE = probes(64)[2]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    member = untrained(backbone="test_convnext", dense=True, stride=32)
    return bundle_of(tmp_path_factory.mktemp("bundle"), member, anatomy=True)


def outputs(stored, kind):
    return Networks([stored], kind).start(0, SQUARE).result()


def test_the_runtimes_agree_on_a_dense_member_and_on_the_anatomy(bundle):
    for stored in (bundle.stored_members[0], bundle.stored_anatomy):
        exact = outputs(stored, "torch")
        for kind, share in (("openvino-float32", 1e-3), ("openvino", 0.1)):
            for got, wanted in zip(outputs(stored, kind), exact, strict=True):
                np.testing.assert_allclose(got, wanted, atol=share * max(np.abs(wanted).max(), 1))


def test_a_damaged_compiled_network_is_rebuilt(bundle, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("UQCXR_CACHE", str(tmp_path))
    (stored,) = bundle.stored_members
    expected = outputs(stored, "openvino")[2]
    (file,) = tmp_path.glob(f"compiled/*/{stored.id}-*")
    whole = file.read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle] + bytes(65536) + whole[middle + 65536 :], b"", None):
        caplog.clear()
        if damaged is not None:
            file.write_bytes(damaged)
        np.testing.assert_array_equal(outputs(stored, "openvino")[2], expected)
        assert ("damaged: rebuilding" in caplog.text) == (damaged is not None)


def test_ranges_take_effect_on_a_network_that_was_compiled_without(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(quantisation, "SHIPPED", tmp_path)
    monkeypatch.setenv("UQCXR_CACHE", str(tmp_path / "used"))
    (stored,) = bundle.stored_members
    before, exact = (outputs(stored, kind)[2] for kind in ("openvino", "openvino-float32"))
    ranges = quantisation.measure_ranges(graphs.graph_of(stored), probes(64))
    quantisation.ranges_file(stored).write_bytes(ranges)
    after = outputs(stored, "openvino")[2]
    assert not np.array_equal(after, before)
    monkeypatch.setenv("UQCXR_CACHE", str(tmp_path / "fresh"))
    np.testing.assert_array_equal(after, outputs(stored, "openvino")[2])
    np.testing.assert_array_equal(exact, outputs(stored, "openvino-float32")[2])


def test_a_gpu_that_torch_cannot_use_leaves_the_work_to_the_processor(bundle, monkeypatch, request):
    ones = torch.ones

    def too_old(*shape, device=None, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return ones(*shape, device=device, **options)

    monkeypatch.delenv("UQCXR_RUNTIME", raising=False)
    runtime.has_usable_gpu.cache_clear()
    request.addfinalizer(runtime.has_usable_gpu.cache_clear)
    with monkeypatch.context() as patch:
        patch.setattr(runtime.shutil, "which", lambda name: name)
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch, "ones", too_old)
        assert runtime.default_runtime() == "openvino"
        assert np.isfinite(outputs(bundle.stored_members[0], "torch")[2]).all()
        assert _accelerator(mixed_precision=False).device.type == "cpu"
