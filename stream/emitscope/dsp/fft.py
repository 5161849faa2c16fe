"""FFTs of one long sequence on the CPU.

SciPy uses vector instructions only across a batch, so a long transform is done as two batches of short ones (Bailey's
four-step algorithm), in about half the time.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import pad_time
from emitscope.dsp.compiled import compiled

SHORTEST_SPLIT = 2**14
FULL_BATCH = 4
"""Rows that fill SciPy's vectors by themselves."""
_RUN = 64


def fft(samples: np.ndarray, size: int | None = None, *, centred: bool = False) -> np.ndarray:
    """Cyclic means of complex64 samples, zero-padded to ``size``; ``centred`` puts the lowest frequency first."""
    if size and size > samples.shape[-1]:
        samples = pad_time(samples, 0, size - samples.shape[-1])
    if _is_worth_splitting(samples):
        return _four_step(samples, inverse=False, centred=centred)
    means = scipy.fft.fft(samples, norm="forward")
    return np.fft.fftshift(means, axes=-1) if centred else means


def ifft(means: np.ndarray, *, centred: bool = False) -> np.ndarray:
    """The samples that those cyclic means describe."""
    if _is_worth_splitting(means):
        return _four_step(means, inverse=True, centred=centred)
    return scipy.fft.ifft(np.fft.ifftshift(means, axes=-1) if centred else means, norm="forward")


def _is_worth_splitting(values: np.ndarray) -> bool:
    size = values.shape[-1]
    long = size >= SHORTEST_SPLIT and size % (_row_count(size) * _RUN) == 0
    return long and values.size < FULL_BATCH * size and values.dtype == np.complex64


def _row_count(size: int) -> int:
    """More, and so shorter, rows keep a batch of them in the cache."""
    return 16 if size <= 2**16 else 64 if size <= 2**18 else 256


def _four_step(values: np.ndarray, inverse: bool, centred: bool) -> np.ndarray:
    size = values.shape[-1]
    rows = _row_count(size)
    transform, unscaled = (scipy.fft.ifft, "forward") if inverse else (scipy.fft.fft, "backward")
    columns = transform(values.reshape(-1, rows, size // rows), axis=1, norm=unscaled)
    _twiddle(columns.view(np.float32).reshape(-1, size // rows * 2), *_twiddle_factors(size, inverse, centred))
    return transform(columns.transpose(0, 2, 1), axis=1, norm=unscaled).reshape(values.shape)


@lru_cache(maxsize=64)
def _twiddle_factors(size: int, inverse: bool, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Two small tables whose products are the factors: for each run of a row, and within a run."""
    rows = _row_count(size)
    row = np.arange(rows)[:, None]
    # Centring is a sign on every other sample: those are a row's on the way there, and the rows on the way back.
    turns, scales = (row / size, (-1.0) ** (row * centred)) if inverse else (centred / 2 - row / size, 1 / size)
    coarse = scales * np.exp(2j * np.pi * turns * np.arange(0, size // rows, _RUN))
    fine = np.exp(2j * np.pi * turns * np.arange(_RUN))
    return coarse.astype(np.complex64), np.stack([fine.real, fine.imag], axis=1).astype(np.float32)


@compiled
def _twiddle(parts: np.ndarray, coarse: np.ndarray, fine: np.ndarray) -> None:
    for row in range(len(parts)):
        values, cosines, sines = parts[row], fine[row % len(fine), 0], fine[row % len(fine), 1]
        for run in range(coarse.shape[1]):
            factor, first = coarse[row % len(fine), run], np.uint64(2 * _RUN * run)
            for step in range(np.uint64(_RUN)):
                cosine = factor.real * cosines[step] - factor.imag * sines[step]
                sine = factor.real * sines[step] + factor.imag * cosines[step]
                at = first + step + step
                real, imag = values[at], values[at + np.uint64(1)]
                values[at], values[at + np.uint64(1)] = real * cosine - imag * sine, real * sine + imag * cosine
