"""Runs a cached plan."""

import math
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from emitscope_engines.engine import EngineError
from emitscope_engines.tensorrt.build import build_plan, read_network
from emitscope_engines.tensorrt.library import load_tensorrt, logger
from emitscope_engines.tensorrt.memory import Memory
from emitscope_engines.tensorrt.plans import cached_plan, plan_path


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
                context = None if engine is None else engine.create_execution_context()
        except TypeError as error:  # how the bindings report that CUDA did not start
            raise EngineError(remedy) from error
        if context is None:
            raise EngineError(remedy)
        self._context = context
        # Attributes are released in this order, each before what it depends on.
        self._engine, self._runtime, self._memory = engine, runtime, memory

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
            return memory.download(self._output, math.prod(shape)).reshape(shape)
