"""Runs a cached plan."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emitscope_engines.engine import EngineError
from emitscope_engines.tensorrt.build import build_plan, read_network
from emitscope_engines.tensorrt.library import load_tensorrt, logger
from emitscope_engines.tensorrt.memory import Memory
from emitscope_engines.tensorrt.plans import cached_plan, plan_path, read_checked, write_checked


class _Kernels:
    """TensorRT-RTX compiles its kernels for each shape as it runs. Given a plan's path, they are kept beside it."""

    def __init__(self, engine: Any, plan: Path | None) -> None:
        self._engine, self._path, self._shapes = engine, plan and plan.with_suffix(".kernels"), set[object]()
        if self._path:
            self._config = engine.create_runtime_config()
            self._cache = self._config.create_runtime_cache()
            if stored := read_checked(self._path):
                self._cache.deserialize(stored)
            self._config.set_runtime_cache(self._cache)
            self._kept_bytes = len(stored or b"")

    def new_context(self) -> Any:
        return self._engine.create_execution_context(*([self._config] if self._path else []))

    def keep(self, shape: tuple[int, ...]) -> None:
        if self._path and shape not in self._shapes:
            self._shapes.add(shape)
            if len(content := bytes(self._cache.serialize())) > self._kept_bytes:
                write_checked(self._path, content)
                self._kept_bytes = len(content)


class TensorRtEngine:
    def __init__(self, path: Path, memory: Memory) -> None:
        trt = load_tensorrt()
        model, self.card = read_network(path)
        self._output, self._lock = model.graph.output[0].name, threading.Lock()
        library = f"{trt.__name__} {trt.__version__}"
        remedy = f"{library} cannot run on {memory.gpu}; install a TensorRT that supports this GPU and its driver"
        self.plan = plan_path(path, memory.gpu, library)
        try:
            with memory.current():
                runtime = trt.Runtime(logger())
                engine = cached_plan(self.plan, lambda: build_plan(path), runtime.deserialize_cuda_engine)
                kernels = engine and _Kernels(engine, self.plan if trt.__name__ == "tensorrt_rtx" else None)
                context = kernels and kernels.new_context()
        except TypeError as error:  # how the bindings report that CUDA did not start
            raise EngineError(remedy) from error
        if not (kernels and context):
            raise EngineError(remedy)
        self._context = context
        # Attributes are released in this order, each before what it depends on.
        self._kernels, self._engine, self._runtime, self._memory = kernels, engine, runtime, memory

    def run(self, inputs: Mapping[str, Any]) -> np.ndarray:
        context, memory = self._context, self._memory
        with self._lock, memory.current():
            for name, array in inputs.items():
                if not context.set_input_shape(name, array.shape):
                    raise EngineError(f"the plan does not take {name} of shape {array.shape}")
                context.set_tensor_address(name, memory.upload(name, array))
            shape = tuple(context.get_tensor_shape(self._output))
            context.set_tensor_address(self._output, memory.reserve(self._output, math.prod(shape)))
            if not context.execute_async_v3(memory.stream_handle):
                raise EngineError(f"TensorRT failed to run {self.plan.name} on {memory.gpu}")
            output = memory.download(self._output, math.prod(shape)).reshape(shape)
            self._kernels.keep(shape)
            return output

    def bound(self, shape: Sequence[int], source: int, target: int, stream: int) -> Callable[[], None]:
        """Queues a run of a one-input network between two device addresses, in a form that a CUDA graph can capture."""
        context, (name,) = self._kernels.new_context(), self.card.shapes
        context.set_input_shape(name, shape)
        context.set_tensor_address(name, source)
        context.set_tensor_address(self._output, target)

        def queue() -> None:
            if not context.execute_async_v3(stream):
                raise EngineError(f"TensorRT failed to run {self.plan.name} on {self._memory.gpu}")

        queue()  # TensorRT sets itself up at a shape's first run, which cannot be captured
        self._kernels.keep(tuple(shape))
        return queue
