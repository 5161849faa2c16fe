"""How an emission's power is spread over frequency, from which its occupied bandwidth is read (ITU-R SM.443).

Frequencies run from 0 to 1 across the sampled band.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from emitscope.analysis.measure.keying_tails import MAIN_FRACTION, with_tails
from emitscope.analysis.measure.rise_time import Trapezoid
from emitscope.dsp.baseband import Band, Subband, squared
from emitscope_engines.compiled import compiled, compiled_brief

TAIL_FRACTION = 0.005
"""Of the power, on each side of the occupied band."""
FLOOR_CHECK_ERRORS = 1.5
"""Of `FLOOR_ERROR`. What differs from the stated floor by more is another signal, and no check of it."""
_LOWER_FRACTIONS = np.array([0, 0.001, 0.003, TAIL_FRACTION, 0.008, 0.015, 0.03, 0.06, 0.12, 0.2, 0.3, 0.4])
FRACTIONS = np.concatenate([_LOWER_FRACTIONS, [0.5], 1 - _LOWER_FRACTIONS[::-1]])
"""Of the power: where a distribution is sampled, most closely about the band's edges."""
BAND_BINS = 128
"""Across the band. The window then widens a sharp-edged spectrum by about 1%."""
BURST_PADDING = 3
"""A short burst's transform is this many times its length: more bins would show no more detail."""
MOST_SPECTRUM_SAMPLES, MOST_KEYED_SAMPLES = 2**15, 2**18
"""That are transformed for one measurement: evenly picked segments. A keyed signal's faint sidelobes need more."""
SKIRT_SIGMAS, FLOOR_ERROR, CHECKED_FLOOR_ERROR = 3.0, 0.1, 0.03
"""A skirt goes on while it stands this many σ above the floor, and a fraction of it: the first until the floor has been
checked, and then the second."""
CHECKING_VALUES = 1000
"""Independent ones beyond the skirts, which give the floor more closely than the frame's own estimate."""
BRIDGED_BURSTS = 3.0
"""Of the mean burst's length: the longest gap whose noise is let in."""
TAILED_WIDTHS = 1.6
"""Of the band that holds `MAIN_FRACTION`. Shaped keying's 99% takes about 1.3, and hard keying's up to 12."""
SKIRT_RISE_RATIO = 2.0
"""A skirt that rises by 3 dB has met another signal."""


class Distribution(NamedTuple):
    frequencies: np.ndarray
    """Below each lies one of the `FRACTIONS`."""
    weight: float

    @property
    def occupied_width(self) -> float:
        return self.width(TAIL_FRACTION)

    def width(self, fraction: float) -> float:
        """Of the band that leaves out that fraction of the power on each side."""
        low, high = np.interp([fraction, 1 - fraction], FRACTIONS, self.frequencies).tolist()
        return high - low

    def share_within(self, low: float, high: float) -> float:
        below, upto = np.interp([low, high], self.frequencies, FRACTIONS).tolist()
        return upto - below

    def mixed(self, other: "Distribution") -> "Distribution":
        grid, weight = np.sort(np.concatenate([self.frequencies, other.frequencies])), self.weight + other.weight
        reached = sum(np.interp(grid, each.frequencies, FRACTIONS) * (each.weight / weight) for each in (self, other))
        return Distribution(np.interp(FRACTIONS, reached, grid), weight)


class Spectrum(NamedTuple):
    densities: np.ndarray
    """In equal bins, from the lowest frequency up."""
    lowest: float
    span: float
    averages: float
    """Independent values that each bin is worth."""

    def quantiles(
        self, noise: np.ndarray, band: Band, limits: Band, pulse: Trapezoid | None = None
    ) -> np.ndarray | None:
        """Of a signal that has that band, and skirts within the limits. None if nothing stands above the noise."""
        bins = len(self.densities)
        lowest, first, stop, highest = (
            min(max(round((edge - self.lowest) / self.span * bins), 0), bins) for edge in (limits[0], *band, limits[1])
        )
        places = _quantiles(self.densities, noise, self.averages, lowest, first, stop, highest, FRACTIONS)
        if not len(places):
            return None
        seen = self.lowest + places * (self.span / bins)
        low, centre, high = np.interp([(1 - MAIN_FRACTION) / 2, 0.5, (1 + MAIN_FRACTION) / 2], FRACTIONS, seen).tolist()
        if Distribution(seen, 1).occupied_width < TAILED_WIDTHS * (high - low):
            return seen
        frequencies = self.lowest + (np.arange(lowest, highest) + 0.5) * (self.span / bins)
        tailed = with_tails(frequencies, self.densities[lowest:highest], self.averages, centre, (high - low) / 2, pulse)
        return np.interp(FRACTIONS * tailed[1][-1], tailed[1], tailed[0]) if tailed else seen


