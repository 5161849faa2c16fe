"""A frame in a few kilobytes: the average and maximum-hold traces that a mask is tested on. traces.cu is the GPU's."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft

from emitscope.dsp.baseband import centring_hann, hann, spectrogram, squared, windowed
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.image import peak_component
from emitscope_engines.compiled import compiled
from emitscope_engines.vectors import REAL_LANES, any_greater, filled, load

BURST_FFT_SIZES = (16, 256, 4096)
"""Bins of each spectrogram in which bursts are sought. A burst between two of them loses about 3 dB."""
TRACE_BINS = BURST_FFT_SIZES[-1]
SLICES = 4
CELL_LEVEL, PATCH_LEVEL = 30.0, 8.5
"""One cell of noise reaches the first, and the mean of 3 by 3 the second, less than once in 1e11."""
LEAST_POWER = 1e-12
"""Of a bin, where the samples' peak is 1. Rounding leaves about this much."""
OVERLAP_GAIN = (3 / 8 / TRACE_BINS) ** 0.5
"""Makes white spectra of power 1, inverted and overlapped, white samples of power 1."""


@dataclass(frozen=True)
class Traces:
    power_scale: float
    """From these powers to the input's."""
    averages: np.ndarray
    """``(SLICES, TRACE_BINS)``: the mean spectrum of each equal stretch of the frame."""
    maxima: np.ndarray
    """For each of `BURST_FFT_SIZES` in turn, each bin's highest burst, where 1 is the survey's threshold."""
    objectness: np.ndarray
    """``(2, rows)``: in each row of the detector's cells, the mean over time, and the highest mean of two cells."""


def traces(samples: np.ndarray, objectness: np.ndarray) -> Traces:
    """Of finite float32 or complex64 samples, at least a tile's worth."""
    peak = peak_component(samples)
    spectra = _spectra(samples, peak)
    powers = squared(spectra)
    edges = np.arange(SLICES + 1) * len(powers) // SLICES
    averages = np.stack([powers[first:stop].mean(axis=0) for first, stop in pairwise(edges)])
    mean = averages.mean(axis=0) + np.float32(LEAST_POWER)
    # With steady signals brought down to the noise, a short transform does not spread them over the band.
    spectra.view(np.float32)[:] *= np.repeat(OVERLAP_GAIN * mean**-0.5, 2)
    whitened = _overlapped(ifft(spectra).view(np.float32))
    powers /= mean
    maxima = [_max_hold(spectrogram(whitened.view(np.complex64), size)) for size in BURST_FFT_SIZES[:-1]]
    return Traces(float(peak) ** 2, averages, np.concatenate([*maxima, _max_hold(powers)]), objectness)


def segment_window(real: bool) -> np.ndarray:
    """For a segment's ``2 * TRACE_BINS`` floats. Real ones come out on the scale of their analytic signal."""
    return hann(2 * TRACE_BINS) / np.float32(2**0.5) if real else centring_hann(TRACE_BINS)


@compiled
def patch_level(levels: np.ndarray, segment: int, at: int) -> float:
    total = 0.0
    for row in range(max(segment - 1, 0), min(segment + 2, len(levels))):
        for column in range(max(at - 1, 0), min(at + 2, levels.shape[1])):
            total += levels[row, column]
    return total / 9


@compiled
def high_cells(levels: np.ndarray) -> np.ndarray:
    """The flat indices of those over `PATCH_LEVEL`. They are few, so most vectors are passed over whole."""
    flat, found, count = levels.ravel(), np.empty(levels.size, np.int32), 0
    for first in range(0, len(flat), REAL_LANES):
        if any_greater(load(flat, first), filled(PATCH_LEVEL)):
            for index in range(first, first + REAL_LANES):
                found[count] = index
                count += flat[index] > np.float32(PATCH_LEVEL)
    return found[:count]


def _spectra(samples: np.ndarray, peak: np.float32) -> np.ndarray:
    real = samples.dtype.kind != "c"
    window = segment_window(real) / peak
    if real:
        return np.ascontiguousarray(scipy.fft.rfft(windowed(samples, window, TRACE_BINS))[:, :TRACE_BINS])
    return fft(windowed(samples.view(np.float32), window * TRACE_BINS, TRACE_BINS).view(np.complex64))


@compiled
def _overlapped(segments: np.ndarray) -> np.ndarray:
    """Real and imaginary parts, with the band's middle moved from half a cycle a sample to zero."""
    half = segments.shape[1] // 2
    joined, signs = np.empty((len(segments) - 1, half), np.float32), np.empty(half, np.float32)
    for at in range(half):
        signs[at] = 1 - (at & 2)
    for index in range(len(joined)):
        earlier, later = segments[index, half:], segments[index + 1]
        for at in range(half):
            joined[index, at] = (earlier[at] + later[at]) * signs[at]
    return joined.ravel()


@compiled
def _max_hold(levels: np.ndarray) -> np.ndarray:
    highest = np.zeros(levels.shape[1], np.float32)
    for index in high_cells(levels):
        segment, at = divmod(index, levels.shape[1])
        height = max(levels[segment, at] / CELL_LEVEL, patch_level(levels, segment, at) / PATCH_LEVEL)
        highest[at] = max(highest[at], height)
    return highest
