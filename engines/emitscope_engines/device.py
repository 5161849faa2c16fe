"""Chooses where the analysis runs, and opens networks there."""

import logging
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from emitscope_engines.cpu.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.engine import DEVICES, DeviceLostError, Engine, EngineError, network_path
from emitscope_engines.tensorrt.library import load_tensorrt
from emitscope_engines.tensorrt.memory import CupyMemory, Memory, PycudaMemory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Device:
    description: str
    memory: type[Memory] | None = None
    """None on a CPU."""
    _shipped: dict[str, Engine] = field(default_factory=dict, compare=False)

    @property
    def has_arrays(self) -> bool:
        """Whether preprocessing runs there too, with CuPy."""
        return self.memory is CupyMemory

    def place(self, array: Any) -> Any:
        if self.has_arrays:
            import cupy

            return cupy.asarray(array)
        return np.asarray(array)

    def empty(self, length: int, dtype: np.dtype) -> np.ndarray:
        """On the host. For a GPU it is page-locked, from a pool, and uploads eight times faster."""
        if self.has_arrays:
            import cupy

            return np.frombuffer(cupy.cuda.alloc_pinned_memory(length * dtype.itemsize), dtype, length)
        return np.empty(length, dtype)

    def synchronize(self) -> None:
        """Wait for all its work."""
        if self.memory:
            self.memory.synchronize()

    def check(self) -> None:
        """After an error: raises `DeviceLostError` if everything will now fail in the same way."""
        try:
            self.synchronize()
        except Exception as error:  # each library has its own errors
            raise DeviceLostError(f"the GPU has failed ({error}); only a new process can use it again") from error

    def open(self, network: str, model: Path | None = None) -> Engine:
        path = network_path(model, network)
        if self.memory is None:
            from emitscope_engines.cpu.detector import open_detector

            return open_detector(path) if network == "detector" else OnnxRuntimeEngine(path)
        from emitscope_engines.tensorrt.runner import TensorRtEngine

        if model:  # which may have been trained again
            return TensorRtEngine(path, self.memory())
        if network not in self._shipped:
            self._shipped[network] = TensorRtEngine(path, self.memory())
        return self._shipped[network]


CPU = Device("the CPU")


def choose_device(name: str = "auto") -> Device:
    """``auto`` takes a GPU that can load a network, and says what it chose."""
    if name not in DEVICES:
        raise ValueError(f"device must be one of {', '.join(DEVICES)}, not {name!r}")
    if name != "auto":
        return CPU if name == "cpu" else cuda_device()
    try:
        device = cuda_device()
        device.open("classifier")
    except EngineError as error:
        # Whoever has installed nothing for a GPU needs no remedy each time; `emitscope doctor` gives it.
        cause = f". No GPU: {error}" if find_spec("cupy") or find_spec("pycuda") else ""
        log.info("running on %s%s", CPU.description, cause)
        return CPU
    log.info("running on %s", device.description)
    return device


def cuda_device() -> Device:
    """Raises `EngineError`, with the remedy, where there is none."""
    if not (find_spec("onnx") and (find_spec("cupy") or find_spec("pycuda"))):
        raise EngineError(
            "the `gpu` extra is not installed (on a Jetson, `pycuda`): pip install '.[gpu]' in a checkout"
        )
    memory: type[Memory]
    memory, feeder = (CupyMemory, "CuPy") if find_spec("cupy") else (PycudaMemory, "PyCUDA")
    try:
        gpu = memory().gpu
    except Exception as error:  # each library has its own errors for a missing driver or card
        raise EngineError(f"{feeder} cannot use a GPU ({error}); check the driver with `nvidia-smi`") from error
    trt = load_tensorrt()
    return Device(f"{gpu}, with {feeder} and {trt.__name__} {trt.__version__}", memory)
