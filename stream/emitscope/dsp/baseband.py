"""A frame as complex samples with their cyclic means, from which any band can be cut, centred and decimated.

Real samples become their analytic signal at half the rate. So from here on time counts complex samples, and frequency
runs from 0 to 1 across the sampled band.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import pad_time
from emitscope.dsp.fft import CACHED_VALUES, fft, ifft, plan, transform
from emitscope_engines.compiled import compiled, compiled_brief

FILTER_FLAT, FILTER_ZERO = 0.55, 0.75
"""In widths of a band, from its centre: where the filter that cuts it out starts to fall, and where it ends."""
FEWEST_SUBBAND_SAMPLES = 32
"""Of a cut-out band, however narrow."""
REAL_GAIN = 4.0
"""A real tone's analytic signal has half its amplitude, and a full-scale tone is to read 0 dBFS."""
HANN_BINS = 1.5
"""The window's noise bandwidth."""

Band = tuple[float, float]
WHOLE_BAND: Band = (-1.0, 2.0)


@dataclass(frozen=True)
class Subband:
    """One band's samples, with `centre` moved to frequency 0."""

    samples: np.ndarray
    start: float
    """The time of the first."""
    step: int
    """The decimation."""
    centre: float
    width: float
    noise_width: float
    """The band whose noise the filter lets through."""

    @property
    def fill(self) -> float:
        """The fraction of its own rate that the band takes."""
        return min(self.width * self.step, 1.0)

    def between(self, start: float, stop: float) -> np.ndarray:
        first = min(max(round((start - self.start) / self.step), 0), len(self.samples) - 1)
        return self.samples[first : max(round((stop - self.start) / self.step), first + 1)]


