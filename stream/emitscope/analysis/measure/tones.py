"""The tones that a frequency-keyed signal visits."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Signal
from emitscope.dsp.arrays import power, quantile, sliding_windows
from emitscope.dsp.periodicity import phasor

MOST_TONES = 128
MOST_SYMBOLS, MOST_TONE_SAMPLES = 192, 16_000
LEAST_SYMBOL_SNR = 10.0
"""A symbol's energy over the noise density. Below it the spectral peaks are often the noise's."""
TIMING_SYMBOLS = 16
"""The transitions this many symbols to each side set a symbol's timing."""
EMPTY_SYMBOL_FRACTION = 0.05
"""Of the stronger symbols' power. One with less lies in a fade."""
TONE_SPREAD = 0.4
"""In symbol rates: the most that one tone's readings scatter. Orthogonal tones are at least 0.5 apart."""
FEWEST_VISITS, VISITED_FRACTION = 1.5, 0.9
"""Tones are visited that often on average, and hold this fraction of the symbols."""
LEVEL_SCATTER = 0.21
"""Of the levels' spacing: the median distance to the nearest. An even spread has 0.25."""
FEWEST_TRANSITIONS, FEWEST_TONE_SYMBOLS = 4, 16
"""Fewer cannot place the symbols, or tell how many tones there are."""
RARE_TONE_RATIO = 4
"""A cluster this many times smaller than the mean is of symbols that noise has moved."""
FEWEST_LEVEL_SYMBOLS = 4
"""For each tone: fewer give no steady middle."""


def symbol_tones(signal: Signal, transitions: np.ndarray, length: float, count: int | None) -> list[float] | None:
    """From the transitions' times and the symbol's length, in samples. ``count`` is what the label says."""
    if (
        len(transitions) < FEWEST_TRANSITIONS
        or (signal.on_power - signal.noise_power) * length < LEAST_SYMBOL_SNR * signal.noise_density
    ):
        return None
    visited = _frequencies(signal, _symbol_middles(transitions, length), length)
    return _separate_tones(visited, 1 / length) or (_levels(visited, count) if count else None)


def dwell_tones(signal: Signal, middles: np.ndarray, length: float) -> list[float] | None:
    """Of bursts of that length that each hold one tone."""
    return _separate_tones(_frequencies(signal, middles[:MOST_SYMBOLS], length), 1 / length)


def _symbol_middles(transitions: np.ndarray, length: float) -> np.ndarray:
    times = np.arange(transitions[0], transitions[-1], length)[
        : min(MOST_SYMBOLS, max(int(MOST_TONE_SAMPLES / length), 48))
    ]
    sums = np.concatenate([[0], np.cumsum(phasor((transitions - transitions[0]) / length))])
    before, after = (np.searchsorted(transitions, times + side * TIMING_SYMBOLS * length) for side in (-1, 1))
    return times + (np.angle(sums[after] - sums[before]) / (2 * np.pi) + 0.5) * length


def _frequencies(signal: Signal, middles: np.ndarray, length: float) -> np.ndarray:
    """The spectral peak in the middle of each symbol that holds any power."""
    held = max(round(length * 0.7), 3)
    starts = np.rint(middles - (held - 1) / 2).astype(int)
    starts = starts[(starts >= 0) & (starts + held <= len(signal.samples))]
    starts = starts[signal.on[starts] & signal.on[starts + held - 1]]
    if not len(starts):
        return np.zeros(0)
    size = scipy.fft.next_fast_len(max(2 * held, 24), real=True)
    spectra = abs(scipy.fft.fft(sliding_windows(signal.samples, held, 1)[starts], size))
    peaks = spectra.argmax(axis=1)
    below, top, above = (spectra[np.arange(len(peaks)), (peaks + side) % size] for side in (-1, 0, 1))
    frequencies = (peaks + (above - below) / (2 * (2 * top - below - above) + 1e-20)) / size
    return ((frequencies + 0.5) % 1 - 0.5)[power(top) > EMPTY_SYMBOL_FRACTION * quantile(top, 0.75) ** 2]


def _separate_tones(visited: np.ndarray, rate: float) -> list[float] | None:
    """The tones, if each is sharp, clear of the next, and visited often enough to be no accident."""
    if len(visited) < FEWEST_TONE_SYMBOLS:
        return None
    visited = np.sort(visited)
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(visited) > TONE_SPREAD * rate) + 1, [len(visited)]])
    sizes = np.diff(bounds)
    common = sizes >= sizes.mean() / RARE_TONE_RATIO
    starts, sizes = bounds[:-1][common], sizes[common]
    spreads = visited[starts + sizes - 1 - sizes // 6] - visited[starts + sizes // 6]
    if not 2 <= len(sizes) <= min(MOST_TONES, len(visited) / FEWEST_VISITS) or sizes.sum() < VISITED_FRACTION * len(
        visited
    ):
        return None
    return visited[starts + sizes // 2].tolist() if spreads.max() < TONE_SPREAD * rate else None


def _levels(visited: np.ndarray, count: int) -> list[float] | None:
    """The middles of that many distinct clusters."""
    if len(visited) < FEWEST_LEVEL_SYMBOLS * count:
        return None
    ordered = np.sort(visited)
    levels = np.linspace(quantile(ordered, 0.08), quantile(ordered, 0.92), count)
    for _ in range(4):
        bounds = np.concatenate([[0], np.searchsorted(ordered, (levels[1:] + levels[:-1]) / 2), [len(ordered)]])
        if not np.diff(bounds).all():
            return None
        levels = ordered[(bounds[1:] + bounds[:-1]) // 2]
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, visited)
    if quantile(abs(visited - levels[nearest]), 0.5) > LEVEL_SCATTER * np.diff(levels).min():
        return None
    if count == 2:  # a Gaussian filter lets only a run of like bits reach the full deviation
        settled = (nearest[1:-1] == nearest[:-2]) & (nearest[1:-1] == nearest[2:])
        groups = [visited[1:-1][settled & (nearest[1:-1] == tone)] for tone in (0, 1)]
        if min(map(len, groups)) >= FEWEST_LEVEL_SYMBOLS:
            return [float(group.mean()) for group in groups]
    return levels.tolist()
