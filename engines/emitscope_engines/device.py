"""Chooses where the analysis runs, and opens networks there."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from emitscope_engines.engine import DEVICES, Engine, EngineError, network_path
from emitscope_engines.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.tensorrt.library import load_tensorrt
from emitscope_engines.tensorrt.memory import CupyMemory, Memory, PycudaMemory

FFT_PLANS = 128
"""For each thread. Zooms have more lengths than CuPy's 16 plans."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Device:
    description: str
    memory: Callable[[], Memory] | None = None
    """None on a CPU."""

    def place(self, array: Any) -> Any:
        """Put an array where preprocessing runs: on the GPU with CuPy, on the host otherwise."""
        if self.memory is CupyMemory:
            import cupy

            cupy.fft.config.get_plan_cache().set_size(FFT_PLANS)
            return cupy.asarray(array)
        return np.asarray(array)

    def synchronize(self) -> None:
        """Wait for the work on arrays that `place` gave."""
        if self.memory is CupyMemory:
            import cupy

            cupy.cuda.Device().synchronize()

    def open(self, network: str, model: Path | None = None) -> Engine:
        path = network_path(model, network)
        if self.memory is None:
            return OnnxRuntimeEngine(path)
        from emitscope_engines.tensorrt.runner import TensorRtEngine

        return TensorRtEngine(path, self.memory())


CPU = Device("the CPU, with ONNX Runtime")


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
    memory, feeder = (CupyMemory, "CuPy") if find_spec("cupy") else (PycudaMemory, "PyCUDA")
    try:
        gpu = memory().gpu
    except Exception as error:  # each library has its own errors for a missing driver or card
        raise EngineError(f"{feeder} cannot use a GPU ({error}); check the driver with `nvidia-smi`") from error
    trt = load_tensorrt()
    return Device(f"{gpu}, with {feeder} and {trt.__name__} {trt.__version__}", memory)