class Baseband:
    def __init__(self, samples: np.ndarray, wraps: bool = True, start: int = 0, means: np.ndarray | None = None):
        self.samples, self.start, self._means = samples, start, means
        self.wraps = wraps
        """Complex samples' band is a circle."""

    @property
    def padded_length(self) -> int:
        return _padded_length(len(self.samples))

    @property
    def means(self) -> np.ndarray:
        """Of the samples padded with zeros, from the lowest frequency up. An empty band never needs them."""
        if self._means is None:
            self._means = fft(self.samples, self.padded_length, centred=True)
        return self._means

    def during(self, start: float, stop: float) -> "Baseband":
        """Itself, or a shorter stretch that holds those times if that makes cutting cheaper."""
        first, last = max(int(start), 0), min(math.ceil(stop), len(self.samples))
        return self if 4 * (last - first) > len(self.samples) else Baseband(self.samples[first:last], self.wraps, first)

    def subband(self, band: Band, limits: Band = WHOLE_BAND) -> Subband:
        return self.subbands([band], [limits], [()])[0]

    def subbands(
        self, bands: Sequence[Band], limits: Sequence[Band], notches: Sequence[Sequence[Band]]
    ) -> list[Subband]:
        """Each is decimated by a power of two, so that few lengths occur and each length is one IFFT.

        Nothing beyond a band's ``limits``, or in its ``notches``, gets through, which keeps a strong neighbour out.
        """
        size, by_step = len(self.means), defaultdict(list)
        for index, (low, high) in enumerate(bands):
            step = 2 ** max(math.floor(math.log2(0.5 / max(high - low, 1e-9))), 0)
            by_step[min(step, size & -size, size // FEWEST_SUBBAND_SAMPLES)].append(index)
        cut: dict[int, Subband] = {}
        for step, indices in by_step.items():
            edges = np.array([(*bands[index], *limits[index]) for index in indices], float) * size
            filtered = np.zeros((len(indices), size // step), np.complex64)
            placed = _filter(self.means, edges, self.wraps, filtered) / size
            for row, index, centre in zip(filtered, indices, placed[:, 0].tolist(), strict=True):
                for low, high in notches[index]:
                    row[np.arange(round((low - centre) * size), round((high - centre) * size) + 1) % len(row)] = 0
            sequences = ifft(filtered)[:, : -(-len(self.samples) // step)]
            for index, sequence, place in zip(indices, sequences, placed.tolist(), strict=True):
                cut[index] = Subband(sequence, self.start, step, *place)
        return [cut[index] for index in range(len(bands))]


def analytic_baseband(samples: np.ndarray) -> np.ndarray:
    """Real samples' positive frequencies at half the rate, with a quarter of the rate moved to 0."""
    count = -(-len(samples) // 2)
    means = scipy.fft.rfft(samples, 2 * _padded_length(count), norm="forward")[:-1]
    return ifft(means, centred=True)[:count]


def spectrogram(samples: np.ndarray, bins: int, hop: int | None = None) -> np.ndarray:
    """``(segments, bins)`` under a Hann window, the lowest frequency first. White noise of power 1 reads 1.

    The samples are complex64, and ``bins`` is a power of two from 16 up.
    """
    samples = pad_time(samples, 0, bins - len(samples)) if len(samples) < bins else np.ascontiguousarray(samples)
    return _spectrogram(samples.view(np.float32), centring_hann(bins), hop or bins // 2, plan(bins, False, False, 1))


@compiled
def _spectrogram(parts: np.ndarray, window: np.ndarray, hop: int, plan: np.ndarray) -> np.ndarray:
    bins = len(window) // 2
    powers, batch = np.empty(((len(parts) // 2 - bins) // hop + 1, bins), np.float32), max(CACHED_VALUES // bins, 1)
    spectra, spare = np.empty(batch * bins, np.complex64), np.empty(batch * bins, np.complex64)
    for first in range(0, len(powers), batch):
        block = powers[first : first + batch].ravel()
        segments = windowed(parts[2 * first * hop : 2 * ((first + batch - 1) * hop + bins)], window, 2 * hop)
        transform(segments.ravel().view(np.complex64), 0, plan, spectra[: len(block)], spare)
        _square(spectra.view(np.float32), block)
    return powers


def squared(values: np.ndarray) -> np.ndarray:
    """The power of each complex64 value."""
    powers = np.empty(values.shape, np.float32)
    _square(values.ravel().view(np.float32), powers.ravel())
    return powers


def block_powers(samples: np.ndarray, block: int) -> np.ndarray:
    """The mean power in each block of complex64 samples. A remainder is dropped."""
    return _block_powers(np.ascontiguousarray(samples).view(np.float32), block)


@compiled_brief
def _block_powers(parts: np.ndarray, block: int) -> np.ndarray:
    powers = np.empty(len(parts) // (2 * block), np.float32)
    for index in range(len(powers)):
        total, first = np.float32(0), np.uint64(2 * block * index)
        for at in range(np.uint64(2 * block)):
            total += parts[first + at] * parts[first + at]
        powers[index] = total / block
    return powers


@compiled
def _square(parts: np.ndarray, powers: np.ndarray) -> None:
    for index in range(len(powers)):
        powers[index] = parts[2 * index] ** 2 + parts[2 * index + 1] ** 2


@compiled
def windowed(values: np.ndarray, window: np.ndarray, hop: int) -> np.ndarray:
    """``(segments, len(window))`` of floats."""
    segments = np.empty(((len(values) - len(window)) // hop + 1, len(window)), np.float32)
    for segment in range(len(segments)):
        first = np.uint64(hop * segment)
        for at in range(np.uint64(len(window))):
            segments[segment, at] = values[first + at] * window[at]
    return segments


@lru_cache(maxsize=32)
def hann(length: int) -> np.ndarray:
    """Of unit energy. Halves that overlap add up to a constant."""
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    return (window / np.linalg.norm(window)).astype(np.float32)


@lru_cache(maxsize=32)
def centring_hann(bins: int) -> np.ndarray:
    """For real and imaginary parts in turn. Its alternating signs put frequency 0 in the middle bin."""
    return np.repeat(hann(bins) * (-1.0) ** np.arange(bins), 2).astype(np.float32)


def _padded_length(count: int) -> int:
    """From a sparse series, each member of which has a large power of two as a factor."""
    unit = 2 ** max(count.bit_length() - 3, 6)
    return -(-count // unit) * unit


@compiled
def _filter(means: np.ndarray, edges: np.ndarray, wraps: bool, filtered: np.ndarray) -> np.ndarray:
    """Fills ``filtered`` in the FFT's order, and returns each band's centre, width and noise width. All are in bins."""
    size, count = len(means), filtered.shape[1]
    placed = np.zeros((len(edges), 3))
    for row in range(len(edges)):
        low, high, lowest, highest = edges[row]
        centre, width = round((low + high) / 2), max(high - low, count / 4)
        first = max(centre - FILTER_ZERO * width, min(lowest, low - 1))
        last = min(centre + FILTER_ZERO * width, max(highest, high + 1))
        rise = min(max(centre - FILTER_FLAT * width, (first + low) / 2), first + width) - first
        fall = last - max(min(centre + FILTER_FLAT * width, (last + high) / 2), last - width)
        for index in range(max(int(first) + 1, centre - count // 2), min(int(last) + 1, centre + count // 2)):
            if wraps or 0 <= index < size:
                fraction = min(max(min((index - first) / rise, (last - index) / fall), 0.0), 1.0)
                gain = fraction * fraction * (3 - 2 * fraction)
                at = index + size if index < 0 else index - size if index >= size else index
                filtered[row, index - centre] = means[at] * np.float32(gain)
                placed[row, 2] += gain * gain
        placed[row, 0], placed[row, 1] = centre, width
    return placed
