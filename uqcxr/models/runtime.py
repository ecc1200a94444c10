"""Running networks on one film: compiled by OpenVINO on a CPU, or by torch."""

import contextlib
import hashlib
import logging
import os
import platform
import shutil
import sys
import threading
import warnings
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
from numpy.typing import NDArray

from uqcxr.errors import UqcxrError
from uqcxr.models import graphs, quantisation
from uqcxr.models.graphs import openvino
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.paths import cache_folder, replacing

if TYPE_CHECKING:
    from torch import nn

Runtime = Literal["openvino", "openvino-float32", "torch"]
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

_log = logging.getLogger(__name__)

Arrays = Sequence[NDArray[np.float32]]
_Runner = Callable[[NDArray[np.float32]], Arrays]


@dataclass(frozen=True)
class StoredNetwork:
    """A network whose weights are read only if they are needed."""

    spec: MemberSpec | AnatomySpec
    id: str
    read_weights: Callable[[], bytes]

    @property
    def is_graph(self) -> bool:
        """Whether it is stored as an OpenVINO graph, which torch cannot run."""
        return isinstance(self.spec, MemberSpec) and self.spec.kind == "graph"

    def build(self) -> "nn.Module":
        from uqcxr.models.storage import unpack_anatomy, unpack_member

        if isinstance(self.spec, AnatomySpec):
            return unpack_anatomy(self.spec, self.read_weights())
        return unpack_member(self.spec, self.read_weights())


class Networks:
    """Networks that are ready to run from any thread, side by side on the cores.

    Films go through one at a time, so an answer never depends on what was sent with it.
    """

    def __init__(self, stored: Sequence[StoredNetwork], runtime: Runtime | None = None) -> None:
        self.runtime = runtime or default_runtime()
        if self.runtime == "torch":
            self._pool = ThreadPoolExecutor(1)
            self._runners = [
                _Compiler("openvino-float32", threads=CORES).runner(each)
                if each.is_graph
                else _torch_runner(each)
                for each in stored
            ]
            return
        # One network a core beats all cores on each: these layers are too small to share.
        self._pool = ThreadPoolExecutor(min(CORES, len(stored)))
        compiler = _Compiler(self.runtime, threads=max(CORES // len(stored), 1))
        if missing := sum(not compiler.has(network) for network in stored):
            _log.warning("Preparing %d of the networks for this processor, once only.", missing)
        self._runners = list(self._pool.map(compiler.runner, stored))

    def start(self, index: int, square: NDArray[np.uint8]) -> Future[Arrays]:
        """Give one network its square, to be read as soon as a core is free."""
        runner, batch = self._runners[index], square[None, None].astype(np.float32)
        return self._pool.submit(lambda: [array[0] for array in runner(batch)])


def default_runtime() -> Runtime:
    """Return what UQCXR_RUNTIME names, or else torch on a CUDA device and OpenVINO without one."""
    if chosen := os.environ.get("UQCXR_RUNTIME"):
        if chosen not in get_args(Runtime):
            raise UqcxrError(f"UQCXR_RUNTIME must be one of {', '.join(get_args(Runtime))}.")
        return cast(Runtime, chosen)
    # Importing torch just to ask would cost every start seconds.
    return "torch" if shutil.which("nvidia-smi") and has_usable_gpu() else "openvino"


def has_bfloat16() -> bool:
    """Whether the processor computes in bfloat16 itself. Emulating it is many times slower."""
    return "BF16" in openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def has_usable_gpu() -> bool:
    """Whether torch can compute on a CUDA device. One that is too old still shows as there."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.cuda.is_available() and torch.ones(1, device="cuda").sum().item() == 1
    except RuntimeError:
        _log.warning("This torch cannot use the GPU, so the processor does the work.")
        return False


def _torch_runner(stored: StoredNetwork) -> _Runner:
    import torch

    device = "cuda" if has_usable_gpu() else "cpu"
    network = stored.build().to(device)
    return lambda square: [part.cpu().numpy() for part in network(torch.tensor(square).to(device))]


class _Compiler:
    """Compiles networks for this processor, and keeps the results in the cache folder."""

    def __init__(self, runtime: Runtime, *, threads: int) -> None:
        self.core = openvino().Core()
        capabilities = self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._in_integers = runtime == "openvino" and platform.machine() in ("x86_64", "AMD64")
        self._halved = runtime == "openvino" and has_bfloat16()
        self._threads = threads
        processor = self.core.get_property("CPU", "FULL_DEVICE_NAME")
        terms = (graphs.VERSION, openvino().__version__, processor, capabilities, runtime, threads)
        key = hashlib.sha256(repr(terms).encode()).hexdigest()[:12]
        self.folder = cache_folder() / "compiled" / key

    def _ranges(self, stored: StoredNetwork) -> bytes:
        """Empty for a network that stays in floating point."""
        file = quantisation.ranges_file(stored)
        return file.read_bytes() if self._in_integers and file.exists() else b""

    def _file(self, stored: StoredNetwork) -> Path:
        return self.folder / f"{stored.id}-{zlib.crc32(self._ranges(stored)):08x}"

    def _settings(self, stored: StoredNetwork) -> dict[str, object]:
        # Between integer layers, bfloat16 would double the error and save a twentieth of the time.
        halved = self._halved and not self._ranges(stored)
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if halved else "f32",
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_CPU_PINNING": False,
        }

    def has(self, stored: StoredNetwork) -> bool:
        return self._file(stored).exists()

    def runner(self, stored: StoredNetwork) -> _Runner:
        request = (self._cached(stored) or self._compile(stored)).create_infer_request()
        busy = threading.Lock()

        def run(square: NDArray[np.float32]) -> Arrays:
            with busy:
                return tuple(request.infer([square]).to_tuple())

        return run

    def _cached(self, stored: StoredNetwork) -> Any:
        try:
            saved = np.fromfile(self._file(stored), np.uint8)
            # OpenVINO itself would load damaged weights, and answer with them.
            if saved[-4:].tobytes() != _checksum(saved[:-4].data, stored):
                _log.warning("A compiled network in %s was damaged: rebuilding it.", self.folder)
                return None
            blob = openvino().Tensor(saved[:-4])
            return self.core.import_model(blob, "CPU", self._settings(stored))
        except (OSError, RuntimeError):
            return None

    def _compile(self, stored: StoredNetwork) -> Any:
        graph = graphs.graph_of(stored)
        if ranges := self._ranges(stored):
            quantisation.quantise(graph, ranges)
        compiled = self.core.compile_model(graph, "CPU", self._settings(stored))
        # A cache that cannot be written only makes the next start slow too.
        with contextlib.suppress(OSError), replacing(self._file(stored)) as temporary:
            blob = compiled.export_model().getbuffer()
            with temporary.open("wb") as stream:
                stream.writelines([blob, _checksum(blob, stored)])
        return compiled


def _checksum(blob: memoryview, stored: StoredNetwork) -> bytes:
    """It covers the id too, so that one network's file cannot pass for another's."""
    return zlib.crc32(blob, zlib.crc32(stored.id.encode())).to_bytes(4)
