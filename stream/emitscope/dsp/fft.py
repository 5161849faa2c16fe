"""FFTs on the CPU.

SciPy's wheels use half of a modern CPU's vector width, and none of it on one long sequence. So complex64 sequences
whose length is a power of two, which are most of the analysis's work, go through Stockham's radix-4 algorithm here.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import pad_time
from emitscope_engines.compiled import compiled
from emitscope_engines.vectors import COMPLEX_LANES as LANES
from emitscope_engines.vectors import load, repeated, store, store_lanes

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
    """A quarter turn, each lane's gain, and twiddle factors in threes: the first pass's vectors, then the others'.

    Alternating signs centre the result.
    """
    assert size >= SHORTEST_FFT and size.bit_count() == 1
    turn = 1j if inverse else -1j
    angles = 2 * np.pi * np.arange(size // 4).reshape(-1, 1, LANES) / size
    twiddles, gains = (
        np.exp(turn * angles).repeat(3, axis=1).cumprod(axis=1),
        gain * (-1.0) ** (centred * np.arange(LANES)),
    )
    return np.concatenate([[turn] * LANES, gains, twiddles * gains, twiddles[..., 0]], axis=None, dtype=np.complex64)


def _suits(values: np.ndarray) -> bool:
    size = values.shape[-1]
    return SHORTEST_FFT <= size <= LONGEST_FFT and size.bit_count() == 1 and values.dtype == np.complex64


@compiled
def _transform_rows(values: np.ndarray, plan: np.ndarray, shift: int) -> np.ndarray:
    step = max(4 * _quarter(plan), CACHED_VALUES)
    results, spare = np.empty(len(values), np.complex64), np.empty(step, np.complex64)
    for first in range(0, len(values), step):
        transform(values[first : first + step], shift, plan, results[first : first + step], spare)
    return results


@compiled
def transform(values: np.ndarray, shift: int, plan: np.ndarray, results: np.ndarray, spare: np.ndarray) -> None:
    """Of rows that lie end to end, each with its halves swapped if ``shift`` is half of its length."""
    size, stride = 4 * _quarter(plan), 4 * LANES
    # The passes write to each in turn, and the last must write the results.
    target, other = (spare[: len(values)], results) if size & _ODD_PASSES else (results, spare[: len(values)])
    _first_pass(values, shift, plan, other)
    _second_pass(other, plan, target)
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
    quarter, rotation, gains = _quarter(plan), load(plan, _ROTATION), load(plan, _GAINS)
    for row in range(0, len(source), 4 * quarter):
        early, late = row + shift, row + 2 * quarter - shift
        for index in range(0, quarter, LANES):
            a, b, c, d = _butterfly(source, early + index, late + index, quarter, rotation)
            at = _TWIDDLES + 3 * index
            once, twice, thrice = load(plan, at), load(plan, at + LANES), load(plan, at + 2 * LANES)
            store_lanes(target, row + 4 * index, (a * gains, b * once, c * twice, d * thrice))


@compiled
def _second_pass(source: np.ndarray, plan: np.ndarray, target: np.ndarray) -> None:
    """`_next_pass` for a stride of one vector, where its inner loops would cost as much as their work."""
    quarter, rotation = _quarter(plan), load(plan, _ROTATION)
    for row in range(0, len(source), 4 * quarter):
        for group in range(0, quarter, LANES):
            sums = _butterfly(source, row + group, row + group + 2 * quarter, quarter, rotation)
            _store_turned(target, row + 4 * group, LANES, sums, _twiddles(plan, quarter, group))


@compiled
def _next_pass(source: np.ndarray, stride: int, plan: np.ndarray, target: np.ndarray) -> None:
    quarter, rotation = _quarter(plan), load(plan, _ROTATION)
    for group in range(0, quarter, stride):
        twiddles, row = _twiddles(plan, quarter, group), 0
        while row < len(source):  # a range with such a step would divide, each time
            for index in range(0, stride, LANES):
                here = row + group + index
                sums = _butterfly(source, here, here + 2 * quarter, quarter, rotation)
                _store_turned(target, row + 4 * group + index, stride, sums, twiddles)
            row += 4 * quarter


@compiled
def _butterfly(source: np.ndarray, early: int, late: int, quarter: int, rotation: Any) -> tuple:
    a, b, c, d = load(source, early), load(source, early + quarter), load(source, late), load(source, late + quarter)
    turned = (b - d) * rotation
    return a + c + (b + d), a - c + turned, a + c - (b + d), a - c - turned


@compiled
def _quarter(plan: np.ndarray) -> int:
    """Of the size."""
    return (len(plan) - _TWIDDLES) // (3 * LANES + 3) * LANES


@compiled
def _twiddles(plan: np.ndarray, quarter: int, group: int) -> tuple:
    at = _TWIDDLES + 3 * (quarter + group // LANES)
    return repeated(plan, at), repeated(plan, at + 1), repeated(plan, at + 2)


@compiled
def _store_turned(target: np.ndarray, at: int, stride: int, sums: tuple, twiddles: tuple) -> None:
    store(target, at, sums[0])
    store(target, at + stride, sums[1] * twiddles[0])
    store(target, at + 2 * stride, sums[2] * twiddles[1])
    store(target, at + 3 * stride, sums[3] * twiddles[2])
