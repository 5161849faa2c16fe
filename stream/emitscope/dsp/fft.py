"""FFTs on the CPU.

SciPy's wheels use half of a modern CPU's vector width, and none of it on one long sequence. So complex64 sequences
whose length is a power of two, which are most of the analysis's work, go through Stockham's radix-4 algorithm here.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import pad_time
from emitscope_engines.compiled import compiled
from emitscope_engines.vectors import COMPLEX_LANES as LANES
from emitscope_engines.vectors import interleaved, load, repeated, store

SHORTEST_FFT, LONGEST_FFT = 4 * LANES, 2**21
CACHED_VALUES = 1024
"""Short rows are taken this many values at a time, which stay in the first-level cache."""
_ROTATION, _GAINS, _TWIDDLES = 0, LANES, 2 * LANES
"""Where each lies in a plan."""
_ODD_PASSES = 0x66666666
"""Has the bit of each size that takes an odd number of passes."""


def fft(samples: np.ndarray, size: int | None = None, *, centred: bool = False) -> np.ndarray:
    """Cyclic means, zero-padded to ``size``; ``centred`` puts the lowest frequency first."""
    if size and size > samples.shape[-1]:
        samples = pad_time(samples, 0, size - samples.shape[-1])
    if _suits(samples):
        size = samples.shape[-1]
        return _transform_rows(samples.ravel(), plan(size, False, centred, 1 / size), 0).reshape(samples.shape)
    means = scipy.fft.fft(samples, norm="forward")
    return np.fft.fftshift(means, axes=-1) if centred else means


def ifft(means: np.ndarray, *, centred: bool = False) -> np.ndarray:
    """The samples that those cyclic means describe."""
    if _suits(means):
        size = means.shape[-1]
        return _transform_rows(means.ravel(), plan(size, True, False, 1), centred * size // 2).reshape(means.shape)
    return scipy.fft.ifft(np.fft.ifftshift(means, axes=-1) if centred else means, norm="forward")


@lru_cache(maxsize=64)
def plan(size: int, inverse: bool, centred: bool, gain: float) -> np.ndarray:
    """A quarter turn, each lane's gain, and the twiddle factors. Alternating signs centre the result."""
    assert size >= SHORTEST_FFT and size.bit_count() == 1
    turn = 1j if inverse else -1j
    twiddles = np.exp(2 * np.pi * turn * np.arange(size // 4) / size)
    return np.concatenate([[turn] * LANES, gain * (-1.0) ** (centred * np.arange(LANES)), twiddles]).astype(
        np.complex64
    )


def _suits(values: np.ndarray) -> bool:
    size = values.shape[-1]
    return SHORTEST_FFT <= size <= LONGEST_FFT and size.bit_count() == 1 and values.dtype == np.complex64


@compiled
def _transform_rows(values: np.ndarray, plan: np.ndarray, shift: int) -> np.ndarray:
    step = max(4 * (len(plan) - _TWIDDLES), CACHED_VALUES)
    results, spare = np.empty(len(values), np.complex64), np.empty(step, np.complex64)
    for first in range(0, len(values), step):
        transform(values[first : first + step], shift, plan, results[first : first + step], spare)
    return results


@compiled
def transform(values: np.ndarray, shift: int, plan: np.ndarray, results: np.ndarray, spare: np.ndarray) -> None:
    """Of rows that lie end to end, each with its halves swapped if ``shift`` is half of its length."""
    size, stride = 4 * (len(plan) - _TWIDDLES), 4
    # The passes write to each in turn, and the last must write the results.
    target, other = (results, spare[: len(values)]) if size & _ODD_PASSES else (spare[: len(values)], results)
    _first_pass(values, shift, plan, target)
    while 4 * stride <= size:
        _next_pass(target, stride, plan, other)
        target, other, stride = other, target, 4 * stride
    for row in range(0, len(values) * (stride < size), size):  # an odd power of two ends with radix 2
        for at in range(row, row + stride, LANES):
            a, b = load(target, at), load(target, at + stride)
            store(other, at, a + b)
            store(other, at + stride, a - b)


@compiled
def _first_pass(source: np.ndarray, shift: int, plan: np.ndarray, target: np.ndarray) -> None:
    """Each lane has a twiddle factor of its own, and the lanes' results go far apart."""
    quarter, rotation, gains = len(plan) - _TWIDDLES, load(plan, _ROTATION), load(plan, _GAINS)
    for row in range(0, len(source), 4 * quarter):
        early, late = row + shift, row + 2 * quarter - shift
        for index in range(0, quarter, LANES):
            a, b = load(source, early + index), load(source, early + index + quarter)
            c, d = load(source, late + index), load(source, late + index + quarter)
            twiddle, turned = load(plan, _TWIDDLES + index), (b - d) * rotation
            once = gains * twiddle
            twice = once * twiddle
            even = interleaved((a + c + (b + d)) * gains, (a + c - (b + d)) * twice)
            odd = interleaved((a - c + turned) * once, (a - c - turned) * (twice * twiddle))
            for half in range(2):
                lower, upper = interleaved(even[half], odd[half])
                store(target, row + 4 * index + 2 * half * LANES, lower)
                store(target, row + 4 * index + (2 * half + 1) * LANES, upper)


@compiled
def _next_pass(source: np.ndarray, stride: int, plan: np.ndarray, target: np.ndarray) -> None:
    quarter, rotation = len(plan) - _TWIDDLES, load(plan, _ROTATION)
    for group in range(0, quarter, stride):
        once = repeated(plan, _TWIDDLES + group)
        twice = once * once
        thrice = twice * once
        row = 0
        while row < len(source):  # a range with such a step would divide, each time
            for index in range(0, stride, LANES):
                here, there = row + group + index, row + 4 * group + index
                a, b = load(source, here), load(source, here + quarter)
                c, d = load(source, here + 2 * quarter), load(source, here + 3 * quarter)
                turned = (b - d) * rotation
                store(target, there, a + c + (b + d))
                store(target, there + stride, (a - c + turned) * once)
                store(target, there + 2 * stride, (a + c - (b + d)) * twice)
                store(target, there + 3 * stride, (a - c - turned) * thrice)
            row += 4 * quarter