def gated_spectrum(source: Subband, bursts: np.ndarray, width: float) -> Spectrum:
    """While a signal of that width is on. ``bursts`` are in the frame's samples."""
    fill = width * source.step
    gates = (_without_short_gaps(bursts) - source.start) / source.step + 0.5
    padded = BURST_PADDING * (float((gates[:, 1] - gates[:, 0]).max()) + 4 / fill)
    size = 2 ** math.ceil(math.log2(min(BAND_BINS / fill, padded, MOST_SPECTRUM_SAMPLES / 2)))
    most = MOST_KEYED_SAMPLES if len(bursts) > 2 else MOST_SPECTRUM_SAMPLES
    rows, weight = _segments(source.samples, gates, min(2 / fill, size / 8) + 2, size, most // size)
    powers = np.fft.fftshift(squared(scipy.fft.fft(rows, overwrite_x=True)).sum(axis=0))
    span = 1 / source.step
    return Spectrum(
        powers * np.float32(source.step / weight), source.centre - span * (0.5 + 0.5 / size), span, weight / size
    )


def _without_short_gaps(bursts: np.ndarray) -> np.ndarray:
    """Keyed data is taken whole, since only a few of its marks could each have a transform of their own."""
    if len(bursts) < 2:
        return bursts
    ends = np.flatnonzero(bursts[1:, 0] - bursts[:-1, 1] > BRIDGED_BURSTS * np.diff(bursts).mean())
    return np.column_stack([bursts[np.append(0, ends + 1), 0], bursts[np.append(ends, -1), 1]])


@compiled_brief
def _segments(samples: np.ndarray, gates: np.ndarray, margin: float, size: int, most: int) -> tuple[np.ndarray, float]:
    """Windowed rows, and the sum of the windows' squares.

    A burst that fits is one row. A longer one has half-overlapping sine windows, which weigh all its samples alike,
    except where the frame cuts it: a hard edge there would spread its spectrum.
    """
    plans, count = np.empty((len(gates) * 3 + 2 * len(samples) // size + 4, 4)), 0
    for start, stop in gates:
        first, last = max(start - margin, 0.0), min(stop + margin, float(len(samples)))
        cut_first, cut_last = first == 0, last == len(samples)
        if last - first <= size:
            windows, length, at = 1, last - first if cut_first or cut_last else 0.0, first
        else:
            length, at = float(size), first if cut_first else first - size / 2
            windows = int(((last - size if cut_last else last) - at) / (size / 2)) + 1
        for window in range(min(windows, len(plans) - count)):
            plans[count, 0], plans[count, 1], plans[count, 2] = at + window * size / 2, length, first
            plans[count, 3] = last
            count += 1
    rows, weight = np.zeros((min(count, most), size), np.complex64), 1e-9
    for row in range(len(rows)):
        at, length, first, last = plans[int((row + 0.5) * count / len(rows))]
        begin, end = int(max(at, first)), int(min(at + size, last))
        turn = math.pi / max(length, 1.0)
        # The sine, by its recurrence
        twice, now, before = (
            2 * math.cos(turn),
            math.sin(turn * (begin - at + 0.5)),
            math.sin(turn * (begin - at - 0.5)),
        )
        for index in range(begin, min(end, begin + size)):
            gain = min(min(index + 1 - first, last - index) * (2 / margin), 1.0) * (now if length else 1.0)
            now, before = twice * now - before, now
            rows[row, index - begin] = samples[index] * np.float32(gain)
            weight += gain * gain
    return rows, weight


@compiled
def _skirt_end(
    densities: np.ndarray, noise: np.ndarray, averages: float, edge: int, limit: int, width: int, error: float
) -> int:
    """Goes outward by half the band, which spans any null between sidelobes, or by more once far out."""
    way, at, before = (1 if limit > edge else -1), edge, np.inf
    while at != limit:
        block = min(max(width // 2, abs(at - edge) // 3, 2), abs(limit - at))
        excess = floor = 0.0
        for index in range(min(at, at + way * block), max(at, at + way * block)):
            excess, floor = excess + densities[index] - noise[index], floor + noise[index]
        significant = excess > floor * (SKIRT_SIGMAS / math.sqrt(averages * block) + error)
        if significant and at != edge and excess / block > SKIRT_RISE_RATIO * before:
            break
        at, before = at + way * block, excess / block
        if not significant:
            break
    return at


@compiled_brief
def _quantiles(
    densities: np.ndarray,
    noise: np.ndarray,
    averages: float,
    lowest: int,
    first: int,
    stop: int,
    highest: int,
    fractions: np.ndarray,
) -> np.ndarray:
    """In bins, from the first one's lower edge."""
    lowest, highest, width = min(lowest, first), max(highest, stop), stop - first
    low = _skirt_end(densities, noise, averages, first, lowest, width, FLOOR_ERROR)
    high = _skirt_end(densities, noise, averages, stop, highest, width, FLOOR_ERROR)
    seen, stated, count = 0.0, 1e-30, 0
    for begin, end in ((max(low - width, lowest), low), (high, min(high + width, highest))):
        for index in range(begin, end):
            seen, stated, count = seen + densities[index], stated + noise[index], count + 1
    steep = max(first - low, high - stop) <= width + 2  # or what lies beyond is more of the skirts
    if steep and count * averages > CHECKING_VALUES and abs(seen / stated - 1) < FLOOR_CHECK_ERRORS * FLOOR_ERROR:
        noise = noise * np.float32(seen / stated)
    low = _skirt_end(densities, noise, averages, first, lowest, width, CHECKED_FLOOR_ERROR)
    high = _skirt_end(densities, noise, averages, stop, highest, width, CHECKED_FLOOR_ERROR)
    reached = np.zeros(high - low + 1)
    for index in range(low, high):
        reached[index - low + 1] = reached[index - low] + densities[index] - noise[index]
    if not reached[-1] > 0:
        return np.zeros(0)
    # Noise makes the sum cross a fraction several times. The bins that lie below it count the middle crossing.
    places = np.full(len(fractions), float(low))
    for fraction in range(len(fractions)):
        level = fractions[fraction] * reached[-1]
        for index in range(high - low):
            least, most = min(reached[index], reached[index + 1]), max(reached[index], reached[index + 1])
            places[fraction] += 1.0 if level >= most else 0.0 if level <= least else (level - least) / (most - least)
    return places
