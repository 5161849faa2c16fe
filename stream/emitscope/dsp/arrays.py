"""Picks the library that matches an array."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, wraps
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import scipy.fft

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""


def on_gpu(array: Array) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def array_module(array: Array) -> ModuleType:
    if on_gpu(array):
        import cupy

        return cupy
    return np


def fft_module(array: Array) -> ModuleType:
    """cuFFT for an array on the GPU, SciPy's FFT otherwise."""
    if on_gpu(array):
        import cupyx.scipy.fft

        return cupyx.scipy.fft
    return scipy.fft


def cached_constant(make: Callable[..., Array]) -> Callable[..., Array]:
    """For a function whose first argument is the array module. Each GPU has its own copy."""
    cached = lru_cache(maxsize=64)(lambda _, *arguments: make(*arguments))

    @wraps(make)
    def constant(xp: ModuleType, *arguments: Any) -> Array:
        return cached(None if xp is np else xp.cuda.runtime.getDevice(), xp, *arguments)

    return constant


def fused(step: Callable[..., Array]) -> Callable[..., Array]:
    """Marks elementwise array code, which a GPU runs as one kernel. It is given the array module before its arrays."""
    kernel = cache(lambda xp: xp.fuse(kernel_name=step.__name__.lstrip("_"))(lambda *arrays: step(xp, *arrays)))
    return lambda *arrays: kernel(array_module(arrays[0]))(*arrays) if on_gpu(arrays[0]) else step(np, *arrays)


def to_host(array: Array) -> np.ndarray:
    return array_module(array).asarray(array).get() if on_gpu(array) else array


def as_samples(samples: Array) -> Array:
    """Check a caller's samples and return them as an array, time along the last axis."""
    array = array_module(samples).asarray(samples)
    if array.dtype.kind not in "iufc":
        raise TypeError(f"samples must be real or complex numbers, not {array.dtype}")
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"samples need a last axis of at least one sample; got shape {array.shape}")
    return array


def stacked(arrays: Sequence[Array]) -> Array:
    """Along a new first axis. A lone array is not copied."""
    return arrays[0][None] if len(arrays) == 1 else array_module(arrays[0]).stack(arrays)


def pad_time(array: Array, before: int, after: int) -> Array:
    """Add zeros at the ends of the last axis."""
    length = array.shape[-1]
    padded = array_module(array).zeros((*array.shape[:-1], before + length + after), array.dtype)
    padded[..., before : before + length] = array
    return padded


def sliding_windows(array: Array, length: int, hop: int) -> Array:
    """A view of the last axis as (windows, length)."""
    count = (array.shape[-1] - length) // hop + 1
    step = array.strides[-1]
    return array_module(array).lib.stride_tricks.as_strided(
        array, (*array.shape[:-1], count, length), (*array.strides[:-1], hop * step, step)
    )


@fused
def power(xp: ModuleType, array: Array) -> Array:
    return xp.square(xp.absolute(array))


def stretch_energies(samples: Array, length: int) -> tuple[Array, Array]:
    """The last axis as whole stretches of that length; and their energies, from a sixteenth of the samples."""
    stretches = samples[..., : samples.shape[-1] // length * length].reshape(*samples.shape[:-1], -1, length)
    return stretches, power(stretches[..., ::16]).sum(axis=-1)


def vertex(heights: np.ndarray, peak: int) -> float:
    """Where the parabola through a peak and its two neighbours tops out. The ends wrap round."""
    before, top, after = heights[[peak - 1, peak, (peak + 1) % len(heights)]].tolist()
    return peak + min(max((after - before) / max(2 * (2 * top - before - after), 1e-30), -0.5), 0.5)


def quantile(values: np.ndarray, fraction: float) -> float:
    """The nearest value, in a tenth of the time that NumPy's own takes on a short array."""
    rank = round(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def runs(flags: np.ndarray) -> np.ndarray:
    """(count, 2): where each stretch of true values starts and stops."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
