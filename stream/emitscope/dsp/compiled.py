"""How kernels are compiled. The CPU's spell their loops out: array expressions compile several times slower."""

from functools import cache
from importlib.resources import files
from typing import Any

import numba

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@cache
def cuda_kernel(file: str, name: str) -> Any:
    """From a .cu file of this package."""
    return _cuda_module(file).get_function(name)


@cache
def _cuda_module(file: str) -> Any:
    import cupy

    return cupy.RawModule(code=files("emitscope.dsp").joinpath(file).read_text())
