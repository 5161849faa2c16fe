"""The GPU's kernels, from this package's .cu files."""

from functools import cache
from importlib.resources import files
from typing import Any


@cache
def cuda_kernel(file: str, name: str) -> Any:
    return _cuda_module(file).get_function(name)


@cache
def _cuda_module(file: str) -> Any:
    import cupy

    return cupy.RawModule(code=files("emitscope.dsp").joinpath(file).read_text())
