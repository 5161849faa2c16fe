"""A frame as complex samples with their cyclic means, from which any band can be cut, centred and decimated.

Real samples become their analytic signal at half the rate. So from here on time counts complex samples, and frequency
runs from 0 to 1 across the sampled band.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import ModuleType

import numpy as np

from emitscope.dsp.arrays import (
    Array,
    array_module,
    cached_constant,
    fused,
    on_gpu,
    pad_time,
    power,
    sliding_windows,
    stacked,
)
from emitscope.dsp.fft import CACHED_VALUES, plan, transform
from emitscope.dsp.resident import device_of, download, twin_of
from emitscope.dsp.resident_fft import fft, ifft, rfft, unscaled_fft
from emitscope_engines.compiled import compiled, compiled_brief

FILTER_FLAT, FILTER_ZERO = 0.55, 0.75
"""In widths of a band, from its centre: where the filter that cuts it out starts to fall, and where it ends."""
FEWEST_SUBBAND_SAMPLES = 32
"""Of a cut-out band, however narrow."""
REAL_GAIN = 4.0
"""A real tone's analytic signal has half its amplitude, and a full-scale tone is to read 0 dBFS."""
HANN_BINS = 1.5
"""The window's noise bandwidth."""
FEWEST_GPU_VALUES = 2**15
"""The host transforms fewer in about the time that it would spend on launches and on waiting for a GPU."""
STRETCH_SAVING_RATIO = 4
"""A stretch needs an FFT of its own, which pays only if it is this many times shorter than the frame."""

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
    """It is given samples on the host or on a GPU, where their means stay. `samples` and subbands are on the host."""

    def __init__(self, samples: Array, wraps: bool = True, start: int = 0, means: Array | None = None):
        self.resident = samples
        """The samples, where they lie."""
        self.wraps = wraps
        """Complex samples' band is a circle."""
        self.start, self.length, self._means = start, len(samples), means

    @cached_property
    def samples(self) -> np.ndarray:
        return download(self.resident)

    @property
    def padded_length(self) -> int:
        return _padded_length(self.length)

    @property
    def means(self) -> Array:
        """Of the samples padded with zeros, from the lowest frequency up. An empty band never needs them."""
        if self._means is None:
            with device_of(self.resident):
                self._means = fft(self.resident, self.padded_length, centred=True)
        return self._means

    def during(self, start: float, stop: float) -> "Baseband":
        """Itself, or a shorter stretch that holds those times if that makes cutting cheaper."""
        first, last = max(int(start), 0), min(math.ceil(stop), self.length)
        if STRETCH_SAVING_RATIO * (last - first) > self.length:
            return self
        samples = self.samples if last - first < FEWEST_GPU_VALUES else self.resident
        return Baseband(samples[first:last], self.wraps, first)

    def subband(self, band: Band, limits: Band = WHOLE_BAND) -> Subband:
        return self.subbands([band], [limits], [()])[0]

    def subbands(
        self, bands: Sequence[Band], limits: Sequence[Band], notches: Sequence[Sequence[Band]]
    ) -> list[Subband]:
        """Each is decimated by a power of two, so that few lengths occur and each length is one IFFT.

        Nothing beyond a band's ``limits``, or in its ``notches``, gets through, which keeps a strong neighbour out.
        """
        size, by_step = self.padded_length, defaultdict(list)
        for index, (low, high) in enumerate(bands):
            step = 2 ** max(math.floor(math.log2(0.5 / max(high - low, 1e-9))), 0)
            by_step[min(step, size & -size, size // FEWEST_SUBBAND_SAMPLES)].append(index)
        cut: dict[int, Subband] = {}
        for step, indices in by_step.items():
            edges = np.array([(*bands[index], *limits[index]) for index in indices], float) * size
            sequences, placed = self._cut(edges, [notches[index] for index in indices], step)
            for index, sequence, place in zip(indices, sequences, placed.tolist(), strict=True):
                cut[index] = Subband(sequence, self.start, step, *place)
        return [cut[index] for index in range(len(bands))]

    def _cut(self, edges: np.ndarray, notches: list[Sequence[Band]], step: int) -> tuple[np.ndarray, np.ndarray]:
        """Each band's samples; and its centre, width and noise width."""
        means, size, rows = self.means, self.padded_length, len(edges)
        with device_of(means):
            if on_gpu(means) and rows * size // step < FEWEST_GPU_VALUES:
                means = _downloaded_about(means, (edges[:, 0] + edges[:, 1]) / 2, size // step)
            # cuFFT needs a plan for each number of rows.
            planned_rows = 2 ** (rows - 1).bit_length() if on_gpu(means) else rows
            filtered = array_module(means).zeros((planned_rows, size // step), np.complex64)
            placed = filter_bands(means, edges, self.wraps, filtered[:rows]) / size
            for row, centre in enumerate(placed[:, 0].tolist()):
                for low, high in notches[row]:
                    bins = np.arange(round((low - centre) * size), round((high - centre) * size) + 1)
                    filtered[row][bins % (size // step)] = 0
            return download(ifft(filtered)[:rows, : -(-self.length // step)]), placed


def _downloaded_about(means: Array, centres: np.ndarray, count: int) -> np.ndarray:
    """Only the ``count`` means about each centre are filled in."""
    bins = np.rint(centres).astype(np.int32)[:, None] + np.arange(-(count // 2), count // 2, dtype=np.int32)
    bins, some = bins % len(means), np.empty(len(means), np.complex64)
    some[bins] = download(means.take(array_module(means).asarray(bins)))
    return some


def analytic_baseband(samples: Array) -> Array:
    """Real samples' positive frequencies at half the rate, with a quarter of the rate moved to 0."""
    count = -(-samples.shape[-1] // 2)
    return ifft(rfft(samples, 2 * _padded_length(count))[..., :-1], centred=True)[..., :count]


def spectrogram(samples: Array, bins: int, hop: int | None = None) -> Array:
    """``(segments, bins)`` under a Hann window, the lowest frequency first. White noise of power 1 reads 1.

    The samples are complex64, a frame's or a batch's. ``bins`` is a power of two from 16 up.
    """
    if samples.shape[-1] < bins:
        samples = pad_time(samples, 0, bins - samples.shape[-1])
    return periodograms(samples, bins, hop or bins // 2)


def _host_periodograms(samples: np.ndarray, bins: int, hop: int) -> np.ndarray:
    if samples.ndim > 1:
        return stacked([_host_periodograms(frame, bins, hop) for frame in samples])
    parts = np.ascontiguousarray(samples).view(np.float32)
    return _spectrogram(parts, centring_hann(bins), hop, plan(bins, False, False, 1))


@twin_of(_host_periodograms)
def periodograms(samples: Array, bins: int, hop: int) -> Array:
    return power(unscaled_fft(sliding_windows(samples, bins, hop) * _window(array_module(samples), bins)))


@cached_constant
def _window(xp: ModuleType, bins: int) -> Array:
    return xp.asarray(centring_hann(bins)[::2])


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
    return (window / np.square(window).sum() ** 0.5).astype(np.float32)


@lru_cache(maxsize=32)
def centring_hann(bins: int) -> np.ndarray:
    """For real and imaginary parts in turn. Its alternating signs put frequency 0 in the middle bin."""
    return np.repeat(hann(bins) * (-1.0) ** np.arange(bins), 2).astype(np.float32)


def _padded_length(count: int) -> int:
    """From a sparse series, each member of which has a large power of two as a factor."""
    unit = 2 ** max(count.bit_length() - 3, 6)
    return -(-count // unit) * unit


@compiled_brief
def _passband(edges: np.ndarray, count: int) -> tuple[int, float, float, float, float, float]:
    """In bins: a filter's centre and width, where it starts and ends, and how far it rises and falls for."""
    low, high, lowest, highest = edges
    centre, width = round((low + high) / 2), max(high - low, count / 4)
    first = max(centre - FILTER_ZERO * width, min(lowest, low - 1))
    last = min(centre + FILTER_ZERO * width, max(highest, high + 1))
    rise = min(max(centre - FILTER_FLAT * width, (first + low) / 2), first + width) - first
    fall = last - max(min(centre + FILTER_FLAT * width, (last + high) / 2), last - width)
    return centre, width, first, last, rise, fall


@compiled
def _filter(means: np.ndarray, edges: np.ndarray, wraps: bool, filtered: np.ndarray) -> np.ndarray:
    size, count = len(means), filtered.shape[1]
    placed = np.zeros((len(edges), 3))
    for row in range(len(edges)):
        centre, width, first, last, rise, fall = _passband(edges[row], count)
        for index in range(max(int(first) + 1, centre - count // 2), min(int(last) + 1, centre + count // 2)):
            if wraps or 0 <= index < size:
                fraction = min(max(min((index - first) / rise, (last - index) / fall), 0.0), 1.0)
                gain = fraction * fraction * (3 - 2 * fraction)
                at = index + size if index < 0 else index - size if index >= size else index
                filtered[row, index - centre] = means[at] * np.float32(gain)
                placed[row, 2] += gain * gain
        placed[row, 0], placed[row, 1] = centre, width
    return placed


@twin_of(_filter)
def filter_bands(means: Array, edges: np.ndarray, wraps: bool, filtered: Array) -> np.ndarray:
    """Fills ``filtered``, which is zero, in the FFT's order. Returns each band's centre, width and noise width.

    A row of ``edges`` is a band and its limits. All are in bins.
    """
    xp, size, count = array_module(means), len(means), filtered.shape[1]
    centre, width, first, last, rise, fall = np.array([_passband(row, count) for row in edges]).T
    passed = np.clip(np.trunc([first, last]) + 1, *((-np.inf, np.inf) if wraps else (0, size)))
    middle, *shape = xp.asarray(np.array([centre, first, last, rise, fall, *passed])[..., None])
    gains = _gains(index := middle + _fft_order(xp, count), *shape)
    xp.multiply(means.take(index.astype(np.int32) % size), gains, out=filtered)
    return np.column_stack([centre, width, download((gains * gains).sum(axis=1, dtype=float))])


@fused
def _gains(
    xp: ModuleType, index: Array, first: Array, last: Array, rise: Array, fall: Array, start: Array, stop: Array
) -> Array:
    fraction = xp.clip(xp.minimum((index - first) / rise, (last - index) / fall), 0.0, 1.0).astype(np.float32)
    return (fraction * fraction * (3 - 2 * fraction) * ((start <= index) & (index < stop))).astype(np.float32)


@cached_constant
def _fft_order(xp: ModuleType, count: int) -> Array:
    return xp.asarray(np.fft.ifftshift(np.arange(count, dtype=np.int32) - count // 2))
