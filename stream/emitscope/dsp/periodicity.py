"""Finds what repeats in a series. Frequencies are in cycles per sample."""

import math
from functools import lru_cache

import numpy as np
import scipy.fft
import scipy.special

from emitscope.dsp.arrays import power, vertex
from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft
from emitscope_engines.compiled import compiled_brief

BACKGROUND_BINS = 64
"""The bins that share one estimate of a spectrum's background."""
LINE_HEIGHT = 20.0
"""Over the background. In noise the highest of ten thousand bins reaches about 10, and the background has errors."""
MOST_INTERLEAVED_SPECTRA = 7
"""A length with a larger odd factor is quicker in one FFT."""
PHASOR_BLOCK = 64
"""Each block of phasors is the first, turned."""


def strongest_line(series: np.ndarray, lowest: float = -0.5, highest: float = 0.5, floor: float = 0.0) -> float | None:
    """The frequency of the strongest spectral line between two frequencies, if it stands clear of the background.

    ``floor`` is a noise density under which the background cannot lie.
    """
    size = padded_size(2 * len(series))
    spectrum = power(scipy.fft.fft(series, size))
    bins = np.arange(math.ceil(lowest * size), math.floor(highest * size) + 1)
    if not len(bins):
        return None
    peak = int(bins[spectrum[bins].argmax()])
    if spectrum[peak] < LINE_HEIGHT * max(background(spectrum)[peak], floor * len(series)):
        return None
    return vertex(np.sqrt(spectrum), peak) / size


def padded_powers(samples: np.ndarray, size: int) -> np.ndarray:
    """The power of each of ``size`` cyclic means of complex64 samples, which are padded with zeros.

    Only a power of two has a fast FFT. So a few of those are interleaved, each of the samples turned and folded.
    """
    part = size & -size
    if not 1 < size // part <= MOST_INTERLEAVED_SPECTRA:
        return squared(fft(samples, size))
    shifted, rows = samples * _bin_shifts(size, len(samples)), np.zeros((size // part, part), np.complex64)
    for first in range(0, len(samples), part):
        rows[:, : len(samples) - first] += shifted[:, first : first + part]
    powers = np.empty((part, len(rows)), np.float32)
    for index, row in enumerate(squared(fft(rows))):
        powers[:, index] = row
    return powers.ravel()


@lru_cache(maxsize=8)
def _bin_shifts(size: int, count: int) -> np.ndarray:
    """A row for each of `padded_powers`' spectra, which moves the samples down by that many bins and scales them."""
    spectra = size // (size & -size)
    return np.stack([phasors(-index / size, count) for index in range(spectra)]) / np.float32(spectra)


def padded_size(least: int) -> int:
    """A fast FFT length that ``background`` can divide."""
    return scipy.fft.next_fast_len(-(-least // BACKGROUND_BINS), real=True) * BACKGROUND_BINS


def background(spectrum: np.ndarray, averaged: float = 1.0) -> np.ndarray:
    """The mean level under the lines of a sum of ``averaged`` periodograms. Its length is a ``padded_size``."""
    blocks = spectrum.reshape(-1, BACKGROUND_BINS)
    fraction = 0.4  # low enough to pass under a comb of harmonics
    rank = int(fraction * BACKGROUND_BINS)
    levels = np.partition(blocks, rank, axis=1)[:, rank] * float(
        averaged / scipy.special.gammaincinv(averaged, fraction)
    )
    around = np.concatenate([levels[:1], levels, levels[-1:]])
    levels = np.maximum(levels, (around[:-2] + levels + around[2:]) / 3)
    return np.repeat(levels + (1e-7 * float(blocks.max()) + 1e-30), BACKGROUND_BINS)


def significance(height: float, averaged: float = 1.0) -> float:
    """−ln of the probability that noise reaches this height over its mean, in a sum of ``averaged`` periodograms."""
    probability = float(scipy.special.gammaincc(averaged, averaged * height))
    return -math.log(probability) if probability > 1e-300 else averaged * height


def autocorrelation(samples: np.ndarray, lags: int, upsampling: int = 1) -> np.ndarray:
    """For that many lags from 0, each in ``upsampling`` steps."""
    size = scipy.fft.next_fast_len(len(samples) + lags, real=True)
    spectrum = np.zeros(size * upsampling, np.float32)
    powers = power(scipy.fft.fft(samples, size))
    spectrum[: size // 2], spectrum[size // 2 - size :] = powers[: size // 2], powers[size // 2 :]
    return scipy.fft.ihfft(spectrum)[: lags * upsampling] * upsampling


def moving_mean(series: np.ndarray, count: int) -> np.ndarray:
    """The mean of ``count`` neighbours centred on each value, with zeros beyond the ends."""
    if count <= 1:
        return series
    sums = np.zeros(len(series) + count, np.result_type(series, float))
    first = count // 2 + 1
    np.cumsum(series, out=sums[first : first + len(series)], dtype=sums.dtype)
    sums[first + len(series) :] = sums[first + len(series) - 1]
    return (sums[count:] - sums[:-count]).astype(series.dtype) * (1 / count)


def circular_mean(spectrum: np.ndarray, count: int) -> np.ndarray:
    """A ``moving_mean`` whose ends wrap round."""
    count = min(count, len(spectrum) // 4 | 1)
    return moving_mean(np.concatenate([spectrum[-count:], spectrum, spectrum[:count]]), count)[count:-count]


def rolled(series: np.ndarray, shift: int) -> np.ndarray:
    """As NumPy's ``roll``, in a fifth of the time on a short series."""
    cut = -shift % len(series)
    return np.concatenate([series[cut:], series[:cut]])


def block_means(series: np.ndarray, count: int) -> np.ndarray:
    """The mean of each ``count`` values along the last axis. A remainder is dropped."""
    if count <= 1:
        return series
    blocks = series[..., : series.shape[-1] // count * count].reshape(*series.shape[:-1], -1, count)
    return np.einsum("...i->...", blocks) / count  # a matrix product would wake BLAS's threads, which then spin


def folded(series: np.ndarray, period: float, cells: int) -> np.ndarray:
    """A real series' mean in each of that many cells of its period."""
    turns = np.arange(len(series)) / period
    at = ((turns - np.floor(turns)) * cells).astype(np.intp)
    return np.bincount(at, series, cells) / np.maximum(np.bincount(at, minlength=cells), 1)


def turned(samples: np.ndarray, frequency: float) -> np.ndarray:
    """The samples moved up by that frequency."""
    return samples * phasors(frequency, len(samples))


def phasors(frequency: float, count: int) -> np.ndarray:
    """The `phasor` of a tone that starts at phase 0."""
    return _phasors(float(frequency), int(count))


@compiled_brief
def _phasors(frequency: float, count: int) -> np.ndarray:
    blocks = np.empty((-(-count // PHASOR_BLOCK), PHASOR_BLOCK), np.complex64)
    first, step = np.empty(PHASOR_BLOCK, np.complex64), np.exp(2j * np.pi * frequency)
    stride = reached = 1 + 0j
    for index in range(PHASOR_BLOCK):
        first[index], stride = stride, stride * step
    for block in range(len(blocks)):
        turn, reached = np.complex64(reached), reached * stride
        for index in range(PHASOR_BLOCK):
            blocks[block, index] = first[index] * turn
    return blocks.ravel()[:count]


def phasor(cycles: np.ndarray) -> np.ndarray:
    """``exp(2j*pi*cycles)`` in single precision, however large the count of whole cycles."""
    angles = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result
