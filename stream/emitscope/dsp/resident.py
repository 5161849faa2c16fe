"""Work on a frame's arrays where they lie, on the host or on a GPU, from any thread."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from emitscope.dsp.arrays import Array, array_module, on_gpu

FEWEST_PINNED_BYTES = 2**20
"""A download this large goes to page-locked memory, which takes it several times faster."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_HOST = nullcontext()


def twin_of(kernel: Callable[..., Any]) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Marks array code that does what a CPU kernel does. It runs if its first argument is on a GPU, and the kernel
    otherwise. ``__wrapped__`` is the array code alone, which takes NumPy's arrays too."""

    def paired(twin: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(twin)
        def either(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            return (twin if on_gpu(arguments[0]) else kernel)(*arguments, **options)

        return either

    return paired


def each_frame(kernel: Callable[..., Result]) -> Callable[..., list[Result]]:
    """A kernel of one frame, for a batch: each argument has a row for each frame."""
    return lambda *batches: list(map(kernel, *batches))


def device_of(array: Array) -> AbstractContextManager[None]:
    """Each thread has its own current GPU and stream. Within this, all queue their work in order on the array's GPU."""
    return _default_stream(array) if on_gpu(array) else _HOST


@contextmanager
def _default_stream(array: Array) -> Iterator[None]:
    with array.device, array_module(array).cuda.Stream.null:
        yield


def download(array: Array) -> np.ndarray:
    """Waits for the work queued under `device_of`. A host array is returned as it is."""
    if not on_gpu(array):
        return array
    from cupyx import empty_pinned

    empty = empty_pinned if array.nbytes >= FEWEST_PINNED_BYTES else np.empty
    with device_of(array):
        return array.get(out=empty(array.shape, array.dtype))
