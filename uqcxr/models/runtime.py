"""Running members on one film: compiled by OpenVINO on a CPU, or by torch."""

import contextlib
import hashlib
import logging
import os
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from uqcxr.errors import UqcxrError
from uqcxr.models.spec import MemberSpec
from uqcxr.paths import cache_folder, replacing

Runtime = Literal["openvino", "openvino-float32", "torch"]
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

_log = logging.getLogger(__name__)
# Raise it when the graph that `MapMaker` traces changes, so that old compilations are not used.
_GRAPH_VERSION = 1
_tracing = threading.Lock()


@dataclass(frozen=True)
class StoredMember:
    """A member whose weights are read only if they are needed."""

    spec: MemberSpec
    id: str
    read_weights: Callable[[], bytes]


class Maps(NamedTuple):
    features: NDArray[np.float32]
    """(channel, row, column): the last feature map."""
    class_maps: NDArray[np.float32]
    """(16, row, column): the head applied at every cell, without its bias."""
    outputs: NDArray[np.float32]
    """(16,): the logits, then the age's mean and log-variance."""


_Runner = Callable[[NDArray[np.float32]], Sequence[NDArray[np.float32]]]


class Members:
    """Members that are ready to run from any thread, side by side on the cores.

    Films go through one at a time, so an answer never depends on what was sent with it.
    """

    def __init__(self, stored: Sequence[StoredMember], runtime: Runtime | None = None) -> None:
        self.runtime = runtime or default_runtime()
        if self.runtime == "torch":
            self._pool = ThreadPoolExecutor(1)
            self._runners = [_torch_runner(member) for member in stored]
            return
        # One member a core beats all cores on each member: these layers are too small to share.
        self._pool = ThreadPoolExecutor(min(CORES, len(stored)))
        compiler = _Compiler(self.runtime, threads=max(CORES // len(stored), 1))
        if missing := sum(not compiler.has(member) for member in stored):
            _log.warning("Preparing %d of the members for this processor, once only.", missing)
        self._runners = list(self._pool.map(compiler.runner, stored))

    def run(self, squares: Sequence[NDArray[np.uint8]]) -> list[Maps]:
        """Give each member its own square, and return what each made of it."""

        def one(runner: _Runner, square: NDArray[np.uint8]) -> Maps:
            return Maps(*(array[0] for array in runner(square[None, None].astype(np.float32))))

        return list(self._pool.map(one, self._runners, squares))


def default_runtime() -> Runtime:
    """Return what UQCXR_RUNTIME names, or else torch on a CUDA device and OpenVINO without one."""
    if chosen := os.environ.get("UQCXR_RUNTIME"):
        if chosen not in get_args(Runtime):
            raise UqcxrError(f"UQCXR_RUNTIME must be one of {', '.join(get_args(Runtime))}.")
        return cast(Runtime, chosen)
    if shutil.which("nvidia-smi"):  # Importing torch just to ask would cost every start seconds.
        import torch

        if torch.cuda.is_available():
            return "torch"
    return "openvino"


def _torch_runner(stored: StoredMember) -> _Runner:
    import torch

    from uqcxr.models.member import MapMaker
    from uqcxr.models.storage import unpack_member

    device = "cuda" if torch.cuda.is_available() else "cpu"
    maker = MapMaker(unpack_member(stored.spec, stored.read_weights())).to(device)
    return lambda square: [part.cpu().numpy() for part in maker(torch.tensor(square).to(device))]


@cache
def _openvino() -> Any:
    # Importing OpenVINO reports to Intel, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


class _Compiler:
    """Compiles members for this processor, and keeps the results in the cache folder."""

    def __init__(self, runtime: Runtime, *, threads: int) -> None:
        self.core = _openvino().Core()
        capabilities = self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        halved = runtime == "openvino" and "BF16" in capabilities
        self.settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if halved else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        processor = self.core.get_property("CPU", "FULL_DEVICE_NAME")
        terms = (_GRAPH_VERSION, _openvino().__version__, processor, capabilities, self.settings)
        key = hashlib.sha256(repr(terms).encode()).hexdigest()[:12]
        self.folder = cache_folder() / "compiled" / key

    def has(self, stored: StoredMember) -> bool:
        return (self.folder / stored.id).exists()

    def runner(self, stored: StoredMember) -> _Runner:
        request = (self._cached(stored) or self._compile(stored)).create_infer_request()
        busy = threading.Lock()

        def run(square: NDArray[np.float32]) -> Sequence[NDArray[np.float32]]:
            with busy:
                return tuple(request.infer([square]).to_tuple())

        return run

    def _cached(self, stored: StoredMember) -> Any:
        try:
            blob = _openvino().Tensor(np.fromfile(self.folder / stored.id, np.uint8))
            return self.core.import_model(blob, "CPU", self.settings)
        except (OSError, RuntimeError):
            return None

    def _compile(self, stored: StoredMember) -> Any:
        with _tracing, warnings.catch_warnings(action="ignore"):
            import torch

            from uqcxr.models.member import MapMaker
            from uqcxr.models.storage import unpack_member

            maker = MapMaker(unpack_member(stored.spec, stored.read_weights()))
            size = stored.spec.preprocessing.size
            square = torch.zeros(1, 1, size, size)
            graph = _openvino().convert_model(maker, example_input=square, input=[square.shape])
        compiled = self.core.compile_model(graph, "CPU", self.settings)
        # A cache that cannot be written only makes the next start slow too.
        with contextlib.suppress(OSError), replacing(self.folder / stored.id) as temporary:
            temporary.write_bytes(compiled.export_model().getbuffer())
        return compiled
