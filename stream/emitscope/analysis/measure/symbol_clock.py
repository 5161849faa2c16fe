"""Two ways to a symbol rate: the intervals between transitions, and the cyclic spectrum."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, quantile, runs

MOST_INTERVALS = 128
LONGEST_RUN = 12
"""Symbols. A longer run cannot be counted before the symbol's length is known well."""
SINGLES_FRACTION = 0.1
"""At least this fraction of the intervals last one symbol. In random data half do."""
TRANSITION_MARGIN = 0.25
"""Of the threshold. A stretch that passes it by less is noise."""
SHORTEST_SYMBOL, SINGLE_TOLERANCE, WHOLE_TOLERANCE = 0.6, 0.15, 0.4
"""In symbols: the shortest possible interval; and how near one is to a single symbol, and to any whole number."""
FEWEST_CLOCK_INTERVALS = 3
"""Some clock fits any two."""


class Clock(NamedTuple):
    length: float
    """Of a symbol, in samples."""
    fit: float
    """The mean cosine of the intervals' timing errors: 1 if all are whole symbols, and 0 by chance."""
    intervals: int
    half_symbols: bool


def transition_times(change: np.ndarray, threshold: float) -> np.ndarray:
    """The centroid of each stretch where ``change`` exceeds the threshold, if it rises well above it."""
    excess = np.maximum(change - threshold, 0)
    starts = runs(excess > 0)[:, 0]
    if not len(starts):
        return np.zeros(0)
    centroids = np.add.reduceat(excess * np.arange(len(excess)), starts) / np.add.reduceat(excess, starts)
    return centroids[np.maximum.reduceat(excess, starts) > TRANSITION_MARGIN * threshold]


def clock_of_intervals(intervals: np.ndarray, half_symbols: bool) -> Clock | None:
    """The symbol is the shortest common interval, and the others are multiples of it.

    That holds for any preamble, over gaps, and for a few dozen symbols, where a spectral line does not.
    ``half_symbols`` allows for a teleprinter's stop bit, which lasts 1.5 symbols.
    """
    every, intervals = intervals, intervals[:: len(intervals) // MOST_INTERVALS + 1].astype(np.float32)
    if len(intervals) < FEWEST_CLOCK_INTERVALS:
        return None
    shortest, median = quantile(intervals, 0.05), quantile(intervals, 0.5)
    lengths = np.exp(np.arange(np.log(max(shortest, median / 5) / 1.2), np.log(median * 1.2), 0.015), dtype=np.float32)
    symbols = intervals / lengths[:, None]
    counted, possible = symbols < LONGEST_RUN, symbols > SHORTEST_SYMBOL
    cosines = np.cos(np.float32(2 * np.pi) * symbols)
    whole = np.where(possible, cosines * counted, -1).sum(axis=1)
    fits = halves = whole
    if half_symbols:  # discounted, since whole symbols fit this too
        halves = 0.9 * np.where(possible, (2 * cosines**2 - 1) * counted, -1).sum(axis=1)
        fits = np.where(whole > 0, np.maximum(whole, halves), whole)
    fits = fits / np.maximum(counted.sum(axis=1), 1)
    fits[(abs(symbols - 1) < SINGLE_TOLERANCE).sum(axis=1) < max(SINGLES_FRACTION * len(intervals), 1)] = -1
    best = int(fits.argmax())
    length, parts = float(lengths[best]), 2 if halves[best] > whole[best] else 1
    for _ in range(2):  # neighbouring intervals' errors cancel in their sum
        counts = np.rint(every * (parts / length)) / parts
        agree = (abs(every / length - counts) < WHOLE_TOLERANCE / parts) & (counts > 0) & (counts < LONGEST_RUN)
        if not agree.any():
            return None
        length = float(every[agree].sum() / counts[agree].sum())
    return Clock(length, float(fits[best]), len(intervals), parts == 2)


def cyclic_heights(band: np.ndarray, padding: float) -> np.ndarray:
    """For each shift in bins, the spectra's correlation with themselves, in power, over what random phases would give.

    ``band`` holds adjacent bins of each burst's spectrum, ``padding`` of them to an independent one. Keying correlates
    bins one symbol rate apart. Two spectral lines, as in a preamble, give a height near 1 however strong they are.
    """
    size = scipy.fft.next_fast_len(2 * band.shape[1], real=True)
    lines = power(scipy.fft.rfft(power(scipy.fft.ifft(band, size, norm="ortho")))).sum(axis=0)[: band.shape[1]]
    chance = scipy.fft.irfft(power(scipy.fft.rfft(power(band), size)).sum(axis=0), size)[: len(lines)]
    return lines / (np.maximum(chance, 1e-4 * chance[0] + 1e-30) * padding)
