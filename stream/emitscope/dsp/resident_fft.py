"""FFTs of rows where they lie: by fft.py on the host, and by cuFFT on a GPU, under `device_of`.

CuPy keeps its plans for each thread, and the analysis's threads come and go. So all threads share the plans here.
"""

import threading
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import scipy.fft

from emitscope.dsp import fft as host
from emitscope.dsp.arrays import Array, array_module, cached_constant, on_gpu, pad_time
from emitscope.dsp.resident import twin_of

KEPT_PLANS = 160
"""A kind of frame takes about eight for each size of batch, and its signals' bands the rest."""
_QUEUEING = threading.Lock()
"""A plan has one work area, so two threads' launches of it must not interleave."""


@twin_of(host.fft)
def fft(samples: Array, size: int | None = None, *, centred: bool = False) -> Array:
    """Cyclic means, zero-padded to ``size``; ``centred`` puts the lowest frequency of an even number first."""
    if size and size > samples.shape[-1]:
        samples = pad_time(samples, 0, size - samples.shape[-1])
    size = samples.shape[-1]
    means = unscaled_fft(samples * _signs(array_module(samples), size) if centred else samples)
    means *= np.float32(1 / size)
    return means


@twin_of(host.ifft)
def ifft(means: Array, *, centred: bool = False) -> Array:
    """The samples that those cyclic means describe."""
    samples = unscaled_fft(means, inverse=True)
    if centred:
        samples *= _signs(array_module(means), means.shape[-1])
    return samples


def rfft(samples: Array, size: int) -> Array:
    """The cyclic means of real samples, zero-padded to ``size``, from 0 to half the rate."""
    if not on_gpu(samples):
        return scipy.fft.rfft(samples, size, norm="forward")
    return unscaled_fft(pad_time(samples, 0, size - samples.shape[-1])) * np.float32(1 / size)


def unscaled_fft(values: Array, *, inverse: bool = False) -> Array:
    """Of complex64 rows or, on a GPU, of float32 ones."""
    if not on_gpu(values):
        return scipy.fft.ifft(values, norm="forward") if inverse else scipy.fft.fft(values)
    import cupy
    from cupy.cuda import cufft

    size, real = values.shape[-1], values.dtype.kind == "f"
    values = cupy.ascontiguousarray(values)
    results = cupy.empty((*values.shape[:-1], size // 2 + 1 if real else size), np.complex64)
    with _QUEUEING:
        plan = _plan(values.device.id, size, values.size // size, real)
        plan.fft(values, results, cufft.CUFFT_INVERSE if inverse else cufft.CUFFT_FORWARD)
    return results


@lru_cache(KEPT_PLANS)
def _plan(_gpu: int, size: int, rows: int, real: bool) -> Any:
    import cupy
    from cupyx.scipy.fft import get_fft_plan

    like = cupy.empty((rows, size), np.float32 if real else np.complex64)
    return get_fft_plan(like, axes=-1, value_type="R2C" if real else "C2C")


@cached_constant
def _signs(xp: ModuleType, size: int) -> Array:
    """They move the spectrum by half the rate."""
    return xp.asarray(np.tile(np.array([1, -1], np.int8), size // 2))
