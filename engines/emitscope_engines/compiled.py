"""How the CPU's kernels are compiled. They spell their loops out: array expressions compile several times slower."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _KernelCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all of its compiler, which takes a fifth of a small scan's time."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        """A kernel holds copies of other files' kernels and constants, but Numba watches only its own file."""
        return *super()._index_key(signature, codegen), _digest(self._py_func)


def compiler(**options: Any) -> Callable[[Any], Any]:
    """A decorator: `numba.njit` with those options, and cached. No C code calls a kernel, so none needs a C wrapper."""

    def decorate(function: FunctionType) -> Any:
        kernel = numba.njit(no_cfunc_wrapper=True, **options)(function)
        kernel._cache = _KernelCache(function)
        return kernel

    return decorate


compiled = compiler(nogil=True, fastmath=True, error_model="numpy")
compiled_brief = compiler(fastmath=True, error_model="numpy")
"""For a kernel of a few microseconds. It keeps the GIL, which would take far longer to get back from another thread."""


@cache
def _digest(function: FunctionType) -> bytes:
    """Of its file, of the constants that it names, and likewise of the kernels that it calls."""
    digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
    for value in map(function.__globals__.get, _names(function.__code__)):
        if isinstance(callee := getattr(value, "__wrapped__", None), FunctionType) and callee is not function:
            digest.update(_digest(callee))
        elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
            digest.update(_contents(value))
    return digest.digest()


def _contents(constant: Any) -> bytes:
    if isinstance(constant, tuple):
        return b"(%b)" % b",".join(map(_contents, constant))
    array = np.asarray(constant)
    return f"{array.dtype}{array.shape}".encode() + array.tobytes()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
